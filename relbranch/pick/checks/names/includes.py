"""Follows the includes of C and C++, and the imports of protocol buffers, with no include path to go by."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from relbranch.git.process import decode
from relbranch.pick.checks.names.language import Comparison, MissingName
from relbranch.pick.checks.names.trees import SourceTree, SourceTrees

_INCLUDE = re.compile(rb'#[ \t]*(?:include|import)[ \t]*([<"])([^>"\n]+)')
_IMPORT = re.compile(rb'import\s+(?:public\s+|weak\s+)?(")([^"\n]+)')
_FROM_A_PROTO = re.compile(r"(?:\.grpc)?\.pb\.h$")
_TEMPLATES = (".in", ".cmake", ".meson")

_Choices = tuple[tuple[str, ...], ...]
"""Groups of paths that an include may mean. The first group that a tree has counts."""


class Include(NamedTuple):
    name: str
    is_quoted: bool

    def surely_means(self, path: str) -> bool:
        """A system header may have a namesake deep in the repository."""
        return self.is_quoted or path.split("include/")[-1].removeprefix("src/") == self.name


def includes_in(path: str, text: bytes) -> list[Include]:
    pattern = _IMPORT if path.endswith(".proto") else _INCLUDE
    return [Include(decode(name), sign == b'"') for sign, name in pattern.findall(text)]


class Includes:
    def __init__(self, trees: SourceTrees) -> None:
        self._trees, self._version = trees, trees.version
        self._of_blob = functools.cache(lambda path, oid: includes_in(path, trees.store.blob(oid)))
        self._namesakes = functools.cache(self._files_named)
        self._choices = functools.cache(self._choices_for)
        self._targets = functools.cache(self._targets_of)

    def of(self, tree: SourceTree, path: str) -> list[Include]:
        return self._of_blob(path, tree.files[path]) if path in tree.files else []

    def resolve(self, tree: SourceTree, path: str, include: Include) -> list[str]:
        """Gives the file beside this one or from the top, or else every file that an include path could reach."""
        self._refresh()
        return _first_in(tree, self._choices(path.rpartition("/")[0], include.name))

    def scope(self, tree: SourceTree, path: str) -> dict[str, None]:
        """Gives the files that a file sees, nearest first."""
        self._refresh()
        scope, level, files = {path: None}, [path], tree.files
        while level:
            tree.prefetch(level)
            sure, open_choices = zip(*map(self._targets, level, map(files.get, level)), strict=True)
            reached = set[str]().union(*sure)
            reached.update(*(_first_in(tree, choices) for choices in set[_Choices]().union(*open_choices)))
            level = sorted(filter(files.__contains__, reached.difference(scope)))
            scope |= dict.fromkeys(level)
        return scope

    def _refresh(self) -> None:
        if self._version != self._trees.version:
            self._version = self._trees.version
            for cached in (self._namesakes, self._choices, self._targets):
                cached.cache_clear()

    def _targets_of(self, path: str, oid: str) -> tuple[set[str], set[_Choices]]:
        """Most includes can mean one path only, in whichever tree. The others are settled for each."""
        folder = path.rpartition("/")[0]
        found = {self._choices(folder, name) for name, _ in self._of_blob(path, oid)} - {()}
        sure = {each for each in found if len(each) == len(each[0]) == 1}
        return {each[0][0] for each in sure}, found - sure

    def _choices_for(self, folder: str, name: str) -> _Choices:
        if name.startswith(".") or "/." in name:
            name = posixpath.normpath(posixpath.join(folder, name))
        choices: list[tuple[str, ...]] = []
        for tail, paths in self._namesakes(name):
            exact = [path for path in (f"{folder}/{tail}", tail) if path in paths]
            choices += [*zip(exact), tuple(path for path in paths if path not in exact)]
        return tuple(filter(None, choices))

    def _files_named(self, name: str) -> list[tuple[str, list[str]]]:
        """A generated header stands for the file that it is made from."""
        proto = _FROM_A_PROTO.sub(".proto", name)
        tails = (name, proto) if proto != name else (name, *(name + suffix for suffix in _TEMPLATES))
        return [(tail, paths) for tail in tails if (paths := self._trees.ending_in(tail))]

    def missing(self, comparison: Comparison) -> Iterator[MissingName]:
        """Gives the files that the lines include, and that only the other tree has."""
        here, path = comparison.here, comparison.path
        lines = here.read(path).split(b"\n")
        for number in comparison.lines:
            line = lines[number - 1].lstrip()
            for include in includes_in(path, line) if line.startswith((b"#", b"import")) else ():
                if self.resolve(here, path, include) or self._was_used(comparison, include):
                    continue
                for found in self.resolve(comparison.there, comparison.path_there, include)[:1]:
                    if include.surely_means(found):
                        yield MissingName(include.name, number, found)

    def _was_used(self, comparison: Comparison, include: Include) -> bool:
        return bool(comparison.before and include in self.of(comparison.before, comparison.path))


def _first_in(tree: SourceTree, choices: _Choices) -> list[str]:
    return next(filter(None, ([path for path in group if path in tree.files] for group in choices)), [])
