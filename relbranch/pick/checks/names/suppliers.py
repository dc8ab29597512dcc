"""Finds the upstream commit that brings a name, in the history of the file that defines it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import suppress

from relbranch.errors import MissingObject
from relbranch.git.store.graph import commits_between
from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.repository import IndexedRepository
from relbranch.pick.checks.names.language import MissingName

_MOST_COMMITS = 400
_MOST_MOVES = 3


class Suppliers:
    def __init__(self, repository: IndexedRepository) -> None:
        self._repository, self._store = repository, repository.store
        self._log = functools.cache(self._commits_that_change)

    def of(self, missing: MissingName, start: str, base: str) -> str | None:
        """Gives the newest commit up to `start` that defined the name, unless `base` has it."""

        @functools.cache
        def defines(entry: TreeEntry | None) -> bool:
            if not missing.is_defined_by:
                return entry is not None
            return missing.is_defined_by(self._store.blob(entry.oid) if entry and entry.is_file else b"")

        path: str | None = missing.defining_path
        supplier = None
        with suppress(MissingObject):
            for _ in range(_MOST_MOVES):
                if not path or not (commit := self._first_with(defines, path, start, base)):
                    break
                supplier, start = commit, self._store.commit(commit).parent or commit
                path = self._moved_from(defines, commit, path) if missing.is_defined_by else None
        return supplier

    def _first_with(
        self, defines: Callable[[TreeEntry | None], bool], path: str, start: str, base: str
    ) -> str | None:
        entry_at = self._repository.entry_at
        for commit in self._log(path, start, base):
            if not defines(entry_at(self._store.commit(commit).parent, path)) and defines(
                entry_at(commit, path)
            ):
                return commit
        return None

    def _moved_from(self, defines: Callable[[TreeEntry | None], bool], commit: str, path: str) -> str | None:
        """Gives the file that the commit took the definition out of, if it only moved it."""
        files = self._repository.files(Change(commit))
        alike = (other for other in files if other.rpartition(".")[2] == path.rpartition(".")[2])
        return next(
            (other for other in alike if defines(files[other][0]) and not defines(files[other][1])), None
        )

    def _commits_that_change(self, path: str, start: str, base: str) -> list[str]:
        """Gives them newest first."""
        options = "--no-merges", f"--max-count={_MOST_COMMITS}"
        return commits_between(self._store, [base], start, *options, paths=[path])[::-1]
