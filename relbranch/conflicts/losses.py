"""Says what a resolution loses of the branch or of the change, and what it brings in that is of neither."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

from relbranch.conflicts.pieces import Piece, bare, pieces_of
from relbranch.git.store.diffs import split_lines
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.store import Store
from relbranch.pick.drafts import Conflict
from relbranch.pick.regions import ConflictedText, Region
from relbranch.wording import counted


def losses(store: Store, conflict: Conflict, resolved: TreeEntry | None) -> tuple[str, ...]:
    """Gives each as the end of a sentence, such as "drops 2 lines of the branch's own"."""
    if conflict.text and resolved and resolved.is_file:
        return tuple(_of_lines(conflict.text, store.blob(resolved.oid)))
    return tuple(_of_file(conflict, resolved))


def _of_file(conflict: Conflict, resolved: TreeEntry | None) -> Iterator[str]:
    base, ours, theirs = conflict.sides
    if ours and ours not in (base, resolved):
        yield "drops the branch's own version of the file"
    elif resolved and base and not ours:
        yield "brings in the whole file, which the branch lacks"
    if theirs not in (base, resolved):
        yield "leaves out the change to this file" if theirs else "keeps the file, which the change deletes"


def _lines(text: bytes) -> Counter[bytes]:
    return Counter(filter(None, map(bare, split_lines(text))))


def _of_lines(text: ConflictedText, resolved: bytes) -> Iterator[str]:
    # What git merged cleanly counts as part of all three, or an edit elsewhere could hide a loss here.
    ours, base, theirs = (
        _lines(b"\n".join(part if isinstance(part, bytes) else part.sides[side] for part in text.parts))
        for side in range(3)
    )
    result = _lines(resolved)
    undeleted = 0
    for piece in (piece for part in text.parts if isinstance(part, Region) for piece in pieces_of(part)):
        merged = piece.agreed if piece.overlap == "none" else piece.by_words
        is_of_both = piece.overlap == "words merge" or (
            piece.overlap == "none" and _lines(piece.base) not in (_lines(piece.ours), _lines(piece.theirs))
        )
        if is_of_both and merged is not None and _lines(merged) <= result:
            # Both sides' edits are there, though the lines may be those of neither.
            for lines, side in ((base, piece.base), (ours, piece.ours), (theirs, piece.theirs)):
                lines.subtract(_lines(side))
                lines.update(_lines(merged))
        elif piece.overlap == "both change" and not bare(piece.theirs):
            undeleted += ((_lines(piece.ours) - _lines(piece.base)) & (result - theirs)).total()
    all_ours, all_theirs = _lines(text.ours), _lines(text.theirs)
    dropped = ((ours - result - (base - theirs)) & (all_ours - result)).total()
    left_out = ((theirs - result - (base - ours)) & (all_theirs - result)).total()
    extra = result - ours - (theirs - base)
    brought_in = (extra & (result - all_ours)).total()
    undeleted += ((base - theirs) & (result - theirs - (ours - base))).total() + extra.total() - brought_in
    if dropped:
        yield f"drops {counted(dropped, 'line')} that the branch has"
    if left_out:
        yield f"leaves out {counted(left_out, 'line')} of the change"
    if undeleted:
        yield f"keeps {counted(undeleted, 'line')} that the change removes"
    if brought_in:
        yield f"brings in {counted(brought_in, 'line')} from outside the change"
    if not (dropped or left_out or undeleted or brought_in):
        yield from _of_layout(text, resolved)


def _of_layout(text: ConflictedText, resolved: bytes) -> Iterator[str]:
    """Finds what a count of lines misses: a new order or a new indentation."""
    regions = [Piece(*part.sides) for part in text.parts if isinstance(part, Region)]
    pieces = [piece for region in regions for piece in region.split()]
    for whose, own, other in (
        ("drops the branch's", attrgetter("ours"), attrgetter("theirs")),
        ("leaves out the change's", attrgetter("theirs"), attrgetter("ours")),
    ):
        if any(
            _lines(own(each)) == _lines(each.base)
            and own(each) != each.base
            and b"\n" + own(each) not in b"\n" + resolved
            and b"\n" + other(each) in b"\n" + resolved
            for each in (*regions, *pieces)
        ):
            yield f"{whose} new spacing or order of lines"
