"""Which steps in the history of a text edit which lines, so that a search need not read every version.

A step leads from one version to the next. A set of steps is an int, with a bit for each.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Collection, Iterable, Iterator
from itertools import repeat

from relbranch.diff.adaptations import has_words, lost_words, token_set
from relbranch.diff.deltas import LineDelta
from relbranch.diff.hunks import Diff, Hunk, Text
from relbranch.diff.lines import Lines

Steps = int
ALL_STEPS = -1
_MOST_REWRITES = 200
"""A step with more is read sooner than each hunk is sought among them, as in a file of translations."""


def first_step(steps: Steps, after: int) -> int | None:
    later = steps >> after + 1
    return after + (later & -later).bit_length() if later else None


def each_step(steps: Steps, after: int = -1) -> Iterator[int]:
    step = first_step(steps, after)
    while step is not None:
        yield step
        step = first_step(steps, step)


class _StepsByKey(dict[bytes, Steps]):
    def of(self, keys: Iterable[bytes]) -> Iterator[Steps]:
        return map(self.get, keys, repeat(0))

    def add(self, keys: Iterable[bytes], step: int) -> None:
        bit, known = 1 << step, self.get
        self.update([(key, steps | bit if (steps := known(key)) else bit) for key in keys])

    def with_any(self, keys: Iterable[bytes]) -> Steps:
        return functools.reduce(operator.or_, self.of(keys), 0)

    def with_all(self, keys: Iterable[bytes]) -> Steps:
        return functools.reduce(operator.and_, self.of(keys), ALL_STEPS)

    def with_half(self, keys: Collection[bytes]) -> Steps:
        sets = sorted(self.of(keys), key=int.bit_count)
        # A step with half of the keys cannot lack all of the rarer half and one more.
        candidates = functools.reduce(operator.or_, sets[: len(sets) // 2 + 1], 0)
        if len(sets) <= 2:
            return candidates
        bits = (1 << step for step in each_step(candidates))
        return sum(bit for bit in bits if sum(1 for each in sets if each & bit) * 2 >= len(sets))


class DeltaIndex:
    """The steps that make a line more frequent, or less."""

    def __init__(self, deltas: Iterable[tuple[int, LineDelta]]) -> None:
        self._adding, self._removing = _StepsByKey(), _StepsByKey()
        for step, delta in deltas:
            self._adding.add(delta.added, step)
            self._removing.add(delta.removed, step)

    def making_half(self, added: Collection[bytes], removed: Collection[bytes]) -> Steps:
        """Gives the steps that add half of the first lines, or remove half of the others."""
        return self._adding.with_half(added) | self._removing.with_half(removed)


class HunkIndex:
    """The hunks of each step. Every answer may hold more steps than it must, and never holds fewer."""

    def __init__(self) -> None:
        self._adding, self._removing, self._adding_word = _StepsByKey(), _StepsByKey(), _StepsByKey()
        self._beside = _StepsByKey()
        """The lines just above and below each hunk."""
        self._rewrites: dict[int, list[tuple[Lines, Lines]]] = {}

    def add(self, step: int, diff: Diff) -> None:
        hunks = diff.hunks
        neighbours = {line for hunk in hunks for line in hunk.neighbours}
        old, new = set(diff.removed), set(diff.added)
        self._adding.add(new, step)
        self._removing.add(old, step)
        self._adding_word.add(token_set(new), step)
        self._beside.add(neighbours, step)
        self._rewrites[step] = [(hunk.old, hunk.new) for hunk in hunks if hunk.old]

    def disturbing(self, passage: Lines) -> Steps:
        """Gives the steps that may break a passage up, or repeat its first line."""
        return self._at_a_pair(self._removing, passage) | self.adding(passage[:1])

    def making(self, passage: Lines, text: Text) -> Steps:
        """Gives the steps that may make a passage for the first time since that text, which lacks it."""
        if not all(self._adding.of(line for line in passage if line not in text.counts)):
            return 0
        return self._at_a_pair(self._adding, passage) if len(passage) > 1 else self.adding(passage)

    def _at_a_pair(self, side: _StepsByKey, passage: Lines) -> Steps:
        """Gives the steps that have, in or beside their hunks, two lines which follow each other in the passage."""
        sets = list(map(operator.or_, side.of(passage), self._beside.of(passage)))
        return functools.reduce(operator.or_, map(operator.and_, sets, sets[1:]), 0)

    def removing(self, lines: Iterable[bytes]) -> Steps:
        return self._removing.with_any(lines)

    def adding(self, lines: Iterable[bytes]) -> Steps:
        return self._adding.with_any(lines)

    def adding_a_word(self, words: Iterable[bytes]) -> Steps:
        return self._adding_word.with_any(words)

    def restoring_words(self, hunk: Hunk) -> Steps:
        """Gives the steps that add all the words which a hunk takes away."""
        lost = lost_words(hunk)
        return self._adding_word.with_all(lost) if lost else 0

    def dropping(self, lines: Iterable[bytes], after: int) -> Steps:
        """Gives the steps that shorten a place where those lines stand, or any that they have been rewritten as."""
        known, found = set(lines), 0
        steps = self._removing.with_any(known)
        while (step := first_step(steps, after)) is not None:
            if len(self._rewrites[step]) > _MOST_REWRITES:
                return found | ALL_STEPS << step
            rewrites = [(old, new) for old, new in self._rewrites[step] if not known.isdisjoint(old)]
            for old, new in rewrites:
                if len(new) < len(old) and any(map(has_words, known.intersection(old))):
                    found |= 1 << step
                steps |= self._removing.with_any(set(new) - known)
            known.update(*(new for _, new in rewrites))
            after = step
        return found
