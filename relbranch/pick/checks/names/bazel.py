"""Bazel's BUILD and .bzl files: labels, source files and loads. No macro is run."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator

from relbranch.git.process import decode, encode
from relbranch.pick.checks.names.language import Comparison, MissingName
from relbranch.pick.checks.names.trees import SourceTree

_BUILD_FILES = ("BUILD.bazel", "BUILD")
_STRING = re.compile(r'#.*|"([^"\\]*)"(?!\s*(?:[+%]|\.format))')
_LABEL = re.compile(r"(?:@{0,2}//([\w./+-]*))?(?::([\w./+=,@~-]+))?")
_FILE = re.compile(r"[\w./+-]+\.\w+")
_LOAD = re.compile(rb'load\((?<!\wload\()\s*"([^"\n]+)"([^)]*)\)')
_CALLED = re.compile(r'#.*|"[^"]*"|(?<![\w.])([A-Za-z_]\w*)\(')
# Bazel before version 8 has these without a load.
_NATIVE = re.compile(
    r"(?:cc|py|java|sh|objc|android|proto)_(?:\w+_)?(?:library|binary|test|import|toolchain\w*|runtime)"
)


class Bazel:
    def reads(self, path: str) -> bool:
        return path.endswith(".bzl") or _is_build_file(path)

    def exported(self, tree: SourceTree, path: str, words: Collection[bytes]) -> Iterable[bytes]:
        text = tree.read(path)
        return (word for word in words if _has_target(word, text) or _binds(word, text))

    def missing(self, comparison: Comparison) -> Iterator[MissingName]:
        text = comparison.here.read(comparison.path)
        lines = text.split(b"\n")
        old = comparison.before.read(comparison.path) if comparison.before else b""
        for number in comparison.lines:
            line = decode(lines[number - 1])
            for string in filter(None, _STRING.findall(line)):
                if encode(f'"{string}"') not in old:
                    yield from _label(comparison, string, number)
            for name in map(encode, filter(None, _CALLED.findall(line))):
                if name + b"(" not in old and not _NATIVE.fullmatch(decode(name)):
                    yield from _called(comparison, name, number)
        yield from _loaded(comparison, text)


def _is_build_file(path: str) -> bool:
    return path.rpartition("/")[2] in _BUILD_FILES


def _root_of(tree: SourceTree, path: str) -> str:
    """Gives the folder that `//` means in a file. A repository may hold further workspaces."""
    while path := posixpath.dirname(path):
        if any(f"{path}/{name}" in tree.files for name in ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel")):
            return path
    return ""


def _parsed(tree: SourceTree, path: str, string: str) -> tuple[str, str] | None:
    """Gives the package and the target of a label in the same workspace."""
    if not (label := _LABEL.fullmatch(string)):
        return (posixpath.dirname(path), string) if _is_build_file(path) and _FILE.fullmatch(string) else None
    if label[1] is not None:
        package = posixpath.join(_root_of(tree, path), label[1]).rstrip("/")
        return package, label[2] or posixpath.basename(package)
    # In a macro, a relative label belongs to the package that calls it.
    return (posixpath.dirname(path), label[2]) if _is_build_file(path) or string.endswith(".bzl") else None


def _build_file(tree: SourceTree, package: str) -> str:
    paths = [posixpath.join(package, name) for name in _BUILD_FILES]
    return next((path for path in paths if path in tree.files), paths[-1])


def _label(comparison: Comparison, string: str, line: int) -> Iterator[MissingName]:
    here, there = comparison.here, comparison.there
    ours, theirs = _parsed(here, comparison.path, string), _parsed(there, comparison.path_there, string)
    if not (ours and theirs) or posixpath.join(*ours) in here.files:
        return
    build_file, build_file_there = _build_file(here, ours[0]), _build_file(there, theirs[0])
    name = encode(ours[1])
    if (file := posixpath.join(*theirs)) in there.files:
        if not re.search(rb'outs? ?= ?\[?[^\]=]*"%s"' % re.escape(name), here.read(build_file)):
            yield MissingName(string, line, file)
    elif here.files.get(build_file) != there.files.get(build_file_there):
        text = here.read(build_file)
        if b'"%s"' % name in text and (":" not in string or _has_target(name, text)):
            return
        # A macro names its targets after the name that it is given, as in foo_proto and foo_proto_cc.
        stems = [name[: found.start()] for found in re.finditer(rb"[_.-]|$", name)]
        text_there = there.read(build_file_there)
        stem = next((each for each in reversed(stems) if _has_target(each, text_there)), None)
        if stem and not _has_target(stem, text) and not _was_used(comparison, build_file, name):
            yield MissingName(string, line, build_file_there, functools.partial(_has_target, stem))


def _was_used(comparison: Comparison, build_file: str, name: bytes) -> bool:
    """The package itself used the target before, so a macro makes it."""
    return bool(comparison.before and b'":%s"' % name in comparison.before.read(build_file))


def _has_target(name: bytes, text: bytes) -> bool:
    return b'name = "%s"' % name in text or b'name="%s"' % name in text


def _binds(name: bytes, text: bytes) -> bool:
    return name in text and (
        any(
            re.search(rb'\b%s\s*=|,\s*"%s"' % (name, name), names)
            for _, names in _loads(text)
            if name in names
        )
        or bool(re.search(rb"\n(?:def\s+%s\b|(?:\w+, *)*%s(?:, *\w+)*\s*=)" % (name, name), b"\n" + text))
    )


def _loads(text: bytes) -> list[tuple[bytes, bytes]]:
    return [(label, re.sub(rb"#.*", b"", names)) for label, names in _LOAD.findall(text)]


def _called(comparison: Comparison, name: bytes, line: int) -> Iterator[MissingName]:
    """Finds a rule or a macro that only the other tree's version of the file loads or defines."""
    there = comparison.there.read(comparison.path_there)
    if not _binds(name, comparison.here.read(comparison.path)) and _binds(name, there):
        yield MissingName(decode(name), line, comparison.path_there, functools.partial(_binds, name))


def _loaded(comparison: Comparison, text: bytes) -> Iterator[MissingName]:
    """Finds the symbols that are loaded from a file which lacks them."""
    here, there = comparison.here, comparison.there
    for load in _LOAD.finditer(text):
        first = text.count(b"\n", 0, load.start(2)) + 1
        rows = [
            (number, row)
            for number, row in enumerate(load[2].split(b"\n"), first)
            if number in comparison.lines
        ]
        label = _parsed(here, comparison.path, decode(load[1])) if rows else None
        if not label or (path := posixpath.join(*label)) not in here.files:
            continue
        for number, row in rows:
            for name in re.findall(rb'"(\w+)"', row.partition(b"#")[0]):
                if not _binds(name, here.read(path)) and _binds(name, there.read(path)):
                    yield MissingName(decode(name), number, path, functools.partial(_binds, name))
