"""The lines that a change adds and removes, wherever they stand. Likeness here is never proof of presence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass

_SHORT_BYTES = 600
_ANCHOR_BYTES = 100


@dataclass(frozen=True)
class LineDelta:
    added: Counter[bytes]
    removed: Counter[bytes]

    @staticmethod
    def between(old: bytes, new: bytes) -> LineDelta:
        """Compares two texts that start and end with a newline. Blank lines are left out, and indentation counts."""
        before, after = (
            Counter(filter(bytes.strip, b"".join(pieces).split(b"\n"))) for pieces in _unshared(old, new)
        )
        unequal = {line: after[line] - before[line] for line, _ in after.items() ^ before.items()}
        return LineDelta(
            Counter({line: count for line, count in unequal.items() if count > 0}),
            Counter({line: -count for line, count in unequal.items() if count < 0}),
        )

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
        return ((self.added & other.added).total() + (self.removed & other.removed).total()) / self.size


def _unshared(old: bytes, new: bytes) -> tuple[list[bytes], list[bytes]]:
    """Gives what is left of two texts, in whole lines, once long runs that both have are struck out.

    Counting a large file's lines is the dearest thing that a pick does, and a typical change touches few of them.
    Any run may be struck out, since equal lines cancel wherever they stand.
    """
    left: tuple[list[bytes], list[bytes]] = ([], [])
    pending = [(old, new)]
    while pending:
        one, other = pending.pop()
        if one == other:
            continue
        for quarter in (2, 1, 3) if min(len(one), len(other)) > _SHORT_BYTES else ():
            start = one.find(b"\n", len(one) * quarter // 4)
            anchor = one[start : one.find(b"\n", start + _ANCHOR_BYTES) + 1] if start >= 0 else b""
            if anchor and (match := other.find(anchor)) >= 0:
                pending += [(one[: start + 1], other[: match + 1]), (one[start + 1 :], other[match + 1 :])]
                break
        else:
            left[0].append(one)
            left[1].append(other)
    return left
