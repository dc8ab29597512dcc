"""The hunks of a diff, and what stands at their places in another version of the text."""

from __future__ import annotations

import bisect
import functools
import io
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Literal

from relbranch.diff.edits import Edit
from relbranch.diff.lines import Lines as Lines
from relbranch.diff.lines import edits_between, shared_start

State = Literal["applied", "unapplied", "changed"]

_START, _END = b"\0start", b"\0end"
_CONTEXT = 3
_MOST_CONTEXT = 40
_SEARCHES_BEFORE_A_TABLE = 12
_KEPT_ALIGNMENTS = 8
_KEPT_COUNTS = 256
_KEPT_TABLES = 16
_first_numbers: OrderedDict[Text, dict[bytes, int]] = OrderedDict()
"""Where each line first stands, for the last few texts that were searched often."""


class Text:
    """Lines between two marks, which give the first and the last line a neighbour."""

    def __init__(self, lines: Iterable[bytes] = ()) -> None:
        self.lines: Lines = (_START, *lines, _END)
        self._found: dict[bytes, int | None] = {}
        self._searches = 0

    def find_only(self, line: bytes) -> int | None:
        """Gives a line's number, if it stands exactly once."""
        if line not in self._found:
            self._found[line] = self._first(line) if self.counts.get(line) == 1 else None
        return self._found[line]

    def _first(self, line: bytes) -> int:
        if (table := _first_numbers.get(self)) is None:
            self._searches += 1
            if self._searches % _SEARCHES_BEFORE_A_TABLE:
                return self.lines.index(line)
            if len(_first_numbers) >= _KEPT_TABLES:
                _first_numbers.popitem(last=False)
            table = _first_numbers[self] = dict(zip(reversed(self.lines), count(len(self.lines) - 1, -1)))
        return table[line]

    @property
    def counts(self) -> Counter[bytes]:
        return _counts(self)

    def has(self, passage: Lines) -> bool:
        """Tells whether those lines stand in a row."""
        counts = self.counts
        if not all(map(counts.__contains__, passage)):
            return False
        rarest = min(passage, key=counts.__getitem__)
        offset, found = passage.index(rarest), -1
        for _ in range(counts[rarest]):
            found = self._first(rarest) if found < 0 else self.lines.index(rarest, found + 1)
            if found >= offset and self.lines[found - offset : found - offset + len(passage)] == passage:
                return True
        return False


# Counts take five times the memory of their text, so only the latest are kept.
@functools.lru_cache(_KEPT_COUNTS)
def _counts(text: Text) -> Counter[bytes]:
    return Counter(text.lines)


@dataclass(frozen=True)
class HunkPlace:
    """The lines of a text that stand between the nearest surviving neighbours of a hunk."""

    state: State
    text: Text
    start: int
    end: int

    @property
    def lines(self) -> Lines:
        return self.text.lines[self.start : self.end]

    @functools.cached_property
    def _anchor(self) -> int:
        above = range(max(self.start - _CONTEXT, 0), max(self.start - _MOST_CONTEXT, -1), -1)
        return next((number for number in above if self.text.find_only(self.text.lines[number])), 0)

    @functools.cached_property
    def passage(self) -> Lines:
        """Gives the lines from one above the place that stands only once to a little past the place."""
        return self.text.lines[self._anchor : self.end + _CONTEXT]

    def unchanged_in(self, text: Text) -> HunkPlace | None:
        """Gives the same place in another version, if its passage is unchanged."""
        found = text.find_only(self.passage[0])
        if found is None or text.lines[found : found + len(self.passage)] != self.passage:
            return None
        return HunkPlace(self.state, text, self.start - self._anchor + found, self.end - self._anchor + found)


class Hunk:
    def __init__(self, diff: Diff, edit: Edit) -> None:
        self.diff, self.edit = diff, edit
        self.old = diff.old.lines[edit.start : edit.end]
        self.new = diff.new.lines[edit.new_start : edit.new_end]
        self.size = len(self.old) + len(self.new)

    @property
    def neighbours(self) -> Lines:
        return self.diff.old.lines[self.edit.start - 1], self.diff.old.lines[self.edit.end]

    @functools.cached_property
    def signs_of_applied(self) -> list[Lines]:
        """Gives passages of which a text must have one, for the hunk to be applied in it."""
        return _with_a_neighbour(self.new, *self.neighbours)

    @functools.cached_property
    def signs_of_unapplied(self) -> list[Lines]:
        is_distinctive = not all(map(self.diff.new.counts.__contains__, self.old))
        return [self.old] if is_distinctive else _with_a_neighbour(self.old, *self.neighbours)

    @functools.cached_property
    def stripped_new(self) -> Lines:
        return stripped(self.new)

    def may_be_applied_in(self, text: Text) -> bool:
        return any(map(text.has, self.signs_of_applied))

    def may_be_unapplied_in(self, text: Text) -> bool:
        return any(map(text.has, self.signs_of_unapplied))

    def is_applied_in(self, text: Text) -> bool:
        return self.may_be_applied_in(text) and self.place_in(text).state == "applied"

    def has_a_sign_in(self, text: Text) -> bool:
        return self.may_be_applied_in(text) or self.may_be_unapplied_in(text)

    def state_in(self, text: Text) -> State:
        return self.place_in(text).state if self.has_a_sign_in(text) else "changed"

    def place_in(self, text: Text) -> HunkPlace:
        if text is self.diff.new:
            return HunkPlace("applied", text, *self.edit[2:])
        if text is self.diff.old:
            return HunkPlace("unapplied", text, *self.edit[:2])
        return self.diff.aligned_with(text).place(self)

    def narrowed_to(self, other: Hunk) -> Hunk | None:
        """Gives another hunk as it stands among this one's new lines, indentation aside."""
        if (offset := position_of(other.stripped_new, self.stripped_new)) is None:
            return None
        start, new = self.edit.new_start + offset, self.diff.new
        old = Text([*new.lines[1:start], *other.old, *new.lines[start + len(other.new) : -1]])
        return Diff(old, new, [Edit(start, start + len(other.old), start, start + len(other.new))]).hunks[0]


