"""A patch file as a change that can be picked like a commit."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from relbranch.git.mailbox import Mail
from relbranch.git.store.apply import apply_diff, original_files
from relbranch.git.store.graph import last_commit_before
from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between, edit_tree, entry_at, leaf_at, list_tree
from relbranch.history.changes import Change
from relbranch.history.presence.branches import Branch


@dataclass(frozen=True)
class PlacedPatch:
    change: Change
    applied: str | None
    """The branch's tree with the patch applied as it is, if it applies."""
    can_be_picked: bool = True
    warning: str | None = None


def place_patch(branch: Branch, mail: Mail) -> PlacedPatch:
    """Places the hunks by the files that the patch was made against, or else by their context."""
    repository, store, tree = branch.repository, branch.repository.store, branch.tree

    def as_change(parent: str, after: str) -> Change:
        commit = store.write_commit(after, [parent], mail.author, mail.author, mail.message)
        return Change(commit, patch=store.write("blob", mail.diff), made_from=mail.commit)

    @functools.cache
    def written_on() -> str:
        """Gives the last shared commit before the patch was written. Only what came after is searched for it."""
        return last_commit_before(store, branch.fork_point(repository.main) or branch.base, mail.author.time)

    def between(before: str, after: str) -> Change:
        return as_change(store.write_commit(before, [written_on()], mail.author, mail.author, ""), after)

    def apply(onto: str, *, reverse: bool = False) -> str | None:
        return apply_diff(store, onto, mail.diff, mail.paths, reverse=reverse)

    if (source := mail.commit and store.only_commit_starting(mail.commit)) and (
        parent := store.commit(source).parent
    ):
        after = store.tree_of(source)
        if store.has(parent) and apply(store.tree_of(parent)) == after:
            changes = repository.files(Change(source))
            has_its_files = all(entry_at(store, tree, path) == old for path, (old, _) in changes.items())
            edits = {path: new for path, (_, new) in changes.items()}
            applied = edit_tree(store, tree, edits) if has_its_files else apply(tree)
            return PlacedPatch(as_change(parent, after), applied)
    applied = apply(tree)
    if (originals := original_files(store, mail.diff)) and (patched := apply(originals)):
        return PlacedPatch(
            between(*_among_the_branchs_files(store, tree, store.tree_of(written_on()), originals, patched)),
            applied,
        )
    undone = apply(tree, reverse=True)
    if not applied:
        return PlacedPatch(between(undone or tree, tree), None, can_be_picked=bool(undone))
    warning = None
    if undone:
        warning = "it may be there already: the patch applies in reverse too"
    elif apply(applied):
        warning = "the patch fits more than one place, and the files that it was made against are not at hand"
    return PlacedPatch(between(tree, applied), applied, warning=warning)


def _among_the_branchs_files(
    store: Store, tree: str, then: str, originals: str, patched: str
) -> tuple[str, str]:
    """Gives whole trees before and after the patch, so that a merge needs no file that it does not touch."""
    changes = changes_between(store, originals, patched)
    missing = [path for path, (old, _) in changes.items() if old and not leaf_at(store, tree, path)]

    def may_be_renamed(one: str, other: str) -> bool:
        """Tells whether they share a folder or a name, and did not both exist when the patch was written."""
        is_near = any(one.rpartition("/")[side] == other.rpartition("/")[side] for side in (0, 2))
        return is_near and not (leaf_at(store, then, one) and leaf_at(store, then, other))

    # Git can follow a rename only to a file that the merge base lacks.
    neighbours = {
        path: entry
        for path, entry in (list_tree(store, tree) if missing else {}).items()
        if any(may_be_renamed(each, path) for each in missing)
    }
    store.prefetch(entry.oid for entry in neighbours.values() if entry.is_file)
    hidden = dict.fromkeys(path for path, entry in neighbours.items() if store.has(entry.oid))
    before, after = (
        edit_tree(store, tree, hidden | {path: sides[side] for path, sides in changes.items()})
        for side in (0, 1)
    )
    return before, after
