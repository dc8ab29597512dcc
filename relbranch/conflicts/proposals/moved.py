"""Follows the pick's edits to the place where the branch has their lines."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress, count, product

from relbranch.conflicts.likeness import NAME, bare, loose_edits, most_alike, paired_edits
from relbranch.conflicts.pieces import Piece, indentation
from relbranch.diff.edits import Edit
from relbranch.git.store.diffs import split_lines

_CONTEXTS = sorted(product(range(4), repeat=2), key=sum)
"""How many lines above and below an edit may help to find its place."""
_FEWEST_NAMES = 2
_MOST_EDITS = 40


class MovedLines:
    def __init__(self, base: bytes, ours: bytes) -> None:
        self._base, self._ours = _keys(split_lines(base)), _keys(split_lines(ours))
        known = set(self._base)
        self._own_lines = [line for line in split_lines(ours) if bare(line) not in known]

    def apply(self, piece: Piece, lines: list[bytes]) -> bool:
        """Makes those of the piece's edits that have a place in the lines. Tells whether all had one."""
        base, theirs, edited = split_lines(piece.base), split_lines(piece.theirs), list(lines)
        if len(edits := paired_edits(base, theirs)) > _MOST_EDITS:
            return False
        unplaced = [
            edit
            for edit in edits
            if not (
                self._at_same_lines(edit, base, theirs, edited)
                or self._at_alike_line(edit, base, theirs, edited)
            )
        ]
        # The other edits may need the pick's new lines.
        if all(each.end - each.start >= each.new_end - each.new_start for each in unplaced):
            lines[:] = edited
        return not unplaced

    def shorten(self, piece: Piece, lines: list[bytes]) -> None:
        """Makes only those of the piece's edits that leave fewer lines, and only where the lines are unchanged."""
        base, theirs = split_lines(piece.base), split_lines(piece.theirs)
        for edit in loose_edits(base, theirs)[:_MOST_EDITS]:
            if edit.end - edit.start > edit.new_end - edit.new_start:
                self._at_same_lines(edit, base, theirs, lines)

    def _at_same_lines(self, edit: Edit, base: list[bytes], theirs: list[bytes], lines: list[bytes]) -> bool:
        """Takes in neighbours until the lines stand exactly once in the base, and once on the branch."""
        for above, below in _CONTEXTS:
            if above > edit.start or edit.end + below > len(base):
                continue
            old = base[edit.start - above : edit.end + below]
            keys = _keys(old)
            if len(NAME.findall(b"".join(old))) < _FEWEST_NAMES:
                continue
            if all(len(_places(keys, side)) == 1 for side in (self._base, self._ours)):
                for found in _places(keys, _keys(lines))[:1]:
                    new = b"".join(theirs[edit.new_start : edit.new_end])
                    indent = indentation(b"".join(old), b"".join(lines[found : found + len(old)]))
                    lines[found + above : found + len(old) - below] = split_lines(
                        indent(new) if indent else new
                    )
                    return True
        return False

    def _at_alike_line(self, edit: Edit, base: list[bytes], theirs: list[bytes], lines: list[bytes]) -> bool:
        if edit.end - edit.start != 1 or edit.new_end - edit.new_start != 1:
            return False
        old = base[edit.start]
        if self._base.count(bare(old)) != 1 or (own := most_alike(old, self._own_lines)) is None:
            return False
        merged = Piece(own, old, theirs[edit.new_start]).by_words
        if merged is None or lines.count(own) != 1:
            return False
        lines[lines.index(own)] = merged
        return True


def _keys(lines: Sequence[bytes]) -> list[bytes]:
    return list(map(bare, lines))


def _places(keys: list[bytes], text: list[bytes]) -> list[int]:
    starts = compress(count(), map(keys[0].__eq__, text))
    return [at for at in starts if text[at : at + len(keys)] == keys]
