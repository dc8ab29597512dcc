"""Shows the dependency's files as its patches find them, with earlier patches laid over a commit."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field, replace

from relbranch.git.process import decode
from relbranch.git.store.archive import archived_files
from relbranch.git.store.objects import SYMLINK, TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import entry_at, folders_above, read_file

_MAX_LINKS = 20


@dataclass(frozen=True)
class Sources:
    store: Store
    commit: str
    folder: str = ""
    from_archive: bool = False
    changed: dict[str, bytes | None] = field(default_factory=dict)

    def fork(self) -> Sources:
        return replace(self, changed=dict(self.changed))

    def read(self, path: str) -> bytes | None:
        """Gives a file's content, through any links."""
        path = self._resolved(path)
        for _ in range(_MAX_LINKS):
            if (target := self.link_target(path)) is None:
                return self.changed[path] if path in self.changed else self._original(path)
            path = self._resolved(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
        return None

    def write(self, path: str, content: bytes | None) -> None:
        self.changed[self._resolved(path)] = content

    def entry(self, path: str) -> TreeEntry | None:
        """Gives what the commit itself has there."""
        return entry_at(self.store, self._tree, posixpath.join(self.folder, path))

    def link_target(self, path: str) -> str | None:
        entry = self.entry(path)
        is_link = entry and entry.mode == SYMLINK and path not in self.changed
        return decode(self.store.blob(entry.oid)) if entry and is_link else None

    def is_left_out(self, path: str) -> bool:
        """Tells whether the commit has the file and its archive does not, as with export-ignore."""
        entry = self.entry(path)
        return bool(entry and entry.is_file) and self._original(path) is None

    def lacks_mode(self, path: str, mode: str | None) -> bool:
        entry = self.entry(path)
        return mode is not None and not (entry and entry.mode == mode)

    def is_blocked(self, path: str) -> bool:
        """Tells whether a folder stands there, or a file stands where one of its folders would."""
        entry = self.entry(path)
        parents = folders_above(path)
        return bool(entry and entry.is_folder) or any(self.read(parent) is not None for parent in parents)

    @property
    def _tree(self) -> str:
        return self.store.tree_of(self.commit)

    def _resolved(self, path: str) -> str:
        """Gives the path without links among its folders."""
        *folders, name = path.split("/")
        real = ""
        for depth, folder in enumerate(folders):
            if not self.entry(inner := posixpath.join(real, folder)):
                return posixpath.normpath(posixpath.join(real, *folders[depth:], name))
            real = posixpath.normpath(posixpath.join(real, self.link_target(inner) or folder))
        return posixpath.normpath(posixpath.join(real, name))

    def _original(self, path: str) -> bytes | None:
        full = posixpath.join(self.folder, path)
        content = read_file(self.store, self._tree, full)
        if content is not None and self.from_archive and self._may_differ_in_archive(full):
            return archived_files(self.store, self.commit, [full]).get(full)
        return content

    def _may_differ_in_archive(self, path: str) -> bool:
        folders = ["", *(f"{folder}/" for folder in folders_above(path))]
        attributes = (read_file(self.store, self._tree, f"{folder}.gitattributes") for folder in folders)
        words = (b"export-", b"ident", b"crlf", b"encoding")
        return any(word in text for text in attributes if text for word in words)
