"""Which commit has which, and where lines of history part. `reader.py` says what the main line and a depth are."""

from __future__ import annotations

import functools
import math
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from relbranch.git.store.store import Store
from relbranch.history.index.reader import HistoryReader


@dataclass(frozen=True)
class _Ancestors:
    first_parents: list[str]
    """Those that are off the main line, oldest first."""
    off_line: dict[str, int]
    """Each ancestor that is reached without passing the main line, with the position of its merge among those."""
    depths: list[float]
    """For each of those first parents, the least depth that it reaches on the main line."""
    depth: float
    """The least of all, or infinity for a history that shares nothing with the main line."""
    is_partly_merged: bool
    """The main line has merged some of `off_line`, so its batches hold those."""


class Ancestry:
    def __init__(self, store: Store, history: HistoryReader) -> None:
        self.store, self._history = store, history
        self._fork_depths: dict[str, float] = {}
        self._least_depths: dict[str, float] = {}
        self._order: dict[str, int] = {}
        """Numbers the commits off the main line, parents first."""
        self._ancestors = functools.lru_cache(128)(self._find_ancestors)
        self._off_line = functools.lru_cache(128)(self._find_off_line)
        self.positions = functools.lru_cache(128)(self._positions)
        self.merged_since = functools.lru_cache(128)(self._merged_since)

    def add(self, tips: Iterable[str]) -> None:
        """Says which histories will be asked about, so that long ones can be read together."""
        self._history.expected_tips.update(tips)

    def contains(self, tip: str, commit: str, *, first_parent: bool = False) -> bool:
        ancestors = self._ancestors(tip)
        if (position := ancestors.off_line.get(commit)) is not None:
            return not first_parent or ancestors.first_parents[position] == commit
        if self._history.depth(commit) is None and not self.store.has(commit):
            return False
        # A commit's depth is certain once the main line is read down to one of its ancestors.
        self._fork_depth(commit)
        if first_parent:
            return self._history.depths.get(commit, -1) >= self._fork_depth(tip)
        return (depth := self._history.depth(commit)) is not None and depth >= ancestors.depth

    def newest(self, commits: Collection[str]) -> str:
        return self.oldest_first(commits)[-1]

    def oldest_first(self, commits: Iterable[str]) -> list[str]:
        def place(commit: str) -> tuple[int, float]:
            depth = self._history.depth(commit)
            return 1 if depth is None else -depth, self._order.get(commit, math.inf)

        ordered = sorted(commits)
        for commit in ordered if len(ordered) > 1 else ():
            if commit not in self._order:
                self._ancestors(commit)
        return sorted(ordered, key=place)

    def fork_point(self, commit: str, tip: str) -> str | None:
        """Gives the newest commit that the first parents of both share."""
        depths = self._fork_depth(tip), self._fork_depth(commit)
        if depths[0] == depths[1]:
            # Lines of first parents never part again once they have met, so both end in the commits that they share.
            ours, theirs = self._off_line(commit), self._off_line(tip)
            most = min(len(ours), len(theirs))
            if shared := bisect_left(range(1, most + 1), True, key=lambda back: ours[-back] != theirs[-back]):
                return ours[-shared]
        return None if math.inf in depths else self._history.main_line[int(max(depths))]

    def last_shared(self, line_tip: str, tip: str) -> str | None:
        """Gives the newest of `line_tip`'s first parents that `tip` has, from its base or by merging it."""
        fork = self.fork_point(line_tip, tip)
        line = self.first_parents(line_tip, fork)
        had = bisect_left(line, True, key=lambda commit: not self.contains(tip, commit))
        return line[had - 1] if had else fork

    def off_main_line(self, tip: str) -> list[str]:
        """Gives the ancestors of `tip` that the main line has not got, parents first."""
        off_line = self._ancestors(tip).off_line
        for commit in off_line:
            self._fork_depth(commit)
        return self.oldest_first(commit for commit in off_line if commit not in self._history.merged_depths)

    def first_parents(self, commit: str, since: str | None) -> list[str]:
        """Gives the first parents of `commit`, and itself, that `since` does not have, oldest first."""
        off_line, start = self._off_line(commit)[::-1], self._fork_depth(commit)
        if since and since not in off_line and not self.contains(commit, since, first_parent=True):
            merge = self.merge_of(since, commit)
            return [merge, *self.first_parents(commit, merge)]
        if since in off_line:
            return off_line[off_line.index(since) + 1 :]
        if not since:
            self._history.read_all()
        end = self._history.depths[since] if since else len(self._history.main_line)
        return self._history.main_line[int(min(start, end)) : end][::-1] + off_line

    def newest_first_parents(self, tip: str) -> Iterator[str]:
        """Reads the main line only as far as the caller goes."""
        yield from self._off_line(tip)
        depth = self._fork_depth(tip)
        while depth < len(self._history.main_line) or (depth < math.inf and self._history.read_on()):
            yield self._history.main_line[int(depth)]
            depth += 1

    def merge_of(self, commit: str, tip: str) -> str:
        """Gives the commit among `tip`'s first parents that is one of its ancestors, or that merged it."""
        ancestors = self._ancestors(tip)
        self._fork_depth(commit)
        depth = self._history.depth(commit)
        if depth is not None and depth >= self._fork_depth(tip):
            return self._history.main_line[depth]
        positions = [ancestors.off_line[commit]] if commit in ancestors.off_line else []
        if depth is not None:
            first = bisect_left(ancestors.depths, True, key=lambda least: least <= depth)
            positions += [first] * (first < len(ancestors.depths))
        return ancestors.first_parents[min(positions)]

    def _positions(self, tip: str, since: str | None) -> dict[str, int]:
        """Numbers `tip`'s first parents after `since`, oldest first."""
        return {commit: position for position, commit in enumerate(self.first_parents(tip, since))}

    def _merged_since(self, tip: str, since: str | None) -> dict[str, int]:
        """Gives at least the commits that those first parents merged, in no order."""
        if not (line := self.positions(tip, since)):
            return {}
        ancestors, older = self._ancestors(tip), self._ancestors(since) if since else None
        history, start, end = self._history, ancestors.depth, older.depth if older else math.inf
        if end == math.inf:
            history.read_all()
        length = len(history.main_line)
        commits = [
            *ancestors.off_line,
            *history.main_line[int(min(start, length)) : int(min(end, length))],
            *(commit for commit, depth in history.merged_depths.items() if start <= depth < end),
        ]
        return {
            commit: 0 for commit in commits if commit not in line and not (older and commit in older.off_line)
        }

    def _find_off_line(self, tip: str) -> list[str]:
        """Gives the first parents of `tip`, newest first, until they meet the main line."""
        self._fork_depth(tip)
        commits, commit = [], [tip]
        while commit and commit[0] not in self._history.depths:
            commits.append(commit[0])
            commit = self._history.parents[commit[0]]
        return commits

    def _fork_depth(self, tip: str) -> float:
        """Gives the depth at which the first parents of `tip` meet the main line, or infinity."""
        passed: list[str] = []
        commit: str | None = tip
        while commit and commit not in self._history.depths and commit not in self._fork_depths:
            if (parents := self._history.parents_off_line(commit, (tip,), len(passed))) is None:
                passed, commit = [], tip
            else:
                passed.append(commit)
                commit = parents[0] if parents else None
        depth = self._history.depths.get(commit or "", self._fork_depths.get(commit or "", math.inf))
        self._fork_depths |= dict.fromkeys(passed, depth)
        return depth

    def _least_depth(self, tip: str) -> float:
        """Gives what `_ancestors` would as the depth. A long branch is walked once, and not for each of its commits."""
        known, pending, passed = self._least_depths, [tip], 0
        while pending:
            if (commit := pending.pop()) in known:
                continue
            if commit in self._history.depths:
                known[commit] = self._history.depths[commit]
            elif (parents := self._history.parents_off_line(commit, (tip,), passed := passed + 1)) is None:
                pending, passed = [tip], 0
            elif unknown := [parent for parent in parents if parent not in known]:
                pending += [commit, *unknown]
            else:
                known[commit] = min(map(known.__getitem__, parents), default=math.inf)
        return known[tip]

    def _find_ancestors(self, *tips: str) -> _Ancestors:
        """Walks down to the main line. Several tips are taken as the first parents of one history."""
        heads = self._off_line(tips[0])[::-1] if len(tips) == 1 else list(tips)
        while True:
            if found := self._walk(heads, tips):
                return found

    def _walk(self, heads: list[str], tips: tuple[str, ...]) -> _Ancestors | None:
        """Gives None if more of the main line had to be read, since commits that were passed may be on it."""
        off_line: dict[str, int] = {}
        depths: list[float] = []
        depth = self._history.depths.get(tips[0], math.inf)
        for position, head in enumerate(heads):
            pending = [(head, False)]
            while pending:
                commit, has_its_parents = pending.pop()
                if has_its_parents:
                    self._order.setdefault(commit, len(self._order))
                elif commit in self._history.depths:
                    depth = min(depth, self._history.depths[commit])
                elif commit not in off_line:
                    if (parents := self._history.parents_off_line(commit, tips, len(off_line))) is None:
                        return None
                    off_line[commit] = position
                    pending += [(commit, True), *((parent, False) for parent in reversed(parents))]
            depths.append(depth)
        return _Ancestors(
            heads, off_line, depths, depth, not self._history.merged_depths.keys().isdisjoint(off_line)
        )
