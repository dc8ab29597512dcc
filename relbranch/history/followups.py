"""Later upstream commits that fix or cite a change."""

from __future__ import annotations

from collections.abc import Sequence

from relbranch.history.changes import Change
from relbranch.history.index.references import Pull, cites_key, names
from relbranch.history.presence.backports import match_of, originals
from relbranch.history.repository import Repository
from relbranch.history.reverts import revert_status, says_it_reverts


def follow_ups(repository: Repository, commits: Sequence[str], pull: Pull | None) -> list[str]:
    """Gives the follow-ups that stand, for the forms of one change, in order, and its PR."""
    if not (main := repository.main):
        return []
    ids = [oid for commit in commits for oid in (commit, *repository.references(commit).copies)]
    found = []
    keys = [*map(cites_key, ids), *([cites_key(pull)] if pull else [])]
    for commit in repository.index.find(keys, main, after=commits[0]):
        said = repository.references(commit)
        cites_it = any(names(said.cited_commits, oid) for oid in ids) or bool(
            pull and any(map(pull.may_be, said.cited_pulls))
        )
        is_later = cites_it and commit not in commits and not repository.index.contains(commits[0], commit)
        if is_later and not _belongs_to_a_release(repository, commit, Change(commits[0])):
            found.append(commit)
    if not found:
        return []
    reverts = {each for commit in commits for each in revert_status(repository, Change(commit), main).chain}
    return [
        commit
        for commit in found
        if commit not in reverts and not revert_status(repository, Change(commit), main).revert
    ]


def _belongs_to_a_release(repository: Repository, commit: str, change: Change) -> bool:
    """Tells whether the commit is a backport or a revert of a release branch that was merged into main."""
    if repository.is_on_main_line(commit):
        return False
    match = match_of(repository, commit, change)
    if (
        (match and match.says_backport)
        or says_it_reverts(repository, commit, change)
        or originals(repository, commit)
    ):
        return True
    merge = repository.index.merge_of(commit, repository.upstream_tip)
    return repository.files(Change(commit)).keys().isdisjoint(repository.files(Change(merge)))
