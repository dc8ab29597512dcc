"""The hunks of a diff, and what stands at their places in another version of the text."""

from __future__ import annotations

import bisect
import functools
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from relbranch.diff.edits import Edit
from relbranch.diff.lines import edits_between, shared_start

Lines = tuple[bytes, ...]
State = Literal["applied", "unapplied", "changed"]

_START, _END = b"\0start", b"\0end"
_CONTEXT = 3
_MOST_CONTEXT = 40


class Text:
    """Lines between two marks, which give the first and the last line a neighbour."""

    def __init__(self, lines: Sequence[bytes] = ()) -> None:
        self.lines: Lines = (_START, *lines, _END)
        self._found: dict[bytes, int | None] = {}

    def find_only(self, line: bytes) -> int | None:
        """Gives a line's number, if it stands exactly once."""
        if line not in self._found:
            self._found[line] = self.lines.index(line) if self.lines.count(line) == 1 else None
        return self._found[line]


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


@dataclass(frozen=True)
class Hunk:
    diff: Diff
    edit: Edit

    @functools.cached_property
    def old(self) -> Lines:
        return self.diff.old.lines[self.edit.start : self.edit.end]

    @functools.cached_property
    def new(self) -> Lines:
        return self.diff.new.lines[self.edit.new_start : self.edit.new_end]

    @property
    def size(self) -> int:
        return len(self.old) + len(self.new)

    @property
    def neighbours(self) -> Lines:
        return self.diff.old.lines[self.edit.start - 1], self.diff.old.lines[self.edit.end]

    def place_in(self, text: Text) -> HunkPlace:
        return self.diff.places(text)[self.edit]

    def narrowed_to(self, other: Hunk) -> Hunk | None:
        """Gives another hunk as it stands among this one's new lines, indentation aside."""
        if (offset := position_of(stripped(other.new), stripped(self.new))) is None:
            return None
        start, new = self.edit.new_start + offset, self.diff.new
        old = Text([*new.lines[1:start], *other.old, *new.lines[start + len(other.new) : -1]])
        return Diff(old, new, [Edit(start, start + len(other.old), start, start + len(other.new))]).hunks[0]


class Diff:
    def __init__(self, old: Text, new: Text, edits: Sequence[Edit] | None = None) -> None:
        self.old, self.new = old, new
        self.hunks = [Hunk(self, edit) for edit in edits or edits_between(old.lines, new.lines)]
        self.places = functools.cache(self._places)

    def _places(self, text: Text) -> dict[Edit, HunkPlace]:
        """Aligns the text by the context alone, so that a hunk's own lines cannot draw it to another place."""
        edits = [hunk.edit for hunk in self.hunks]
        if text is self.new:
            return {edit: HunkPlace("applied", text, *edit[2:]) for edit in edits}
        if text is self.old:
            return {edit: HunkPlace("unapplied", text, *edit[:2]) for edit in edits}
        lines: list[bytes] = []
        context: list[bytes | None] = []
        starts, done = [], 0
        for hunk in self.hunks:
            kept = self.old.lines[done : hunk.edit.start]
            starts.append(len(lines) + len(kept))
            lines += kept + hunk.old + hunk.new
            context += kept + (None,) * hunk.size
            done = hunk.edit.end
        lines += self.old.lines[done:]
        context += self.old.lines[done:]
        places = {}
        for gap in edits_between(lines, text.lines, context):
            first, last = (bisect.bisect_left(starts, end) for end in gap[:2])
            if inside := self.hunks[first:last]:
                margins = starts[first] - gap.start, gap.end - starts[last - 1] - inside[-1].size
                for hunk in inside:
                    place = HunkPlace(_state(hunk, inside, margins, text.lines, *gap[2:]), text, *gap[2:])
                    places[hunk.edit] = (place.state == "changed" and self._moved(hunk, text)) or place
        return places

    def _moved(self, hunk: Hunk, text: Text) -> HunkPlace | None:
        """Finds a hunk whose whole block stands in another order, which no alignment can follow."""
        sides = (
            HunkPlace("unapplied", self.old, *hunk.edit[:2]),
            HunkPlace("applied", self.new, *hunk.edit[2:]),
        )
        return next(filter(None, (side.unchanged_in(text) for side in sides)), None)


def _state(
    hunk: Hunk, inside: list[Hunk], margins: tuple[int, int], text: Lines, start: int, end: int
) -> State:
    """Judges a hunk at its place. `inside` are the hunks that share it, and `margins` count the context around them."""
    edit, old, new = hunk.edit, hunk.diff.old.lines, hunk.diff.new.lines
    first, last = inside[0].edit, inside[-1].edit
    olds = first.start - margins[0], last.end + margins[1]
    news = first.new_start - margins[0], last.new_end + margins[1]
    found, before, after = text[start:end], old[slice(*olds)], new[slice(*news)]
    if found in (before, after):
        return "applied" if found == after else "unapplied"
    if edit.start == olds[0]:
        # What follows the known context decides, though a like block further down may read the other way.
        as_old = shared_start(old[edit.start :], text[start:])
        as_new = shared_start(new[edit.new_start :], text[start:])
        reads_old, reads_new = as_old >= len(hunk.old) + 2, as_new >= len(hunk.new) + 2
        if reads_old != reads_new and (as_new > as_old if reads_new else as_old > as_new):
            return "applied" if reads_new else "unapplied"
    # The other hunks of the place are taken as most of them seem to be.
    if _distance(after, found) <= _distance(before, found):
        before = new[news[0] : edit.new_start] + hunk.old + new[edit.new_end : news[1]]
    else:
        after = old[olds[0] : edit.start] + hunk.new + old[edit.end : olds[1]]
    gain, whole = _distance(before, found) - _distance(after, found), _distance(hunk.old, hunk.new)
    framed, (above, below) = text[start - 1 : end + 1], hunk.neighbours
    if gain == whole and _stands(hunk.new, above, below, framed):
        return "applied"
    is_distinctive = not set(hunk.old).issubset(new) and position_of(hunk.old, found) is not None
    if gain == -whole and (is_distinctive or _stands(hunk.old, above, below, framed)):
        return "unapplied"
    return "changed"


def _stands(lines: Lines, above: bytes, below: bytes, text: Lines) -> bool:
    """Lines must touch one of their neighbours. Where there are none, the neighbours must touch each other."""
    passages = [(above, *lines), (*lines, below)] if lines else [(above, below)]
    return any(position_of(passage, text) is not None for passage in passages)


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
    starts = (number for number, line in enumerate(text) if passage and line == passage[0])
    return next((start for start in starts if text[start : start + len(passage)] == passage), None)


def _distance(one: Lines, other: Lines) -> int:
    """Counts the lines of a shortest diff, by the bit-parallel method for the longest common subsequence."""
    masks: dict[bytes, int] = {}
    for number, line in enumerate(one):
        masks[line] = masks.get(line, 0) | 1 << number
    row = ones = (1 << len(one)) - 1
    for line in other:
        if matched := row & masks.get(line, 0):
            row = (row + matched | row - matched) & ones
    return len(other) - len(one) + 2 * row.bit_count()
