"""Reads history only as far back as a question needs, and in batches that the cache keeps.

The main line is the first parents of upstream's tip, and a commit's depth is how far down that line it stands or was
merged. Any other history is a few commits off that line, and all of the line from some depth down.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection

from relbranch.errors import MissingObject
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.graph import log_records
from relbranch.history.index.batches import LOG_FORMAT, Batch
from relbranch.history.index.cache import Cache

SMALLEST_BATCH = 256
_LARGEST_BATCH = 8192
_LOWER_NUMBERS = 50
"""Where this many PRs in a row landed with lower numbers than a PR's, that PR had not been opened."""


class HistoryReader:
    def __init__(
        self, project: RelatedRepositories, main: str | None, shallow_boundary: Collection[str], cache: Cache
    ) -> None:
        """Without `main`, the first tip that is asked about stands in for it."""
        self._store, self._progress = project.store, project.access.progress
        self._shallow_boundary, self._cache = shallow_boundary, cache
        self.unread = main
        """The next commit of the main line."""
        self.main_line: list[str] = []
        self.depths: dict[str, int] = {}
        self.merged_depths: dict[str, int] = {}
        self.parents: dict[str, list[str]] = {}
        self.batches: list[tuple[Batch, range | None]] = []
        """Each with its depths, if it is of the main line."""
        self.read_singly: list[str] = []
        """The commits that no batch brought."""
        self._pulls: list[tuple[int, int]] = []
        self._pull_positions: dict[int, int] = {}
        self.expected_tips: set[str] = set()
        self._read_tips: set[str] = set()

    def depth(self, commit: str) -> int | None:
        return self.depths.get(commit, self.merged_depths.get(commit))

    def before_pull(self, number: int) -> str | None:
        """Gives a commit of the main line that is older than upstream's PR of that number, if subjects show one."""
        while number not in self._pull_positions:
            if not self.read_on():
                return None
        position, lower = self._pull_positions[number], 0
        while lower < _LOWER_NUMBERS:
            position += 1
            while position == len(self._pulls):
                if not self.read_on():
                    return None
            # A number that is far off may be of another project, whose PRs this one imports too.
            if number / 2 <= (other := self._pulls[position][1]) <= number * 2:
                lower = lower + 1 if other < number else 0
        return self.main_line[self._pulls[position][0]]

    def parents_off_line(self, commit: str, tips: tuple[str, ...], passed: int) -> list[str] | None:
        """Gives None, having read on, if the commit may stand on the unread part of the main line.

        Dates only guide the reading. A walk is right whatever they are, as it ends only on the main line.
        """
        if not self.main_line:
            self.unread = self.unread or tips[0]
            self.read_on()
            return None
        if commit not in self.parents:
            if passed > SMALLEST_BATCH and not self._read_tips.issuperset(tips):
                self._read_off_line({*tips, *self.expected_tips} - self._read_tips)
                return None
            found = self._store.commit(commit)
            if (
                found.committer.time <= self._store.commit(self.main_line[-1]).committer.time
                and self.read_on()
            ):
                return None
            self.parents[commit] = [] if commit in self._shallow_boundary else list(found.parents)
            self.read_singly.append(commit)
        return None if not self.parents[commit] and self.read_on() else self.parents[commit]

    def read_on(self) -> bool:
        """Reads the next batch of the main line, unless it has ended."""
        if not (start := self.unread):
            return False
        depth = len(self.main_line)
        if not (batch := self._cache.batch(start)):
            if not self._store.has(start):
                raise MissingObject(start, "commit")
            size = min(max(depth // 2, SMALLEST_BATCH), _LARGEST_BATCH)
            batch = Batch.parse(self._log([start, f"^{start}~{size}"]), start, self._cache.batch_names())
            # The newest few are read again each time, or each fetch would leave a small batch behind.
            if depth or batch.length == size:
                self._cache.keep_batch(start, batch)
        line = batch.commits[: batch.length]
        self.main_line += line
        self.depths.update(zip(line, range(depth, len(self.main_line)), strict=True))
        self.merged_depths |= {commit: depth + position for commit, position in batch.merged_by.items()}
        for position, number in batch.pulls:
            self._pull_positions.setdefault(number, len(self._pulls))
            self._pulls.append((depth + position, number))
        self.unread = next(iter(batch.parents[line[-1]]), None)
        self._take(batch, range(depth, len(self.main_line)))
        return True

    def read_all(self) -> None:
        while self.read_on():
            pass

    def _read_off_line(self, tips: set[str]) -> None:
        revisions = [*sorted(tips), *(f"^{tip}" for tip in sorted(self._read_tips))]
        name = "branches " + hashlib.sha256(" ".join(revisions).encode()).hexdigest()
        if not (batch := self._cache.batch(name)):
            batch = Batch.parse(self._log([*revisions, f"^{self.main_line[0]}"]))
            self._cache.keep_batch(name, batch)
        self._read_tips |= tips
        self._take(batch)

    def _take(self, batch: Batch, depths: range | None = None) -> None:
        self.batches.append((batch, depths))
        self.parents |= batch.parents

    def _log(self, revisions: list[str]) -> list[bytes]:
        with self._progress.task("Reading history"):
            return log_records(self._store, revisions, LOG_FORMAT)
