"""Whether the code that a change edits is on a branch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

from relbranch.errors import MissingObject
from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.presence.branches import Branch

_MOST_FILES = 8


def share_in_place(branch: Branch, changes: Sequence[Change]) -> float | None:
    """Gives the share of hunks whose old lines the branch has, as a mean over the files. None if it edits no file."""
    repository = branch.repository
    edited = [
        (path, before, after)
        for change in changes
        for path, (before, after) in repository.files(change).items()
        if before
    ]
    shares = []
    for path, before, after in edited[:: math.ceil(len(edited) / _MOST_FILES) or 1]:
        with suppress(MissingObject):
            shares.append(_share(branch, repository.entry_at(branch.head, path), before, after))
    return sum(shares) / len(shares) if shares else None


def _share(branch: Branch, own: TreeEntry | None, before: TreeEntry, after: TreeEntry | None) -> float:
    if own is None or own == before or after is None:
        return float(own == before)
    contents = branch.repository.contents
    text = contents.text(own, "lines")
    found = [
        text.has((hunk.neighbours[0], *hunk.old, hunk.neighbours[1]))
        for hunk in contents.diff(before, after, "lines").hunks
    ]
    return sum(found) / len(found) if found else 1.0
