"""Reads and writes a consumer's files, in a commit or in a checkout."""

from __future__ import annotations

import bisect
import functools
import json
import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from relbranch.errors import EnvironmentFault, ManifestError, MissingObject, Place, UsageError
from relbranch.files import locked, read_input, staged_write
from relbranch.git.clone.checkout import Checkout
from relbranch.git.process import encode
from relbranch.git.store.objects import FILE, SUBMODULE, TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import edit_tree, list_tree
from relbranch.wording import listed

_REMOVALS = ".relbranch-removals"
"""While `FolderFiles.write` works, this file names each file to be removed, and the files that list it."""


class Span(NamedTuple):
    """A range of a file's bytes."""

    path: str
    start: int
    stop: int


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
        """Gives the content of a plain file."""

    @abstractmethod
    def gitlink(self, path: str) -> str | None:
        """Gives the commit that a submodule is pinned to."""

    def prefetch(self, paths: Iterable[str]) -> None:
        return

    def shown(self, path: str) -> Path:
        """Gives the path as messages show it."""
        return Path(path)

    def place(self, path: str, offset: int) -> Place:
        return Place(self.shown(path), bisect.bisect(_line_starts(self.read(path) or b""), offset))

    def scan(self) -> Iterator[tuple[str, bytes | None]]:
        """Gives every path with its content, or with None if that is missing or cannot be read."""
        self.prefetch(self.paths)
        for path in sorted(self.paths):
            try:
                yield path, self._read_once(path) or b""
            except (MissingObject, ManifestError):
                yield path, None

    def _read_once(self, path: str) -> bytes | None:
        return self.read(path)

    def spliced(self, replacements: Mapping[Span, bytes]) -> dict[str, bytes]:
        """Gives the files with those ranges replaced. A range inside another, such as COMMIT[:7], moves with it."""
        parts: dict[str, list[bytes]] = {}
        done: dict[str, int] = {}
        for span in sorted(replacements, key=lambda span: (span.start, -span.stop)):
            if span.start >= (start := done.get(span.path, 0)):
                kept = (self.read(span.path) or b"")[start : span.start]
                parts.setdefault(span.path, []).extend((kept, replacements[span]))
                done[span.path] = span.stop
        return {path: b"".join([*parts[path], (self.read(path) or b"")[done[path] :]]) for path in parts}


@functools.lru_cache(4)
def _line_starts(data: bytes) -> list[int]:
    return [0, *(match.end() for match in re.finditer(b"\n", data))]


class CommitFiles(ConsumerFiles):
    def __init__(self, store: Store, commit: str) -> None:
        self.store, self.commit = store, commit
        self._entries = list_tree(store, store.tree_of(commit))

    @property
    def paths(self) -> Collection[str]:
        return self._entries

    def read(self, path: str) -> bytes | None:
        entry = self._entries.get(path)
        return self.store.blob(entry.oid) if entry and entry.is_file else None

    def gitlink(self, path: str) -> str | None:
        entry = self._entries.get(path)
        return entry.oid if entry and entry.mode == SUBMODULE else None

    def prefetch(self, paths: Iterable[str]) -> None:
        self.store.prefetch(each.oid for path in paths if (each := self._entries.get(path)) and each.is_file)

    def tree_with(self, edits: Edits) -> str:
        entries: dict[str, TreeEntry | None] = {}
        for path, content in edits.items():
            if isinstance(content, bytes):
                mode = self._entries[path].mode if path in self._entries else FILE
                entries[path] = TreeEntry(mode, self.store.write("blob", content))
            else:
                entries[path] = TreeEntry(SUBMODULE, content.commit) if content else None
        return edit_tree(self.store, self.store.tree_of(self.commit), entries)


