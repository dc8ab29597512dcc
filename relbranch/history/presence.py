"""Is this change in that branch?

A carrier is a commit of the branch that brought the change. Carriers are sought from the strongest evidence to
the weakest, and the first that is whole and was not undone makes the change present.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from relbranch.errors import MissingObject
from relbranch.history.carriers import Carrier, carriers, originals
from relbranch.history.changes import Change
from relbranch.history.footprints import MOSTLY, NEARLY_ALL
from relbranch.history.history import History
from relbranch.history.reverts import earlier_landings, fate
from relbranch.history.standing import standing, unmade
from relbranch.history.undoing import silent_undoing
from relbranch.repo.trees import leaf_at
from relbranch.wording import counted, short

Status = Literal["present", "reverted", "absent", "unknown"]


@dataclass(frozen=True)
class Verdict:
    status: Status
    evidence: str
    commit: str | None = None
    """The commit of the branch that the evidence points at."""
    other_revision: bool = False
    """The branch has another revision of the same PR."""


def presence(
    history: History, change: Change, base: str, head: str | None = None, *, by_content: bool = True
) -> Verdict:
    """`head` is the tip of picks made on `base` in this run, which the index does not hold.

    Without `by_content`, the caller has ruled out that the files at the tip hold it.
    """
    verdict = _own_presence(history, change, base, head or base, by_content)
    for original in () if verdict.status == "present" else originals(history, change):
        theirs = _own_presence(history, original, base, head or base)
        if theirs.status == "present":
            evidence = f"it is a copy of {short(original.commit)}, and {theirs.evidence}"
            if _adds_to(history, change, original, head or base):
                return Verdict("unknown", f"{evidence}, but the copy does more", theirs.commit)
            return replace(theirs, evidence=evidence)
    if verdict.status != "absent":
        return verdict
    for first in earlier_landings(history, change):
        earlier = _own_presence(history, first, base, head or base)
        if earlier.status == "present" and history.footprint(first) != history.footprint(change):
            evidence = f"{earlier.evidence}, but upstream reverted that and landed it again with changes"
            return Verdict("unknown", evidence, earlier.commit)
        if earlier.status != "absent":
            return earlier
    return verdict


def _adds_to(history: History, copy: Change, original: Change, head: str) -> bool:
    """The copy has edits of its own that the branch lacks and could take."""
    tree, theirs = history.store.tree_of(head), history.footprint(original)
    return any(
        set(spot.added) - set(theirs.gained) or set(spot.removed) - set(theirs.lost)
        for _, spot in unmade(history, copy, tree)
    ) and history.applies(copy, tree)


def _own_presence(history: History, change: Change, base: str, head: str, by_content: bool = True) -> Verdict:
    doubts: list[Verdict] = []
    for carrier in carriers(history, change, base):
        verdict = Verdict("unknown", carrier.evidence, carrier.commit)
        if carrier.is_whole:
            verdict = after_carrier(history, change, carrier, base, head)
        if verdict.status == "present":
            return verdict
        doubts.append(verdict)
    at_tip = _at_tip(history, change, head) if by_content else None
    if at_tip and at_tip.status == "present":
        return at_tip
    if reverted := [doubt for doubt in doubts if doubt.status == "reverted"]:
        return at_tip or reverted[-1]
    if unread := _unreadable(history, change, head):
        return Verdict("unknown", f"the content of {unread} is missing from every copy at hand")
    if doubt := next(iter(doubts), at_tip):
        return doubt
    if history.index.is_cut(base):
        return Verdict("unknown", "no trace of it, but the branch's history is cut short (a shallow copy)")
    return Verdict("absent", "no commit of the branch names it or makes its change")


def _unreadable(history: History, change: Change, head: str) -> str | None:
    """A file that the branch has changed too, and that had to be compared without its content."""
    unreadable, tree = history.footprints.unreadable, history.store.tree_of(head)
    for path, sides in history.files(change).items() if unreadable else ():
        item = leaf_at(history.store, tree, path)
        if item and item not in sides and not unreadable.isdisjoint([*sides, item]):
            return path
    return None


def after_carrier(history: History, change: Change, carrier: Carrier, base: str, head: str) -> Verdict:
    """Present, unless something after the carrier undid it."""
    ended = fate(history, change, base, carrier.commit)
    if ended.revert:
        how = "partly reverted" if ended.partly else "reverted"
        evidence = f"{carrier.evidence}, then {how} by {short(ended.revert)}"
        return Verdict("unknown" if ended.partly else "reverted", evidence, ended.revert)
    if undoing := silent_undoing(history, change, ended.reland or carrier.commit, base, head):
        if not undoing.commit:
            return Verdict("unknown", f"{carrier.evidence}, but its lines are gone", carrier.commit)
        how = "undone" if undoing.is_whole else "some or all of it was removed"
        evidence = f"{carrier.evidence}, then {how} by {short(undoing.commit)}"
        return Verdict("reverted" if undoing.is_whole else "unknown", evidence, undoing.commit)
    relanded = f", reverted, and relanded by {short(ended.reland)}" if ended.reland else ""
    return Verdict("present", carrier.evidence + relanded, carrier.commit, carrier.other_revision)


def _at_tip(history: History, change: Change, head: str) -> Verdict | None:
    store, files = history.store, history.files(change)
    tree = store.tree_of(head)
    now = {path: leaf_at(store, tree, path) for path in files}
    if not files or any(now[path] == before for path, (before, _) in files.items()):
        return None
    found = standing(history, change, tree)
    if found.missing_new > found.new * (1 - NEARLY_ALL) or (not found.new and found.missing):
        return None
    if all(now[path] is None for path in files):
        return None
    if history.changes_nothing(change, tree):
        return Verdict("present", "the branch already has its content: picking it changes nothing")
    if found.new and found.share >= MOSTLY:
        return Verdict(
            "unknown", "the lines that it adds are in its files already, but not as it places them"
        )
    return None


def presence_together(
    history: History, changes: Sequence[Change], base: str, head: str | None = None
) -> Verdict | None:
    """A run of commits may have reached the branch as one. Only a `present` is given."""
    commits = [history.store.commit(change.commit) for change in changes]
    if (
        len(commits) < 2
        or not commits[0].parent
        or any(new.parent != old.oid for old, new in pairwise(commits))
    ):
        return None
    net = Change(commits[-1].oid, since=commits[0].parent)
    verdict = _own_presence(history, net, base, head or base) if history.files(net) else None
    # That the last commit is an ancestor says nothing of what has become of the others.
    return (
        verdict
        if verdict and verdict.status == "present" and not history.index.contains(base, net.commit)
        else None
    )


def presence_of_all(history: History, changes: Sequence[Change], tip: str) -> Verdict:
    """The verdict on the commits of one PR or range."""
    try:
        if together := presence_together(history, changes, tip):
            return together
        verdicts = [presence(history, change, tip) for change in changes]
    except MissingObject as error:
        history.store.missed.add(error.oid)
        return Verdict("unknown", error.message)
    statuses = {verdict.status for verdict in verdicts}
    if len(statuses) == 1:
        return Verdict(
            verdicts[0].status,
            "; ".join(dict.fromkeys(verdict.evidence for verdict in verdicts)),
            verdicts[-1].commit,
            any(verdict.other_revision for verdict in verdicts),
        )
    return Verdict("unknown", f"of its {counted(len(verdicts), 'commit')}, {', '.join(_tally(verdicts))}")


def _tally(verdicts: Sequence[Verdict]) -> Iterator[str]:
    for status in ("present", "reverted", "absent", "unknown"):
        if count := sum(verdict.status == status for verdict in verdicts):
            yield f"{count} {status}"
