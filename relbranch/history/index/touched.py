"""Which commits changed a path, and what they left there. Each commit is diffed once, and kept in the cache."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

from relbranch.git.remotes.project import Project
from relbranch.git.store.graph import paths_touched
from relbranch.git.store.objects import TreeEntry
from relbranch.history.index.cache import Cache

_COMMITS_AT_ONCE = 4096


class TouchedPaths:
    def __init__(self, project: Project, cache: Cache) -> None:
        self._store, self._progress, self._cache = project.store, project.access.progress, cache
        self._read: set[str] = set()
        self._diffs: list[dict[str, str]] = []
        self._versions: dict[str, tuple[int, dict[str, TreeEntry | None]]] = {}
        """For each path that was asked for, how many of the diffs have been searched, and what they gave."""

    @functools.cached_property
    def _stored(self) -> dict[str, set[str]]:
        """Gives the commits of each stored diff that this run has not needed yet."""
        return {name: set(commits) for name, commits in self._cache.diffed_commits().items()}

    def read(self, commits: Iterable[str]) -> None:
        """Makes `versions` cover these commits. Neighbours should come in order, as git then unpacks less."""
        if not (unread := dict.fromkeys(commit for commit in commits if commit not in self._read)):
            return
        for name, held in list(self._stored.items()):
            if not unread.keys().isdisjoint(held) and (diff := self._cache.diff(name)) is not None:
                self._diffs.append(diff)
                self._read |= self._stored.pop(name)
        new = [commit for commit in unread if commit not in self._read]
        for start in range(0, len(new), _COMMITS_AT_ONCE):
            with self._progress.task("Reading changed paths"):
                self._diffs.append(paths_touched(self._store, some := new[start : start + _COMMITS_AT_ONCE]))
            self._cache.keep_diff(some, self._diffs[-1])
            self._read.update(some)

    def commits_changing(self, commits: Iterable[str], is_wanted: Callable[[str], bool]) -> set[str]:
        """Gives those of the commits, and perhaps others, that changed any wanted path."""
        self.read(commits)
        rows = (
            row for diff in self._diffs for path in filter(is_wanted, diff) for row in diff[path].splitlines()
        )
        return {row.partition(" ")[0] for row in rows}

    def versions(self, path: str) -> Iterable[tuple[str, TreeEntry | None]]:
        """Gives each commit read so far that changed the path, with what it left."""
        searched, found = self._versions.get(path, (0, {}))
        for diff in self._diffs[searched:]:
            for commit, mode, oid in map(str.split, diff.get(path, "").splitlines()):
                found[commit] = TreeEntry(mode, oid) if int(mode) else None
        self._versions[path] = len(self._diffs), found
        return found.items()
