"""A patch file as a change that can be picked like a commit."""

from __future__ import annotations

from dataclasses import dataclass

from relbranch.history.changes import Change
from relbranch.history.history import History
from relbranch.repo.mailbox import Mail, apply_diff, original_files


@dataclass(frozen=True)
class PlacedPatch:
    change: Change
    applies: bool = True
    """False if it can be neither applied nor merged."""
    is_present: bool = False
    may_be_present: bool = False
    needs_originals: bool = False
    """It does not apply as it is."""


def place_patch(history: History, mail: Mail, tree: str, fork_point: str) -> PlacedPatch:
    """As `git am --3way` does: the patch as it is, or else merged from the files that it was made against.

    Its stand-in commit descends from `fork_point`, so that only the branch's own commits are searched for it.
    """
    store = history.store

    def as_change(before: str, after: str) -> Change:
        parent = store.write_commit(before, [fork_point], mail.author, mail.author, "")
        commit = store.write_commit(after, [parent], mail.author, mail.author, mail.message)
        return Change(commit, patch=store.write("blob", mail.diff))

    applied = apply_diff(store, tree, mail.diff)
    undone = apply_diff(store, tree, mail.diff, reverse=True)
    if applied and not undone:
        return PlacedPatch(as_change(tree, applied))
    # A hunk can match at another place, which a merge from the original files sees through.
    if (before := original_files(store, mail.diff)) and (after := apply_diff(store, before, mail.diff)):
        change = as_change(before, after)
        return PlacedPatch(
            change, is_present=history.changes_nothing(change, tree), needs_originals=not applied
        )
    if applied:
        return PlacedPatch(as_change(tree, applied), may_be_present=True)
    return PlacedPatch(as_change(undone or tree, tree), applies=bool(undone), is_present=bool(undone))
