"""Whether a commit still stands in a history, following reverts and reverts of reverts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from relbranch.history.changes import Change
from relbranch.history.claims import Pull, lands_key, names, reverts_key
from relbranch.history.footprints import MOSTLY
from relbranch.history.history import History
from relbranch.history.standing import share_of, unmade


@dataclass(frozen=True)
class Fate:
    revert: str | None = None
    """A revert that stands."""
    partly: bool = False
    """That revert undoes half of it or less."""
    reland: str | None = None
    """The commit that undid the last revert."""
    undoings: tuple[str, ...] = ()
    """Every revert and reland on the way."""


def fate(history: History, change: Change, tip: str, carrier: str | None = None) -> Fate:
    """What became of a change in `tip`'s history, after `carrier` (by default, itself) brought it there."""
    return _fate(history, change, tip, carrier or change.commit, frozenset())


def _fate(history: History, change: Change, tip: str, carrier: str, above: frozenset[str]) -> Fate:
    found = Fate()
    for revert, share in _reverts(history, change, tip, carrier):
        # Commits on parallel lines can each say that they revert the other.
        if revert in above:
            continue
        undone = _fate(history, Change(revert), tip, revert, above | {carrier})
        undoings = (*found.undoings, revert, *undone.undoings)
        if found.revert and not found.partly:
            found = replace(found, undoings=undoings)
        elif not undone.revert:
            found = Fate(undone.reland or revert, share <= MOSTLY, undoings=undoings)
        elif undone.partly or found.revert:
            found = Fate(found.revert or revert, partly=True, undoings=undoings)
        else:
            # What undid a partial revert is only a part of the change, and cannot stand for it.
            found = Fate(reland=undone.revert if share > MOSTLY else found.reland, undoings=undoings)
    return found


def earlier_landings(history: History, change: Change) -> list[Change]:
    """The forms in which a relanded change stood upstream before it was reverted, newest first."""
    if not history.upstream or not history.is_upstream(change.commit):
        return []
    own = history.claims(change.commit)
    candidates: list[str] = []
    pending = [change.commit]
    while pending:
        for revert in _named_as_reverted(history, pending.pop()):
            firsts = [first for first in _named_as_reverted(history, revert) if first not in candidates]
            candidates = firsts + candidates
            pending += firsts
    for commit in history.index.find((lands_key(pull.number) for pull in own.lands), history.upstream):
        if commit != change.commit and not own.lands.keys().isdisjoint(history.claims(commit).lands):
            candidates.append(commit)
    return [
        Change(commit)
        for commit in reversed(dict.fromkeys(candidates))
        if commit != change.commit
        and history.index.contains(change.commit, commit)
        and _was_replaced(history, commit, change)
    ]


def _was_replaced(history: History, first: str, change: Change) -> bool:
    ended = fate(history, Change(first), change.commit)
    if not ended.undoings:
        return False
    if history.footprint(change).share_in(history.footprint(Change(first))) >= MOSTLY:
        return True
    # A PR can land again in quite another form.
    is_same_pull = not history.claims(first).lands.keys().isdisjoint(history.claims(change.commit).lands)
    return is_same_pull and bool(ended.revert) and not history.claims(first).reverted_commits


def _named_as_reverted(history: History, commit: str) -> list[str]:
    assert history.upstream
    claims = history.claims(commit)
    by_id = filter(None, map(history.store.only_commit_starting, claims.reverted_commits))
    keys = [*claims.reverted_ids, *(lands_key(pull.number) for pull in claims.reverted_pulls)]
    return [*by_id, *history.index.find(keys, history.upstream)]


def _reverts(history: History, change: Change, tip: str, carrier: str) -> Iterator[tuple[str, float]]:
    """Later commits that say they revert it and do undo some of it, with how much."""
    own, carried = history.claims(change.commit), history.claims(carrier)
    commits = {change.commit, carrier, *own.copies, *carried.copies, *history.parts(change)}
    pulls: set[Pull] = {*own.lands, *carried.lands}
    change_ids = set(own.change_ids[-1:])
    if len(history.store.commit(change.commit).parents) > 1:
        commits.add(history.store.commit(change.commit).parents[1])
    keys = [*map(reverts_key, commits), *map(reverts_key, pulls), *(f"reverts {each}" for each in change_ids)]
    for candidate in history.index.find(keys, tip):
        claims = history.claims(candidate)
        says_so = (
            any(names(claims.reverted_commits, commit) for commit in commits)
            or any(pull.may_be(named) for pull in pulls for named in claims.reverted_pulls)
            or not change_ids.isdisjoint(claims.reverted_ids)
        )
        is_later = says_so and not history.index.contains(carrier, candidate)
        if is_later and (share := _share_undone(history, change, candidate)):
            yield candidate, share


def _share_undone(history: History, change: Change, candidate: str) -> float:
    files, later = history.files(change), history.files(Change(candidate))
    if files and all(later.get(path) == sides[::-1] for path, sides in files.items()):
        return 1
    if {path.rpartition("/")[2] for path in files}.isdisjoint(path.rpartition("/")[2] for path in later):
        return 0
    undone, made = history.footprint(change).inverse, history.footprint_near(candidate, change)
    if undone.gained == undone.lost:
        # It only moves lines, so counting them shows nothing.
        before, after = (unmade(history, change, tree) for tree in history.trees(Change(candidate)))
        return share_of(history, change, after - before)
    share = undone.share_in(made)
    # A revert of a PR names all its parts, and a quoted one names what it never touched.
    return share if share >= MOSTLY or (share and made.share_in(undone) >= MOSTLY) else 0
