"""The line differ: a patience diff, in memory. Asking git would cost a process for each pair of texts.

Only code that must cut a text exactly where git's merge does asks git, through `git/store/diffs.py`.
"""

from __future__ import annotations

import bisect
import difflib
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, count, pairwise

from relbranch.diff.edits import Edit

Lines = tuple[bytes, ...]

_STRIDE = 48
"""Lines are compared this many at a time, which is ten times as quick as one by one."""
_MOST_ALIGNED_LINES = 1000


def edits_between(
    old: Sequence[bytes], new: Sequence[bytes], matchable: Sequence[bytes | None] | None = None
) -> list[Edit]:
    """Gives, in order, the runs of lines that differ. `matchable` is `old` with None for lines that may not pair."""
    return list(_gaps(tuple(old), tuple(new), tuple(old if matchable is None else matchable)))


def _gaps(one: Lines, other: Lines, matchable: Sequence[bytes | None]) -> Iterator[Edit]:
    pending = [Edit(0, len(one), 0, len(other))]
    # Lines that the whole texts have just once come first: in a part, any line can be alone by chance.
    scopes: list[tuple[Sequence[bytes], Lines]] = [(one, other)]
    while pending:
        start, end, new_start, new_end = pending.pop()
        head = shared_start(matchable[start:end], other[new_start:new_end])
        start, new_start = start + head, new_start + head
        tail = shared_start(matchable[start:end][::-1], other[new_start:new_end][::-1])
        end, new_end = end - tail, new_end - tail
        ours, theirs = matchable[start:end], other[new_start:new_end]
        scopes.append((one[start:end], theirs))
        pairs, scopes = _anchors(ours, theirs, scopes), []
        if pairs:
            spans = pairwise([(-1, -1), *pairs, (end - start, new_end - new_start)])
            pending += reversed(
                [
                    Edit(start + a + 1, start + c, new_start + b + 1, new_start + d)
                    for (a, b), (c, d) in spans
                    if c - a + d - b > 2 and ours[a + 1 : c] != theirs[b + 1 : d]
                ]
            )
        elif start < end or new_start < new_end:
            yield Edit(start, end, new_start, new_end)


def _anchors(
    one: Sequence[bytes | None], other: Lines, scopes: list[tuple[Sequence[bytes], Lines]]
) -> list[tuple[int, int]]:
    """Pairs the lines that each text of a scope has just once, or else the first of the longest shared runs."""
    numbers = dict(zip(other, count()))
    if numbers.keys().isdisjoint(one):
        return []
    for scope in scopes:
        counts, other_counts = map(Counter, scope)
        if pairs := [
            (number, numbers[line])
            for number, line in enumerate(one)
            if line in numbers and counts[line] == 1 == other_counts[line]
        ]:
            return _longest_run(pairs)
    if min(len(one), len(other)) > _MOST_ALIGNED_LINES:
        return []
    first, second, size = difflib.SequenceMatcher(None, one, other).find_longest_match()
    return [(first + offset, second + offset) for offset in range(size)] if size > 1 else []


def shared_start(one: Sequence[bytes | None], other: Lines) -> int:
    start, length = 0, min(len(one), len(other))
    if not length or one[0] != other[0]:
        return 0
    while start + _STRIDE < length and one[start : start + _STRIDE] == other[start : start + _STRIDE]:
        start += _STRIDE
    differs = map(operator.ne, one[start : start + _STRIDE], other[start : start + _STRIDE])
    return next(compress(count(start), differs), length)


def _longest_run(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Keeps the most pairs whose second numbers rise, as their first ones do."""
    seconds = [second for _, second in pairs]
    if seconds == sorted(seconds):
        return pairs
    ends: list[int] = []
    lengths = []
    for second in seconds:
        lengths.append(bisect.bisect(ends, second))
        ends[lengths[-1] : lengths[-1] + 1] = [second]
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]
