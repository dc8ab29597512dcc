"""Which commits changed a path, and what they left there. Each commit is diffed once, and kept in the cache."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable

from relbranch.git.process import encode
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.graph import paths_touched
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import Changes
from relbranch.history.index.cache import Cache

_COMMITS_AT_ONCE = 4096


class TouchedPaths:
    def __init__(self, project: RelatedRepositories, cache: Cache) -> None:
        self._store, self._progress, self._cache = project.store, project.access.progress, cache
        self._read: set[str] = set()
        self._diffs: list[tuple[set[str], dict[str, str]]] = []
        """Each with its commits."""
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
                self._diffs.append((held, diff))
                self._read |= self._stored.pop(name)
        new = [commit for commit in unread if commit not in self._read]
        with self._progress.task("Reading changed paths", len(new)) as advance:
            for start in range(0, len(new), _COMMITS_AT_ONCE):
                some = new[start : start + _COMMITS_AT_ONCE]
                self._diffs.append((set(some), paths_touched(self._store, some)))
                self._cache.keep_diff(some, self._diffs[-1][1])
                self._read.update(some)
                advance(len(some))

    def has_read(self, commits: Iterable[str]) -> bool:
        return self._read.issuperset(commits)

    def changes(self, commits: Collection[str]) -> dict[str, Changes]:
        """Gives what each commit changes, without reading a tree."""
        self.read(commits)
        found: dict[str, Changes] = {commit: {} for commit in commits}
        for held, diff in self._diffs:
            for path in (
                () if held.isdisjoint(found) else sorted(diff, key=lambda path: encode(path).split(b"/"))
            ):
                for commit, old_mode, mode, old_oid, oid in map(str.split, diff[path].splitlines()):
                    if commit in found:
                        found[commit][path] = _entry(old_mode, old_oid), _entry(mode, oid)
        return found

    def versions(self, path: str) -> dict[str, TreeEntry | None]:
        """Gives each commit read so far that changed the path, with what it left."""
        searched, found = self._versions.get(path, (0, {}))
        for _, diff in self._diffs[searched:]:
            for commit, _, mode, _, oid in map(str.split, diff[path].splitlines()) if path in diff else ():
                found[commit] = _entry(mode, oid)
        self._versions[path] = len(self._diffs), found
        return found


def _entry(mode: str, oid: str) -> TreeEntry | None:
    return TreeEntry(mode, oid) if int(mode) else None
