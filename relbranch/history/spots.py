"""The places where a change edits a file, for telling whether another version still reads as before.

Unlike a footprint, this sees order, blank lines, and lines that the file also has elsewhere.
"""

from __future__ import annotations

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

from relbranch.repo.diffs import split_lines

_MOST_ALIGNED_LINES = 1000
_CONTEXT_LINES = (2, 4, 8)


@dataclass(frozen=True)
class Spot:
    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]
    """Both without blank lines."""
    before: frozenset[bytes]
    """The old lines in their context, with the neighbouring edits made and not made."""
    after: bytes

    @property
    def size(self) -> int:
        return len(self.removed) + len(self.added)

    def is_unmade_in(self, text: bytes) -> bool:
        return self.after not in text and any(passage in text for passage in self.before)


def find_spots(old: bytes, new: bytes) -> list[Spot]:
    """Both texts start and end with a newline. An edit whose place no context singles out is left out."""
    spots = []
    for cut, pasted in _edits(old, new):
        for count in _CONTEXT_LINES:
            contexts = _around(old, cut, count), _around(new, pasted, count)
            before = frozenset(old[cut].join(context) for context in contexts)
            if not any(passage in new for passage in before):
                removed, added = (
                    tuple(filter(bytes.strip, text.split(b"\n"))) for text in (old[cut], new[pasted])
                )
                spots.append(Spot(removed, added, before, new[pasted].join(contexts[1])))
                break
    return spots


def _edits(old: bytes, new: bytes) -> Iterator[tuple[slice, slice]]:
    """A patience diff. Asking git would cost a process for each file."""
    one, other = split_lines(old), split_lines(new)
    here, there = (list(accumulate(map(len, text), initial=0)) for text in (one, other))
    for (left, right), (end, new_end) in pairwise([(-1, -1), *_anchors(one, other), (len(one), len(other))]):
        cut, pasted = one[left + 1 : end], other[right + 1 : new_end]
        if cut == pasted:
            continue
        if min(len(cut), len(pasted)) > _MOST_ALIGNED_LINES:
            yield slice(here[left + 1], here[end]), slice(there[right + 1], there[new_end])
            continue
        for kind, first, last, new_first, new_last in difflib.SequenceMatcher(
            None, cut, pasted
        ).get_opcodes():
            if kind != "equal":
                yield (
                    slice(here[left + 1 + first], here[left + 1 + last]),
                    slice(there[right + 1 + new_first], there[right + 1 + new_last]),
                )


def _anchors(one: list[bytes], other: list[bytes]) -> list[tuple[int, int]]:
    """The longest run, in order, of the lines that each text has just once: their numbers in both."""
    counts, other_counts = Counter(one), Counter(other)
    numbers = {line: number for number, line in enumerate(other) if other_counts[line] == 1}
    pairs = [
        (number, numbers[line]) for number, line in enumerate(one) if counts[line] == 1 and line in numbers
    ]
    ends: list[int] = []
    lengths = []
    for _, number in pairs:
        length = bisect.bisect(ends, number)
        ends[length : length + 1] = [number]
        lengths.append(length)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _around(text: bytes, part: slice, count: int) -> tuple[bytes, bytes]:
    """That many lines before and after a part, from the newline that leads the first."""
    start, end = max(part.start - 1, 0), part.stop
    for _ in range(count):
        start = max(text.rfind(b"\n", 0, start), 0)
        end = text.find(b"\n", end) + 1 or len(text)
    return text[start : part.start], text[part.stop : end]
