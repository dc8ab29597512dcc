"""A consumer's files: those of a commit, those of a checkout, or either with edits made."""

from __future__ import annotations

import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from relbranch.errors import Place, UsageError
from relbranch.files import read_input, staged_write
from relbranch.git.checkout import Checkout
from relbranch.git.objects import FILE, SUBMODULE, TreeEntry
from relbranch.git.store import Store
from relbranch.git.trees import edit_tree, list_tree


@dataclass(frozen=True)
class Gitlink:
    commit: str


Edits = Mapping[str, bytes | Gitlink | None]
"""Each path's new content. None removes the file."""


class ConsumerFiles(ABC):
    @property
    @abstractmethod
    def paths(self) -> Collection[str]: ...

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """The content of a plain file."""

    @abstractmethod
    def gitlink(self, path: str) -> str | None:
        """The commit that a submodule is pinned to."""

    def prefetch(self, paths: Iterable[str]) -> None:
        return

    def shown(self, path: str) -> Path:
        """The path as messages give it."""
        return Path(path)

    def place(self, path: str, offset: int) -> Place:
        return Place(self.shown(path), (self.read(path) or b"").count(b"\n", 0, offset) + 1)


class CommitFiles(ConsumerFiles):
    def __init__(self, store: Store, commit: str) -> None:
        self.store, self.commit = store, commit
        self._items = list_tree(store, store.tree_of(commit))

    @property
    def paths(self) -> Collection[str]:
        return self._items

    def read(self, path: str) -> bytes | None:
        item = self._items.get(path)
        return self.store.blob(item.oid) if item and item.is_file else None

    def gitlink(self, path: str) -> str | None:
        item = self._items.get(path)
        return item.oid if item and item.mode == SUBMODULE else None

    def prefetch(self, paths: Iterable[str]) -> None:
        self.store.prefetch(item.oid for path in paths if (item := self._items.get(path)) and item.is_file)

    def tree_with(self, edits: Edits) -> str:
        items: dict[str, TreeEntry | None] = {}
        for path, content in edits.items():
            if isinstance(content, bytes):
                mode = self._items[path].mode if path in self._items else FILE
                items[path] = TreeEntry(mode, self.store.write("blob", content))
            else:
                items[path] = TreeEntry(SUBMODULE, content.commit) if content else None
        return edit_tree(self.store, self.store.tree_of(self.commit), items)


class FolderFiles(ConsumerFiles):
    """A checkout as it is on disk. The folder need not be git's."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"there is no folder {folder}", "give the top of the consumer's checkout")
        self.folder = folder
        self._checkout = Checkout(folder) if os.path.exists(folder / ".git") else None

    @functools.cached_property
    def paths(self) -> Collection[str]:
        if self._checkout:
            return {path for path in self._checkout.paths() if os.path.lexists(self.folder / path)}
        found = (Path(parent, name) for parent, _, names in os.walk(self.folder) for name in names)
        return {path.relative_to(self.folder).as_posix() for path in found}

    def read(self, path: str) -> bytes | None:
        file = self.folder / path
        if os.path.islink(file) or not os.path.isfile(file):
            return None
        return read_input(file, "file") if file.resolve().is_relative_to(self.folder.resolve()) else None

    def gitlink(self, path: str) -> str | None:
        return self._checkout.gitlink(path) if self._checkout else None

    def shown(self, path: str) -> Path:
        return self.folder / path

    def write(self, edits: Edits) -> None:
        """Every file is staged before the first is replaced, so a full disk changes none."""
        with ExitStack() as staged:
            for path, content in edits.items():
                if isinstance(content, bytes):
                    staged.enter_context(staged_write(self.folder / path, content))
            for path, content in edits.items():
                if isinstance(content, Gitlink) and self._checkout:
                    self._checkout.set_gitlink(path, content.commit)
        for path, content in edits.items():
            if content is None:
                (self.folder / path).unlink()


class EditedFiles(ConsumerFiles):
    def __init__(self, original: ConsumerFiles, contents: Mapping[str, bytes]) -> None:
        self._original, self._contents = original, contents

    @property
    def paths(self) -> Collection[str]:
        return self._original.paths

    def read(self, path: str) -> bytes | None:
        return self._contents[path] if path in self._contents else self._original.read(path)

    def gitlink(self, path: str) -> str | None:
        return self._original.gitlink(path)

    def shown(self, path: str) -> Path:
        return self._original.shown(path)
