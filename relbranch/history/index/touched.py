"""Which commits changed a path, and what they left there. Each commit is diffed once, and kept in the cache."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable

from relbranch.git.process import encode
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.graph import raw_diffs
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import Changes
from relbranch.history.index.cache import Cache

_COMMITS_AT_ONCE = 4096


class TouchedPaths:
    def __init__(self, project: RelatedRepositories, cache: Cache) -> None:
        self._store, self._progress, self._cache = project.store, project.access.progress, cache
        self._diffs: dict[str, str] = {}
        """The raw diff of each commit that has been read."""
        self._rows: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each path, the commits that `versions` has yet to take in, with their modes and ids."""
        self._versions: defaultdict[str, dict[str, TreeEntry | None]] = defaultdict(dict)

    @functools.cached_property
    def _stored(self) -> dict[str, set[str]]:
        """Gives the commits of each stored diff that this run has not needed yet."""
        return {name: set(commits) for name, commits in self._cache.diffed_commits().items()}

    def read(self, commits: Iterable[str]) -> None:
        """Makes `versions` cover these commits. Git unpacks least if they come in order, newest first."""
        if not (unread := dict.fromkeys(commit for commit in commits if commit not in self._diffs)):
            return
        for name, held in list(self._stored.items()):
            if not unread.keys().isdisjoint(held) and (diff := self._cache.diff(name)) is not None:
                self._take(diff)
                del self._stored[name]
        new = [commit for commit in unread if commit not in self._diffs]
        with self._progress.task("Reading changed paths", len(new)) as advance:
            for start in range(0, len(new), _COMMITS_AT_ONCE):
                diffs = raw_diffs(self._store, new[start : start + _COMMITS_AT_ONCE])
                self._cache.keep_diff(diffs)
                self._take(diffs)
                advance(len(diffs))

    def _take(self, diffs: dict[str, str]) -> None:
        self._diffs |= diffs
        for commit, diff in diffs.items():
            for sides, path in _rows_of(diff):
                self._rows[path].append((commit, sides))

    def has_read(self, commits: Iterable[str]) -> bool:
        return all(map(self._diffs.__contains__, commits))

    def changes(self, commits: Collection[str]) -> dict[str, Changes]:
        """Gives what each commit changes, without reading a tree."""
        self.read(commits)
        return {commit: _changes(self._diffs[commit]) for commit in commits}

    def versions(self, path: str) -> dict[str, TreeEntry | None]:
        """Gives each commit read so far that changed the path, with what it left."""
        if path in self._rows:
            self._versions[path].update(
                (commit, _entries(sides)[1]) for commit, sides in self._rows.pop(path)
            )
        return self._versions[path]


def _rows_of(diff: str) -> Iterable[tuple[str, str]]:
    fields = iter(diff.split("\0"))
    return zip(fields, fields, strict=False)


def _changes(diff: str) -> Changes:
    """Orders the paths as `changes_between` does."""
    rows = sorted(_rows_of(diff), key=lambda row: encode(row[1]).split(b"/"))
    return {path: _entries(sides) for sides, path in rows}


def _entries(sides: str) -> tuple[TreeEntry | None, TreeEntry | None]:
    old_mode, mode, old_oid, oid, status = sides[1:].split()
    return (
        None if status == "A" else TreeEntry(old_mode, old_oid),
        None if status == "D" else TreeEntry(mode, oid),
    )
