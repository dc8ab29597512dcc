"""Trees as flat lists of files, for looking up many paths quickly."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Iterator

from relbranch.diff.deltas import LineDelta, lines_among
from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between, list_tree

_ONLY_WORDS = bytes(byte if re.match(rb"\w", bytes([byte])) else ord(" ") for byte in range(256))
_KEPT_TREES = 8


def words_in(text: bytes) -> set[bytes]:
    return set(text.translate(_ONLY_WORDS).split())


def word_positions(text: bytes, word: bytes, start: int = 0, end: int | None = None) -> Iterator[int]:
    while (start := text.find(word, start, end)) >= 0:
        after = start + len(word)
        if not (text[start - 1 : start] + text[after : after + 1]).translate(_ONLY_WORDS).strip():
            yield start
        start = after


def has_word(text: bytes, word: bytes) -> bool:
    return next(word_positions(text, word), None) is not None


class SourceTree:
    def __init__(self, trees: SourceTrees, oid: str, files: dict[str, str]) -> None:
        self.trees, self.oid = trees, oid
        self.files = files
        """Each regular file's blob id by its path."""

    def read(self, path: str) -> bytes:
        """Gives nothing for a file that the tree lacks."""
        return self.trees.store.blob(self.files[path]) if path in self.files else b""

    def added_since(self, other: SourceTree, path: str) -> Collection[bytes]:
        """Gives the lines that a file has more often here than in the other tree."""
        return self.trees.delta(other.files.get(path), self.files.get(path)).added

    def lines_not_in(self, other: SourceTree, path: str) -> set[bytes]:
        """Gives the lines of a file that the other tree's version has nowhere."""
        added = self.added_since(other, path)
        return set(added) - lines_among(added, b"\n%s\n" % other.read(path))

    def ending_in(self, tail: str) -> list[str]:
        """Gives the files whose last folders and name are those."""
        return [path for path in self.trees.ending_in(tail) if path in self.files]

    def prefetch(self, paths: Iterable[str]) -> None:
        self.trees.store.prefetch(self.files[path] for path in paths if path in self.files)


class SourceTrees:
    """Lists a tree by its differences from a like one, since the trees of a series differ in few files."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.version = 0
        """Grows when a new tree changes an answer that `ending_in` has given."""
        self._paths_by_name: dict[str, set[str]] = {}
        self._asked: set[str] = set()
        self._kept: dict[str, SourceTree] = {}
        self.delta = functools.lru_cache(2**10)(self._delta)
        self.added_words = functools.lru_cache(2**13)(self._added_words)

    def get(self, oid: str, like: SourceTree | None = None) -> SourceTree:
        tree = self._kept.pop(oid, None) or SourceTree(self, oid, self._files(oid, like))
        self._kept[oid] = tree
        if len(self._kept) > _KEPT_TREES:
            del self._kept[next(iter(self._kept))]
        return tree

    def ending_in(self, tail: str) -> list[str]:
        """Gives the paths of all trees so far whose last folders and name are those."""
        name = tail.rpartition("/")[2]
        self._asked.add(name)
        namesakes = self._paths_by_name.get(name)
        return sorted(path for path in namesakes if f"/{path}".endswith(f"/{tail}")) if namesakes else []

    def _delta(self, old: str | None, new: str | None) -> LineDelta:
        return LineDelta.between(*(b"\n%s\n" % self.store.blob(oid) if oid else b"\n" for oid in (old, new)))

    def _added_words(self, old: str | None, new: str) -> set[bytes]:
        return words_in(b" ".join(self.delta(old, new).added))

    def _files(self, oid: str, like: SourceTree | None) -> dict[str, str]:
        if like is None:
            files = {path: entry.oid for path, entry in list_tree(self.store, oid).items() if entry.is_file}
            self._index(files)
            return files
        files = dict(like.files)
        for path, (_, entry) in changes_between(self.store, like.oid, oid).items():
            if entry and entry.is_file:
                files[path] = entry.oid
                self._index([path])
            else:
                files.pop(path, None)
        return files

    def _index(self, paths: Iterable[str]) -> None:
        for path in paths:
            name = path.rpartition("/")[2]
            namesakes = self._paths_by_name.setdefault(name, set())
            if path not in namesakes:
                namesakes.add(path)
                self.version += name in self._asked
