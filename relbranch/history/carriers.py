"""The commits of a branch that may have brought a change, strongest evidence first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from relbranch.history.changes import Change
from relbranch.history.claims import copies_key, lands_key, names
from relbranch.history.footprints import MOSTLY
from relbranch.history.history import History
from relbranch.history.spots import Spot
from relbranch.history.standing import standing, unmade
from relbranch.repo.diffs import bare_patch
from relbranch.repo.trees import leaf_at
from relbranch.wording import listed, short

# The share of a change's lines that a commit which names it must hold. Less is a part of it, not an adaptation.
_ADAPTED = 0.75


@dataclass(frozen=True)
class Carrier:
    commit: str
    evidence: str
    is_whole: bool = True
    """False if it only resembles the change, or holds a part of it."""
    other_revision: bool = False


def carriers(history: History, change: Change, tip: str) -> Iterator[Carrier]:
    seen: set[str] = set()
    if history.index.contains(tip, change.commit):
        seen.add(change.commit)
        yield Carrier(change.commit, f"{short(change.commit)} is an ancestor")
    for commit, claim, is_exact in _claimants(history, change, tip):
        if commit not in seen:
            seen.add(commit)
            yield _weigh_claim(history, change, commit, claim, is_exact)
    for commit in neighbours(history, change, tip):
        if commit not in seen and (carrier := _weigh_content(history, change, commit)):
            yield carrier


def neighbours(history: History, change: Change, tip: str) -> list[str]:
    """The branch's own commits that touch half of the change's files or more, newest first."""
    files = history.files(change)
    upstream = history.upstream if history.is_upstream(change.commit) else None
    touching = history.index.touching(files, tip, upstream or change.commit)
    if not touching:
        return []
    tree = history.store.tree_of(tip)
    moved = {path.rpartition("/")[2] for path in files if not leaf_at(history.store, tree, path)}
    return [
        commit
        for commit, paths in touching.items()
        if commit not in history.index.cut
        and sum(path in files or path.rpartition("/")[2] in moved for path in paths) >= len(files) * MOSTLY
    ]


def originals(history: History, change: Change) -> list[Change]:
    """The commits at hand that this one is a plain copy of, the first original first. A squash is a copy of none."""
    store = history.store
    copy, claims = store.commit(change.commit), history.claims(change.commit)
    named = [store.commit(oid) for oid in map(store.only_commit_starting, claims.copies) if oid]
    own = _items(copy.message)
    return [
        Change(commit.oid)
        for commit in ([] if change.since else named)
        if commit.subject and commit.subject in copy.subject and own <= _items(commit.message)
    ]


def _items(message: str) -> set[str]:
    """The lines of a message's body that start an item, as each commit of a squash does."""
    return set(re.findall(r"^\* .*\S", message, re.MULTILINE))


def is_backport(history: History, commit: str, change: Change) -> bool:
    """The commit was made from the change, however much was altered on the way."""
    own, theirs = history.claims(change.commit), history.claims(commit)
    if any(names(theirs.copies, source) for source in (change.commit, *own.copies, *own.listed)):
        return True
    if _has_title(history, commit, change) or set(own.change_ids) & set(theirs.change_ids):
        return not history.files(change).keys().isdisjoint(history.files(Change(commit)))
    made = history.footprint_near(commit, change)
    return bool(made.size) and history.footprint(change).share_in(made) >= MOSTLY / 2


def _claimants(history: History, change: Change, tip: str) -> Iterator[tuple[str, str, bool]]:
    """Each commit that names the change, with how, and whether it names all of this very revision."""
    index, own = history.index, history.claims(change.commit)
    parts = history.parts(change)
    pickers = index.find(map(copies_key, parts), tip)
    picked = tuple(source for commit in pickers for source in history.claims(commit).copies)
    has_all = all(names(picked, part) for part in parts)
    # A run's last commit does not speak for the others.
    is_exact = not change.since or has_all
    for source in (change.commit, *own.copies):
        if source != change.commit and index.contains(tip, source):
            yield source, f"it was picked from {short(source)}, which is an ancestor", is_exact
        for commit in index.find([copies_key(source)], tip):
            if names(history.claims(commit).copies, source):
                yield commit, f"{short(commit)} was picked from {short(source)}", is_exact
            elif names(history.claims(commit).listed, source):
                yield commit, f"{short(commit)} imported {short(source)}", True
    for change_id in own.change_ids[-1:]:
        for commit in index.find([change_id], tip):
            # Gerrit's id is shared by every revision of a change.
            yield commit, f"{short(commit)} has its {change_id}", is_exact and "RevId" in change_id
    # The newest first: where a PR was picked commit by commit, that one completes it.
    for commit in reversed(pickers):
        if named := [short(part) for part in parts if names(history.claims(commit).copies, part)]:
            yield commit, f"{short(commit)} was picked from the PR's own {listed(named, most=3)}", has_all
    for pull in filter(None, [own.imported]):
        for commit in index.find([lands_key(pull.number)], tip):
            if history.claims(commit).imported == pull and not history.is_upstream(commit):
                yield commit, f"{short(commit)} is a copy of the import of #{pull.number}", False


