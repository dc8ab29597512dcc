"""Narrows a conflicting region further than git does: to the lines, and then the words, that both sides changed."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Literal

from relbranch.conflicts.items import in_order, keyed, merged_import
from relbranch.diff.edits import Edit
from relbranch.diff.lines import edits_between, shared_start
from relbranch.git.store.diffs import split_lines
from relbranch.pick.regions import Region, terminated

Overlap = Literal["none", "words merge", "both add", "branch lacks", "words clash", "both change"]

_MOST_COMPARISONS = 2500
_ALIKE = 0.5
"""The share of their words that two versions of one line have in common."""
# A word takes the space before it along, and a version number is one word.
_WORD = re.compile(rb"\s*(?:[\w\x80-\xff]+(?:\.[0-9]\w*)*|\S|\Z)")
_SPACE = re.compile(rb"\s")
_NAME = re.compile(rb"\w+")


def bare(text: bytes) -> bytes:
    return b"".join(text.split())


def words(text: bytes) -> list[bytes]:
    return list(filter(None, _WORD.findall(text)))


def loose_edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """Compares lines or words, whitespace aside."""
    old, new = list(map(bare, old)), list(map(bare, new))
    return _joined([part for edit in edits_between(old, new) for part in _in_place(edit, old, new)], old)


def _in_place(edit: Edit, old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[Edit]:
    """Cuts an edit that keeps its length at what stays in place. The differ pairs nothing as common as a comma."""
    shift = edit.new_start - edit.start
    if edit.new_end - edit.end != shift:
        yield edit
        return
    for differs, run in groupby(range(edit.start, edit.end), lambda at: old[at] != new[at + shift]):
        if differs:
            numbers = list(run)
            yield Edit(numbers[0], numbers[-1] + 1, numbers[0] + shift, numbers[-1] + 1 + shift)


def _paired_edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """Cuts each rewrite of several lines at those that are plainly versions of each other."""
    old_words, new_words = ([Counter(_NAME.findall(line)) for line in side] for side in (old, new))
    pending, found = edits_between(list(map(bare, old)), list(map(bare, new))), []
    while pending:
        start, end, new_start, new_end = edit = pending.pop()
        is_small = (end - start) * (new_end - new_start) <= _MOST_COMPARISONS
        pairs = product(range(start, end), range(new_start, new_end)) if is_small else ()
        likeness, one, other = max(
            ((_likeness(old_words[a], new_words[b]), -a, -b) for a, b in pairs), default=(0, 0, 0)
        )
        if likeness < _ALIKE:
            found += [edit] if _size(edit) else []
            continue
        one, other = -one, -other
        found.append(Edit(one, one + 1, other, other + 1))
        pending += [Edit(start, one, new_start, other), Edit(one + 1, end, other + 1, new_end)]
    return sorted(found)


def _are_alike(one: bytes, other: bytes) -> bool:
    return _likeness(Counter(_NAME.findall(one)), Counter(_NAME.findall(other))) >= _ALIKE


def _likeness(one: Counter[bytes], other: Counter[bytes]) -> float:
    return 2 * (one & other).total() / (one.total() + other.total() or 1)


def _size(edit: Edit) -> int:
    return edit.end - edit.start + edit.new_end - edit.new_start


def _joined(edits: list[Edit], old: list[bytes]) -> list[Edit]:
    """Joins rewrites that share nothing but a bracket or a blank line, which is no sign of a common place."""
    joined = edits[:1]
    for edit in edits[1:]:
        last = joined[-1]
        between = old[last.end : edit.start]
        if len(between) <= 2 and not _NAME.search(b"".join(between)) and min(_size(last), _size(edit)) > 2:
            joined[-1] = Edit(last.start, edit.end, last.new_start, edit.new_end)
        else:
            joined.append(edit)
    return joined


@dataclass(frozen=True)
class Piece:
    """A stretch of the base, and what each side made of it."""

    ours: bytes
    base: bytes
    theirs: bytes

    @functools.cached_property
    def agreed(self) -> bytes | None:
        """Gives the side that changed it, unless both did. One side's new spacing is kept around the other's words."""
        if (exact := self._changed_side(bytes)) is not None or (loose := self._changed_side(bare)) is None:
            return exact
        # Lines that one side wraps anew are left as the other has them: a comment could swallow what follows it.
        respaced = self.ours if loose == self.theirs else self.theirs
        is_rewrapped = list(map(bare, split_lines(respaced))) != list(map(bare, split_lines(self.base)))
        return loose if is_rewrapped or self.by_words is None else self.by_words

    @functools.cached_property
    def by_words(self) -> bytes | None:
        """Gives both sides' edits, unless they change the same words."""
        if (imported := merged_import(self.ours, self.base, self.theirs)) is not None:
            return imported
        return self._after_space(lambda rest: _joined_or_none([each._as_word() for each in rest._in_words]))

    @property
    def by_words_or_theirs(self) -> bytes:
        merged = ((each._as_word(), each.theirs) for each in self._in_words)
        return b"".join(theirs if word is None else word for word, theirs in merged)

    @functools.cached_property
    def overlap(self) -> Overlap:
        if self.agreed is not None:
            return "none"
        if not bare(self.base):
            return "both add" if merged_import(self.ours, b"", self.theirs) is None else "words merge"
        if not bare(self.ours):
            return "branch lacks"
        if not bare(self.theirs):
            return "both change"
        if self.by_words is not None:
            return "words merge"
        ours, base, theirs = (Counter(map(bare, words(side))) for side in (self.ours, self.base, self.theirs))
        is_alike = min(_likeness(base, ours), _likeness(base, theirs)) >= _ALIKE
        is_one_line = all(side.count(b"\n") == 1 for side in (self.ours, self.base, self.theirs))
        return "words clash" if is_alike and is_one_line else "both change"

    def finer(self) -> list[Piece]:
        """Cuts what both sides change by the keys of its items, or else at lines that are alike."""
        if self.overlap in ("none", "words merge"):
            return [self]
        if by_keys := self.by_keys():
            return by_keys
        if self.overlap != "both change":
            return [self]
        # New lines of the pick belong together, so they are not cut apart only for some to be left out.
        pieces = self.split(compare=_paired_edits)
        if any(each.overlap == "branch lacks" and each._has_new_lines for each in pieces):
            return [self]
        return [part for each in pieces for part in each._apart()]

    @property
    def _has_new_lines(self) -> bool:
        """The pick writes lines here, beyond changing a few words of those that were there."""
        base, theirs = split_lines(self.base), split_lines(self.theirs)
        return any(
            any(map(_NAME.search, theirs[new_start:new_end]))
            and not (end - start == new_end - new_start == 1 and _are_alike(base[start], theirs[new_start]))
            for start, end, new_start, new_end in _paired_edits(base, theirs)
        )

    def _apart(self) -> list[Piece]:
        """Where the pick touches up a block, and the branch has something else there, it lacks those lines."""
        is_touched_up = self.overlap == "both change" and bare(self.theirs) and not self._has_new_lines
        keeps_most = _are_alike(self.base, self.theirs) and not _are_alike(self.base, self.ours)
        if is_touched_up and keeps_most and self.base.count(b"\n") > 1:
            return [Piece(self.ours, b"", b""), Piece(b"", self.base, self.theirs)]
        return [self]

    def by_keys(self) -> list[Piece] | None:
        """Gives a piece for each import or dependency. Mere additions are left whole, as their order is a choice."""
        if not (sides := keyed(self.ours, self.base, self.theirs)):
            return None
        ours, base, theirs = sides
        if not base and ours.keys().isdisjoint(theirs):
            return None
        keys = [*in_order(list(ours), list(theirs)), *(base.keys() - ours.keys() - theirs.keys())]
        return [Piece(*(side.get(key, b"") for side in sides)) for key in keys]

    def their_edits(self) -> Iterator[tuple[Edit, bytes]]:
        """Gives each of the pick's edits of the base's lines, with the text that it puts there."""
        theirs = split_lines(self.theirs)
        for edit in loose_edits(split_lines(self.base), theirs):
            yield edit, b"".join(theirs[edit.new_start : edit.new_end])

    def split(
        self,
        cut: Callable[[bytes], list[bytes]] = split_lines,
        compare: Callable[[list[bytes], list[bytes]], list[Edit]] = loose_edits,
    ) -> list[Piece]:
        """Cuts wherever no edit of either side spans the cut. Edits that only neighbour each other fall apart."""
        base, sides = cut(self.base), (cut(self.ours), cut(self.theirs))
        pieces: list[Piece] = []
        done, shifts = 0, [0, 0]

        def take(start: int, end: int, growth: Sequence[int] = (0, 0)) -> None:
            ours, theirs = (
                b"".join(side[start + shift : end + shift + grown])
                for side, shift, grown in zip(sides, shifts, growth, strict=True)
            )
            pieces.append(Piece(ours, b"".join(base[start:end]), theirs))

        for start, end, growth in _clusters([compare(base, side) for side in sides]):
            for position in range(done, start):
                take(position, position + 1)
            take(start, end, growth)
            done, shifts = end, [shifts[0] + growth[0], shifts[1] + growth[1]]
        for position in range(done, len(base)):
            take(position, position + 1)
        return pieces

    @functools.cached_property
    def _in_words(self) -> list[Piece]:
        return self.split(words)

    def _changed_side(self, key: Callable[[bytes], bytes]) -> bytes | None:
        ours, base, theirs = map(key, (self.ours, self.base, self.theirs))
        return self.theirs if ours in (base, theirs) else self.ours if theirs == base else None

    def _after_space(self, merge: Callable[[Piece], bytes | None]) -> bytes | None:
        """Merges the leading whitespace by itself, and the rest in the given way."""
        sides = self.ours, self.base, self.theirs
        space = Piece(*(side[: len(side) - len(side.lstrip())] for side in sides))._changed_side(bytes)
        if space is None or not all(map(bare, sides)):
            return merge(self)
        return _joined_or_none([space, merge(Piece(*(side.lstrip() for side in sides)))])

    def _as_word(self) -> bytes | None:
        def changed(piece: Piece) -> bytes | None:
            exact = piece._changed_side(bytes)
            return piece._changed_side(bare) if exact is None else exact

        word = self._after_space(changed)
        return self._as_items() if word is None else word

    def _as_items(self) -> bytes | None:
        """Gives both sides' new items of a list with commas, if that is what they add."""
        ours, theirs = bare(self.ours), bare(self.theirs)
        are_items = ours[:1] == theirs[:1] == b"," or ours[-1:] == theirs[-1:] == b","
        return self.ours + self.theirs if are_items and not self.base else None


