"""A patch file as a change that can be picked like a commit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from relbranch.git.mailbox import Mail
from relbranch.git.patch_targets import TargetedDiff, target_diff
from relbranch.git.store.apply import original_files
from relbranch.git.store.graph import is_ancestor, last_commit_before
from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between, edit_tree, entry_at, leaf_at, list_tree
from relbranch.history.changes import Change
from relbranch.history.presence.branches import Branch
from relbranch.pick.drafts import draft_pick

# How many of its files' past versions a patch is tried on. Each try starts git.
_MOST_VERSIONS = 100
# How far back those are looked for. A file that is seldom changed would cost a walk of all history.
_MOST_COMMITS = 5000
_COMMITS_AT_ONCE = 500


@dataclass(frozen=True)
class PlacedPatch:
    change: Change
    applied: str | None
    """The branch's tree with the patch applied as it is, if it applies."""
    can_be_picked: bool = True
    doubt: str | None = None
    """Why picking it may give a wrong result."""


def place_patch(branch: Branch, mail: Mail) -> PlacedPatch:
    store = branch.repository.store
    if not mail.is_dated:
        # No clock is read, so every machine makes the same commit.
        mail = replace(mail, author=replace(mail.author, time=store.commit(branch.head).committer.time))
    return _place(branch, mail, target_diff(store, branch.tree, mail))


def _place(branch: Branch, mail: Mail, diff: TargetedDiff) -> PlacedPatch:
    """Places the hunks by the files that the patch was made against, or else by their context."""
    repository, store, tree = branch.repository, branch.repository.store, branch.tree

    def as_change(parent: str, after: str) -> Change:
        commit = store.write_commit(after, [parent], mail.author, mail.author, mail.message)
        return Change(commit, patch=store.write("blob", mail.diff), made_from=mail.commit)

    def between(start: str, before: str, after: str) -> Change:
        """Only what came after `start` is searched for the change."""
        return as_change(store.write_commit(before, [start], mail.author, mail.author, ""), after)

    if (source := mail.commit and store.only_commit_starting(mail.commit)) and (
        parent := store.commit(source).parent
    ):
        after = store.tree_of(source)
        if store.has(parent) and diff.apply(store.tree_of(parent)) == after:
            changes = repository.files(Change(source))
            has_its_files = all(entry_at(store, tree, path) == old for path, (old, _) in changes.items())
            edits = {path: new for path, (_, new) in changes.items()}
            applied = edit_tree(store, tree, edits) if has_its_files else diff.apply(tree)
            return PlacedPatch(as_change(parent, after), applied)
    applied = diff.apply(tree)
    start = last_commit_before(store, branch.fork_point(repository.main) or branch.base, mail.author.time)
    # A patch may have been written, or dated, after upstream took the change.
    originals = original_files(store, diff.diff, diff.strip)
    is_current = originals and all(
        (own := leaf_at(store, tree, path)) and own.oid == entry.oid
        for path, entry in list_tree(store, originals).items()
    )
    repeated = diff.repeated_lines(tree) if applied else None
    fitting = (
        None if (applied and is_current) or repeated == 0 else _last_commit_that_fits(branch, diff, repeated)
    )
    if fitting and is_ancestor(store, fitting, start):
        start = fitting
    if originals and (patched := diff.apply(originals)):
        sides = _among_the_branchs_files(store, tree, store.tree_of(start), originals, patched)
        return PlacedPatch(between(start, *sides), applied)
    undone = diff.apply(tree, reverse=True)
    patched = fitting and diff.apply(store.tree_of(fitting))
    from_history = as_change(fitting, patched) if fitting and patched else None
    # Git applies a change of mode in either direction, and one of the two then changes nothing.
    if applied and applied != tree:
        doubt = (
            None if undone in (None, tree) else "it may be there already: the patch applies in reverse too"
        )
        # Taken from before the branch gained some of its lines, it is checked for doubling them.
        if from_history and draft_pick(repository, from_history, tree).tree != applied:
            from_history = None
        change = from_history or between(start, tree, applied)
        return PlacedPatch(change, applied, doubt=doubt or diff.ambiguous_place(tree))
    if from_history and not undone:
        return PlacedPatch(from_history, None, doubt=diff.ambiguous_place(store.tree_of(fitting)))
    return PlacedPatch(between(start, undone or tree, tree), None, can_be_picked=bool(undone))


def _last_commit_that_fits(branch: Branch, diff: TargetedDiff, repeated: int | None) -> str | None:
    """Gives the newest first parent of the base to which the diff applies, and repeats fewer lines than now."""
    store = branch.repository.store
    for commit in chain([branch.base], islice(_before_each_edit(branch, diff.paths), _MOST_VERSIONS)):
        tree = store.tree_of(commit)
        if (
            diff.may_apply(tree)
            and (repeated is None or diff.repeated_lines(tree) < repeated)
            and diff.apply(tree)
        ):
            return commit
    return None


def _before_each_edit(branch: Branch, paths: Sequence[str]) -> Iterator[str]:
    """Gives the parents of the base's first parents that change those paths, newest first."""
    repository, store = branch.repository, branch.repository.store
    line = repository.index.newest_first_parents(branch.base)
    for _ in range(0, _MOST_COMMITS, _COMMITS_AT_ONCE):
        repository.index.touched.read(commits := list(islice(line, _COMMITS_AT_ONCE)))
        edits = set().union(*map(repository.index.touched.versions, paths))
        parents = [store.commit(commit).parent for commit in commits if commit in edits]
        found = [parent for parent in parents if parent and store.has(parent)]
        repository.contents.prefetch(repository.entry_at(each, path) for each in found for path in paths)
        yield from found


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
