"""Narrows a conflicting region further than git does: to the lines, and then the words, that both sides changed."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from relbranch.conflicts.blocks import unclosed, whole_block
from relbranch.conflicts.items import in_order, keyed, merged_import, without_repeated_items
from relbranch.conflicts.likeness import (
    NAME,
    are_alike,
    bare,
    has_alike_words,
    has_most_of,
    joints,
    loose_edits,
    paired_edits,
    word_edits,
    words,
)
from relbranch.conflicts.versions import is_ahead, steps_in_other_series
from relbranch.diff.edits import Edit
from relbranch.diff.lines import edits_between, shared_start
from relbranch.git.store.diffs import split_lines
from relbranch.pick.regions import Region, terminated

Overlap = Literal["none", "words merge", "both add", "branch lacks", "words clash", "both change"]

_MOST_BROUGHT_IN = 100
"""The most lines of upstream's that the pick's side of a block may bring along with its own."""
_SPACE = re.compile(rb"\s")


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
        merged = self._after_space(lambda rest: _joined_or_none([each._as_word() for each in rest._in_words]))
        if merged is None or not self._reads_well(merged):
            return None
        return without_repeated_items(merged, self._sides)

    @property
    def by_words_or_theirs(self) -> bytes:
        return self.theirs if self._with_their_words is None else self._with_their_words

    @functools.cached_property
    def _with_their_words(self) -> bytes | None:
        parts = (
            (each._as_word(), each.ours if each._keeps_version else each.theirs) for each in self._in_words
        )
        merged = b"".join(winner if word is None else word for word, winner in parts)
        return without_repeated_items(merged, self._sides) if self._reads_well(merged) else None

    @property
    def _sides(self) -> tuple[bytes, bytes, bytes]:
        return self.ours, self.base, self.theirs

    @property
    def _keeps_version(self) -> bool:
        """The pick's new version is not meant for the one that the branch has."""
        return bool(steps_in_other_series(*self._sides)) or is_ahead(*self._sides)

    def _reads_well(self, merged: bytes) -> bool:
        """Edits that touch can leave a bracket open, or two strings without their comma."""
        sides = self._sides
        counts = zip(unclosed(merged), *map(unclosed, sides), strict=True)
        are_closed = all(count in (our, their, our + their - old) for count, our, old, their in counts)
        return are_closed and joints(merged) <= set().union(*map(joints, sides))

    @functools.cached_property
    def overlap(self) -> Overlap:
        if self.agreed is not None:
            return "none"
        if not bare(self.base):
            return "both add" if merged_import(self.ours, b"", self.theirs) is None else "words merge"
        if not bare(self.ours):
            return "branch lacks"
        if not bare(self.theirs):
            return "branch lacks" if self._has_other_lines else "both change"
        if self.by_words is not None:
            return "words merge"
        is_alike = has_alike_words(self.base, self.ours) and has_alike_words(self.base, self.theirs)
        is_one_line = all(side.count(b"\n") == 1 for side in (self.ours, self.base, self.theirs))
        if not (is_alike and is_one_line):
            return "both change"
        lacks_words = not any(
            bare(each.ours) or not each.base for each in self._in_words if each.theirs != each.base
        )
        if lacks_words or self._keeps_version:
            return "branch lacks"
        return "both change" if self._with_their_words is None else "words clash"

    @property
    def _has_other_lines(self) -> bool:
        """The branch has something else in place of this block."""
        are_related = has_most_of(self.ours, self.base) or has_most_of(self.base, self.ours)
        return self.base.count(b"\n") > 1 and not are_related

    def finer(self) -> list[Piece]:
        """Cuts what both sides change by the keys of its items, or else at lines that are alike."""
        if self.overlap in ("none", "words merge"):
            return [self]
        if by_keys := self.by_keys():
            return by_keys
        if self.overlap != "both change":
            return self._apart(self._ends_lacking_block)
        if by_lines := self._by_deleted_lines():
            return by_lines
        paired = self.split(compare=paired_edits)
        pieces = [part for each in paired for part in each._apart(self._ends_lacking_block)]
        # New lines of the pick belong together, so they are not cut apart only for some to be left out.
        loses_new_lines = any(each.overlap == "branch lacks" and each._has_new_lines for each in pieces)
        return [self] if loses_new_lines and not self._is_replaced else pieces

    def _by_deleted_lines(self) -> list[Piece] | None:
        """Where both sides only delete, a line stays if both keep it. The pick's side would bring upstream's in."""
        base = split_lines(self.base)
        sides = []
        for side in (self.ours, self.theirs):
            kept = list(base)
            for start, end, new_start, new_end in edits_between(base, split_lines(side)):
                if new_start != new_end:
                    return None
                kept[start:end] = [b""] * (end - start)
            sides.append(kept)
        pieces = list(map(Piece, sides[0], base, sides[1]))
        merged = b"".join(each.ours for each in pieces if each.theirs)
        # Each side may have kept another of two brackets that look the same.
        return pieces if bare(self.theirs) and unclosed(merged) == unclosed(self.ours) else None

    @property
    def _has_new_lines(self) -> bool:
        """The pick writes lines here, beyond changing a few words of those that were there."""
        base, theirs = split_lines(self.base), split_lines(self.theirs)
        return any(
            any(map(NAME.search, theirs[new_start:new_end]))
            and not (end - start == new_end - new_start == 1 and are_alike(base[start], theirs[new_start]))
            for start, end, new_start, new_end in paired_edits(base, theirs)
        )

    @property
    def _is_replaced(self) -> bool:
        """The pick touches up a block or adds to it, and the branch has something else there."""
        keeps_most = are_alike(self.base, self.theirs) and not are_alike(self.base, self.ours)
        if not keeps_most or self.base.count(b"\n") < 2:
            return False
        edited = sum(edit.end - edit.start for edit, _ in self.their_edits())
        untouched = self.base.count(b"\n") - edited
        return not edited or untouched > _MOST_BROUGHT_IN or not self._has_new_lines

    @property
    def _ends_lacking_block(self) -> bool:
        """The base closes a bracket here that the branch never opened, so the lines above only look the same."""
        return any(
            old < min(our, 0) for our, old in zip(unclosed(self.ours), unclosed(self.base), strict=True)
        )

    def _apart(self, outermost_only: bool) -> list[Piece]:
        """Sets apart the lines of either side that the other's edit is not about."""
        if self.overlap == "branch lacks":
            return self._around_new_blocks(outermost_only)
        if self.overlap != "both change":
            return [self]
        if self._is_replaced:
            lacking = Piece(b"", self.base, self.theirs)
            return [Piece(self.ours, b"", b""), *lacking._around_new_blocks(outermost_only)]
        return [self] if bare(self.theirs) else self._around_own_blocks()

    def _around_own_blocks(self) -> list[Piece]:
        """Frees the whole blocks that the branch adds among lines that the pick deletes."""
        mirrored = Piece(self.theirs, self.base, self.ours)._around_new_blocks()
        pieces = [Piece(each.theirs, each.base, each.ours) for each in mirrored]
        # A block without a new name is more likely a deleted one, wrapped anew.
        names = set(NAME.findall(b"".join(each.ours for each in pieces if not each.base)))
        return pieces if names.difference(NAME.findall(self.base)) else [self]

    def _around_new_blocks(self, outermost_only: bool = False) -> list[Piece]:
        """Frees the whole blocks that the pick adds among lines that the branch lacks."""
        base, theirs = split_lines(self.base), split_lines(self.theirs)
        pieces, done, new_done = [Piece(self.ours, b"", b"")], 0, 0
        for start, end, new_start, new_end in paired_edits(base, theirs):
            if start != end or not (block := whole_block(theirs, new_start, new_end)):
                continue
            first, last = block
            if outermost_only and next(filter(bare, theirs[first:last]))[:1].isspace():
                continue
            if first >= new_done and done <= (at := start + first - new_start) <= len(base):
                pieces.append(Piece(b"", b"".join(base[done:at]), b"".join(theirs[new_done:first])))
                pieces.append(Piece(b"", b"", b"".join(theirs[first:last])))
                done, new_done = at, last
        rest = Piece(b"", b"".join(base[done:]), b"".join(theirs[new_done:]))
        return [*pieces, rest] if new_done else [self]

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
        return self.split(words, word_edits)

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
    if indent := indentation(base, ours):
        base, theirs = indent(base), indent(theirs)
    elif indent := indentation(base, theirs):
        base, ours = indent(base), indent(ours)
    whole = Piece(ours, base, theirs)
    return whole.by_keys() or [finer for piece in whole.split() for finer in piece.finer()]


def indentation(base: bytes, side: bytes) -> Callable[[bytes], bytes] | None:
    """Gives the change of indentation that the side makes to every line that it keeps, if it makes one."""
    before, after = (
        {
            line.strip(): line[: len(line) - len(line.lstrip())]
            for line in split_lines(text)
            if NAME.search(line)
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