class Diff:
    def __init__(self, old: Text, new: Text, edits: Sequence[Edit] | None = None) -> None:
        self.old, self.new = old, new
        edits = edits or edits_between(old.lines, new.lines, counts=lambda: (old.counts, new.counts))
        self.hunks = [Hunk(self, edit) for edit in edits]
        self._alignments: dict[Text, _Alignment] = {}

    @functools.cached_property
    def removed(self) -> Lines:
        return tuple(chain.from_iterable(hunk.old for hunk in self.hunks))

    @functools.cached_property
    def added(self) -> Lines:
        return tuple(chain.from_iterable(hunk.new for hunk in self.hunks))

    def hunks_at(self, start: int, end: int) -> list[Hunk]:
        """Gives those that touch these lines of the old text."""
        first = bisect.bisect_left(self.hunks, start, key=lambda hunk: hunk.edit.end)
        return self.hunks[first : bisect.bisect(self.hunks, end, key=lambda hunk: hunk.edit.start)]

    @functools.cached_property
    def hunks_adding(self) -> dict[bytes, list[Hunk]]:
        """Gives them by each of their new lines, without its indentation."""
        found: dict[bytes, list[Hunk]] = {}
        for hunk in self.hunks:
            for line in set(hunk.stripped_new):
                found.setdefault(line, []).append(hunk)
        return found

    def aligned_with(self, text: Text) -> _Alignment:
        if text not in self._alignments:
            # A hunk is followed from version to version, and seldom asks for an old one again.
            if len(self._alignments) >= _KEPT_ALIGNMENTS:
                del self._alignments[next(iter(self._alignments))]
            self._alignments[text] = _Alignment(self, text)
        return self._alignments[text]


class _Alignment:
    """Aligns a text with a diff by the context alone, so that a hunk's own lines cannot draw it to another place."""

    def __init__(self, diff: Diff, text: Text) -> None:
        self._diff, self._text = diff, text
        lines, context, self._starts, counts = _interleaved(diff)
        self._gaps = edits_between(lines, text.lines, context, lambda: (counts, text.counts), self._starts)
        self._places: dict[Hunk, HunkPlace] = {}
        self._reads_as_new: dict[Edit, bool] = {}

    def place(self, hunk: Hunk) -> HunkPlace:
        if hunk not in self._places:
            self._places[hunk] = self._find(hunk)
        return self._places[hunk]

    def _find(self, hunk: Hunk) -> HunkPlace:
        start = self._starts[bisect.bisect_left(self._diff.hunks, hunk.edit, key=lambda each: each.edit)]
        gap = self._gaps[bisect.bisect(self._gaps, start, key=lambda each: each.start) - 1]
        if not hunk.has_a_sign_in(self._text):
            return HunkPlace("changed", self._text, *gap[2:])
        state = self._state(hunk, gap)
        return (state == "changed" and self._moved(hunk)) or HunkPlace(state, self._text, *gap[2:])

    def _moved(self, hunk: Hunk) -> HunkPlace | None:
        """Finds a hunk whose whole block stands in another order, which no alignment can follow."""
        sides = hunk.place_in(self._diff.old), hunk.place_in(self._diff.new)
        return next(filter(None, (side.unchanged_in(self._text) for side in sides)), None)

    def _state(self, hunk: Hunk, gap: Edit) -> State:
        """Judges a hunk by the gap that it is in, which it may share with other hunks and with some context."""
        hunks, text, start, end = self._diff.hunks, self._text.lines, gap.new_start, gap.new_end
        edit, old, new = hunk.edit, self._diff.old.lines, self._diff.new.lines
        first, last = (
            bisect.bisect_left(self._starts, gap.start),
            bisect.bisect_left(self._starts, gap.end) - 1,
        )
        margins = self._starts[first] - gap.start, gap.end - self._starts[last] - hunks[last].size
        olds = hunks[first].edit.start - margins[0], hunks[last].edit.end + margins[1]
        news = hunks[first].edit.new_start - margins[0], hunks[last].edit.new_end + margins[1]
        found, before, after = text[start:end], old[slice(*olds)], new[slice(*news)]
        if found in (before, after):
            return "applied" if found == after else "unapplied"
        if edit.start == olds[0]:
            # What follows the known context decides, though a like block further down may read the other way.
            as_old = shared_start(old, text, edit.start, start)
            as_new = shared_start(new, text, edit.new_start, start)
            reads_old, reads_new = as_old >= len(hunk.old) + 2, as_new >= len(hunk.new) + 2
            if reads_old != reads_new and (as_new > as_old if reads_new else as_old > as_new):
                return "applied" if reads_new else "unapplied"
        framed, (above, below) = text[start - 1 : end + 1], hunk.neighbours
        has_new = _stands(hunk.new, above, below, framed)
        has_old = _stands(hunk.old, above, below, framed) or (
            hunk.signs_of_unapplied == [hunk.old] and position_of(hunk.old, found) is not None
        )
        if not (has_new or has_old):
            return "changed"
        # The other hunks of the place are taken as most of them seem to be.
        if gap not in self._reads_as_new:
            self._reads_as_new[gap] = _distance(after, found) <= _distance(before, found)
        if self._reads_as_new[gap]:
            before = new[news[0] : edit.new_start] + hunk.old + new[edit.new_end : news[1]]
        else:
            after = old[olds[0] : edit.start] + hunk.new + old[edit.end : olds[1]]
        gain, whole = _distance(before, found) - _distance(after, found), _distance(hunk.old, hunk.new)
        if gain == whole and has_new:
            return "applied"
        return "unapplied" if gain == -whole and has_old else "changed"


