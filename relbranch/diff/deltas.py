"""The lines that a change adds and removes, wherever they stand. Likeness here is never proof of presence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass
from itertools import filterfalse

_FEW_LINES = 12
_STRIDES = (8192, 1024, 192, 40)
"""Bytes are compared this many at a time, and fewer as a difference comes near."""
_REACH = 16
"""A match is sought this many times as far into the new text as into the old."""
_ANCHOR_BYTES = 100


@dataclass(frozen=True)
class LineDelta:
    added: Counter[bytes]
    removed: Counter[bytes]

    @staticmethod
    def between(old: bytes, new: bytes) -> LineDelta:
        """Compares two texts that start and end with a newline. Blank lines are left out, and indentation counts."""
        removed, added = (Counter(b"".join(pieces).split(b"\n")) for pieces in _unshared(old, new))
        for line in removed.keys() & added.keys():
            gain = added.pop(line) - removed.pop(line)
            if gain:
                (added if gain > 0 else removed)[line] = abs(gain)
        for counts in (added, removed):
            for line in list(filterfalse(bytes.strip, counts)):
                counts.pop(line)
        return LineDelta(added, removed)

    @staticmethod
    def total(deltas: Iterable[LineDelta]) -> LineDelta:
        total = LineDelta(Counter(), Counter())
        for delta in deltas:
            total.added.update(delta.added)
            total.removed.update(delta.removed)
        return total

    @property
    def size(self) -> int:
        return self.added.total() + self.removed.total()

    @property
    def lines(self) -> list[bytes]:
        return [*self.added, *self.removed]

    @property
    def inverse(self) -> LineDelta:
        return LineDelta(self.removed, self.added)

    def makes_half(self, added: Set[bytes], removed: Set[bytes]) -> bool:
        """Tells whether it adds half of the first lines, or removes half of the others."""
        sides = (added, self.added), (removed, self.removed)
        return any(lines and len(made.keys() & lines) * 2 >= len(lines) for lines, made in sides)

    def share_in(self, other: LineDelta) -> float:
        """Tells how much of this change the other makes too, from 0 to 1."""
        if not self.size:
            return float(not other.size)
        return (_shared(self.added, other.added) + _shared(self.removed, other.removed)) / self.size


def _shared(one: Counter[bytes], other: Counter[bytes]) -> int:
    """Gives `(one & other).total()`, which would go through all of a sweeping change's lines."""
    return sum(min(one[line], other[line]) for line in one.keys() & other.keys())


def lines_among(lines: Collection[bytes], text: bytes) -> set[bytes]:
    """Gives those of the lines that stand in a text which starts and ends with a newline."""
    if len(lines) > _FEW_LINES:
        return set(lines).intersection(text.split(b"\n"))
    return {line for line in lines if b"\n%s\n" % line in text}


def _unshared(old: bytes, new: bytes) -> tuple[list[bytes], list[bytes]]:
    """Gives what is left of two texts, in whole lines, once long runs that both have are struck out.

    Counting a large file's lines is the dearest thing that a pick does, and a typical change touches few of them.
    Any run may be struck out, since equal lines cancel wherever they stand.
    """
    left: tuple[list[bytes], list[bytes]] = ([], [])
    start = other_start = 0
    while True:
        shared = _shared_lines(old, start, new, other_start)
        start, other_start = start + shared, other_start + shared
        end, other_end = _next_match(old, start, new, other_start)
        left[0].append(old[start:end])
        left[1].append(new[other_start:other_end])
        if end == len(old):
            return left
        start, other_start = end, other_end


def _shared_lines(old: bytes, start: int, new: bytes, other_start: int) -> int:
    """Gives the length of nearly all the equal lines from one newline of each text, up to another."""
    done, most = 0, len(old) - start
    for stride in _STRIDES:
        while done < most and new.startswith(old[start + done : start + done + stride], other_start + done):
            done += stride
    return old.rfind(b"\n", start, start + max(done, 1)) - start


def _next_match(old: bytes, start: int, new: bytes, other_start: int) -> tuple[int, int]:
    """Gives a newline of each text from which they are equal for a while, or else their ends."""
    skip = _ANCHOR_BYTES // 2
    while (end := old.find(b"\n", start + skip)) >= 0 and (last := old.find(b"\n", end + _ANCHOR_BYTES)) >= 0:
        # A near match is sought first, since a far one may be a like block, and would leave all between unshared.
        limit = other_start + skip * _REACH + last - end
        if (other_end := new.find(old[end : last + 1], other_start, limit)) >= 0:
            return end, other_end
        skip *= 2
    return len(old), len(new)
