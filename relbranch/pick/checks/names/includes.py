"""Follows the includes of C and C++, and the imports of protocol buffers, with no include path to go by."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from relbranch.git.process import decode
from relbranch.git.store.store import Store
from relbranch.pick.checks.names.language import Comparison, Missing
from relbranch.pick.checks.names.trees import SourceTree

_INCLUDE = re.compile(rb'#[ \t]*(?:include|import)[ \t]*([<"])([^>"\n]+)')
_IMPORT = re.compile(rb'import\s+(?:public\s+|weak\s+)?(")([^"\n]+)')
_FROM_A_PROTO = re.compile(r"(?:\.grpc)?\.pb\.h$")
_TEMPLATES = (".in", ".cmake", ".meson")


class Include(NamedTuple):
    name: str
    is_quoted: bool


Scope = dict[str, tuple[str, Include] | None]
"""The files that a file sees, nearest first, each with the file and the include that brought it in."""


def includes_in(path: str, text: bytes) -> list[Include]:
    pattern = _IMPORT if path.endswith(".proto") else _INCLUDE
    return [Include(decode(name), sign == b'"') for sign, name in pattern.findall(text)]


class Includes:
    def __init__(self, store: Store) -> None:
        self._of_blob = functools.cache(lambda path, oid: includes_in(path, store.blob(oid)))
        self._exact_paths = functools.cache(_exact_paths)

    def of(self, tree: SourceTree, path: str) -> list[Include]:
        return self._of_blob(path, tree.files[path]) if path in tree.files else []

    def resolve(self, tree: SourceTree, path: str, include: Include) -> list[str]:
        """Gives the file beside this one or from the top, or else every file that an include path could reach."""
        exact, tails = self._exact_paths(path.rpartition("/")[0], include.name)
        for each in exact:
            if each in tree.files:
                return [each]
        return [found for tail in tails for found in tree.ending_in(tail)]

    def scope(self, tree: SourceTree, path: str) -> Scope:
        scope: Scope = {path: None}
        level = [path]
        while level:
            tree.prefetch(level)
            reached = {
                found: (each, include)
                for each in level
                for include in self.of(tree, each)
                for found in self.resolve(tree, each, include)
                if found not in scope
            }
            scope |= reached
            level = list(reached)
        return scope

    def missing(self, comparison: Comparison) -> Iterator[Missing]:
        """Gives the files that the lines include, and that only the other tree has."""
        here, path = comparison.here, comparison.path
        lines = here.read(path).split(b"\n")
        for number in comparison.lines:
            line = lines[number - 1].lstrip()
            for include in includes_in(path, line) if line.startswith((b"#", b"import")) else ():
                if self.resolve(here, path, include) or self._was_used(comparison, include):
                    continue
                for found in self.resolve(comparison.there, comparison.path_there, include)[:1]:
                    # A system header may have a namesake deep in the repository.
                    if include.is_quoted or found.split("include/")[-1].removeprefix("src/") == include.name:
                        yield Missing(include.name, number, found)

    def _was_used(self, comparison: Comparison, include: Include) -> bool:
        return bool(comparison.before and include in self.of(comparison.before, comparison.path))


def _exact_paths(folder: str, name: str) -> tuple[list[str], list[str]]:
    """Gives the paths that an include may mean, and the ends of paths. A generated header stands for its source."""
    proto = _FROM_A_PROTO.sub(".proto", name)
    names = [name, proto] if proto != name else [name, *(name + suffix for suffix in _TEMPLATES)]
    exact = [posixpath.normpath(posixpath.join(start, each)) for each in names[:2] for start in (folder, "")]
    return exact, names
