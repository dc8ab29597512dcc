"""Puts a series of changes on a base, one after another, in memory."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from relbranch.errors import EnvironmentFault, located
from relbranch.git.mailbox import Mail
from relbranch.git.store.trees import changes_between
from relbranch.history.changes import Change, Origin
from relbranch.history.presence.answers import presence, presence_since, presence_together
from relbranch.history.presence.backports import Match
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.repository import IndexedRepository
from relbranch.pick.checks.model import PickCheck, Problem, TriedPick
from relbranch.pick.checks.run import check_pick
from relbranch.pick.checks.unproved import UnprovedAbsence
from relbranch.pick.commits import write_commit
from relbranch.pick.drafts import Draft, Resolver, draft_pick
from relbranch.pick.merge_commits import form_that_applies, is_merge, merged_commits, own_edits
from relbranch.pick.patches import place_patch
from relbranch.pick.result import EntryResult, Pick, PickResult, Reason, Status
from relbranch.pick.reverts import as_on_branch, inverse_of
from relbranch.pick.series import MergeForm, Series, Step
from relbranch.pick.squashes import SquashDetection
from relbranch.wording import short

_PICKS_BETWEEN_COLLECTIONS = 250
_QUOTED_DIFF = "text stands between the patch's diffs: one that its message quotes may have been applied"
_REMAKE = "apply it by hand, and save it again with `git format-patch`"


def pick(repository: IndexedRepository, series: Series, resolvers: Sequence[Resolver] = ()) -> PickResult:
    """Picks every step. Each resolver in turn gets what those before it left open."""
    picker, results = Picker(repository, series, resolvers), []
    with repository.progress.task("Picking", len(series.steps)) as advance:
        repository.index.add([series.base])
        picker.prefetch()
        for number, step in enumerate(series.steps, 1):
            results.append(picker.take(step))
            # Each pick leaves a copy of the branch's versions in a cycle, which a long series cannot afford.
            if not number % _PICKS_BETWEEN_COLLECTIONS:
                gc.collect(1)
            advance(1)
    return PickResult(series.base, repository.store.tree_of(series.base), tuple(results))


class Picker:
    def __init__(
        self,
        repository: IndexedRepository,
        series: Series,
        resolvers: Sequence[Resolver],
        squashes: SquashDetection | None = None,
    ) -> None:
        self.repository, self.store = repository, repository.store
        self.series, self.resolvers = series, resolvers
        self.branch = Branch(repository, series.base)
        self.squashes = squashes or SquashDetection(repository, series, resolvers, self._build_on)
        self._unsettled: frozenset[str] = frozenset()
        """The files of the entries that are in conflict."""
        self._picked: dict[str, tuple[str, str]] = {}

    def _build_on(self, base: str) -> Iterator[EntryResult]:
        steps = tuple(step for step in self.series.steps if not step.entry.skip)
        series = replace(self.series, base=base, steps=steps)
        return map(Picker(self.repository, series, self.resolvers, self.squashes).take, steps)

    @property
    def tip(self) -> str:
        return self.branch.head

    @property
    def tree(self) -> str:
        return self.branch.tree

    def prefetch(self) -> None:
        """Does ahead, in bulk, the work that taking every step is likely to need."""
        repository = self.repository
        changes = [
            change
            for step in self.series.steps
            if step.origin and not step.entry.is_revert
            for change in step.origin.changes
            if step.merge_form == "merge" or not is_merge(repository, change)
        ]
        # What cannot be read now may never be needed. If it is, the pick that needs it says so.
        with suppress(EnvironmentFault):
            wanted = [
                change for change in changes if not repository.index.contains(self.series.base, change.commit)
            ]
            repository.merger.prefetch(self.tree, [repository.trees(change) for change in wanted])

    def take(self, step: Step) -> EntryResult:
        """Adds one entry. One in conflict adds nothing, and makes later ones that touch its files provisional."""
        with located(step.entry.place):
            start, picks = self.branch, self._picks_until_conflict(step)
            if step.locked_tree and picks and picks[-1].driver_paths:
                # A lock that holds the merge as text says that a person has taken that result.
                as_text = self._picks_until_conflict(replace(step, ignores_drivers=True))
                if self.tree == step.locked_tree and as_text[-1].status != "conflict":
                    picks = as_text
                else:
                    self.branch = start
        origin = Origin("patch", tuple(pick.change for pick in picks)) if step.mails else step.origin
        is_provisional = bool(self._unsettled and self._unsettled & self._files_of(step, picks))
        reasons = []
        if step.backport and picks and not start.has(step.backport):
            statement = f"`backported-as` names {short(step.backport)}, which the branch does not have"
            reasons.append(Reason("unused-key", statement))
        result = EntryResult(
            step.entry,
            origin,
            tuple(picks),
            self.tip,
            self.tree,
            step.committer,
            is_provisional,
            reasons=tuple(reasons),
            merge_form=self._merge_form(step, picks),
        )
        # These are bound anew and not changed in place, so that a copy of the picker is a snapshot.
        if result.status == "conflict":
            self._unsettled |= self._files_of(step, picks)
        else:
            self._picked = self._picked | {
                pick.change.commit: (step.entry.ref, pick.commit) for pick in picks if pick.commit
            }
        return result

    def _picks_until_conflict(self, step: Step) -> list[Pick]:
        start, picks = self.branch, []
        for pick in self._picks(step):
            picks.append(pick)
            if pick.status == "conflict":
                self.branch = start
                break
        return picks

    def _merge_form(self, step: Step, picks: Sequence[Pick]) -> MergeForm | None:
        whole = [pick for pick in picks if is_merge(self.repository, pick.change)]
        if not (whole or any(pick.merge for pick in picks)):
            return None
        is_whole = all(pick.commit for pick in whole) and not any(pick.merge for pick in picks)
        return step.merge_form or ("merge" if is_whole else "commits")

    def _files_of(self, step: Step, picks: Sequence[Pick]) -> set[str]:
        """Gives the entry's files, under the names that its sources have and those that the branch has."""
        changes = [
            *(step.origin.changes if step.origin else ()),
            *(Change(pick.commit) for pick in picks if pick.commit),
        ]
        return {
            *(path for change in changes for path in self.repository.files(change)),
            *(path for mail in step.mails for path in mail.paths),
            *(path for pick in picks for path in pick.conflicts),
        }

    def stated_backport(self, step: Step) -> Verdict | None:
        """Takes a person's word for which commit is the backport, but not for the branch still having it."""
        if not (commit := step.backport) or not self.branch.has(commit):
            return None
        verdict = presence(self.branch, Change(commit))
        evidence = f"the manifest says that it was backported as {short(commit)}"
        if verdict.status == "present":
            return Verdict("present", evidence, commit)
        return replace(verdict, evidence=f"{evidence}; {verdict.evidence}")

    def _picks(self, step: Step) -> Iterator[Pick]:
        changes = step.origin.changes if step.origin else ()
        if step.entry.is_revert:
            yield from (self._revert(step, change) for change in reversed(changes))
            return
        stated = self.stated_backport(step)
        together = None if step.entry.force else stated or presence_together(self.branch, changes)
        for change in changes:
            yield from self._picks_of(step, change, together)
        yield from (self._apply(step, mail, stated) for mail in step.mails)

    def _picks_of(self, step: Step, change: Change, verdict: Verdict | None) -> Iterator[Pick]:
        """Picks a commit, or each of a merge's own commits."""
        repository, start = self.repository, self.tree
        if step.merge_form == "merge" or not is_merge(repository, change):
            yield self._pick(step, change, verdict)
            return
        if not (verdict or step.entry.force):
            verdict = self._presence(change)
        is_present = verdict and verdict.status == "present"
        merged = None if is_present else merged_commits(self.branch, change)
        # What an open PR's author did in a merge of their own is a part of what its reviewers see.
        if not (merged and merged.every) or (change.since and not (merged.is_exact or step.merge_form)):
            yield self._pick(step, change, verdict)
            return
        commits = merged.every if step.merge_form else merged.landed
        doubt = None
        # A trace of the merge is no reason for doubt if it is the backport of one of its commits.
        if verdict and verdict.status == "unknown":
            own = (self._presence(each) for each in commits)
            if not any(each.status == "present" and each.commit == verdict.commit for each in own):
                doubt = UnprovedAbsence(change, verdict)
        together = None if step.entry.force else presence_together(self.branch, commits)
        for commit in commits:
            pick = replace(self._pick(step, commit, together, change, doubt), merge=change)
            if pick.status == "conflict" and not step.merge_form:
                pick = replace(pick, clean_form=form_that_applies(repository, merged, start))
            elif commit == commits[-1] and not step.merge_form and self.tree != step.locked_tree:
                edits = own_edits(repository, merged, start, self.tree)
                pick = replace(pick, problems=(*pick.problems, *edits))
            yield pick

    def _pick(
        self,
        step: Step,
        change: Change,
        verdict: Verdict | None = None,
        merge: Change | None = None,
        doubt: PickCheck | None = None,
    ) -> Pick:
        """`merge` is what brought the change, and `doubt` checks a pick of a merge that may be there already."""
        if not (verdict or step.entry.force):
            verdict = self._presence(change)
        if verdict and verdict.status == "present":
            return Pick(
                change, "present", self.tip, evidence=verdict.evidence, other_revision=verdict.other_revision
            )
        before, draft = self.branch, draft_pick(self.repository, change, self.tree)
        is_doubtful = verdict and (draft.conflicts or change.patch or doubt or verdict.status != "absent")
        if is_doubtful and (earlier := self.squashes.verdict_on(change, self.branch)):
            return Pick(change, "present", self.tip, evidence=earlier.evidence)
        pick = self._finish(step, change, draft, merge)
        is_one_of_several = merge or (step.origin and len(step.origin.changes) > 1)
        if step.entry.force and is_one_of_several and any(each.kind == "doubled" for each in pick.problems):
            # The `force` may be meant for another commit of the entry.
            after, self.branch = self.branch, before
            if (verdict := self._presence(change)).status == "present":
                return Pick(change, "present", self.tip, evidence=verdict.evidence)
            self.branch = after
        if verdict and verdict.status == "unknown":
            doubt = UnprovedAbsence(change, verdict)
        if doubt and pick.commit and not pick.problems:
            pick = replace(pick, problems=tuple(doubt(TriedPick(before, change, self.tree))))
        if verdict and verdict.status != "absent" and pick.status != "empty" and not pick.problems:
            trace = "it may be there already" if verdict.status == "unknown" else "the branch had it once"
            return replace(pick, warnings=(f"{trace}: {verdict.evidence}", *pick.warnings))
        return pick

    def _revert(self, step: Step, source: Change) -> Pick:
        verdict = None if step.entry.force else self._presence(source)
        change = inverse_of(
            self.repository, as_on_branch(self.branch, source, verdict), source, step.committer
        )
        if verdict and verdict.status == "reverted":
            return Pick(change, "present", self.tip, evidence=verdict.evidence)
        if verdict and verdict.status == "absent":
            warning = "the branch does not have the change, so there is nothing to revert"
            return Pick(change, "empty", self.tip, evidence=verdict.evidence, warnings=(warning,))
        pick = self._finish(step, change, draft_pick(self.repository, change, self.tree))
        if verdict and verdict.status == "unknown":
            return replace(
                pick, warnings=(f"the branch may not have all of it: {verdict.evidence}", *pick.warnings)
            )
        return pick

    def _presence(self, change: Change) -> Verdict:
        if earlier := self._picked.get(change.commit):
            ref, commit = earlier
            return presence_since(self.branch, Change(commit), Match(commit, f"{ref} picked it above"))
        return presence(self.branch, change)

    def _finish(self, step: Step, change: Change, draft: Draft, merge: Change | None = None) -> Pick:
        draft = draft.merged_as_text() if step.ignores_drivers else draft
        onto, conflicts, merged = self.tip, draft.open_paths, draft.tree
        for resolver in self.resolvers:
            draft = resolver.resolve(step.entry, draft)
        if paths := draft.open_paths or draft.held_paths:
            return Pick(
                change,
                "conflict",
                onto,
                conflicts=paths,
                refusals=draft.refusals,
                driver_paths=draft.driver_paths,
            )
        tree, record = draft.tree, draft.record
        pick = Pick(
            change,
            "empty",
            onto,
            conflicts=conflicts,
            strategies=draft.strategies,
            record=record,
            proposal=draft.proposal,
            warnings=draft.warnings,
        )
        if tree == self.tree:
            reason = (
                "as resolved, it changes nothing" if conflicts or record else "picking it changes nothing"
            )
            return replace(pick, evidence=reason)
        adapted = (
            sorted({*conflicts, *changes_between(self.store, merged, tree)}) if conflicts or record else []
        )
        tried = TriedPick(self.branch, change, tree)
        fidelity, problems = check_pick(tried)
        self.branch = self.branch.with_pick(write_commit(tried, step, self.series.messages, adapted, merge))
        status: Status = "resolved" if conflicts or record else "picked"
        return replace(pick, status=status, commit=self.tip, fidelity=fidelity, problems=problems)

    def _apply(self, step: Step, mail: Mail, stated: Verdict | None) -> Pick:
        placed = place_patch(self.branch, mail)
        if not placed.can_be_picked and not (stated and stated.status == "present"):
            refusals = (
                "the patch does not apply, and the files that it was made against are in no local copy",
                _REMAKE,
            )
            return Pick(
                placed.change,
                "conflict",
                self.tip,
                conflicts=mail.paths,
                refusals=refusals,
                can_be_resolved=False,
            )
        pick = self._pick(step, placed.change, stated)
        warnings = [*pick.warnings, *filter(None, [mail.warning])]
        if not pick.commit:
            return replace(pick, warnings=tuple(warnings))
        if self.tree != placed.applied:
            warnings.append(
                "the patch had to be merged, which takes a clone with the files that it was made against"
            )
        doubts = [placed.doubt, _QUOTED_DIFF if mail.may_quote_a_diff else None]
        problems = (Problem("ambiguous-patch", mail.paths[0], evidence=each) for each in doubts if each)
        return replace(pick, warnings=tuple(warnings), problems=(*pick.problems, *problems))
