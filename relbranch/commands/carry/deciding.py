"""Gives each candidate its fate, by picking it onto the new base after those that were kept before it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from relbranch.commands.adoption import OF_THE_RELEASE
from relbranch.commands.assembly import resolvers_for
from relbranch.commands.carry.fates import APPLIES_CLEANLY, Candidate, Fate, Outcome
from relbranch.conflicts.records import Record
from relbranch.diff.deltas import MOSTLY, LineDelta
from relbranch.history.blame import causes
from relbranch.history.changes import Change
from relbranch.history.copies.versions import landed_version
from relbranch.history.index.references import names
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.repository import Repository
from relbranch.history.reverts import revert_status
from relbranch.pick.drafts import draft_pick
from relbranch.pick.engine import Picker
from relbranch.pick.result import EntryResult, Pick
from relbranch.pick.series import Series, Step
from relbranch.wording import listed, short_ids


class Decider:
    def __init__(
        self,
        repository: Repository,
        onto: str,
        records: Mapping[Path, Record],
        step_for: Callable[[str], Step],
    ) -> None:
        """`step_for` gives the entry for a commit of upstream."""
        self._repository, self._records, self._step_for = repository, records, step_for
        self._base = Branch(repository, onto)
        self._picker = Picker(repository, Series(onto, ()), resolvers_for(repository, records))
        self._listed: dict[Change, str] = {}
        self.records_kept: set[Path] = set()

    def decide(self, candidate: Candidate) -> Outcome:
        """A record's edits outside its conflict are the release's own work, which must not go with the entry."""
        outcome, origin = self._decide(candidate), candidate.step.origin
        keys = {change.key for change in _changes(candidate.step)}
        keys |= {self._repository.store.write("blob", mail.diff) for mail in candidate.step.mails}
        if outcome.step and outcome.step.origin == origin:
            return outcome
        for path, record in self._records.items():
            if record.source in keys and (edits := _edits_outside_conflicts(record)):
                unforced = replace(candidate.step, entry=replace(candidate.step.entry, force=None))
                lost = f"its resolution also edited {edits}, which is not carried: see {path}"
                return replace(
                    outcome,
                    fate="doubtful",
                    evidence=f"{outcome.evidence}; {lost}",
                    step=outcome.step or unforced,
                )
        return outcome

    def _decide(self, candidate: Candidate) -> Outcome:
        step = candidate.step
        if step.entry.skip:
            return self._skipped(candidate)
        # A `force` was meant for the old base. On one that has the change, it would double it.
        result = self._try(replace(step, entry=replace(step.entry, force=None)))
        changes = _changes(result)
        verdict = presence_of_all(self._base, changes)
        twin = all(each in self._listed for each in changes) and self._listed[changes[0]]
        if twin and not step.entry.is_revert and result.status in ("present", "conflict"):
            return candidate.outcome("carried", f"{short_ids(twin)}, listed above, is the same change", twin)
        if result.status in ("present", "empty"):
            return self._needless(candidate, result, verdict)
        if not step.entry.is_revert and (replaced := self._by_upstreams_version(candidate, result)):
            return replaced
        return self._kept(candidate, "carried", APPLIES_CLEANLY)

    def _try(self, step: Step) -> EntryResult:
        return copy.copy(self._picker).take(step)

    def _skipped(self, candidate: Candidate) -> Outcome:
        step = candidate.step
        verdict = presence_of_all(self._base, step.origin.changes) if step.origin else None
        if verdict and verdict.status == "present":
            evidence = f"it was skipped ({step.entry.skip}), but the new base has it: {verdict.evidence}"
            return candidate.outcome("doubtful", evidence, step=step)
        return candidate.outcome("carried", f"it is still skipped: {step.entry.skip}", step=step)

    def _needless(self, candidate: Candidate, result: EntryResult, verdict: Verdict) -> Outcome:
        """Picking it changes nothing. That may be the new base's doing, or that of the entries above."""
        entry, evidence = candidate.step.entry, result.evidence or ""
        if entry.is_revert and verdict.status != "present":
            return candidate.outcome("upstreamed", f"the new base lacks what it reverts: {evidence}")
        if verdict.status == "present" and verdict.commit and not entry.is_revert and self._is_final(result):
            by = self._name(verdict.commit)
            if verdict.other_revision or self._was_revised(result, verdict.commit):
                return candidate.outcome(
                    "replaced", f"the new base has another version: {verdict.evidence}", by
                )
            return candidate.outcome("upstreamed", verdict.evidence, by)
        if not result.provisional and not entry.is_revert and self._changes_nothing_in_base(result):
            return candidate.outcome("upstreamed", "picking it onto the new base changes nothing")
        why = "while a conflict above it is open" if result.provisional else "after the entries above it"
        return self._kept(candidate, "carried", f"it changes nothing {why}: {evidence}")

    def _is_final(self, result: EntryResult) -> bool:
        """An entry in conflict may yet bring the code that this one mends, unless the base has this one's own lines."""
        changes = [pick.change for pick in result.picks]
        is_ancestor = all(self._base.has(change.commit) for change in changes)
        return not result.provisional or is_ancestor or self._changes_nothing_in_base(result)

    def _changes_nothing_in_base(self, result: EntryResult) -> bool:
        tree = self._base.tree
        return all(self._repository.clean_pick(pick.change, tree) == tree for pick in result.picks)

    def _was_revised(self, result: EntryResult, commit: str) -> bool:
        """Upstream landed the change with other lines than it has here, and did not take this very commit."""
        changes = [pick.change for pick in result.picks]
        if len(changes) > 1 or self._base.has(changes[0].commit):
            return False
        own, landed = (self._repository.references(each) for each in (changes[0].commit, commit))
        was_taken = any(
            names((*landed.listed, *landed.copies), each) for each in (changes[0].commit, *own.copies)
        )
        # A commit that upstream landed as several was not revised by that alone.
        is_all_there = (
            self._repository.files(changes[0]).keys() <= self._repository.files(Change(commit)).keys()
        )
        return not was_taken and is_all_there and self._share(changes, commit) < 1

    def _by_upstreams_version(self, candidate: Candidate, result: EntryResult) -> Outcome | None:
        repository, changes = self._repository, _changes(result)
        if all(repository.is_on_main_line(each.commit) for each in changes):
            return None
        tip = (
            repository.main
            if repository.main and repository.is_upstream(self._base.base)
            else self._base.base
        )
        found = {landed_version(repository, each, tip) for each in changes}
        if not found - {None} and repository.main not in (None, tip):
            found = {landed_version(repository, each, repository.upstream_tip) for each in changes}
        if len(found) > 1 or not (landed := found.pop()):
            return None
        share, by = self._share(changes, landed), self._name(landed)
        version = f"{short_ids(by)}, which has {int(share * 100)}% of its lines"
        step, entry = self._step_for(landed), candidate.step.entry
        group = step.entry.group if entry.group == OF_THE_RELEASE else entry.group
        step = replace(
            step,
            entry=replace(entry, change=step.entry.change, group=group, head=None, force=None, resolve={}),
        )
        theirs = self._try(step)
        if theirs.status == "present" or Change(landed) in self._listed:
            return self._beside_upstreams(candidate, result, landed, version, share)
        if theirs.status == "conflict" or share < MOSTLY or self._other_files(result, landed):
            reason = "conflicts here" if theirs.status == "conflict" else "may not do all that it does"
            return self._kept(
                candidate, "carried", APPLIES_CLEANLY, f"upstream landed {version} and {reason}"
            )
        in_its_place = replace(candidate, step=step)
        if share == 1 and repository.delta(Change(landed)) == self._delta(changes):
            return self._kept(
                in_its_place, "carried", f"upstream has landed it since, as {short_ids(by)}", by=by
            )
        evidence = f"upstream has since landed {version}; that is listed in its place"
        return self._kept(in_its_place, "replaced", evidence, by=by)

    def _beside_upstreams(
        self, candidate: Candidate, result: EntryResult, landed: str, version: str, share: float
    ) -> Outcome:
        """The new branch has upstream's version, and yet picking this one would change something."""
        by, others = self._name(landed), self._other_files(result, landed)
        version += f", and none of its edits to {listed(others, most=3)}" if others else ""
        if result.status == "conflict" and share >= MOSTLY and not others:
            return candidate.outcome("replaced", f"the new base has {version}", by)
        if result.fidelity == "identical" and not result.warnings:
            return self._kept(
                candidate, "carried", f"the new base has {version}, but lacks all of this change"
            )
        return self._kept(
            candidate, "doubtful", "it still changes something", f"the new base has {version}", by=by
        )

    def _other_files(self, result: EntryResult, landed: str) -> list[str]:
        """Gives the files that upstream's version leaves alone, where the new base lacks most of this one's edit."""
        repository, contents, found = self._repository, self._repository.contents, []
        theirs = {
            path.rpartition("/")[2]
            for path in repository.files(Change(landed)).keys()
            - repository.files(result.picks[0].change).keys()
        }
        for change in _changes(result):
            for path, (before, after) in repository.files(change).items():
                now = self._base.entry_at(self._base.head, path)
                is_moved = not now and (before or path.rpartition("/")[2] in theirs)
                if not (is_moved or path in repository.files(Change(landed))):
                    delta = contents.file_delta(before, after)
                    added, removed = (
                        contents.lines_among(set(lines), now) for lines in (delta.added, delta.removed)
                    )
                    is_lacking = (
                        len(added) * 2 < len(delta.added)
                        if delta.added
                        else len(removed) == len(delta.removed)
                    )
                    if is_lacking and now != after:
                        found.append(path)
        return found

    def _kept(
        self, candidate: Candidate, fate: Fate, evidence: str, remark: str = "", *, by: str | None = None
    ) -> Outcome:
        """Adds the candidate's step to the new branch. What that shows may make its fate worse than `fate`."""
        step = candidate.step
        result = self._picker.take(step)
        if not step.entry.is_revert:
            self._listed |= dict.fromkeys(_changes(result), step.entry.ref)
        doubts = [*result.warnings, *self._doubts(result)]
        if result.status == "conflict":
            fate, evidence = "conflict", f"it conflicts in {listed(result.conflicts, most=3)}"
            evidence += ", perhaps only because of a conflict above" * result.provisional
            if rivals := self._rivals(result.picks[-1]):
                evidence += f"; the new base changed those lines in {listed(rivals, most=3)}"
        elif doubts:
            fate = "doubtful"
        elif result.status == "resolved" and fate == "carried":
            evidence = "its resolution still holds"
        return candidate.outcome(fate, "; ".join(filter(None, [evidence, remark, *doubts])), by, step)

    def _rivals(self, pick: Pick) -> list[str]:
        """Gives the new base's changes behind a conflict. One may do the same job in other words."""
        repository, branch = self._repository, self._picker.branch
        if pick.change.patch or pick.onto != branch.head:
            return []
        conflicts = draft_pick(repository, pick.change, branch.tree).conflicts.values()
        found = (cause for each in conflicts for cause in causes(branch, pick.change, each.path, each.sides))
        return list(
            dict.fromkeys(repository.label(each.commit) for each in found if self._base.has(each.commit))
        )

    def _doubts(self, result: EntryResult) -> list[str]:
        repository, entry, doubts = self._repository, result.entry, []
        if entry.temporary:
            doubts.append(f"it is temporary, so decide whether it is still needed: {entry.temporary}")
        for pick in result.picks:
            self.records_kept.update(filter(None, [pick.record]))
            for path, record in self._records.items():
                if record.source == pick.change.key and not pick.record:
                    # An adaptation that no longer fits keeps the entry in conflict, so that it is not lost.
                    self.records_kept.update([path] * record.is_adaptation)
                    if edits := _edits_outside_conflicts(record):
                        doubts.append(f"its old resolution also edited {edits}, and no longer holds")
            if repository.main and not (entry.force or pick.change.patch):
                status = revert_status(repository, pick.change, repository.main)
                if status.revert and not status.partly:
                    doubts.append(f"upstream reverted it in {repository.label(status.revert)}")
        return doubts

    def _delta(self, changes: Sequence[Change]) -> LineDelta:
        return LineDelta.total(map(self._repository.delta, changes))

    def _share(self, changes: Sequence[Change], commit: str) -> float:
        return self._delta(changes).share_in(self._repository.delta(Change(commit)))

    def _name(self, commit: str) -> str:
        return str(self._repository.pull_of(commit) or commit)


def _changes(item: Step | EntryResult) -> tuple[Change, ...]:
    return item.origin.changes if item.origin else ()


def _edits_outside_conflicts(record: Record) -> str:
    return listed((each.path for each in record.files if each.kinds is None), most=3)
