"""Pairs the lines of two diffs of one file. A line of either is paired at most once."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from relbranch.diff.adaptations import has_words
from relbranch.diff.hunks import Diff, Hunk
from relbranch.history.copies.thresholds import (
    DISTINCTIVE_LINES,
    MOST_HUNKS_AT_A_PLACE,
    NEARBY_LINES,
    REWORDED_SHARE,
)

_WORD = re.compile(rb"[\w\x80-\xff]+")


@dataclass(eq=False)
class Unclaimed:
    """The lines of a hunk that the other diff has not claimed, by their offsets in the hunk."""

    hunk: Hunk
    removed: dict[int, bytes]
    added: dict[int, bytes]
    is_reworded: bool = False
    """Some of its lines were claimed by lines that are not the same."""
    near: list[Unclaimed] = field(default_factory=list, repr=False)
    """The other diff's hunks at the same place."""

    @property
    def size(self) -> int:
        return _worded([*self.removed.values(), *self.added.values()])

    @property
    def is_whole(self) -> bool:
        return len(self.removed) + len(self.added) == self.hunk.size

    def strike(self, removed: Counter[bytes], added: Counter[bytes]) -> None:
        """Claims those lines wherever they stand, and takes them out of the counts."""
        for lines, offered in ((self.removed, removed), (self.added, added)):
            for offset, line in list(lines.items()):
                if offered[line] > 0:
                    offered[line] -= 1
                    del lines[offset]

    @property
    def is_left(self) -> bool:
        """Blank lines and brackets fall where a diff happens to put them, so beside claimed lines they are no edit."""
        lines = [*self.removed.values(), *self.added.values()]
        return bool(self.size) or (self.is_whole and not self.near and any(map(bytes.strip, lines)))


_Side = Callable[[Unclaimed], dict[int, bytes]]
_SIDES: tuple[_Side, _Side] = (lambda each: each.removed, lambda each: each.added)


def whole(hunk: Hunk) -> Unclaimed:
    return Unclaimed(hunk, dict(enumerate(hunk.old)), dict(enumerate(hunk.new)))


def unclaimed(diff: Diff) -> list[Unclaimed]:
    return list(map(whole, diff.hunks))


def claim(one: Diff, other: Diff) -> tuple[list[Unclaimed], list[Unclaimed]]:
    """Gives each diff's hunks, less the lines that the other makes too, as they are or in other words."""
    ours, theirs = unclaimed(one), unclaimed(other)
    starts, ends = [each.hunk.edit.start for each in ours], [each.hunk.edit.end for each in ours]
    spans: dict[Unclaimed, range] = {}
    for their in theirs if ours else ():
        place = their.hunk.place_in(one.old)
        span = range(
            bisect_left(ends, place.start - NEARBY_LINES), bisect_right(starts, place.end + NEARBY_LINES)
        )
        spans[their] = span
        for our in ours[span.start : span.stop] if len(span) <= MOST_HUNKS_AT_A_PLACE else ():
            our.near.append(their)
            their.near.append(our)
    spans = dict(sorted(spans.items(), key=lambda pair: pair[1].start))
    for side in _SIDES:
        _pair_equal(ours, spans, side)
        _pair_moved(ours, theirs, side)
        _pair_equal(ours, spans, side, is_layout_ignored=True)
    # Rewording needs a common ground, or any two edits of one line would be forms of each other.
    for our in (each for each in ours if len(each.near) <= MOST_HUNKS_AT_A_PLACE):
        if all(each.is_whole for each in (our, *our.near)):
            continue
        for side in _SIDES:
            _pair_reworded(our, side)
        _pair_replacements(our)
    return ours, theirs


def _pair_equal(
    ours: Sequence[Unclaimed], spans: dict[Unclaimed, range], side: _Side, *, is_layout_ignored: bool = False
) -> None:
    """`spans` has, for each of their hunks and in the order of the places, which of ours are at its place."""

    def key(line: bytes) -> bytes:
        return b"".join(line.split()) if is_layout_ignored else line

    offered: dict[bytes, deque[tuple[Unclaimed, int]]] = {}
    for their in spans:
        for offset, line in side(their).items():
            offered.setdefault(key(line), deque()).append((their, offset))
    for number, our in enumerate(ours):
        for offset, line in list(side(our).items()):
            found = offered.get(key(line))
            while found and spans[found[0][0]].stop <= number:
                found.popleft()
            if found and number in spans[found[0][0]]:
                their, their_offset = found.popleft()
                del side(our)[offset], side(their)[their_offset]
                our.is_reworded |= is_layout_ignored and bool(line.strip())


def _pair_moved(ours: Sequence[Unclaimed], theirs: Sequence[Unclaimed], side: _Side) -> None:
    """A backport may put a block elsewhere in its file."""
    holders = {line: their for their in reversed(theirs) for line in side(their).values()}
    for our in ours:
        wanted = Counter(filter(has_words, side(our).values()))
        for their, _ in Counter(holders[line] for line in wanted if line in holders).most_common(1):
            shared = (wanted & Counter(side(their).values())).total()
            if shared >= max(DISTINCTIVE_LINES, wanted.total() * REWORDED_SHARE):
                _pair_equal([our], {their: range(1)}, side)
                our.near.append(their)


def _pair_reworded(our: Unclaimed, side: _Side) -> None:
    """Each word of theirs excuses one of ours, so a reflowed passage pairs and an added line does not."""
    offered = _words(line for their in our.near for line in side(their).values())
    wanted = {offset: words for offset, line in side(our).items() if (words := _words([line]))}

    def share(words: Counter[bytes], among: Counter[bytes]) -> float:
        return (words & among).total() / (words.total() or 1)

    used: Counter[bytes] = Counter()
    for offset in sorted(wanted, key=lambda each: -share(wanted[each], offered)) if offered else ():
        if share(wanted[offset], offered) >= REWORDED_SHARE:
            used += wanted[offset] & offered
            offered -= wanted[offset]
            del side(our)[offset]
            our.is_reworded = True
    for their in our.near if used else ():
        for offset, line in list(side(their).items()):
            if share(words := _words([line]), used) >= REWORDED_SHARE:
                used -= words
                del side(their)[offset]


def _pair_replacements(our: Unclaimed) -> None:
    """Where both replace the very same lines with as many, the new lines stand for each other whatever their words."""
    for their in our.near:
        is_same_edit = our.hunk.old and our.hunk.old == their.hunk.old and not (our.removed or their.removed)
        if is_same_edit and len(our.hunk.new) == len(their.hunk.new):
            for offset in our.added.keys() & their.added.keys():
                del our.added[offset], their.added[offset]
                our.is_reworded = True


def _words(lines: Iterable[bytes]) -> Counter[bytes]:
    return Counter(_WORD.findall(b"\n".join(lines)))


def _worded(lines: Iterable[bytes]) -> int:
    return sum(map(has_words, lines))
