"""Carries one file's change from the old pin's version of the file to the new pin's, as a pick would."""

from __future__ import annotations

from relbranch.git.diffs import is_binary, split_lines
from relbranch.git.merging import Merger
from relbranch.history.hunks import Diff, Hunk, Text
from relbranch.pick.regions import Region, conflict_hunks

_TELLING_LINES = 3


class FileConflict(Exception):
    def __init__(self, reason: str, lines: bytes = b"") -> None:
        """`lines` are some that the patch adds or removes there, by which its hunk can be found."""
        super().__init__(reason)
        self.reason, self.lines = reason, lines


def merge_file(merger: Merger, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """Gives `ours` with the change from `base` to `theirs`. None stands for a file that is not there."""
    if ours == base:
        return theirs
    # Some tools write a deletion as a change that leaves the file empty.
    if ours == theirs or (ours is None and not theirs):
        return ours
    if ours is None:
        raise FileConflict("the sources no longer have this file")
    if theirs is None:
        raise FileConflict("the patch deletes this file, and the sources have changed it")
    if any(map(is_binary, (base or b"", ours, theirs))):
        raise FileConflict("the patch and the sources both change this binary file")
    advanced, remaining = _with_applied_hunks(base or b"", ours, theirs)
    if not remaining:
        return ours
    merged = []
    for part in conflict_hunks(merger, advanced, ours, theirs, with_base=True):
        if isinstance(part, Region):
            changed = set(split_lines(part.base)) ^ set(split_lines(part.theirs))
            raise FileConflict("the sources have changed the same lines", b"".join(changed))
        merged.append(part)
    for hunk in remaining:
        added = b"".join(hunk.new).strip()
        is_telling = sum(any(chr(byte).isalnum() for byte in line) for line in hunk.new) >= _TELLING_LINES
        if is_telling and ours.count(added) > advanced.count(added):
            raise FileConflict("the sources have gained its lines at another place", added)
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
