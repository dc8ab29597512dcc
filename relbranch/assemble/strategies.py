"""The mechanical rules that a manifest can name for a conflicted path."""

from __future__ import annotations

from relbranch.assemble.regions import Region, dispute, terminated
from relbranch.repo.diffs import line_edits, split_lines
from relbranch.repo.merging import Merger
from relbranch.repo.store import Store


class DoesNotFit(Exception):
    """The strategy cannot resolve this conflict. The message says why."""


def resolve_text(merger: Merger, strategy: str, base: bytes, ours: bytes, theirs: bytes) -> bytes:
    # own-hunks needs the base. The others take git's narrower regions, as `-X ours` and `merge=union` do.
    parts = dispute(merger, base, ours, theirs, with_base=strategy == "own-hunks")
    return b"".join(
        part if isinstance(part, bytes) else _resolve(merger.store, strategy, part) for part in parts
    )


def _resolve(store: Store, strategy: str, region: Region) -> bytes:
    if strategy == "own-hunks":
        return _own_hunks(store, region)
    if strategy == "union":
        return terminated(region.ours, region.ending) + region.theirs
    return region.ours if strategy == "ours" else region.theirs


def _own_hunks(store: Store, region: Region) -> bytes:
    """Both sides' edits of the base, where they only neighbour each other."""
    edits = sorted(
        {
            (edit.start, edit.end, b"".join(split_lines(side)[edit.new_start : edit.new_end]))
            for side in (region.ours, region.theirs)
            for edit in line_edits(store, region.base, side)
        }
    )
    base, text, position = split_lines(region.base), b"", 0
    for (start, end, replacement), previous in zip(edits, [None, *edits], strict=False):
        if start < position:
            raise DoesNotFit("both sides change the same lines")
        if previous and previous[:2] == (start, end):
            raise DoesNotFit("both sides add lines at the same place, and their order is not known")
        for piece in (b"".join(base[position:start]), replacement):
            text = terminated(text, region.ending) + piece if piece else text
        position = end
    return text + b"".join(base[position:])
