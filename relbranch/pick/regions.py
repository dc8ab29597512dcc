"""A conflicted text as agreed lines and regions in conflict."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from relbranch.diff.edits import Edit
from relbranch.diff.lines import shared_start
from relbranch.git.store.diffs import line_edits, split_lines
from relbranch.git.store.merges import Merger

MARKER = re.compile(rb"(?:<{7}|\|{7}|>{7})(?: |\r?$)|={7}\r?$")

_OPENING, _CLOSING = b"<<<<<<< branch, conflict ", b">>>>>>> pick, conflict "
_BEFORE_BASE, _BEFORE_THEIRS = b"||||||| before the pick", b"======="
_MOST_PLACES = 64
_SLACK = 3
"""How many lines of the base a region's border may have moved by."""


@dataclass(frozen=True)
class Region:
    ours: bytes
    base: bytes
    theirs: bytes
    ending: bytes = b"\n"

    @property
    def sides(self) -> tuple[bytes, bytes, bytes]:
        return self.ours, self.base, self.theirs


Parts = Sequence[bytes | Region]
"""Agreed lines one by one, and the regions between them."""


def conflict_hunks(merger: Merger, base: bytes, ours: bytes, theirs: bytes, *, with_base: bool) -> Parts:
    """Gives the parts of three texts as git merges them."""
    # Every line goes to git behind a space, so that a row of equals signs cannot pass for a marker.
    quoted = (b"".join(b" " + line for line in split_lines(text)) for text in (base, ours, theirs))
    parts: list[bytes | Region] = []
    sides: list[list[bytes]] = []
    for line in split_lines(merger.marked_text(*quoted, with_base=with_base)):
        if line.startswith(b">"):
            our, *middle, their = map(b"".join, sides)
            parts.append(Region(our, b"".join(middle), their, _ending_of(line)))
            sides = []
        elif not line.startswith(b" "):
            sides.append([])
        elif sides:
            sides[-1].append(line[1:])
        else:
            parts.append(line[1:])
    if parts and isinstance(last := parts[-1], Region):
        # Git ends each side with a newline so that a marker can follow, even where the file had none.
        texts = zip(("ours", "base", "theirs"), last.sides, (ours, base, theirs), strict=True)
        cut = {name: side.removesuffix(last.ending) for name, side, text in texts if not text.endswith(b"\n")}
        parts[-1] = replace(last, **cut)
    return parts


def _ending_of(line: bytes) -> bytes:
    return b"\r\n" if line.endswith(b"\r\n") else b"\n"


def terminated(text: bytes, ending: bytes) -> bytes:
    return text + ending if text and not text.endswith(b"\n") else text


def with_markers(parts: Parts) -> bytes:
    """Gives the text that a person edits. Its labels hold no ids, and the numbers tell equal regions apart."""
    text, number = [], 0
    for part in parts:
        if isinstance(part, bytes):
            text.append(part)
            continue
        number += 1
        opening, closing = (b"%s%d" % (marker, number) for marker in (_OPENING, _CLOSING))
        pieces = opening, part.ours, _BEFORE_BASE, part.base, _BEFORE_THEIRS, part.theirs, closing
        text += (terminated(piece, part.ending) for piece in pieces)
    return b"".join(text)


def marked_spans(text: bytes) -> Iterator[tuple[int, int]]:
    """Gives the line ranges of the regions that `with_markers` wrote."""
    start, closing = 0, None
    for number, line in enumerate(text.split(b"\n")):
        line = line.removesuffix(b"\r")
        if closing is None and line.startswith(_OPENING) and line[len(_OPENING) :].isdigit():
            start, closing = number, _CLOSING + line[len(_OPENING) :]
        elif line == closing:
            yield start, number + 1
            closing = None


def marked_regions(text: bytes) -> bytes:
    lines = split_lines(text)
    return b"".join(line for start, end in marked_spans(text) for line in lines[start:end])


def regions_in(text: bytes) -> list[Region]:
    """Reads back the regions that `with_markers` wrote. Gives none if one lacks a marker."""
    lines, regions = split_lines(text), []
    for start, end in marked_spans(text):
        ending = _ending_of(lines[start])
        try:
            base = lines.index(_BEFORE_BASE + ending, start, end)
            theirs = lines.index(_BEFORE_THEIRS + ending, base, end)
        except ValueError:
            return []
        sides = lines[start + 1 : base], lines[base + 1 : theirs], lines[theirs + 1 : end - 1]
        our, old, their = map(b"".join, sides)
        regions.append(Region(our, old, their, ending))
    return regions