class FolderFiles(ConsumerFiles):
    """A checkout as it was on disk when each file was first read. The folder need not be git's."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"there is no folder {folder}", "give the top of the consumer's checkout")
        self.folder, self._real = folder, folder.resolve()
        self._checkout = Checkout(folder) if os.path.exists(folder / ".git") else None
        self._seen: dict[str, bytes | Gitlink | None] = {}

    @functools.cached_property
    def paths(self) -> Collection[str]:
        if self._checkout:
            return {path for path in self._checkout.paths() if os.path.lexists(self.folder / path)}
        found = (Path(parent, name) for parent, _, names in os.walk(self.folder) for name in names)
        return {path.relative_to(self.folder).as_posix() for path in found}

    def read(self, path: str) -> bytes | None:
        if path not in self._seen:
            self._seen[path] = self._read_once(path)
        return content if isinstance(content := self._seen[path], bytes) else None

    def gitlink(self, path: str) -> str | None:
        if link := self._gitlink_now(path):
            self._seen[path] = link
        return link.commit if link else None

    def shown(self, path: str) -> Path:
        return self.folder / path

    def write(self, edits: Edits, first: Collection[str] = ()) -> None:
        """Stages every file before it replaces one, so that a full disk changes none.

        The paths in `first` are replaced before the others, and removals come last. A run that is killed in
        between has then not yet overwritten what the next run needs to finish.
        """
        with locked(self.folder):
            self._require_unchanged(edits)
            for path in edits:
                if not (self.folder / path).resolve().is_relative_to(self._real):
                    raise UsageError(
                        f"{self.shown(path)} leads out of {self.folder}", "replace the link with a folder"
                    )
            links = {path: link for path, link in edits.items() if isinstance(link, Gitlink)}
            # Writing the old value shows, before any file changes, that git can write its index.
            self._set_gitlinks({path: self._seen[path] for path in links})
            removals = [path for path, content in edits.items() if content is None]
            listings = {path: found for path in removals if (found := self._naming(path, edits))}
            with ExitStack() as late:
                with ExitStack() as early:
                    for path, content in edits.items():
                        if isinstance(content, bytes):
                            stack = early if path in first else late
                            stack.enter_context(staged_write(self.folder / path, content))
                    if listings:
                        early.enter_context(
                            staged_write(self.folder / _REMOVALS, json.dumps(listings).encode())
                        )
                self._set_gitlinks(links)
            for path in (*removals, _REMOVALS):
                (self.folder / path).unlink(missing_ok=True)

    def unfinished_removals(self) -> list[str]:
        """Gives the files that a killed run took off their lists, and did not get to remove."""
        with suppress(ValueError, AttributeError, TypeError):
            listings = json.loads(self._read_once(_REMOVALS) or b"{}").items()
            return [path for path, lists in listings if path in self.paths and not self._naming(path, lists)]
        return []

    def _naming(self, path: str, others: Iterable[str]) -> list[str]:
        name = encode(posixpath.basename(path))
        return [other for other in others if other != path and name in (self._read_once(other) or b"")]

    def _require_unchanged(self, edits: Edits) -> None:
        """Lets a file pass that another run has given the very content that this one would."""
        changed = []
        for path, seen in self._seen.items():
            now = self._gitlink_now(path) if isinstance(seen, Gitlink) else self._read_once(path)
            if now not in (seen, edits.get(path, seen)):
                changed.append(str(self.shown(path)))
        if changed:
            raise EnvironmentFault(
                f"another run or an editor changed {listed(sorted(changed), 3)} while this one worked, "
                "so this one wrote nothing",
                "see what the pin says now, and run the command again if it should still move",
            )

    def _read_once(self, path: str) -> bytes | None:
        file = self.folder / path
        if os.path.islink(file) or not os.path.isfile(file):
            return None
        return read_input(file, "file") if file.resolve().is_relative_to(self._real) else None

    def _gitlink_now(self, path: str) -> Gitlink | None:
        return Gitlink(commit) if self._checkout and (commit := self._checkout.gitlink(path)) else None

    def _set_gitlinks(self, links: Edits) -> None:
        for path, link in links.items():
            if self._checkout and isinstance(link, Gitlink):
                self._checkout.set_gitlink(path, link.commit)


class EditedFiles(ConsumerFiles):
    def __init__(self, original: ConsumerFiles, edits: Edits) -> None:
        self._original, self._edits = original, edits

    @functools.cached_property
    def paths(self) -> Collection[str]:
        removed = {path for path, content in self._edits.items() if content is None}
        return {*self._original.paths, *self._edits} - removed

    def read(self, path: str) -> bytes | None:
        if path not in self._edits:
            return self._original.read(path)
        return content if isinstance(content := self._edits[path], bytes) else None

    def gitlink(self, path: str) -> str | None:
        link = self._edits.get(path)
        return link.commit if isinstance(link, Gitlink) else self._original.gitlink(path)

    def prefetch(self, paths: Iterable[str]) -> None:
        self._original.prefetch(paths)

    def shown(self, path: str) -> Path:
        return self._original.shown(path)

    def _read_once(self, path: str) -> bytes | None:
        return self.read(path) if path in self._edits else self._original._read_once(path)