def _weigh_claim(history: History, change: Change, commit: str, claim: str, is_exact: bool) -> Carrier:
    """A message can name a change that its commit holds only a part of, or none."""
    if commit in history.index.cut:
        is_whole = history.changes_nothing(change, history.store.tree_of(commit))
        return Carrier(commit, claim if is_whole else f"{claim}, but history is cut there", is_whole)
    made, tree = history.footprint_near(commit, change), history.store.tree_of(commit)
    wanted = history.footprint(change)
    excused = {*made.gained, *_overwritten(history, change, commit)}
    places = unmade(history, change, tree)
    omitted = sorted({path for path, spot in places if not (is_exact and _is_elsewhere(spot, excused))})
    if wanted.size and wanted.share_in(made) == 1 and not omitted:
        return Carrier(commit, claim)
    if history.changes_nothing(change, tree):
        return Carrier(commit, claim)
    found = standing(history, change, tree, excused)
    if found.untouched:
        return Carrier(
            commit, f"{claim}, but lacks its change to {listed(found.untouched, most=3)}", is_whole=False
        )
    if omitted:
        return Carrier(
            commit, f"{claim}, but lacks a part of it in {listed(omitted, most=3)}", is_whole=False
        )
    share = found.share if found.new or found.gone else wanted.share_in(made)
    if share < (_ADAPTED if is_exact else 1) or not wanted.size or history.applies(change, tree):
        return Carrier(commit, f"{claim}, but holds only a part of it", is_whole=False)
    return Carrier(commit, claim if share == 1 else f"{claim}, adapted ({int(share * 100)}% of its lines)")


def _is_elsewhere(spot: Spot, gained: set[bytes]) -> bool:
    """New lines may have been put in another place. Old ones that are still there were left out."""
    return not spot.removed and sum(line in gained for line in spot.added) > len(spot.added) * _ADAPTED


def _overwritten(history: History, change: Change, squash: str) -> Iterator[bytes]:
    """The lines that other picks in the same squash replaced. A pick's own revert excuses nothing."""
    undone = history.footprint(change).inverse
    for other in history.claims(squash).copies:
        if (
            other != change.commit
            and history.store.is_full_id(other)
            and history.store.kind(other) == "commit"
        ):
            made = history.footprint_near(other, change)
            if made.gained and made.share_in(undone) < 1:
                yield from made.lost


def _weigh_content(history: History, change: Change, commit: str) -> Carrier | None:
    store = history.store
    share = history.footprint(change).share_in(history.footprint_near(commit, change))
    has_title = bool(share) and _has_title(history, commit, change)
    if share < MOSTLY:
        evidence = f"{short(commit)} has its title, but only {int(share * 100)}% of its lines"
        return Carrier(commit, evidence, is_whole=False) if has_title else None
    before, after = history.trees(Change(commit))
    if history.changes_nothing(change, after):
        if history.changes_nothing(change, before):
            return None
        return Carrier(commit, f"{short(commit)} brought the same content")
    # If the change applied again here, the same lines and context would be another place in the file.
    is_in_place = share == 1 and not history.applies(change, after)
    if is_in_place and bare_patch(store, *history.trees(change)) == bare_patch(store, before, after):
        return Carrier(commit, f"{short(commit)} has the same patch")
    if is_in_place and has_title and not unmade(history, change, after):
        return Carrier(commit, f"{short(commit)} has its title and all its lines")
    if revision := _other_revision(history, change, commit):
        return revision
    if not history.footprint(change).gained and share < 1:
        return None
    return Carrier(
        commit, f"{short(commit)} has {int(share * 100)}% of its lines, and does not name it", is_whole=False
    )


def _has_title(history: History, commit: str, change: Change) -> bool:
    title = history.subject(change.commit)
    return bool(title) and title in history.subject(commit)


def _other_revision(history: History, change: Change, commit: str) -> Carrier | None:
    """A pick of a commit that never landed, by the PR's author, with the PR's title and most of its lines."""
    store, own = history.store, history.claims(change.commit)
    if not own.lands:
        return None
    landed = store.commit(change.commit)
    parts = [store.commit(part) for part in history.parts(change) if store.kind(part) == "commit"]
    titles = {*own.listed.values(), *(part.subject for part in parts)}
    authors = {each.author.name for each in (landed, *parts)}
    for source in history.claims(commit).copies:
        if not store.is_full_id(source) or store.kind(source) != "commit" or history.is_upstream(source):
            continue
        earlier = store.commit(source)
        has_title = earlier.subject in titles or (earlier.subject and earlier.subject in landed.subject)
        if not has_title or earlier.author.name not in authors or names(own.listed, source):
            continue
        if _weigh_claim(history, Change(source), commit, "", is_exact=True).is_whole:
            share = history.footprint(change).share_in(history.footprint(Change(source)))
            # Where what landed only adds to it, the rest can simply be picked.
            if share >= _ADAPTED and not history.applies(change, store.tree_of(commit)):
                evidence = f"{short(commit)} was picked from {short(source)}, an earlier revision of the PR"
                return Carrier(
                    commit, f"{evidence} ({int(share * 100)}% of what landed)", other_revision=True
                )
    return None
