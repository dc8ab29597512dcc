"""What upstream's messages say has become of a commit: reverts, and reverts of reverts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from relbranch.git.store.trees import leaf_at
from relbranch.history.changes import Change
from relbranch.history.copies.relation import Relation
from relbranch.history.copies.thresholds import MOSTLY
from relbranch.history.index.references import PullMention, names, reverts_key
from relbranch.history.repository import IndexedRepository


@dataclass(frozen=True)
class RevertStatus:
    revert: str | None = None
    """A revert that stands."""
    partly: bool = False
    """That revert undoes half of it or less."""
    reland: str | None = None
    """The commit that undid the last revert."""
    chain: tuple[str, ...] = ()
    """Every revert and reland on the way."""


def revert_status(
    repository: IndexedRepository, change: Change, tip: str, above: tuple[str, ...] = ()
) -> RevertStatus:
    found = RevertStatus()
    for revert, share in _reverts(repository, change, tip):
        # Commits on parallel lines can each say that they revert the other.
        if revert in above:
            continue
        undone = revert_status(repository, Change(revert), tip, (*above, change.commit))
        chain = (*found.chain, revert, *undone.chain)
        if found.revert and not found.partly:
            found = replace(found, chain=chain)
        elif not undone.revert:
            found = RevertStatus(undone.reland or revert, share <= MOSTLY, chain=chain)
        elif undone.partly or found.revert:
            found = RevertStatus(found.revert or revert, partly=True, chain=chain)
        else:
            # What undid a partial revert is only a part of the change, and cannot stand for it.
            found = RevertStatus(reland=undone.revert if share > MOSTLY else found.reland, chain=chain)
    return found


def says_it_reverts(repository: IndexedRepository, commit: str, change: Change, *backports: str) -> bool:
    said = repository.references(commit)
    if not said.is_revert:
        return False
    commits, pulls, change_ids = _names_of(repository, change, backports)
    return (
        any(names(said.reverted_commits, each) for each in commits)
        or any(pull.may_be(named) for pull in pulls for named in said.reverted_pulls)
        or not set(change_ids).isdisjoint(said.reverted_ids)
    )


def is_rollback(repository: IndexedRepository, commit: str) -> bool:
    """Tells whether a commit takes out a change that it names. One that takes out a rollback is a reland."""
    is_merge = repository.store.commit(commit).is_merge
    return any(
        named != own
        and repository.index.contains(own, named)
        and _share_undone(repository, Change(named), own)
        and not is_rollback(repository, named)
        for own in (repository.own_commits(Change(commit)) if is_merge else [commit])
        for named in _named_as_reverted(repository, own)
    )


def earlier_landings(repository: IndexedRepository, change: Change) -> list[Change]:
    """Gives the forms in which a relanded change stood upstream before it was reverted, newest first."""
    if not repository.main or not repository.is_upstream(change.commit):
        return []
    own = repository.references(change.commit)
    candidates: list[str] = []
    pending = [change.commit]
    while pending:
        for revert in _named_as_reverted(repository, pending.pop()):
            firsts = [first for first in _named_as_reverted(repository, revert) if first not in candidates]
            candidates = firsts + candidates
            pending += firsts
    for commit in (commit for pull in own.lands for commit in repository.landings(pull.number)):
        if not own.lands.keys().isdisjoint(repository.references(commit).lands):
            candidates.append(commit)
    return [
        Change(commit)
        for commit in reversed(dict.fromkeys(candidates))
        if commit != change.commit
        and repository.index.contains(change.commit, commit)
        and _was_replaced(repository, commit, change)
    ]


def _was_replaced(repository: IndexedRepository, first: str, change: Change) -> bool:
    status, said = revert_status(repository, Change(first), change.commit), repository.references(first)
    if not status.chain:
        return False
    if Relation(repository, change, Change(first)).resembles:
        return True
    # A PR can land again in quite another form.
    is_same_pull = not said.lands.keys().isdisjoint(repository.references(change.commit).lands)
    return is_same_pull and bool(status.revert) and not said.reverted_commits


def _named_as_reverted(repository: IndexedRepository, commit: str) -> list[str]:
    said = repository.references(commit)
    by_number = (each for pull in said.reverted_pulls for each in repository.landings(pull.number))
    by_id = filter(None, map(repository.store.only_commit_starting, said.reverted_commits))
    return [*by_id, *repository.index.find(said.reverted_ids, repository.upstream_tip), *by_number]


def _names_of(
    repository: IndexedRepository, change: Change, backports: tuple[str, ...]
) -> tuple[set[str], set[PullMention], tuple[str, ...]]:
    forms = [repository.references(commit) for commit in (change.commit, *backports)]
    commits = {
        change.commit,
        *backports,
        *repository.own_commits(change),
        *(oid for form in forms for oid in form.copies),
    }
    commits.update(repository.store.commit(change.commit).parents[1:2])
    return commits, {pull for form in forms for pull in form.lands}, forms[0].change_ids[-1:]


def _reverts(repository: IndexedRepository, change: Change, tip: str) -> Iterator[tuple[str, float]]:
    """Gives later commits that say they revert it and do undo some of it, with how much."""
    commits, pulls, change_ids = _names_of(repository, change, ())
    keys = [*map(reverts_key, commits), *map(reverts_key, pulls), *(f"reverts {each}" for each in change_ids)]
    for commit in repository.index.find(keys, tip, after=change.commit):
        if says_it_reverts(repository, commit, change) and not repository.index.contains(
            change.commit, commit
        ):
            # A release branch's revert can be merged into main without effect.
            merge = repository.index.merge_of(commit, tip)
            share = _share_undone(repository, change, commit)
            is_inside = (
                merge != commit
                and repository.index.contains(commit, change.commit)
                and (repository.index.merge_of(change.commit, tip) == merge)
            )
            if share and (merge == commit or is_inside or _share_undone(repository, change, merge)):
                yield commit, share


def _share_undone(repository: IndexedRepository, change: Change, commit: str) -> float:
    files, later = repository.files(change), repository.files(Change(commit))
    if files and all(later.get(path) == sides[::-1] for path, sides in files.items()):
        return 1
    undone = repository.delta(change).inverse
    if undone.added == undone.removed:
        # It only moves lines, so counting them shows nothing.
        before, after = (
            _unapplied_share(repository, change, tree) for tree in repository.trees(Change(commit))
        )
        return max(after - before, 0)
    share, made = (
        Relation(repository, change, Change(commit)).undone_share,
        repository.delta_near(commit, change),
    )
    # A revert of a PR names all its parts, and a quoted one names what it never touched.
    return share if share >= MOSTLY or (share and made.share_in(undone) >= MOSTLY) else 0


def _unapplied_share(repository: IndexedRepository, change: Change, tree: str) -> float:
    contents = repository.contents
    states = [
        hunk.place_in(contents.text(leaf_at(repository.store, tree, file.path), file.kind)).state
        for file in contents.file_diffs(*repository.trees(change))
        for hunk in file.diff.hunks
    ]
    return states.count("unapplied") / (len(states) or 1)