@dataclass(frozen=True)
class ConflictedText:
    merger: Merger
    base: bytes
    ours: bytes
    theirs: bytes

    @functools.cached_property
    def parts(self) -> Parts:
        return conflict_hunks(self.merger, self.base, self.ours, self.theirs, with_base=True)

    def divided_at(self, regions: Sequence[Region]) -> Parts | None:
        """Gives the parts with those regions, if each has one place in the three texts and all else merges cleanly.

        Where lines repeat, git may draw the borders of one conflict differently after an edit nearby, or an upgrade.
        """
        texts = self.ours, self.base, self.theirs
        lines = [split_lines(terminated(text, regions[0].ending)) for text in texts]
        edits = [line_edits(self.merger.store, self.base, text) for text in (self.ours, self.theirs)]
        places = [
            _best(list(islice(_places(region, lines, edits), _MOST_PLACES)), region, lines)
            for region in regions
        ]
        if any(len(found) != 1 for found in places):
            return None
        stand_ins = {b"relbranch \x01 region %d\n" % number: region for number, region in enumerate(regions)}
        pieces: list[list[bytes]] = [[], [], []]
        for side, text in enumerate(texts):
            own, done = split_lines(text), 0
            for (stand_in, region), (starts,) in zip(stand_ins.items(), places, strict=True):
                if starts[side] < done:
                    return None
                pieces[side] += [*own[done : starts[side]], stand_in]
                done = starts[side] + len(split_lines(region.sides[side]))
            pieces[side] += own[done:]
        ours, base, theirs = map(b"".join, pieces)
        merged = conflict_hunks(self.merger, base, ours, theirs, with_base=True)
        if [part for part in merged if isinstance(part, Region) or part in stand_ins] != list(stand_ins):
            return None
        return [stand_ins.get(part, part) for part in merged if isinstance(part, bytes)]


def _best(
    places: list[tuple[int, int, int]], region: Region, texts: list[list[bytes]]
) -> list[tuple[int, int, int]]:
    """Gives the places with the most lines around them that agree with the base. A run of equal lines has several."""

    def agreement(starts: tuple[int, int, int]) -> int:
        ends = (start + len(split_lines(side)) for start, side in zip(starts, region.sides, strict=True))
        above = [
            text[max(start - _MOST_PLACES, 0) : start][::-1]
            for text, start in zip(texts, starts, strict=True)
        ]
        below = [text[end : end + _MOST_PLACES] for text, end in zip(texts, ends, strict=True)]
        return sum(
            shared_start(tuple(side), tuple(base))
            for ours, base, theirs in (above, below)
            for side in (ours, theirs)
        )

    most = max(map(agreement, places), default=0)
    return [place for place in places if agreement(place) == most] if len(places) < _MOST_PLACES else []


def _places(
    region: Region, texts: list[list[bytes]], edits: list[list[Edit]]
) -> Iterator[tuple[int, int, int]]:
    """Gives where a region's sides stand between the same two lines, at one place by the diffs from the base."""
    ours, base, theirs = texts
    our, old, their = map(split_lines, region.sides)
    for start in range(len(base) + 1):
        end = start + len(old)
        if base[start : start + len(old[:1])] != old[:1] or base[start:end] != old:
            continue
        borders = base[start - 1 : start] if start else [], base[end : end + 1]
        our_starts, their_starts = (
            [
                at
                for at in range(_moved(moves, start - _SLACK, 0), _moved(moves, end + _SLACK, 1) + 1)
                if (text[at - 1 : at] if at else []) == borders[0]
                and text[at + len(side) : at + len(side) + 1] == borders[1]
                and text[at : at + len(side)] == side
                and at <= len(text)
            ]
            for text, side, moves in zip((ours, theirs), (our, their), edits, strict=True)
        )
        yield from product(our_starts, [start], their_starts)


def _moved(edits: list[Edit], line: int, side: int) -> int:
    """Gives where a position stands after the edits. One within an edit goes to its start (0) or its end (1)."""
    if not (index := bisect.bisect_left(edits, (line + 1,))):
        return max(line, 0)
    edit = edits[index - 1]
    return edit[2 + side] if line <= edit.end else edit.new_end + line - edit.end
