"""The versions that a file has had along a branch's first parents, under any of its names."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Collection
from typing import NamedTuple

from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.repository import Repository


class Version(NamedTuple):
    commit: str | None
    """The commit that made it. A log's first version is the one that it starts from, and has None."""
    path: str
    entry: TreeEntry | None
    is_merge: bool = False
    """The log reaches this commit from a parent other than its first."""


class Branch:
    """`picks` are the commits that this run has made on `base`, oldest first. The index does not hold those."""

    def __init__(self, repository: Repository, base: str, picks: tuple[str, ...] = ()) -> None:
        self.repository, self.base, self.picks = repository, base, picks
        self.head = picks[-1] if picks else base
        self.tree = repository.store.tree_of(self.head)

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
        rows = self.repository.index.log(paths, self.base, since) if since not in self.picks else []
        return list(dict.fromkeys(commit for commit, _ in rows))

    def log(self, path: str, since: str | None, *, not_into: Collection[str] = ()) -> list[Version]:
        """Starts at a fork point or a pick, and follows renames unless the tip has a file of that name."""
        repository = self.repository
        log = [Version(None, path, self.entry_at(since, path))]
        while True:
            path, is_pick = log[-1].path, since in self.picks
            rows = [] if is_pick else repository.index.log([path], self.base, since)
            log += [Version(commit, path, entry) for commit, entry in rows]
            later = self.picks[self.picks.index(since) + 1 :] if since and is_pick else self.picks
            log += [version for version in self.picked.get(path, ()) if version.commit in later]
            since = log[-1].commit
            if log[-1].entry or not since or since in repository.index.shallow_boundary:
                return log
            renamed = repository.contents.renames(*repository.trees(Change(since))).get(path)
            if not renamed or renamed in not_into:
                return log
            log[-1] = Version(since, renamed, self.entry_at(since, renamed))

    def merged_versions(self, paths: Collection[str], since: str | None) -> list[Version]:
        """Gives the versions that commits of merged branches made after a fork point, oldest first."""
        if since in self.picks:
            return []
        log = self.repository.index.log
        return [
            Version(commit, path, entry)
            for path in sorted(paths)
            for commit, entry in log([path], self.base, since, merged=True)
        ]

    def log_through(self, version: Version, not_into: Collection[str]) -> list[Version]:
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
        return [*side, start._replace(commit=merge, is_merge=True), *later]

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

        def lacks_it(back: int) -> bool:
            return back >= len(line) or not self.entry_at(line[-1 - back], path)

        bound = 1
        while not lacks_it(bound - 1):
            bound *= 2
        return len(line) - bisect.bisect(range(bound), False, lo=bound // 2, key=lacks_it)

    def log_of(self, path: str, commit: str | None, *, not_into: Collection[str] = ()) -> list[Version]:
        """Gives the branch's versions of the file that another commit has under that path."""
        since = self.fork_point(commit)
        log = self.log(path, since, not_into=not_into)
        if commit and not any(version.entry for version in log) and self.entry_at(commit, path):
            earlier = self.earlier_name(path, commit, since)
            return self.log(earlier, since, not_into=not_into) if earlier else log
        return log
