"""Whether a commit still stands in a history, following reverts and reverts of reverts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from relbranch.history.changes import Change
from relbranch.history.claims import Pull, lands_key, names, reverts_key
from relbranch.history.history import History

MOSTLY = 0.5
"""The share of its lines from which one change is taken for a form of another."""


@dataclass(frozen=True)
class Fate:
    revert: str | None = None
    """A revert that stands."""
    partly: bool = False
    """That revert undoes less than half of it."""
    reland: str | None = None
    """The commit that undid the last revert."""
    undoings: tuple[str, ...] = ()
    """Every revert and reland on the way."""


def fate(history: History, change: Change, tip: str, carrier: str | None = None) -> Fate:
    """What became of a change in `tip`'s history, after `carrier` (by default, itself) brought it there."""
    found = Fate()
    for revert, share in _reverts(history, change, tip, carrier or change.commit):
        undone = fate(history, Change(revert), tip)
        undoings = (*found.undoings, revert, *undone.undoings)
        if found.revert and not found.partly:
            found = replace(found, undoings=undoings)
        elif not undone.revert:
            found = Fate(undone.reland or revert, share < MOSTLY, undoings=undoings)
        elif undone.partly or found.revert:
            found = Fate(found.revert or revert, partly=True, undoings=undoings)
        else:
            # What undid a partial revert is only a part of the change, and cannot stand for it.
            found = Fate(reland=undone.revert if share >= MOSTLY else found.reland, undoings=undoings)
    return found


def earlier_landings(history: History, change: Change) -> list[Change]:
    """The forms in which a relanded change stood upstream before it was reverted, newest first."""
    if not history.upstream or not history.is_upstream(change.commit):
        return []
    own = history.claims(change.commit)
    candidates = [
        first
        for revert in _named_as_reverted(history, change.commit)
        for first in _named_as_reverted(history, revert)
    ]
    for commit in history.index.find((lands_key(pull.number) for pull in own.lands), history.upstream):
        if commit != change.commit and not own.lands.keys().isdisjoint(history.claims(commit).lands):
            candidates.append(commit)
    return [
        Change(commit)
        for commit in reversed(dict.fromkeys(candidates))
        if history.footprint(change).share_in(history.footprint(Change(commit))) >= MOSTLY
        and history.index.contains(change.commit, commit)
        and fate(history, Change(commit), change.commit).undoings
    ]


def _named_as_reverted(history: History, commit: str) -> list[str]:
    assert history.upstream
    claims = history.claims(commit)
    by_id = filter(None, map(history.store.only_commit_starting, claims.reverted_commits))
    keys = [*claims.reverted_ids, *(lands_key(pull.number) for pull in claims.reverted_pulls)]
    return [*by_id, *history.index.find(keys, history.upstream)]


def _reverts(history: History, change: Change, tip: str, carrier: str) -> Iterator[tuple[str, float]]:
    """Later commits that say they revert it and do undo some of it, with how much."""
    own, carried = history.claims(change.commit), history.claims(carrier)
    commits = {change.commit, carrier, *own.copies, *carried.copies}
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
        if says_so and not history.index.contains(carrier, candidate):
            undone = history.footprint(change).inverse
            share = undone.share_in(history.footprint_near(candidate, change))
            # A revert of a PR names all its parts, and a quoted one names what it never touched.
            if share >= MOSTLY or (share and _is_mostly_undoing(history, candidate, change)):
                yield candidate, share


def _is_mostly_undoing(history: History, candidate: str, change: Change) -> bool:
    return history.footprint_near(candidate, change).share_in(history.footprint(change).inverse) >= MOSTLY
