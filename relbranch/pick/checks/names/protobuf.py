"""Protocol buffers: their imports and types, and the names that the C++ code made from them has."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Iterator

from relbranch.git.process import decode
from relbranch.pick.checks.names.c_scanner import Code
from relbranch.pick.checks.names.includes import Includes
from relbranch.pick.checks.names.language import Comparison, MissingName
from relbranch.pick.checks.names.trees import SourceTree, words_in

_TYPE = re.compile(rb"\b(?:message|enum|service)\s+(\w+)\s*\{")
_FIELD_OR_VALUE = re.compile(rb"\b(\w+)\s*=\s*-?[0-9]")
_ACCESSORS = (b"%s", b"set_%s", b"has_%s", b"add_%s", b"clear_%s", b"mutable_%s", b"release_%s", b"%s_size")


@functools.lru_cache(256)
def types_in(proto: bytes) -> frozenset[bytes]:
    return frozenset(_TYPE.findall(Code(proto).text))


@functools.lru_cache(256)
def generated_names(proto: bytes) -> frozenset[bytes]:
    fields = _FIELD_OR_VALUE.findall(Code(proto).text)
    accessors = (form % field.lower() for field in fields if not field.isupper() for form in _ACCESSORS)
    return types_in(proto).union(fields, accessors)


class Protobuf:
    def __init__(self, includes: Includes) -> None:
        self._includes = includes

    def reads(self, path: str) -> bool:
        return path.endswith(".proto")

    def exported(self, tree: SourceTree, path: str, words: Collection[bytes]) -> Iterable[bytes]:
        return types_in(tree.read(path)).intersection(words)

    def missing(self, comparison: Comparison) -> Iterator[MissingName]:
        yield from self._includes.missing(comparison)
        here, there = comparison.here, comparison.there
        lines = Code(here.read(comparison.path)).text.split(b"\n")
        known = {
            name for path in self._includes.scope(here, comparison.path) for name in types_in(here.read(path))
        }
        for path in self._includes.scope(there, comparison.path_there):
            lacking = types_in(there.read(path)) - known
            for number in comparison.lines if lacking else ():
                for name in sorted(lacking & words_in(lines[number - 1].partition(b"=")[0])):
                    yield MissingName(decode(name), number, path, functools.partial(_has_type, name))


def _has_type(name: bytes, proto: bytes) -> bool:
    return name in types_in(proto)
