"""Finds the commits of a history by what their messages refer to, or by the paths that they change."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection

from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.objects import TreeEntry
from relbranch.history.index.ancestry import Ancestry
from relbranch.history.index.batches import hash_of_key
from relbranch.history.index.cache import Cache
from relbranch.history.index.reader import HistoryReader
from relbranch.history.index.references import References, authored_key
from relbranch.history.index.touched import TouchedPaths


class Index(Ancestry):
    def __init__(
        self, project: RelatedRepositories, main: str | None, references: Callable[[str], References]
    ) -> None:
        self.shallow_boundary = project.shallow_boundary()
        self.cache = Cache(project, self.shallow_boundary)
        super().__init__(project.store, HistoryReader(project, main, self.shallow_boundary, self.cache))
        self.touched, self._references = TouchedPaths(project, self.cache), references
        self._by_key: dict[str, list[str]] = {}
        """Holds the commits that were read one by one."""
        self._diffed: set[tuple[str, str | None, bool]] = set()

    def is_shallow(self, tip: str) -> bool:
        return any(self.contains(tip, commit) for commit in self.shallow_boundary)

    def find(self, keys: Collection[str], *tips: str, after: str | None = None) -> list[str]:
        """Gives the commits of those histories that are filed under any of the keys, oldest first.

        With `after`, the search ends at the newest commit of the main line that `after` has.
        """
        if not keys:
            return []
        ancestors = self._ancestors(*tips)
        end = self._least_depth(after) if after else math.inf
        if end == math.inf:
            self._history.read_all()
        if ancestors.depth >= end and not ancestors.off_line:
            return []
        found = self._filed_singly(keys)
        words = list(map(hash_of_key, keys))
        for batch, depths in self._history.batches:
            if (
                not depths
                or ancestors.is_partly_merged
                or (ancestors.depth < depths.stop and depths.start < end)
            ):
                found.update(*map(batch.commits_with, words))
        return self.oldest_first(
            commit
            for commit in found
            if (commit in ancestors.off_line or self._is_between(commit, ancestors.depth, end))
            and not self._keys(commit).isdisjoint(keys)
        )

    def find_by_id(self, change_id: str, tip: str, copy: str) -> list[str]:
        """Gives the commits with a Change-Id or a like id since `copy` left the main line, or else the last before."""
        if found := self.find([change_id], tip, after=copy):
            return found
        history = self._history
        while history.unread and not (found := self.find([change_id], tip, after=history.main_line[-1])):
            history.read_on()
        return (found or self.find([change_id], tip))[-1:]

    def before_pull(self, number: int) -> str | None:
        return self._history.before_pull(number)

    def log(
        self, paths: Collection[str], tip: str, since: str | None, *, merged: bool = False
    ) -> list[tuple[str, TreeEntry | None]]:
        """Gives `tip`'s first parents after `since` that changed the paths, oldest first, with what they left.

        With `merged`, gives the commits that those first parents merged.
        """
        positions = self.merged_since(tip, since) if merged else self.positions(tip, since)
        if (tip, since, merged) not in self._diffed:
            self.touched.read(reversed(positions))
            self._diffed.add((tip, since, merged))
        rows = []
        for versions in map(self.touched.versions, paths):
            rows += [(commit, versions[commit]) for commit in versions.keys() & positions.keys()]
        if merged and rows:
            rows = [row for row in rows if not (since and self.contains(since, row[0]))]
            positions = {commit: place for place, commit in enumerate(self.oldest_first(dict(rows)))}
        return sorted(rows, key=lambda row: positions[row[0]])

    def _filed_singly(self, keys: Collection[str]) -> set[str]:
        while self._history.read_singly:
            commit = self._history.read_singly.pop()
            for key in self._keys(commit):
                self._by_key.setdefault(key, []).append(commit)
        return {commit for key in keys for commit in self._by_key.get(key, ())}

    def _keys(self, commit: str) -> set[str]:
        return {authored_key(self.store.commit(commit).author.time), *self._references(commit).index_keys()}

    def _is_between(self, commit: str, start: float, end: float) -> bool:
        return (depth := self._history.depth(commit)) is not None and start <= depth < end
