"""Finds where the pick finishes a renaming whose first step the branch lacks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from relbranch.conflicts.likeness import bare, words
from relbranch.conflicts.pieces import Piece


def successors(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Gives each line that upstream put beside one which the pick deletes, such as `size_hint=n` by `size=n`.

    Without it, the branch would be left with neither.
    """
    for old, new in (*pairwise(pieces), *pairwise(pieces[::-1])):
        is_deleted = bare(old.ours) == bare(old.base) and not bare(old.theirs)
        is_lacking = bare(new.base) == bare(new.theirs) and not bare(new.ours)
        if is_deleted and is_lacking and _renames_key(old.base, new.base):
            yield new


def _renames_key(old: bytes, new: bytes) -> bool:
    """Both give the same value, and one's key is part of the other's."""
    one, other = (list(map(bare, words(each))) for each in (old, new))
    at = next((at for at, word in enumerate(one) if word in (b"=", b":")), 0)
    if not at or len(one) != len(other):
        return False
    changed = [sorted(pair, key=len) for pair in zip(one, other, strict=True) if pair[0] != pair[1]]
    return one[at:] == other[at:] and len(changed) == 1 and changed[0][0] in changed[0][1]
