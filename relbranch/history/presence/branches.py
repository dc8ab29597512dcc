"""The versions that a file has had along a branch's first parents, under any of its names."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Collection
from itertools import compress, count

from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.presence.logs import MergedVersions, Version, VersionLog
from relbranch.history.repository import IndexedRepository

_KEPT_LOGS = 256


class Branch:
    """`picks` are the commits that this run has made on `base`, oldest first. The index does not hold those."""

    def __init__(self, repository: IndexedRepository, base: str, picks: tuple[str, ...] = ()) -> None:
        self.repository, self.base, self.picks = repository, base, picks
        self.head = picks[-1] if picks else base
        self.tree = repository.store.tree_of(self.head)
        self._longest: dict[str, tuple[str | None, VersionLog]] = {}
        """The longest log under each path that was asked for, with its start."""
        self._log_under = functools.lru_cache(_KEPT_LOGS)(self._read_log)
        self._joined = functools.lru_cache(_KEPT_LOGS)(self._join_logs)
        self.merged = functools.lru_cache(_KEPT_LOGS * 4)(self._read_merged)
        self.has_made: dict[tuple[Change, str], bool] = {}
        """Whether it has a change's edits to a file. One clean-up is asked about for each change that it cut."""

    @functools.cached_property
    def upstream(self) -> Branch | None:
        return Branch(self.repository, self.repository.main) if self.repository.main else None

    @functools.cached_property
    def picked(self) -> dict[str, tuple[Version, ...]]:
        """Gives the versions that the picks made, by path."""
        return functools.reduce(self._with_versions_of, self.picks, {})

    def with_pick(self, commit: str) -> Branch:
        branch = Branch(self.repository, self.base, (*self.picks, commit))
        branch.picked = self._with_versions_of(self.picked, commit)
        return branch

    def _with_versions_of(
        self, versions: dict[str, tuple[Version, ...]], pick: str
    ) -> dict[str, tuple[Version, ...]]:
        files = self.repository.files(Change(pick)).items()
        return versions | {
            path: (*versions.get(path, ()), Version(pick, path, entry)) for path, (_, entry) in files
        }

    def has(self, commit: str) -> bool:
        return self.repository.index.contains(self.base, commit)

    def fork_point(self, commit: str | None) -> str | None:
        """Gives the commit at which the branch's first parents leave those of another commit."""
        if commit in self.picks:
            return commit
        return commit and self.repository.index.fork_point(commit, self.base)

    def commits_touching(self, paths: Collection[str], since: str | None) -> list[str]:
        """Gives the commits of `base` after a fork point that changed any of the paths, oldest first."""
        if since in self.picks:
            return []
        found = set().union(*(self._log_under(path, since).step_of for path in paths)) - {None, *self.picks}
        return sorted(filter(None, found), key=self.repository.index.positions(self.base, since).__getitem__)

    def is_touched(self, paths: Collection[str], since: str | None) -> bool:
        """Tells whether a commit of `base`, or one that it merged, changed any of the paths after a fork point."""
        if since in self.picks:
            return False
        logs = (self._log_under(path, since) for path in paths)
        return any(len(log) > 1 and log[1].commit not in self.picks for log in logs) or any(
            self.merged(path, since).versions for path in paths
        )

    def log(self, path: str, since: str | None, *, not_into: Collection[str] = ()) -> VersionLog:
        """Starts at a fork point or a pick, and follows renames unless the tip has a file of that name."""
        repository, starts = self.repository, [(path, since)]
        last = self._log_under(path, since)[-1]
        while not last.entry and last.commit and last.commit not in repository.index.shallow_boundary:
            renamed = repository.contents.renames(*repository.trees(Change(last.commit))).get(last.path)
            if not renamed or renamed in not_into:
                break
            starts.append((renamed, last.commit))
            last = self._log_under(*starts[-1])[-1]
        return self._joined(*starts) if len(starts) > 1 else self._log_under(path, since)

    def _join_logs(self, *starts: tuple[str, str | None]) -> VersionLog:
        versions = list(self._log_under(*starts[0]))
        for path, rename in starts[1:]:
            first, *later = self._log_under(path, rename)
            versions[-1:] = [first._replace(commit=rename), *later]
        return VersionLog(self.repository, versions)

    def _read_log(self, path: str, since: str | None) -> VersionLog:
        index, is_pick = self.repository.index, since in self.picks
        if path in self._longest and not is_pick:
            start, longest = self._longest[path]
            if since == start:
                return longest
            if since and since in (positions := index.positions(self.base, start)):
                had = bisect.bisect(
                    longest,
                    positions[since],
                    lo=1,
                    key=lambda each: positions.get(each.commit or "", len(positions)),
                )
                return longest.starting_at(had - 1)
        rows = [] if is_pick else index.log([path], self.base, since)
        picks = self.picks[self.picks.index(since) + 1 :] if since and is_pick else self.picks
        log = VersionLog(
            self.repository,
            [
                Version(None, path, self.entry_at(since, path)),
                *(Version(commit, path, entry) for commit, entry in rows),
                *(version for version in self.picked.get(path, ()) if version.commit in picks),
            ],
        )
        if rows and (not since or index.contains(self.base, since, first_parent=True)):
            self._longest[path] = since, log
        return log

    def merged_versions(self, paths: Collection[str], since: str | None) -> list[Version]:
        """Gives the versions that commits of merged branches made after a fork point, oldest first."""
        return [version for path in sorted(paths) for version in self.merged(path, since).versions]

    def _read_merged(self, path: str, since: str | None) -> MergedVersions:
        rows = [] if since in self.picks else self.repository.index.log([path], self.base, since, merged=True)
        return MergedVersions(self.repository, [Version(commit, path, entry) for commit, entry in rows])

    def log_through(self, version: Version, not_into: Collection[str]) -> VersionLog:
        """Starts just before a version on a merged branch, and follows the merges that brought it to the tip."""
        repository, commit = self.repository, version.commit
        assert commit
        merge = repository.index.merge_of(commit, self.base)
        first, *others = repository.store.commit(merge).parents or [None]
        if merge == commit:
            return self.log(version.path, first, not_into=not_into)
        parent = next(each for each in others if each and repository.index.contains(each, commit))
        side = Branch(repository, parent).log_through(version, not_into)
        start, *later = self.log(side[-1].path, merge, not_into=not_into)
        return VersionLog(repository, [*side, start._replace(commit=merge, is_merge=True), *later])

    def entry_at(self, commit: str | None, path: str) -> TreeEntry | None:
        return self.repository.entry_at(commit, path)

    def earlier_name(self, path: str, commit: str, fork_point: str | None) -> str | None:
        """Gives the name that a commit's file had at the fork point, or None if it was added since."""
        repository = self.repository
        if fork_point is None or self.entry_at(fork_point, path):
            return fork_point and path
        line = repository.index.first_parents(commit, fork_point)
        while not self.entry_at(fork_point, path):
            position = self._position_of_adding(path, line)
            if position == len(line) or line[position] in repository.index.shallow_boundary:
                return None
            renames = repository.contents.renames(*repository.trees(Change(line[position])))
            if not (source := next((old for old, new in renames.items() if new == path), None)):
                return None
            path, line = source, line[:position]
        return path

    def _position_of_adding(self, path: str, line: list[str]) -> int:
        """Counts back from the line's end in doubling steps, so that every branch looks at the same commits."""
        touched = self.repository.index.touched
        versions = touched.versions(path) if touched.has_read(line) else None
        changed = list(compress(count(), map(versions.__contains__, line))) if versions else []

        def lacks_it(back: int) -> bool:
            if back >= len(line):
                return True
            if versions and (known := bisect.bisect(changed, len(line) - 1 - back)):
                return not versions[line[changed[known - 1]]]
            # The caller has seen that the file was not there when the line began.
            return versions is not None or not self.entry_at(line[-1 - back], path)

        bound = 1
        while not lacks_it(bound - 1):
            bound *= 2
        return len(line) - bisect.bisect(range(bound), False, lo=bound // 2, key=lacks_it)

    def log_of(
        self, path: str, commit: str | None, *, not_into: Collection[str] = (), exists: bool = False
    ) -> VersionLog:
        """Gives the branch's versions of the file that another commit has under that path, if any.

        `exists` says that the caller knows the commit to have it.
        """
        since = self.fork_point(commit)
        log = self.log(path, since, not_into=not_into)
        if commit and not any(version.entry for version in log) and (exists or self.entry_at(commit, path)):
            earlier = self.earlier_name(path, commit, since)
            return self.log(earlier, since, not_into=not_into) if earlier else log
        return log
