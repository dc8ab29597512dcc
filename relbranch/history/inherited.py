"""Commits that are in a branch's history, and whose changes the branch may lack all the same."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Collection, Sequence
from typing import NamedTuple

from relbranch.git.store.graph import commits_between
from relbranch.history.changes import Change
from relbranch.history.index.references import lands_key
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository


class Merged(NamedTuple):
    merge: str
    """The merge, among the branch's first parents, that brought a commit."""
    tip: str
    """The newest commit that it brought from the same line of first parents."""


def reverted_on(branch: Branch, since: Sequence[str], tip: str, merged: Collection[str]) -> set[str]:
    """Gives the first parents of `tip` that the branch inherited, and one of its own commits says that it reverts.

    The revert of a merge stands for all of the `merged` commits that it brought.
    """
    repository, index, named = branch.repository, branch.repository.index, set[str]()
    for commit in commits_between(repository.store, [tip], branch.base):
        said = repository.references(commit)
        keys = [*said.reverted_ids, *(lands_key(pull.number) for pull in said.reverted_pulls)]
        named.update(filter(None, map(repository.store.only_commit_starting, said.reverted_commits)))
        named.update(index.find(keys, branch.base))
    found: set[str] = set()
    for commit in filter(branch.has, named):
        parents = repository.store.commit(commit).parents
        if not index.contains(tip, commit):
            brought = (each for each in merged if len(parents) > 1 and index.contains(commit, each))
            found.update(each for each in brought if not index.contains(parents[0], each))
        elif not any(index.contains(old, commit) for old in since):
            found.add(index.merge_of(commit, tip))
    return found


def merged_into(branch: Branch, since: Sequence[str], tip: str) -> dict[str, Merged]:
    """Gives the first parents of `tip` that merges brought to the branch."""
    index = branch.repository.index
    fork = index.fork_point(tip, branch.base)
    line = index.first_parents(tip, fork)
    had = line[: bisect(line, False, key=lambda commit: not branch.has(commit))]
    merges = {commit: index.merge_of(commit, branch.base) for commit in had}
    newest = {merge: commit for commit, merge in merges.items()}
    return {
        commit: Merged(merge, newest[merge])
        for commit, merge in merges.items()
        if not any(index.contains(old, commit) for old in since)
    }


def is_left_out(repository: IndexedRepository, changes: Sequence[Change], merged: Merged) -> bool:
    """Tells whether the merged commits have the changes, and their merge does not, as after `git merge -s ours`."""

    def is_present_at(commit: str) -> bool:
        return presence_of_all(Branch(repository, commit), changes).status == "present"

    paths = (path for change in changes for path in repository.files(change))
    return (
        any(
            repository.entry_at(merged.tip, path) != repository.entry_at(merged.merge, path) for path in paths
        )
        and not is_present_at(merged.merge)
        and is_present_at(merged.tip)
    )
