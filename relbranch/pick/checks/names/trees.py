"""Trees as flat lists of files, for looking up many paths quickly."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from relbranch.diff.deltas import LineDelta, lines_among
from relbranch.git.store.objects import FILE, TreeEntry
from relbranch.git.store.trees import list_tree, prefetch_differences
from relbranch.history.contents import Contents

_ONLY_WORDS = bytes(byte if re.match(rb"\w", bytes([byte])) else ord(" ") for byte in range(256))
_KEPT_TREES = 8


def words_in(text: bytes) -> set[bytes]:
    return set(text.translate(_ONLY_WORDS).split())


class Words:
    """A text in which whole words are quick to find."""

    def __init__(self, text: bytes) -> None:
        self._spaced = b" %s " % text.translate(_ONLY_WORDS)

    def __contains__(self, word: bytes) -> bool:
        return b" %s " % word in self._spaced

    def positions(self, word: bytes, start: int = 0, end: int | None = None) -> Iterator[int]:
        while (start := self._spaced.find(b" %s " % word, start, None if end is None else end + 2)) >= 0:
            yield start
            start += 1


def has_word(text: bytes, word: bytes) -> bool:
    return word in text and word in Words(text)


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
        sides = (TreeEntry(FILE, tree.files[path]) if path in tree.files else None for tree in (other, self))
        return self.trees.contents.file_delta(*sides).added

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

    def __init__(self, contents: Contents) -> None:
        self.contents, self.store = contents, contents.store
        self.version = 0
        """Grows when a new tree changes an answer that `ending_in` has given."""
        self._paths_by_name: dict[str, set[str]] = {}
        self._asked: set[str] = set()
        self._kept: dict[str, SourceTree] = {}
        self.added_words = functools.lru_cache(2**13)(self._added_words)

    def prefetch(self, oids: Sequence[str]) -> None:
        """Compares in one call to git the trees that will be asked for in this order."""
        if pairs := list(pairwise(oids)):
            prefetch_differences(self.store, pairs)
        for pair in pairs:
            self._index(path for path, (old, _) in self.contents.changes(*pair).items() if not old)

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

    def _added_words(self, old: str | None, new: str) -> set[bytes]:
        """Thousands of files may differ, so only their words are kept, and not the deltas as in `Contents`."""
        texts = (b"\n%s\n" % self.store.blob(oid) if oid else b"\n" for oid in (old, new))
        return words_in(b" ".join(LineDelta.between(*texts).added))

    def _files(self, oid: str, like: SourceTree | None) -> dict[str, str]:
        if like is None:
            files = {path: entry.oid for path, entry in list_tree(self.store, oid).items() if entry.is_file}
            self._index(files)
            return files
        files = dict(like.files)
        for path, (_, entry) in self.contents.changes(like.oid, oid).items():
            if not (entry and entry.is_file):
                files.pop(path, None)
                continue
            if path not in files:
                self._index([path])
            files[path] = entry.oid
        return files

    def _index(self, paths: Iterable[str]) -> None:
        for path in paths:
            name = path.rpartition("/")[2]
            namesakes = self._paths_by_name.setdefault(name, set())
            if path not in namesakes:
                namesakes.add(path)
                self.version += name in self._asked
