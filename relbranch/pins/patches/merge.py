"""Carries one file's change from the old pin to the new one. `diff.hunks` says what is applied already."""

from __future__ import annotations

from relbranch.diff.hunks import Diff, Hunk, Text
from relbranch.git.store.diffs import is_binary, split_lines
from relbranch.git.store.merges import Merger
from relbranch.pick.regions import Region, conflict_hunks
from relbranch.pins.model import Rejected
from relbranch.pins.patches.unified import Section, lines_of

_LINES_UNLIKELY_TO_RECUR = 3


def merge_file(
    merger: Merger, section: Section, base: bytes | None, ours: bytes | None, theirs: bytes | None
) -> bytes | None:
    """Gives `ours` with the section's change from `base` to `theirs`. None stands for a file that is not there."""

    def conflict(reason: str, lines: bytes = b"") -> Rejected:
        return Rejected(reason, section.name, _hunk_with(section, lines))

    if ours == base:
        return theirs
    # Some tools write a deletion as a change that leaves the file empty.
    if ours == theirs or (ours is None and not theirs):
        return ours
    if ours is None:
        raise conflict("the sources no longer have this file")
    if theirs is None:
        raise conflict("the patch deletes this file, and the sources have changed it")
    if any(map(is_binary, (base or b"", ours, theirs))):
        raise conflict("the patch and the sources both change this binary file")
    advanced, remaining = _with_applied_hunks(base or b"", ours, theirs)
    if not remaining:
        return ours
    merged = []
    for part in conflict_hunks(merger, advanced, ours, theirs, with_base=True):
        if isinstance(part, Region):
            changed = set(split_lines(part.base)) ^ set(split_lines(part.theirs))
            raise conflict("the sources have changed the same lines", b"".join(changed))
        merged.append(part)
    for hunk in remaining:
        added = b"".join(hunk.new).strip()
        is_distinctive = (
            sum(any(chr(byte).isalnum() for byte in line) for line in hunk.new) >= _LINES_UNLIKELY_TO_RECUR
        )
        if is_distinctive and ours.count(added) > advanced.count(added):
            raise conflict("the sources have gained its lines at another place", added)
    return b"".join(merged)


def _with_applied_hunks(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, list[Hunk]]:
    """Gives `base` with the hunks that `ours` has, and the other hunks.

    Git would see a conflict where the sources took a hunk and also changed the line next to it.
    """
    old, new, current = (Text(split_lines(text)) for text in (base, theirs, ours))
    lines: list[bytes] = []
    remaining, done = [], 1
    for hunk in Diff(old, new).hunks:
        if hunk.place_in(current).state == "applied":
            lines += old.lines[done : hunk.edit.start] + hunk.new
            done = hunk.edit.end
        else:
            remaining.append(hunk)
    return b"".join([*lines, *old.lines[done:-1]]), remaining


def _hunk_with(section: Section, changed: bytes) -> str | None:
    """Gives the header of the hunk that adds or removes the most of these lines."""
    wanted = set(lines_of(changed))
    counts = {
        hunk.header: len(wanted & {line[1:] for line in hunk.lines if line[0] != " "})
        for hunk in section.hunks
    }
    return max(counts, key=counts.__getitem__) if changed and counts else None
