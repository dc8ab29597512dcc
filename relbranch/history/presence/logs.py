"""The versions of a file on a branch, with indexes of their edits that all changes to that file share."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from itertools import compress, count
from operator import attrgetter
from typing import NamedTuple

from relbranch.diff.steps import DeltaIndex, HunkIndex, Steps
from relbranch.errors import MissingObject
from relbranch.git.store.objects import TreeEntry
from relbranch.history.repository import IndexedRepository

SCANS_BEFORE_INDEXING = 8
"""Diffing a version costs about as much as searching it for this many passages."""


class Version(NamedTuple):
    commit: str | None
    """The commit that made it. A log's first version is the one that it starts from, and has None."""
    path: str
    entry: TreeEntry | None
    is_merge: bool = False
    """The log reaches this commit from a parent other than its first."""


class VersionLog(tuple[Version, ...]):
    """Versions, oldest first. Step N leads to version N, so there is no step 0."""

    repository: IndexedRepository
    part_of: tuple[VersionLog, int] | None = None
    """A longer log that ends alike, with the version at which this one starts. Its indexes serve both."""
    _is_fetched = False
    _indexed_from: int
    scanned = 0
    """How many of its versions have been searched one by one, for want of the index."""
    irregular: Steps
    """The indexed steps that no index speaks for: merges, and those whose content no copy has."""

    def __new__(cls, repository: IndexedRepository, versions: Sequence[Version]) -> VersionLog:
        log = super().__new__(cls, versions)
        log.repository, log._indexed_from = repository, len(log)
        log.irregular = sum(1 << step for step in compress(count(), map(attrgetter("is_merge"), log)))
        return log

    def starting_at(self, step: int) -> VersionLog:
        log = VersionLog(self.repository, (self[step]._replace(commit=None), *self[step + 1 :]))
        log.part_of = self, step
        return log

    @functools.cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(map(attrgetter("path"), self))

    @functools.cached_property
    def step_of(self) -> dict[str | None, int]:
        return {version.commit: step for step, version in enumerate(self)}

    @functools.cached_property
    def reverts(self) -> list[str]:
        """Gives the commits whose messages speak of reverting something."""
        commits = (version.commit for version in self if version.commit)
        return [commit for commit in commits if self.repository.references(commit).is_revert]

    @functools.cached_property
    def deltas(self) -> DeltaIndex:
        delta = self.repository.contents.file_delta
        return DeltaIndex(
            (step, delta(self[step - 1].entry, self[step].entry)) for step in range(1, len(self))
        )

    @functools.cached_property
    def _hunks(self) -> HunkIndex:
        return HunkIndex()

    def prefetch(self) -> None:
        if not self._is_fetched:
            self.repository.contents.prefetch(version.entry for version in self)
            self._is_fetched = True

    def hunks_after(self, step: int) -> HunkIndex | None:
        """Gives the index of the later steps, once searching them one by one has cost as much as making it."""
        unindexed = range(step + 1, self._indexed_from)
        if self.scanned < len(unindexed) * SCANS_BEFORE_INDEXING:
            return None
        for each in unindexed:
            try:
                self._hunks.add(
                    each, self.repository.contents.diff(self[each - 1].entry, self[each].entry, "lines")
                )
            except MissingObject:
                self.irregular |= 1 << each
        self._indexed_from = min(self._indexed_from, step + 1)
        return self._hunks


class MergedVersions:
    """The versions of a file that commits of merged branches made. Step N leads from its parent to version N."""

    def __init__(self, repository: IndexedRepository, versions: list[Version]) -> None:
        self._repository, self.versions = repository, versions

    def entry_before(self, version: Version) -> TreeEntry | None:
        assert version.commit
        return self._repository.entry_at(self._repository.store.commit(version.commit).parent, version.path)

    @functools.cached_property
    def deltas(self) -> DeltaIndex:
        delta = self._repository.contents.file_delta
        return DeltaIndex(enumerate(delta(self.entry_before(each), each.entry) for each in self.versions))
