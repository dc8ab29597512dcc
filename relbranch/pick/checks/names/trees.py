"""Trees as flat lists of files, for looking up many paths quickly."""

from __future__ import annotations

import re
from collections.abc import Iterable

from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between, list_tree

_ONLY_WORDS = bytes(byte if re.match(rb"\w", bytes([byte])) else ord(" ") for byte in range(256))
_KEPT_TREES = 8
_KEPT_BYTES = 48 * 2**20


def words_in(text: bytes) -> set[bytes]:
    return set(text.translate(_ONLY_WORDS).split())


class SourceTree:
    def __init__(self, trees: SourceTrees, oid: str, files: dict[str, str]) -> None:
        self.trees, self.oid = trees, oid
        self.files = files
        """Each regular file's blob id by its path."""

    def read(self, path: str) -> bytes:
        """Gives nothing for a file that the tree lacks."""
        return self.trees.blob(self.files[path]) if path in self.files else b""

    def ending_in(self, tail: str) -> list[str]:
        """Gives the files whose last folders and name are those."""
        return [path for path in self.trees.ending_in(tail) if path in self.files]

    def prefetch(self, paths: Iterable[str]) -> None:
        self.trees.store.prefetch(self.files[path] for path in paths)


class SourceTrees:
    """Lists a tree by its differences from a like one, since the trees of a series differ in few files."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.version = 0
        """Grows when a new tree changes an answer that `ending_in` has given."""
        self._paths_by_name: dict[str, set[str]] = {}
        self._asked: set[str] = set()
        self._blobs: dict[str, bytes] = {}
        self._blob_bytes = 0
        self._kept: dict[str, SourceTree] = {}
        self._vocabularies: dict[str, bytes] = {}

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

    def blob(self, oid: str) -> bytes:
        """A file's includes are more than the store keeps, and the next file has much the same."""
        if oid not in self._blobs:
            while self._blob_bytes > _KEPT_BYTES:
                self._blob_bytes -= len(self._blobs.pop(next(iter(self._blobs))))
            self._blobs[oid] = self.store.blob(oid)
            self._blob_bytes += len(self._blobs[oid])
        return self._blobs[oid]

    def vocabulary(self, oid: str) -> bytes:
        """Gives a blob's words, each once and between spaces. That is far smaller than the blob or a set."""
        if oid not in self._vocabularies:
            self._vocabularies[oid] = b" %s " % b" ".join(
                words_in(self._blobs.get(oid) or self.store.blob(oid))
            )
        return self._vocabularies[oid]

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