def _joined_or_none(texts: list[bytes | None]) -> bytes | None:
    return None if None in texts else b"".join(filter(None, texts))


@functools.lru_cache(256)
def pieces_of(region: Region) -> list[Piece]:
    """Splits a region by lines. Where one side only indents the block, the other's lines are indented too."""
    ours, base, theirs = (terminated(side, region.ending) for side in region.sides)
    if indent := _indentation(base, ours):
        base, theirs = indent(base), indent(theirs)
    elif indent := _indentation(base, theirs):
        base, ours = indent(base), indent(ours)
    whole = Piece(ours, base, theirs)
    return whole.by_keys() or [finer for piece in whole.split() for finer in piece.finer()]


def _indentation(base: bytes, side: bytes) -> Callable[[bytes], bytes] | None:
    """Gives the change of indentation that the side makes to every line that it keeps, if it makes one."""
    before, after = (
        {
            line.strip(): line[: len(line) - len(line.lstrip())]
            for line in split_lines(text)
            if _NAME.search(line)
        }
        for text in (base, side)
    )
    changes = set()
    for line in before.keys() & after.keys():
        shared = shared_start(_SPACE.findall(before[line]), tuple(_SPACE.findall(after[line])))
        changes.add((before[line][shared:], after[line][shared:]))
    if len(changes) != 1 or changes == {(b"", b"")}:
        return None
    old, new = changes.pop()
    return lambda text: b"".join(
        new + line.removeprefix(old) if line.strip() else line for line in split_lines(text)
    )


def _clusters(sides: list[list[Edit]]) -> list[tuple[int, int, list[int]]]:
    """Gives the spans of the base that overlapping edits cover, with how much each side grows there."""
    clusters: list[tuple[int, int, list[int]]] = []
    for edit, side in sorted((edit, side) for side, edits in enumerate(sides) for edit in edits):
        start, end, growth = edit.start, edit.end, [0, 0]
        if clusters and (start < clusters[-1][1] or (start, end) == clusters[-1][:2]):
            start, last_end, growth = clusters.pop()
            end = max(end, last_end)
        growth[side] += edit.new_end - edit.new_start - (edit.end - edit.start)
        clusters.append((start, end, growth))
    return clusters