@functools.lru_cache(_KEPT_COUNTS // 16)
def _interleaved(diff: Diff) -> tuple[Lines, tuple[bytes | None, ...], list[int], Counter[bytes]]:
    """Gives the old text with each hunk's new lines after its old ones, and the same with None for both.

    Also gives where each hunk starts in it, and how often each line stands there.
    """
    lines: list[bytes] = []
    context: list[bytes | None] = []
    starts, done = [], 0
    for hunk in diff.hunks:
        kept = diff.old.lines[done : hunk.edit.start]
        starts.append(len(lines) + len(kept))
        lines += kept + hunk.old + hunk.new
        context += kept + (None,) * hunk.size
        done = hunk.edit.end
    rest, counts = diff.old.lines[done:], diff.old.counts.copy()
    counts.update(chain.from_iterable(hunk.new for hunk in diff.hunks))
    return (*lines, *rest), (*context, *rest), starts, counts


def _stands(lines: Lines, above: bytes, below: bytes, text: Lines) -> bool:
    return any(position_of(passage, text) is not None for passage in _with_a_neighbour(lines, above, below))


def _with_a_neighbour(lines: Lines, above: bytes, below: bytes) -> list[Lines]:
    """Lines must touch one of their neighbours. Where there are none, the neighbours must touch each other."""
    return [(above, *lines), (*lines, below)] if lines else [(above, below)]


def has_passage(data: bytes, passage: Lines) -> bool:
    """Tells what `HunkPlace.unchanged_in` would for a file's text, without splitting all of it into lines."""
    data, first = b"\n%s\n%s\n%s\n" % (_START, data, _END), b"\n%s\n" % passage[0]
    start = data.find(first)
    if start < 0 or data.find(first, start + 1) >= 0:
        return False
    stream = io.BytesIO(data)
    stream.seek(start)
    return tuple(line[:-1] for line in islice(filter(bytes.strip, stream), len(passage))) == passage


def stripped(lines: Iterable[bytes]) -> Lines:
    return tuple(map(bytes.strip, lines))


def position_of(passage: Lines, text: Lines) -> int | None:
    start, last = -1, len(text) - len(passage)
    with suppress(ValueError):
        while passage and last >= 0:
            start = text.index(passage[0], start + 1, last + 1)
            end = start + len(passage)
            if text[end - 1] == passage[-1] and text[start:end] == passage:
                return start
    return None


def _distance(one: Lines, other: Lines) -> int:
    """Counts the lines of a shortest diff, by the bit-parallel method for the longest common subsequence."""
    head = shared_start(one, other)
    one, other = one[head:], other[head:]
    masks: dict[bytes, int] = {}
    for number, line in enumerate(one):
        masks[line] = masks.get(line, 0) | 1 << number
    row = ones = (1 << len(one)) - 1
    for line in other:
        if matched := row & masks.get(line, 0):
            row = (row + matched | row - matched) & ones
    return len(other) - len(one) + 2 * row.bit_count()
