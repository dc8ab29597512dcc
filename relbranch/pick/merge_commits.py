"""A merge as the commits that it brought, and what the merge did beyond them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relbranch.diff.adaptations import has_words
from relbranch.diff.lines import edits_between
from relbranch.errors import EnvironmentFault, MissingObject
from relbranch.git.store.diffs import is_binary, split_lines
from relbranch.git.store.graph import commits_between
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import leaf_at, read_file
from relbranch.history.changes import Change
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository
from relbranch.pick.checks.model import Problem
from relbranch.pick.series import MergeForm
from relbranch.wording import short

_MOST_REPLAYS = 100
_WORD = re.compile(rb"[\w\x80-\xff]+")


@dataclass(frozen=True)
class MergedCommits:
    merge: Change
    every: tuple[Change, ...]
    """Those that the merge made ancestors, oldest first, less the branch's own."""
    landed: tuple[Change, ...]
    """Those whose changes it took. A topic that began on a release branch has older commits, which it did not."""
    is_exact: bool
    """Picked onto the merge's first parent, `landed` give the merge's tree."""


def is_merge(repository: IndexedRepository, change: Change) -> bool:
    """An open PR that merged its target into itself counts too: it is one change from `since` to its head."""
    return bool(change.since) or repository.store.commit(change.commit).is_merge


def merged_commits(branch: Branch, merge: Change) -> MergedCommits:
    repository = branch.repository
    commits = _ancestors_gained(repository, merge, "--no-merges")
    if cut := next((each for each in commits if each in repository.index.shallow_boundary), None):
        raise EnvironmentFault(
            f"history is cut at {short(cut)}, so the commits that {short(merge.commit)} merged are not known",
            "deepen the shallow copy (git fetch --unshallow), or drop --offline",
            "or pick the merge as one commit, with `as: merge`",
        )
    every = tuple(map(Change, [each for each in commits if not branch.has(each)] or commits))
    before, after = repository.trees(merge)
    for start in range(min(len(every), _MOST_REPLAYS)):
        rest = every[start:]
        if start and repository.files(merge).keys() - {
            path for each in rest for path in repository.files(each)
        }:
            break
        trees = _trees_in_turn(repository, rest, before)
        if trees and trees[-1] == after:
            landed = (each for each, old, new in zip(rest, trees, trees[1:], strict=False) if old != new)
            return MergedCommits(merge, every, tuple(landed) or every, is_exact=True)
    return MergedCommits(merge, every, every, is_exact=False)


def form_that_applies(repository: IndexedRepository, merged: MergedCommits, tree: str) -> MergeForm | None:
    """Gives another way to pick the merge that is clean, where its commits conflict."""
    if repository.clean_pick(merged.merge, tree):
        return "merge"
    is_clean = merged.landed != merged.every and _trees_in_turn(repository, merged.every, tree)
    return "commits" if is_clean else None


def own_edits(
    repository: IndexedRepository, merged: MergedCommits, before: str, after: str
) -> Iterator[Problem]:
    """Finds the files where the merge and its commits disagree on this branch. Its commits made `after` of `before`."""
    if merged.is_exact and merged.landed == merged.every:
        return
    if merged.is_exact:
        own = set(repository.own_commits(merged.merge))
        topic = [each for each in merged.every if each.commit in own or each in merged.landed]
        landed, every = (_trees_in_turn(repository, each, before) for each in (merged.landed, topic))
        paths = list(repository.contents.changes(landed[-1], every[-1])) if landed and every else []
    elif whole := repository.clean_pick(merged.merge, before):
        paths = list(repository.contents.changes(after, whole))
    else:
        files = {path for each in merged.every for path in repository.files(each)}
        merges = _ancestors_gained(repository, merged.merge, "--merges")
        paths = sorted({path for each in merges for path in _edited_by_hand(repository, each, after, files)})
    yield from (Problem("merge-edits", path, commits=(merged.merge.commit,)) for path in paths)


def _ancestors_gained(repository: IndexedRepository, merge: Change, which: str) -> list[str]:
    return commits_between(repository.store, filter(None, [repository.start_of(merge)]), merge.commit, which)


def _trees_in_turn(repository: IndexedRepository, changes: Sequence[Change], tree: str) -> list[str] | None:
    """Gives `tree` and the tree after each pick, or None if one conflicts."""
    trees = [tree]
    for change in changes:
        if not (picked := repository.clean_pick(change, trees[-1])):
            return None
        trees.append(picked)
    return trees


def _edited_by_hand(repository: IndexedRepository, merge: str, tree: str, own: set[str]) -> Iterator[str]:
    """Gives the files where a merge differs from git's own, in a way that bears on `tree`."""
    store, commit = repository.store, repository.store.commit(merge)
    if not (by_git := repository.merger.remerge(merge)):
        yield from repository.files(Change(merge))
        return
    for path, (old, new) in repository.contents.changes(by_git, commit.tree).items():
        if not leaf_at(store, tree, path):
            # The branch may have a file of the topic's under another name.
            matters = not old or path in own
        else:
            try:
                matters = _bears_on(repository, commit.parents, old, new, read_file(store, tree, path) or b"")
            except MissingObject:
                matters = True
        if matters:
            yield path


def _bears_on(
    repository: IndexedRepository,
    parents: Sequence[str],
    old: TreeEntry | None,
    new: TreeEntry | None,
    text: bytes,
) -> bool:
    """Joining a conflict's two sides does not, and nor does rewriting lines that the branch lacks."""
    store = repository.store
    if not (old and new and old.is_file and old.mode == new.mode) or is_binary(store.blob(old.oid)):
        return True
    before, after = split_lines(store.blob(old.oid)), split_lines(store.blob(new.oid))
    opening, closing = (
        [number for number, line in enumerate(before) if line.rstrip().split(b":")[0].endswith(marker)]
        for marker in (b"< " + parents[0].encode(), b"> " + parents[1].encode())
    )
    conflicts = [range(start, end + 1) for start, end in zip(opening, closing, strict=False)]
    on_branch = set(map(bytes.strip, split_lines(text)))
    for edit in edits_between(before, after):
        met = [each for each in conflicts if edit.start <= each.stop and each.start <= edit.end]
        sides = {number for each in met for number in each}
        removed = [before[number].strip() for number in range(edit.start, edit.end) if number not in sides]
        added = set(_WORD.findall(b"".join(after[edit.new_start : edit.new_end])))
        if removed := list(filter(has_words, removed)):
            if not on_branch.isdisjoint(removed):
                return True
        elif added.difference(*(_WORD.findall(before[number]) for number in sides)):
            return True
    return False
