"""Gives each candidate its fate, by picking it onto the new base after those that were kept before it."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from relbranch.commands.adoption import FROM_UPSTREAM, OF_THE_RELEASE, HandMadeCommits
from relbranch.commands.assembly import as_recorded, resolvers_for
from relbranch.commands.carry.fates import APPLIES_CLEANLY, Candidate, Fate, Outcome
from relbranch.conflicts.records import Record
from relbranch.diff.adaptations import has_words
from relbranch.errors import MissingObject
from relbranch.history.blame import causes
from relbranch.history.changes import Change, Origin
from relbranch.history.copies.files import file_changes, not_standing_in, paths_of
from relbranch.history.copies.parts import is_stand_in, remainder_of
from relbranch.history.copies.relation import Relation
from relbranch.history.copies.sources import landing_of
from relbranch.history.copies.versions import landed_version
from relbranch.history.presence.answers import presence, presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository
from relbranch.history.reverts import revert_status
from relbranch.pick.drafts import draft_pick
from relbranch.pick.engine import Picker
from relbranch.pick.result import EntryResult, Pick
from relbranch.pick.series import Series, Step
from relbranch.wording import listed, short_ids


class NewBranch:
    """The branch that the new manifest will build, as it grows."""

    def __init__(
        self,
        repository: IndexedRepository,
        onto: str,
        records: Mapping[Path, Record],
        hand_made: HandMadeCommits,
    ) -> None:
        self._repository, self._records, self._hand_made = repository, records, hand_made
        self._base = Branch(repository, onto)
        self._picker = Picker(repository, Series(onto, ()), resolvers_for(repository, records))
        self._tried: list[tuple[Step, Picker, EntryResult]] = []
        """What each step that was tried on the present tip gave."""
        self._listed: dict[Change, str] = {}
        self.records_kept: set[Path] = set()

    @property
    def branch(self) -> Branch:
        return self._picker.branch

    def offer(self, candidate: Candidate) -> list[Outcome]:
        """Where a commit of upstream takes the candidate's place, the hunks that it lacks are offered in turn."""
        outcome = self._skipped(candidate) if candidate.step.entry.skip else self._decide(candidate)
        own, theirs = _net_change(self._repository, _changes(_as_commits(candidate))), outcome.stands_as
        is_given_up = outcome.by and (outcome.fate == "replaced" or not outcome.step)
        if not (own and is_given_up and len(theirs) == 1 and theirs[0] != own):
            return [outcome]
        relation = Relation(self._repository, own, theirs[0])
        if not (relation.shares_a_line and any(each.size for each in relation.left_over)):
            return [outcome]
        rest = remainder_of(self._repository, own, relation.left_over, candidate.ref)
        paths = listed(paths_of(relation.left_over), most=3)
        doubt = (
            f"{short_ids(outcome.by or '')} lacks these edits to {paths}, which upstream may have turned down"
        )
        others = self.offer(self.remainder(candidate, rest, doubt))
        return [outcome, *(each for each in others if each.step or each.stands_as)]

    def remainder(self, whole: Candidate, rest: Change, doubt: str) -> Candidate:
        step = self._hand_made.step_for(rest.commit)
        if whole.step.entry.group != FROM_UPSTREAM:
            step = replace(step, entry=replace(step.entry, group=whole.step.entry.group))
        subject = self._repository.title(rest.commit)
        return Candidate(
            whole.ref, subject, whole.sources, step, (rest,), needs_patch=True, is_remainder=True, doubt=doubt
        )

    def _decide(self, candidate: Candidate) -> Outcome:
        step = _as_commits(candidate)
        if upstreamed := self._as_copy_of_the_base(candidate):
            return upstreamed
        if candidate.is_remainder and self._has_lines_of(candidate.shipped[0]):
            return Outcome(candidate, "upstreamed", "the new branch has its lines already")
        # A `force` was meant for the old base. On one that has the change, it would double it.
        result = self._try(replace(step, entry=replace(step.entry, force=None)))
        changes = _changes(result)
        twin = all(each in self._listed for each in changes) and self._listed[changes[0]]
        if twin and not step.entry.is_revert and result.status in ("present", "conflict"):
            evidence = f"{short_ids(twin)}, listed above, is the same change"
            return Outcome(candidate, "carried", evidence, twin, stands_as=changes)
        if result.status in ("present", "empty"):
            return self._needless(candidate, result)
        if not step.entry.is_revert and (landed := self._upstreams_version(candidate, changes)):
            return self._beside_version(candidate, result, landed)
        return self.keep(candidate, "carried", APPLIES_CLEANLY)

    def _as_copy_of_the_base(self, candidate: Candidate) -> Outcome | None:
        """A pull request's later commits may have rewritten the copied one, so the whole is asked about too."""
        is_exact = candidate.part and _changes(candidate.step) == (Change(candidate.part),)
        source = candidate.part if is_exact else candidate.adapted_from
        if (
            not (source and self._base.has(source) and self._repository.is_upstream(source))
            or candidate.step.entry.is_revert
        ):
            return None
        for commit in dict.fromkeys([source, landing_of(self._repository, source)]):
            if (verdict := presence(self.branch, Change(commit))).status == "present":
                return Outcome(
                    candidate, "upstreamed", verdict.evidence, self._name(commit), stands_as=(Change(source),)
                )
        return None

    def _has_lines_of(self, change: Change) -> bool:
        """A remainder often only brings what its source found on upstream, which picking it would double."""
        files, branch = file_changes(self._repository, change).values(), self.branch
        return all(
            file.after
            and file.path == file.old_path
            and not not_standing_in(file, branch.entry_at(branch.head, file.path))
            for file in files
        ) and any(map(has_words, self._repository.delta(change).added))

    def _try(self, step: Step) -> EntryResult:
        return self._after(step)[1]

    def _take(self, step: Step) -> EntryResult:
        (self._picker, result), self._tried = self._after(step), []
        return result

    def _after(self, step: Step) -> tuple[Picker, EntryResult]:
        for tried, picker, result in self._tried:
            if tried == step:
                return picker, result
        picker = copy.copy(self._picker)
        self._tried.append((step, picker, picker.take(as_recorded(self._repository, step, self._records))))
        return self._tried[-1][1:]

    def _skipped(self, candidate: Candidate) -> Outcome:
        step = candidate.step
        verdict = presence_of_all(self._base, step.origin.changes) if step.origin else None
        if verdict and verdict.status == "present":
            evidence = f"it was skipped ({step.entry.skip}), but the new base has it: {verdict.evidence}"
            return Outcome(candidate, "doubtful", evidence, step=step)
        return Outcome(candidate, "carried", f"it is still skipped: {step.entry.skip}", step=step)

    def _needless(self, candidate: Candidate, result: EntryResult) -> Outcome:
        """Picking it changes nothing. That may be the new base's doing, or that of the entries above."""
        is_revert, changes = candidate.step.entry.is_revert, _changes(result)
        verdict = presence_of_all(self._base, changes)
        if is_revert and verdict.status != "present":
            return Outcome(candidate, "upstreamed", "the new base lacks what it reverts")
        if verdict.status == "present" and verdict.commit and not is_revert and self._is_final(result):
            landed, by = verdict.commit, self._name(verdict.commit)
            if all(self._base.has(each.commit) for each in changes):
                return Outcome(candidate, "upstreamed", verdict.evidence, by, stands_as=changes)
            if verdict.other_revision or self._was_revised(candidate, changes, landed):
                evidence = f"the new base has upstream's version, {short_ids(by)}"
                return Outcome(candidate, "replaced", evidence, by, stands_as=(Change(landed),))
            return Outcome(candidate, "upstreamed", verdict.evidence, by, stands_as=(Change(landed),))
        if not result.provisional and not is_revert and self._changes_nothing_in_base(result):
            return Outcome(candidate, "upstreamed", "picking it onto the new base changes nothing")
        why = "while a conflict above it is open" if result.provisional else "after the entries above it"
        return self.keep(candidate, "carried", f"it changes nothing {why}")

    def _is_final(self, result: EntryResult) -> bool:
        """An entry in conflict may yet bring the code that this one mends, unless the base has this one's own lines."""
        is_ancestor = all(self._base.has(pick.change.commit) for pick in result.picks)
        return not result.provisional or is_ancestor or self._changes_nothing_in_base(result)

    def _changes_nothing_in_base(self, result: EntryResult) -> bool:
        tree = self._base.tree
        return all(self._repository.clean_pick(pick.change, tree) == tree for pick in result.picks)

    def _was_revised(self, candidate: Candidate, changes: Sequence[Change], landed: str) -> bool:
        """Upstream landed the change in other words. A backport is in other words because of the old base."""
        own = None if candidate.adapted_from else _net_change(self._repository, changes)
        return bool(own and Relation(self._repository, own, Change(landed)).kind == "adapted")

    def _upstreams_version(self, candidate: Candidate, changes: Sequence[Change]) -> str | None:
        repository, onto = self._repository, self._base.base
        if candidate.adapted_from or all(repository.is_upstream(each.commit) for each in changes):
            return candidate.adapted_from
        tips = [repository.main] if repository.is_upstream(onto) else [onto, repository.main]
        for tip in filter(None, tips):
            if (found := {landed_version(repository, each, tip) for each in changes}) != {None}:
                return found.pop() if len(found) == 1 else None
        return None

    def _beside_version(self, candidate: Candidate, ours: EntryResult, landed: str) -> Outcome:
        """Upstream has a version of the change, and yet picking this one would change something."""
        repository, by = self._repository, self._name(landed)
        step, entry, name = self._hand_made.step_for(landed), candidate.step.entry, short_ids(by)
        group = step.entry.group if entry.group == OF_THE_RELEASE else entry.group
        entry = replace(entry, change=step.entry.change, group=group, head=None, force=None, resolve={})
        step, own = replace(step, entry=entry), _net_change(repository, _changes(ours))
        try:
            theirs = self._try(step)
        except MissingObject:
            doubt = f"upstream's version, {name}, needs a file that no copy has, so the two were not compared"
            return self.keep(replace(candidate, doubt=doubt), "carried", APPLIES_CLEANLY, by)
        if theirs.status in ("present", "empty") or Change(landed) in self._listed:
            if ours.status != "conflict" and ours.fidelity == "identical" and not _doubts_of(ours):
                return self.keep(
                    candidate, "carried", f"it applies cleanly, although the new base has {name}"
                )
            fate: Fate = "upstreamed" if candidate.adapted_from else "replaced"
            evidence = f"the new base has upstream's version, {name}"
            return Outcome(candidate, fate, evidence, by, stands_as=(Change(landed),))
        if self._base.has(landed):
            doubt = f"the new base has upstream's version, {name}, but no longer all of its lines"
            return self.keep(replace(candidate, doubt=doubt), "carried", APPLIES_CLEANLY, by)
        if theirs.status == "conflict":
            remark = f"upstream's version, {name}, conflicts here"
            return self.keep(candidate, "carried", APPLIES_CLEANLY, by, remark)
        relation = own and Relation(repository, own, Change(landed))
        if ours.status != "conflict" and not (relation and not any(each.size for each in relation.left_over)):
            remark = f"upstream's version, {name}, does not do all that it does"
            return self.keep(candidate, "carried", APPLIES_CLEANLY, by, remark)
        in_its_place = replace(candidate, step=step, needs_patch=False)
        if relation and relation.kind == "same":
            outcome = self.keep(in_its_place, "carried", f"upstream has landed it since, as {name}", by)
        else:
            outcome = self.keep(
                in_its_place, "replaced", f"upstream's version, {name}, is listed in its place", by
            )
        return replace(outcome, candidate=candidate, stands_as=(Change(landed),))

    def keep(
        self, candidate: Candidate, fate: Fate, evidence: str, by: str | None = None, remark: str = ""
    ) -> Outcome:
        """Adds the candidate's step to the new branch. What that shows may make its fate worse than `fate`."""
        tried = self._try(_as_commits(candidate))
        step = self._as_patch(candidate.step, tried) if candidate.needs_patch else candidate.step
        if step is None:
            paths = listed(self._repository.files(candidate.shipped[0]), most=3)
            evidence = f"no patch can hold its edits to {paths}, so they are not in the manifest"
            return Outcome(candidate, "doubtful", evidence, by, stands_as=candidate.shipped)
        onto, result = self.branch, self._take(step)
        if not step.entry.is_revert:
            self._listed |= dict.fromkeys((*_changes(candidate.step), *_changes(result)), step.entry.ref)
        doubts = [*filter(None, [candidate.doubt]), *_doubts_of(tried), *self._doubts(result)]
        doubts += (each.message for each in result.problems)
        stands_as = tuple(Change(commit) for commit in result.commits)
        if result.status == "conflict":
            fate, evidence = "conflict", self._conflict(tried if tried.status == "conflict" else result, onto)
        elif doubts:
            fate, evidence = "doubtful", ", and ".join(dict.fromkeys(doubts))
        elif result.status == "resolved" and fate == "carried":
            evidence = "its resolution still holds"
        if fate in ("conflict", "doubtful") or not stands_as:
            stands_as = candidate.shipped if step.mails else tuple(each.change for each in result.picks)
            stands_as += () if step.entry.is_revert else _changes(result)[len(result.picks) :]
        return Outcome(candidate, fate, ", and ".join(filter(None, [evidence, remark])), by, step, stands_as)

    def _as_patch(self, step: Step, tried: EntryResult) -> Step | None:
        """A patch that is made against the new branch applies without the old one's files."""
        (change,) = _changes(step)
        rebased = Change(tried.commits[0]) if tried.commits and not tried.provisional else None
        if not (patch := self._hand_made.as_patch(change.commit, rebased)):
            return None if is_stand_in(self._repository.store.commit(change.commit)) else step
        return replace(patch, entry=replace(step.entry, change=patch.entry.change))

    def _conflict(self, result: EntryResult, onto: Branch) -> str:
        evidence = f"it conflicts in {listed(result.conflicts, most=3)}"
        if result.provisional:
            return f"{evidence}, perhaps only because of a conflict above"
        rivals = self._rivals(result.picks[-1], onto)
        return f"{evidence}, where the new base has {listed(rivals, most=3)}" if rivals else evidence

    def _rivals(self, pick: Pick, branch: Branch) -> list[str]:
        """Gives the new base's changes behind a conflict. One may do the same job in other words."""
        repository = self._repository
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
            # An adaptation that no longer fits keeps the entry in conflict, so that it is not lost.
            self.records_kept.update(
                path
                for path, record in self._records.items()
                if record.source == pick.change.key and record.is_adaptation and not pick.record
            )
            if repository.main and not (entry.force or pick.change.patch):
                status = revert_status(repository, pick.change, repository.main)
                if status.revert and not status.partly:
                    doubts.append(f"upstream reverted it in {repository.label(status.revert)}")
        return doubts

    def _name(self, commit: str) -> str:
        return str(self._repository.pull_of(commit) or commit)


def _doubts_of(result: EntryResult) -> list[str]:
    return [*(each.message for each in result.problems), *result.warnings]


def _as_commits(candidate: Candidate) -> Step:
    """A patch knows only its date. The commit that the old release made of it knows where history parted."""
    step = candidate.step
    is_built_patch = step.mails and candidate.shipped
    return replace(step, origin=Origin("commit", candidate.shipped), mails=()) if is_built_patch else step


def _changes(item: Step | EntryResult) -> tuple[Change, ...]:
    return item.origin.changes if item.origin else ()


def _net_change(repository: IndexedRepository, changes: Sequence[Change]) -> Change | None:
    """Gives commits in a row as one change."""
    if len(changes) < 2:
        return next(iter(changes), None)
    starts = list(map(repository.start_of, changes))
    is_in_a_row = starts[1:] == [each.commit for each in changes[:-1]]
    return Change(changes[-1].commit, since=starts[0]) if is_in_a_row else None
