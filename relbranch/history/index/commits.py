"""Ancestry, and commits by what their messages refer to. History is read only as far back as a question needs.

The main line is the first parents of upstream's tip, and a commit's depth is how far down that line it stands or was
merged. Any other history is a few commits off that line, and all of the line from some depth down.
"""

from __future__ import annotations

import functools
import hashlib
import math
from bisect import bisect_left
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

from relbranch.errors import MissingObject
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.graph import log_records
from relbranch.git.store.objects import TreeEntry
from relbranch.history.index.batches import LOG_FORMAT, Batch, hash_of_key
from relbranch.history.index.cache import Cache
from relbranch.history.index.references import References, authored_key
from relbranch.history.index.touched import TouchedPaths

SMALLEST_BATCH = 256
_LARGEST_BATCH = 8192
_LOWER_NUMBERS = 50
"""Where this many PRs in a row landed with lower numbers than a PR's, that PR had not been opened."""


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


class Index:
    def __init__(
        self, project: RelatedRepositories, main: str | None, references: Callable[[str], References]
    ) -> None:
        """Without `main`, the first tip that is asked about stands in for it."""
        self.store, self._progress, self._references = project.store, project.access.progress, references
        self.shallow_boundary = project.shallow_boundary()
        self.cache = Cache(project, self.shallow_boundary)
        self._unread = main
        """The next commit of the main line."""
        self._line: list[str] = []
        self._line_depths: dict[str, int] = {}
        self._merged_depths: dict[str, int] = {}
        self._pulls: list[tuple[int, int]] = []
        self._pull_positions: dict[int, int] = {}
        self._parents: dict[str, list[str]] = {}
        self._batches: list[tuple[Batch, range | None]] = []
        """Each with its depths, if it is of the main line."""
        self._by_key: dict[str, list[str]] = {}
        """Holds the commits that were read one by one."""
        self._expected_tips: set[str] = set()
        self._read_tips: set[str] = set()
        self._fork_depths: dict[str, float] = {}
        self._least_depths: dict[str, float] = {}
        self._order: dict[str, int] = {}
        """Numbers the commits off the main line, parents first."""
        self.touched = TouchedPaths(project, self.cache)
        self._diffed: set[tuple[str, str | None, bool]] = set()
        self._ancestors = functools.lru_cache(128)(self._find_ancestors)
        self._off_line = functools.lru_cache(128)(self._find_off_line)
        self._positions = functools.lru_cache(128)(self._find_positions)

    def add(self, tips: Iterable[str]) -> None:
        """Says which histories will be asked about, so that long ones can be read together."""
        self._expected_tips.update(tips)

    def contains(self, tip: str, commit: str, *, first_parent: bool = False) -> bool:
        ancestors = self._ancestors(tip)
        if (position := ancestors.off_line.get(commit)) is not None:
            return not first_parent or ancestors.first_parents[position] == commit
        if self._depth(commit) is None and not self.store.has(commit):
            return False
        # A commit's depth is certain once the main line is read down to one of its ancestors.
        self._fork_depth(commit)
        if first_parent:
            return self._line_depths.get(commit, -1) >= self._fork_depth(tip)
        return (depth := self._depth(commit)) is not None and depth >= ancestors.depth

    def find(self, keys: Collection[str], *tips: str, after: str | None = None) -> list[str]:
        """Gives the commits of those histories that are filed under any of the keys, oldest first.

        With `after`, the search ends at the newest commit of the main line that `after` has.
        """
        if not keys:
            return []
        ancestors = self._ancestors(*tips)
        end = self._least_depth(after) if after else math.inf
        while end == math.inf and self._read_on():
            pass
        if ancestors.depth >= end and not ancestors.off_line:
            return []
        found = {commit for key in keys for commit in self._by_key.get(key, ())}
        words = list(map(hash_of_key, keys))
        for batch, depths in self._batches:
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
        while self._unread and not (found := self.find([change_id], tip, after=self._line[-1])):
            self._read_on()
        return (found or self.find([change_id], tip))[-1:]

    def before_pull(self, number: int) -> str | None:
        """Gives a commit of the main line that is older than upstream's PR of that number, if subjects show one."""
        while number not in self._pull_positions:
            if not self._read_on():
                return None
        position, lower = self._pull_positions[number], 0
        while lower < _LOWER_NUMBERS:
            position += 1
            while position == len(self._pulls):
                if not self._read_on():
                    return None
            # A number that is far off may be of another project, whose PRs this one imports too.
            if number / 2 <= (other := self._pulls[position][1]) <= number * 2:
                lower = lower + 1 if other < number else 0
        return self._line[self._pulls[position][0]]

    def newest(self, commits: Collection[str]) -> str:
        return self.oldest_first(commits)[-1]

    def is_shallow(self, tip: str) -> bool:
        return any(self.contains(tip, commit) for commit in self.shallow_boundary)

    def fork_point(self, commit: str, tip: str) -> str | None:
        """Gives the newest commit that the first parents of both share."""
        depths = self._fork_depth(tip), self._fork_depth(commit)
        if depths[0] == depths[1]:
            # Lines of first parents never part again once they have met, so both end in the commits that they share.
            ours, theirs = self._off_line(commit), self._off_line(tip)
            most = min(len(ours), len(theirs))
            if shared := bisect_left(range(1, most + 1), True, key=lambda back: ours[-back] != theirs[-back]):
                return ours[-shared]
        return None if math.inf in depths else self._line[int(max(depths))]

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
        return self.oldest_first(commit for commit in off_line if commit not in self._merged_depths)

    def first_parents(self, commit: str, since: str | None) -> list[str]:
        """Gives the first parents of `commit`, and itself, that `since` does not have, oldest first."""
        off_line, start = self._off_line(commit)[::-1], self._fork_depth(commit)
        if since and since not in off_line and not self.contains(commit, since, first_parent=True):
            merge = self.merge_of(since, commit)
            return [merge, *self.first_parents(commit, merge)]
        if since in off_line:
            return off_line[off_line.index(since) + 1 :]
        while not since and self._read_on():
            pass
        end = self._line_depths[since] if since else len(self._line)
        return self._line[int(min(start, end)) : end][::-1] + off_line

    def newest_first_parents(self, tip: str) -> Iterator[str]:
        """Reads the main line only as far as the caller goes."""
        yield from self._off_line(tip)
        depth = self._fork_depth(tip)
        while depth < len(self._line) or (depth < math.inf and self._read_on()):
            yield self._line[int(depth)]
            depth += 1

    def merge_of(self, commit: str, tip: str) -> str:
        """Gives the commit among `tip`'s first parents that is one of its ancestors, or that merged it."""
        ancestors = self._ancestors(tip)
        self._fork_depth(commit)
        depth = self._depth(commit)
        if depth is not None and depth >= self._fork_depth(tip):
            return self._line[depth]
        positions = [ancestors.off_line[commit]] if commit in ancestors.off_line else []
        if depth is not None:
            first = bisect_left(ancestors.depths, True, key=lambda least: least <= depth)
            positions += [first] * (first < len(ancestors.depths))
        return ancestors.first_parents[min(positions)]

    def log(
        self, paths: Collection[str], tip: str, since: str | None, *, merged: bool = False
    ) -> list[tuple[str, TreeEntry | None]]:
        """Gives `tip`'s first parents after `since` that changed the paths, oldest first, with what they left.

        With `merged`, gives the commits that those first parents merged.
        """
        positions = self._positions(tip, since, merged)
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

    def positions(self, tip: str, since: str | None) -> Mapping[str, int]:
        """Numbers `tip`'s first parents after `since`, oldest first."""
        return self._positions(tip, since, False)

    def _find_positions(self, tip: str, since: str | None, merged: bool) -> dict[str, int]:
        line = {commit: position for position, commit in enumerate(self.first_parents(tip, since))}
        if not (merged and line):
            return line
        ancestors, older = self._ancestors(tip), self._ancestors(since) if since else None
        end = older.depth if older else math.inf
        while end == math.inf and self._read_on():
            pass
        commits = [
            *ancestors.off_line,
            *self._line[int(min(ancestors.depth, len(self._line))) : int(min(end, len(self._line)))],
            *(commit for commit, depth in self._merged_depths.items() if ancestors.depth <= depth < end),
        ]
        return {
            commit: 0 for commit in commits if commit not in line and not (older and commit in older.off_line)
        }

    def _keys(self, commit: str) -> set[str]:
        return {authored_key(self.store.commit(commit).author.time), *self._references(commit).index_keys()}

    def _depth(self, commit: str) -> int | None:
        return self._line_depths.get(commit, self._merged_depths.get(commit))

    def _is_between(self, commit: str, start: float, end: float) -> bool:
        return (depth := self._depth(commit)) is not None and start <= depth < end

    def oldest_first(self, commits: Iterable[str]) -> list[str]:
        def place(commit: str) -> tuple[int, float]:
            depth = self._depth(commit)
            return 1 if depth is None else -depth, self._order.get(commit, math.inf)

        ordered = sorted(commits)
        for commit in ordered if len(ordered) > 1 else ():
            if commit not in self._order:
                self._ancestors(commit)
        return sorted(ordered, key=place)

    def _find_off_line(self, tip: str) -> list[str]:
        """Gives the first parents of `tip`, newest first, until they meet the main line."""
        self._fork_depth(tip)
        commits, commit = [], [tip]
        while commit and commit[0] not in self._line_depths:
            commits.append(commit[0])
            commit = self._parents[commit[0]]
        return commits

    def _fork_depth(self, tip: str) -> float:
        """Gives the depth at which the first parents of `tip` meet the main line, or infinity."""
        passed: list[str] = []
        commit: str | None = tip
        while commit and commit not in self._line_depths and commit not in self._fork_depths:
            if (parents := self._parents_off_line(commit, (tip,), len(passed))) is None:
                passed, commit = [], tip
            else:
                passed.append(commit)
                commit = parents[0] if parents else None
        depth = self._line_depths.get(commit or "", self._fork_depths.get(commit or "", math.inf))
        self._fork_depths |= dict.fromkeys(passed, depth)
        return depth

    def _least_depth(self, tip: str) -> float:
        """Gives what `_ancestors` would as the depth. A long branch is walked once, and not for each of its commits."""
        known, pending, passed = (
            ChainMap(self._least_depths, cast(dict[str, float], self._line_depths)),
            [tip],
            0,
        )
        while pending:
            if (commit := pending.pop()) in known:
                continue
            if (parents := self._parents_off_line(commit, (tip,), passed := passed + 1)) is None:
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
        depth = self._line_depths.get(tips[0], math.inf)
        for position, head in enumerate(heads):
            pending = [(head, False)]
            while pending:
                commit, has_its_parents = pending.pop()
                if has_its_parents:
                    self._order.setdefault(commit, len(self._order))
                elif commit in self._line_depths:
                    depth = min(depth, self._line_depths[commit])
                elif commit not in off_line:
                    if (parents := self._parents_off_line(commit, tips, len(off_line))) is None:
                        return None
                    off_line[commit] = position
                    pending += [(commit, True), *((parent, False) for parent in reversed(parents))]
            depths.append(depth)
        return _Ancestors(heads, off_line, depths, depth, not self._merged_depths.keys().isdisjoint(off_line))

    def _parents_off_line(self, commit: str, tips: tuple[str, ...], passed: int) -> list[str] | None:
        """Gives None, having read on, if the commit may stand on the unread part of the main line.

        Dates only guide the reading. A walk is right whatever they are, as it ends only on the main line.
        """
        if not self._line:
            self._unread = self._unread or tips[0]
            self._read_on()
            return None
        if commit not in self._parents:
            if passed > SMALLEST_BATCH and not self._read_tips.issuperset(tips):
                self._read_off_line({*tips, *self._expected_tips} - self._read_tips)
                return None
            found = self.store.commit(commit)
            if found.committer.time <= self.store.commit(self._line[-1]).committer.time and self._read_on():
                return None
            self._parents[commit] = [] if commit in self.shallow_boundary else list(found.parents)
            for key in self._keys(commit):
                self._by_key.setdefault(key, []).append(commit)
        return None if not self._parents[commit] and self._read_on() else self._parents[commit]

    def _read_on(self) -> bool:
        """Reads the next batch of the main line, unless it has ended."""
        if not (start := self._unread):
            return False
        depth = len(self._line)
        if not (batch := self.cache.batch(start)):
            if not self.store.has(start):
                raise MissingObject(start, "commit")
            size = min(max(depth // 2, SMALLEST_BATCH), _LARGEST_BATCH)
            batch = Batch.parse(self._log([start, f"^{start}~{size}"]), start, self.cache.batch_names())
            # The newest few are read again each time, or each fetch would leave a small batch behind.
            if depth or batch.length == size:
                self.cache.keep_batch(start, batch)
        line = batch.commits[: batch.length]
        self._line += line
        self._line_depths.update(zip(line, range(depth, len(self._line)), strict=True))
        self._merged_depths |= {commit: depth + position for commit, position in batch.merged_by.items()}
        for position, number in batch.pulls:
            self._pull_positions.setdefault(number, len(self._pulls))
            self._pulls.append((depth + position, number))
        self._unread = next(iter(batch.parents[line[-1]]), None)
        self._take(batch, range(depth, len(self._line)))
        return True

    def _read_off_line(self, tips: set[str]) -> None:
        revisions = [*sorted(tips), *(f"^{tip}" for tip in sorted(self._read_tips))]
        name = "branches " + hashlib.sha256(" ".join(revisions).encode()).hexdigest()
        if not (batch := self.cache.batch(name)):
            batch = Batch.parse(self._log([*revisions, f"^{self._line[0]}"]))
            self.cache.keep_batch(name, batch)
        self._read_tips |= tips
        self._take(batch)

    def _take(self, batch: Batch, depths: range | None = None) -> None:
        self._batches.append((batch, depths))
        self._parents |= batch.parents

    def _log(self, revisions: list[str]) -> list[bytes]:
        with self._progress.task("Reading history"):
            return log_records(self.store, revisions, LOG_FORMAT)
