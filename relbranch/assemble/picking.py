"""Puts a plan's changes on a base, one after another, in memory."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from relbranch.assemble.drafts import Draft, draft_pick
from relbranch.assemble.fidelity import IDENTICAL, compare
from relbranch.assemble.patches import place_patch
from relbranch.assemble.plain import PlainPicks
from relbranch.assemble.plan import Step, located
from relbranch.assemble.records import Record, Stale, replay
from relbranch.assemble.result import EntryResult, Pick, Status
from relbranch.assemble.rounds import EarlierRounds
from relbranch.errors import EnvironmentFault
from relbranch.history.carriers import Carrier
from relbranch.history.changes import Change, Origin
from relbranch.history.history import History
from relbranch.history.presence import Verdict, after_carrier, presence, presence_together
from relbranch.repo.graph import merge_base
from relbranch.repo.mailbox import Mail
from relbranch.repo.messages import picked_message
from relbranch.repo.objects import Signature

_REMAKE = "apply it by hand, and save it again with `git format-patch`"


class Picker:
    def __init__(
        self,
        history: History,
        base: str,
        steps: Sequence[Step],
        records: Mapping[Path, Record],
        rounds: EarlierRounds | None = None,
    ) -> None:
        self.history, self.store = history, history.store
        self.base = self.tip = base
        self.steps, self.records = steps, records
        self._rounds = rounds or EarlierRounds(history, steps, records.values(), self._build_on)
        self._plain = PlainPicks(history, base)
        self._in_doubt = False
        self._picked: dict[str, tuple[str, str]] = {}

    def _build_on(self, base: str) -> Iterator[EntryResult]:
        return map(Picker(self.history, base, self.steps, self.records, self._rounds).take, self.steps)

    @property
    def tree(self) -> str:
        return self.store.tree_of(self.tip)

    @functools.cached_property
    def _fork_point(self) -> str:
        upstream = self.history.upstream
        return (upstream and merge_base(self.store, self.base, upstream)) or self.base

    def foresee(self) -> None:
        """Does ahead, in bulk, the work that taking every step is likely to need."""
        history = self.history
        changes = [change for step in self.steps if step.origin for change in step.origin.changes]
        # What cannot be read now may never be needed. If it is, the pick that needs it says so.
        with suppress(EnvironmentFault):
            wanted = [change for change in changes if not history.index.contains(self.base, change.commit)]
            history.merger.foresee(self.tree, [history.trees(change) for change in wanted])

    def take(self, step: Step) -> EntryResult:
        """Adds one entry. One in conflict adds nothing, and makes those after it provisional."""
        start = self.tip
        picks: list[Pick] = []
        with located(step.entry.place):
            for pick in self._picks(step):
                picks.append(pick)
                if pick.status == "conflict":
                    self.tip = start
                    break
        origin = Origin("patch", tuple(pick.change for pick in picks)) if step.mails else step.origin
        result = EntryResult(
            step.entry, origin, tuple(picks), self.tip, self.tree, step.committer, self._in_doubt
        )
        if result.status == "conflict":
            self._in_doubt = True
        else:
            self._picked |= {
                pick.change.commit: (step.entry.ref, pick.commit) for pick in picks if pick.commit
            }
        return result

    def _picks(self, step: Step) -> Iterator[Pick]:
        changes = step.origin.changes if step.origin else ()
        together = None if step.entry.force else presence_together(self.history, changes, self.base, self.tip)
        yield from (self._pick(step, change, together) for change in changes)
        yield from (self._apply(step, mail) for mail in step.mails)

    def _pick(self, step: Step, change: Change, verdict: Verdict | None = None) -> Pick:
        is_plain = not verdict and self._plain.is_plain(change, self.tree)
        if not (verdict or step.entry.force or change.patch):
            verdict = self._presence(change, is_plain)
        if verdict and verdict.status == "present":
            return Pick(
                change, "present", self.tip, evidence=verdict.evidence, other_revision=verdict.other_revision
            )
        draft = draft_pick(self.history, change, self.tree, step.entry.resolve)
        is_doubtful = bool(
            draft.conflicts or draft.strategies or change.patch or (verdict and verdict.status == "unknown")
        )
        if (
            is_doubtful
            and not step.entry.force
            and (evidence := self._rounds.evidence_for(change, self.base, self.tip))
        ):
            return Pick(change, "present", self.tip, evidence=evidence)
        pick = self._finish(step, change, draft, is_plain)
        if verdict and verdict.status != "absent" and pick.status != "empty":
            doubt = "it may be there already" if verdict.status == "unknown" else "the branch had it once"
            return replace(pick, warnings=(f"{doubt}: {verdict.evidence}", *pick.warnings))
        return pick

    def _presence(self, change: Change, is_plain: bool) -> Verdict:
        if earlier := self._picked.get(change.commit):
            ref, commit = earlier
            return after_carrier(
                self.history, Change(commit), Carrier(commit, f"{ref} picked it above"), self.base, self.tip
            )
        return presence(self.history, change, self.base, self.tip, by_content=not is_plain)

    def _finish(self, step: Step, change: Change, draft: Draft, is_plain: bool) -> Pick:
        onto, conflicts = self.tip, tuple(sorted({*draft.open_paths, *draft.strategies}))
        tree, record, stale = self._replay(change, draft)
        if tree is None:
            # A clean pick is held up only by a stale adaptation, whose files are then the ones to look at.
            paths = draft.open_paths or tuple(
                file.path for path in stale for file in self.records[path].files
            )
            return Pick(
                change, "conflict", onto, conflicts=paths, obstacles=(*draft.obstacles, *stale.values())
            )
        pick = Pick(change, "empty", onto, conflicts=conflicts, strategies=draft.strategies, record=record)
        if tree == self.tree:
            reason = (
                "as resolved, it changes nothing" if conflicts or record else "picking it changes nothing"
            )
            return replace(pick, evidence=reason)
        is_clean = not (conflicts or record)
        fidelity, warnings = (
            IDENTICAL
            if is_plain and is_clean
            else compare(self.history, change, self.tree, tree, is_clean=is_clean)
        )
        self._plain.note(change, self.tree, tree, is_clean=is_clean)
        self.tip = self._commit(change, tree, step.committer)
        status: Status = "picked" if is_clean else "resolved"
        return replace(pick, status=status, commit=self.tip, fidelity=fidelity, warnings=warnings)

    def _replay(self, change: Change, draft: Draft) -> tuple[str | None, Path | None, dict[Path, str]]:
        """The resolved tree and the record that gave it, or why none did."""
        stale = {}
        for path, record in self.records.items():
            # The record of a conflict that is gone is merely unused. An adaptation is always meant.
            if record.source == change.key and (draft.conflicts or record.is_adaptation):
                try:
                    return replay(self.store, record, draft), path, {}
                except Stale as difference:
                    stale[path] = f"the record {path} is stale: {difference}"
        return None if draft.conflicts or stale else draft.tree, None, stale

    def _commit(self, change: Change, tree: str, committer: str) -> str:
        store = self.store
        source = store.commit(change.commit)
        author, message = source.author, source.message
        if change.since:
            first, *others = [store.commit(part) for part in self.history.parts(change)] or [source]
            author, message = (
                first.author,
                "\n\n".join([first.message, *(f"* {each.message}" for each in others)]),
            )
        # No clock is read, so every machine makes the same commit.
        time = max(store.commit(self.tip).committer.time, source.committer.time)
        message = message if change.patch else picked_message(message, source.oid)
        return store.write_commit(tree, [self.tip], author, Signature(committer, time), message)

    def _apply(self, step: Step, mail: Mail) -> Pick:
        placed = place_patch(self.history, mail, self.tree, self._fork_point)
        if placed.is_present and not step.entry.force:
            return Pick(placed.change, "present", self.tip, evidence="the branch already has its content")
        if not placed.applies:
            obstacles = (
                "the patch does not apply, and the files that it was made against are not at hand",
                _REMAKE,
            )
            return Pick(
                placed.change,
                "conflict",
                self.tip,
                conflicts=mail.paths,
                obstacles=obstacles,
                can_be_resolved=False,
            )
        doubt = Verdict("unknown", "the patch applies in reverse too") if placed.may_be_present else None
        pick = self._pick(step, placed.change, doubt)
        if placed.needs_originals and pick.commit:
            warning = (
                "the patch had to be merged, which takes a clone with the files that it was made against"
            )
            return replace(pick, warnings=(*pick.warnings, warning))
        return pick
