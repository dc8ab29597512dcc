"""Trees as flat lists of files, for looking up many paths quickly."""

from __future__ import annotations

import re
from collections.abc import Iterable

from relbranch.git.process import decode
from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between

_FILE_ROW = re.compile(r"100\d+ blob (\w+)\t([^\0]+)")
_ONLY_WORDS = bytes(byte if re.match(rb"\w", bytes([byte])) else ord(" ") for byte in range(256))
_KEPT_TREES = 8


def words_in(text: bytes) -> set[bytes]:
    return set(text.translate(_ONLY_WORDS).split())


class SourceTree:
    def __init__(self, trees: SourceTrees, oid: str, files: dict[str, str]) -> None:
        self.trees, self.oid = trees, oid
        self.files = files
        """Each regular file's blob id by its path."""

    def read(self, path: str) -> bytes:
        """Gives nothing for a file that the tree lacks."""
        return self.trees.store.blob(self.files[path]) if path in self.files else b""

    def ending_in(self, tail: str) -> list[str]:
        """Gives the files whose last folders and name are those."""
        namesakes = self.trees.paths_by_name.get(tail.rpartition("/")[2], ())
        return sorted(path for path in namesakes if path in self.files and f"/{path}".endswith(f"/{tail}"))

    def prefetch(self, paths: Iterable[str]) -> None:
        self.trees.store.prefetch(self.files[path] for path in paths)


class SourceTrees:
    """Lists a tree by its differences from a like one, since the trees of a series differ in few files."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.paths_by_name: dict[str, set[str]] = {}
        """The paths of all trees so far."""
        self._kept: dict[str, SourceTree] = {}
        self._vocabularies: dict[str, bytes] = {}

    def get(self, oid: str, like: SourceTree | None = None) -> SourceTree:
        tree = self._kept.pop(oid, None) or SourceTree(self, oid, self._files(oid, like))
        self._kept[oid] = tree
        if len(self._kept) > _KEPT_TREES:
            del self._kept[next(iter(self._kept))]
        return tree

    def vocabulary(self, oid: str) -> bytes:
        """Gives a blob's words, each once and between spaces. That is far smaller than the blob or a set."""
        if oid not in self._vocabularies:
            self._vocabularies[oid] = b" %s " % b" ".join(words_in(self.store.blob(oid)))
        return self._vocabularies[oid]

    def _files(self, oid: str, like: SourceTree | None) -> dict[str, str]:
        if like is None:
            rows = _FILE_ROW.findall(decode(self.store.git("ls-tree", "-r", "-z", oid)))
            files = {path: blob for blob, path in rows}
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
            self.paths_by_name.setdefault(path.rpartition("/")[2], set()).add(path)
