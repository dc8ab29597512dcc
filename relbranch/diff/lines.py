"""The line differ: a patience diff, in memory. Asking git would cost a process for each pair of texts.

Only code that must cut a text exactly where git's merge does asks git, through `git/store/diffs.py`.
"""

from __future__ import annotations

import difflib
import functools
import operator
from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, count, pairwise

from relbranch.diff.edits import Edit

Lines = tuple[bytes, ...]
Counts = tuple[Mapping[bytes, int], Mapping[bytes, int]]
"""How often each line stands in the old text, and in the new."""
_Run = tuple[int, int, int]
"""Where equal lines start in the old text and in the new, and how many they are."""

_FIRST_STRIDE = 8
_STRIDE = 64
"""Lines are compared this many at a time, which is ten times as quick as one by one."""
_MOST_ALIGNED_LINES = 1000


def edits_between(
    old: Sequence[bytes],
    new: Sequence[bytes],
    matchable: Sequence[bytes | None] | None = None,
    counts: Callable[[], Counts] | None = None,
    around: Sequence[int] | None = None,
) -> list[Edit]:
    """Gives, in order, the runs of lines that differ.

    `matchable` is `old` with None for the lines that may not pair. A caller that keeps `counts` saves half the time.
    With `around`, which are rising numbers of old lines, only the edits that hold one of them are worked out.
    """
    one, other = tuple(old), tuple(new)
    context = one if matchable is None else tuple(matchable)
    edits, pending = [], [Edit(0, len(one), 0, len(other))]
    # Lines that the whole texts have just once come first: in a part, any line can be alone by chance.
    scopes = [counts or functools.partial(_counts, one, other)]
    while pending:
        start, end, new_start, new_end = pending.pop()
        ours, theirs = context[start:end], other[new_start:new_end]
        head = shared_start(ours, theirs)
        tail = _shared_end(ours, theirs, min(len(ours), len(theirs)) - head)
        start, end, new_start, new_end = start + head, end - tail, new_start + head, new_end - tail
        ours, theirs = context[start:end], other[new_start:new_end]
        scopes.append(functools.partial(_counts, one[start:end], theirs))
        runs, scopes = _anchors(ours, theirs, scopes) if ours and theirs else [], []
        if runs:
            spans = pairwise([(0, 0, 0), *runs, (len(ours), len(theirs), 0)])
            pending += reversed(
                [
                    Edit(start + a + size, start + c, new_start + b + size, new_start + d)
                    for (a, b, size), (c, d, _) in spans
                    if (
                        around is None
                        or bisect_left(around, start + a + size) < bisect_left(around, start + c)
                    )
                    and ours[a + size : c] != theirs[b + size : d]
                ]
            )
        elif ours or theirs:
            edits.append(Edit(start, end, new_start, new_end))
    return edits


def _counts(one: Lines, other: Lines) -> Counts:
    return Counter(one), Counter(other)


def _anchors(one: Sequence[bytes | None], other: Lines, scopes: list[Callable[[], Counts]]) -> list[_Run]:
    """Pairs the lines that each text of a scope has just once, or else the first of the longest shared runs."""
    if len(one) + len(other) < _STRIDE and set(other).isdisjoint(one):
        return []
    for scope in scopes:
        if runs := _unique_runs(one, other, *scope()):
            return runs
    if min(len(one), len(other)) > _MOST_ALIGNED_LINES or set(other).isdisjoint(one):
        return []
    first, second, size = difflib.SequenceMatcher(None, one, other).find_longest_match()
    return [(first, second, size)] if size > 1 else []


def _unique_runs(
    one: Sequence[bytes | None], other: Lines, counts: Mapping[bytes, int], other_counts: Mapping[bytes, int]
) -> list[_Run]:
    """Gives the equal runs that start and end with a line that both texts have once. Of runs that cross, some go."""
    runs: list[_Run] = []
    numbers: dict[bytes | None, int] = {}
    start, new_end, length, count_there = 0, 0, len(one), other_counts.get
    # Presence spends much of its time in this loop, so the test for a unique line is written out.
    while start < length:
        if (line := one[start]) is None or count_there(line) != 1 or counts[line] != 1:
            start += 1
            continue
        try:
            new_start = numbers[line] if numbers else other.index(line, new_end)
        except ValueError:
            # The line has moved up. A search from the top for each such line would take too long.
            numbers = dict(zip(other, count()))
            new_start = numbers[line]
        size = equal = shared_start(one, other, start, new_start)
        while count_there(line := other[new_start + size - 1]) != 1 or counts[line] != 1:
            size -= 1
        runs.append((start, new_start, size))
        start, new_end = start + equal, new_start + size
    if not numbers:
        return runs
    # Patience keeps the most unique lines that stay in order, so a run weighs as many as it holds.
    weights = [
        sum([count_there(line) == 1 == counts[line] for line in other[second : second + size]])
        for _, second, size in runs
    ]
    return _heaviest_in_order(runs, weights)


def shared_start(one: Sequence[bytes | None], other: Lines, start: int = 0, other_start: int = 0) -> int:
    """Counts the equal lines from those positions on."""
    length = min(len(one) - start, len(other) - other_start)
    done, stride = 0, _FIRST_STRIDE
    while done < length and one[start + done] == other[other_start + done]:
        ours = one[start + done : start + done + stride]
        theirs = other[other_start + done : other_start + done + stride]
        if ours != theirs:
            return next(compress(count(done), map(operator.ne, ours, theirs)), length)
        done, stride = done + stride, _STRIDE
    return max(min(done, length), 0)


def _shared_end(one: Sequence[bytes | None], other: Lines, most: int) -> int:
    if not most or one[-1] != other[-1]:
        return 0
    return shared_start(one[: -most - 1 : -1], other[: -most - 1 : -1])


def _heaviest_in_order(runs: list[_Run], weights: list[int]) -> list[_Run]:
    """Keeps the runs of the most weight whose places in the new text rise, as those in the old do."""
    ends: list[int] = []
    """The lowest place at which a choice of each weight ends."""
    totals = []
    for (_, second, _), weight in zip(runs, weights, strict=True):
        lighter = bisect(ends, second)
        ends[lighter : lighter + weight] = [second] * weight
        totals.append(lighter + weight)
    kept, wanted = [], len(ends)
    for run, weight, total in zip(reversed(runs), reversed(weights), reversed(totals), strict=True):
        if total == wanted:
            kept.append(run)
            wanted -= weight
    return kept[::-1]
