"""Tells whether a branch has a change, in that form or in another. Answers are kept in the cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace
from itertools import pairwise
from typing import get_args

from relbranch.errors import MissingObject
from relbranch.history.changes import Change
from relbranch.history.copies.relation import Relation
from relbranch.history.copies.thresholds import ADAPTED_SHARE, MOSTLY
from relbranch.history.presence.backports import Match, earlier_revisions, originals
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import PresenceCheck, Status, Verdict
from relbranch.history.reverts import earlier_landings
from relbranch.wording import counted, listed, short


def presence(branch: Branch, change: Change) -> Verdict:
    question = f"{branch.base} {branch.head} has {change}"
    return Verdict(*branch.repository.answers.get(question, lambda: astuple(_presence(branch, change))))


def _presence(branch: Branch, change: Change) -> Verdict:
    """Looks for the change itself, and then for its original, an earlier revision or an earlier landing."""
    repository, check = branch.repository, PresenceCheck(branch, change)
    verdict = check.verdict()
    if verdict.status in ("present", "reverted") or change.since:
        return verdict
    for original in () if change.patch else originals(repository, change.commit):
        if (theirs := PresenceCheck(branch, original).verdict()).status == "present":
            evidence = f"it is a copy of {short(original.commit)}, and {theirs.evidence}"
            if not check.has_unapplied_hunk():
                return replace(theirs, evidence=evidence)
            if not repository.files(original).keys().isdisjoint(check.paths):
                return Verdict("unknown", f"{evidence}, but the copy does more", theirs.commit)
    for revision in earlier_revisions(branch, change):
        share = Relation(repository, change, revision).share
        if share >= MOSTLY and (theirs := PresenceCheck(branch, revision).verdict()).commit:
            is_whole = (
                theirs.status == "present" and share >= ADAPTED_SHARE and not check.has_unapplied_hunk()
            )
            lack = " that lacks a part of what landed" * (theirs.status == "present" and not is_whole)
            evidence = f"it has an earlier revision of the PR{lack}: {theirs.evidence}"
            return Verdict("present" if is_whole else "unknown", evidence, theirs.commit, is_whole)
    for first in (landings := earlier_landings(repository, change)):
        earlier = PresenceCheck(branch, first).verdict()
        if earlier.status == "present" and repository.delta(first) != repository.delta(change):
            evidence = f"{earlier.evidence}, but upstream reverted that and landed it again with changes"
            return Verdict("unknown", evidence, earlier.commit)
        if earlier.status != "absent" and verdict.status == "absent":
            return earlier
    # A copy of an earlier landing would look like an adapted copy of this one.
    if verdict.commit and not landings and (unnamed := check.unnamed_backport()):
        adapted = PresenceCheck(branch, change, unnamed=unnamed).verdict()
        return adapted if adapted.status == "present" else verdict
    return verdict


def is_present(branch: Branch, change: Change) -> bool:
    """Tells whether `presence` would say present, which is often cheaper to rule out."""

    def work_out() -> bool:
        check = PresenceCheck(branch, change)
        is_ruled_out = check.paths and check.is_untouched() and check.has_unapplied_hunk()
        return not is_ruled_out and presence(branch, change).status == "present"

    return bool(branch.repository.answers.get(f"{branch.base} {branch.head} holds {change}", work_out))


def reverted_by(branch: Branch, ancestor: str) -> str | None:
    """Gives the commit that `presence` would say reverted it, which is often cheaper to rule out."""

    def work_out() -> str | None:
        if PresenceCheck(branch, Change(ancestor)).keeps_too_much_for_a_revert():
            return None
        verdict = presence(branch, Change(ancestor))
        return verdict.commit if verdict.status == "reverted" else None

    revert: str | None = branch.repository.answers.get(f"{branch.head} reverts {ancestor}", work_out)
    return revert


def presence_since(branch: Branch, change: Change, known: Match) -> Verdict:
    """Judges what later commits did to a change that a commit of the branch's first parents is known to hold."""
    return PresenceCheck(branch, change, known).verdict()


def presence_together(branch: Branch, changes: Sequence[Change]) -> Verdict | None:
    """Gives `present` for a run of commits that reached the branch as one, and otherwise None."""
    commits = [branch.repository.store.commit(change.commit) for change in changes]
    if (
        len(commits) < 2
        or not commits[0].parent
        or any(new.parent != old.oid for old, new in pairwise(commits))
    ):
        return None
    net = Change(commits[-1].oid, since=commits[0].parent)
    verdict = presence(branch, net) if branch.repository.files(net) else None
    return verdict if verdict and verdict.status == "present" else None


def presence_of_all(branch: Branch, changes: Sequence[Change]) -> Verdict:
    """Gives the verdict on the commits of one PR or range."""
    try:
        if together := presence_together(branch, changes):
            return together
        verdicts = [presence(branch, change) for change in changes]
    except MissingObject as error:
        branch.repository.store.missed.add(error.oid)
        return Verdict("unknown", error.message)
    counts = Counter(verdict.status for verdict in verdicts)
    if len(counts) > 1:
        tally = listed(
            f"{counted(counts[status], 'is', 'are')} {status}"
            for status in get_args(Status)
            if counts[status]
        )
        return Verdict("unknown", f"of its {counted(len(verdicts), 'commit')}, {tally}")
    evidence = verdicts[-1].evidence
    if any(verdict.evidence != evidence for verdict in verdicts):
        others = "commit is" if len(verdicts) == 2 else "commits are"
        evidence += f", and its other {others} {verdicts[-1].status} too"
    return replace(
        verdicts[-1], evidence=evidence, other_revision=any(each.other_revision for each in verdicts)
    )
