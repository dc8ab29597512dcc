"""Puts a plan's changes on a base, one after another, in memory."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from relbranch.assemble.drafts import Draft, draft_pick
from relbranch.assemble.fidelity import compare
from relbranch.assemble.plan import Step, located
from relbranch.assemble.records import Record, Stale, replay
from relbranch.assemble.result import EntryResult, Pick, Status
from relbranch.errors import EnvironmentFault, MissingObject
from relbranch.history.carriers import Carrier, neighbours, parts_of
from relbranch.history.changes import Change, Origin
from relbranch.history.history import History
from relbranch.history.presence import Verdict, after_carrier, presence, presence_together
from relbranch.history.reverts import fate
from relbranch.repo.graph import merge_base
from relbranch.repo.mailbox import Mail, apply_diff, original_files
from relbranch.repo.messages import picked_message
from relbranch.repo.objects import Signature
from relbranch.wording import short

_MOST_REBUILDS = 12


class Picker:
    def __init__(
        self, history: History, base: str, steps: Sequence[Step], records: Mapping[Path, Record]
    ) -> None:
        self.history, self.store = history, history.store
        self.base = self.tip = base
        self.steps, self.records = steps, records
        self._in_doubt = False
        self._picked: dict[str, tuple[str, str]] = {}
        self._rebuilds: dict[str, set[str]] = {}

    @property
    def tree(self) -> str:
        return self.store.tree_of(self.tip)

    @functools.cached_property
    def _fork_points(self) -> list[str]:
        """Where a patch is taken to start from, so that only the branch's own commits are searched for it."""
        upstream = self.history.upstream
        return [(upstream and merge_base(self.store, self.base, upstream)) or self.base]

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
            parts: Sequence[Change | Mail] = step.origin.changes if step.origin else step.mails
            whole = (
                step.origin
                and not step.entry.force
                and presence_together(self.history, step.origin.changes, self.base, start)
            )
            for part in parts:
                picks.append(
                    self._pick(step, part, whole or None)
                    if isinstance(part, Change)
                    else self._apply(step, part)
                )
                if picks[-1].status == "conflict":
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

    def _pick(self, step: Step, change: Change, verdict: Verdict | None = None) -> Pick:
        if not (verdict or step.entry.force or change.patch):
            verdict = self._presence(change)
        if verdict and verdict.status == "present":
            return Pick(
                change, "present", self.tip, evidence=verdict.evidence, other_revision=verdict.other_revision
            )
        draft = draft_pick(self.history, change, self.tree, step.entry.resolve)
        is_doubtful = bool(
            draft.conflicts or draft.strategies or change.patch or (verdict and verdict.status == "unknown")
        )
        if is_doubtful and not step.entry.force and (evidence := self._landed_before(change)):
            return Pick(change, "present", self.tip, evidence=evidence)
        pick = self._finish(step, change, draft)
        if verdict and verdict.status != "absent" and pick.status != "empty":
            doubt = "it may be there already" if verdict.status == "unknown" else "the branch had it once"
            return replace(pick, warnings=(f"{doubt}: {verdict.evidence}", *pick.warnings))
        return pick

    def _presence(self, change: Change) -> Verdict:
        if earlier := self._picked.get(change.commit):
            ref, commit = earlier
            return after_carrier(
                self.history, Change(commit), Carrier(commit, f"{ref} picked it above"), self.base, self.tip
            )
        return presence(self.history, change, self.base, self.tip)

    def _finish(self, step: Step, change: Change, draft: Draft) -> Pick:
        onto, conflicts = self.tip, tuple(sorted({*draft.open_paths, *draft.strategies}))
        tree, record, stale = self._replay(change, draft)
        if tree is None:
            paths = draft.open_paths or tuple(
                sorted(
                    {
                        file.path
                        for each in self.records.values()
                        if each.source == change.key and each.is_adaptation
                        for file in each.files
                    }
                )
            )
            return Pick(change, "conflict", onto, conflicts=paths, obstacles=(*draft.obstacles, *stale))
        pick = Pick(change, "empty", onto, conflicts=conflicts, strategies=draft.strategies, record=record)
        if tree == self.tree:
            reason = (
                "as resolved, it changes nothing" if conflicts or record else "picking it changes nothing"
            )
            return replace(pick, evidence=reason)
        fidelity, warnings = compare(
            self.history, change, self.tree, tree, is_clean=not (conflicts or record)
        )
        self.tip = self._commit(change, tree, step.committer)
        status: Status = "resolved" if conflicts or record else "picked"
        return replace(pick, status=status, commit=self.tip, fidelity=fidelity, warnings=warnings)

    def _replay(self, change: Change, draft: Draft) -> tuple[str | None, Path | None, list[str]]:
        """The resolved tree and the record that gave it, or why none did."""
        stale = []
        for path, record in self.records.items():
            # The record of a conflict that is gone is merely unused. An adaptation is always meant.
            if record.source == change.key and (draft.conflicts or record.is_adaptation):
                try:
                    return replay(self.store, record, draft), path, []
                except Stale as difference:
                    stale.append(f"the record {path} is stale: {difference}")
        return None if draft.conflicts or stale else draft.tree, None, stale

    def _commit(self, change: Change, tree: str, committer: str) -> str:
        store = self.store
        source = store.commit(change.commit)
        author, message = source.author, source.message
        if change.since:
            first, *others = [store.commit(part) for part in parts_of(self.history, change)] or [source]
            author, message = (
                first.author,
                "\n\n".join([first.message, *(f"* {each.message}" for each in others)]),
            )
        # No clock is read, so every machine makes the same commit.
        time = max(store.commit(self.tip).committer.time, source.committer.time)
        message = message if change.patch else picked_message(message, source.oid)
        return store.write_commit(tree, [self.tip], author, Signature(committer, time), message)

    def _apply(self, step: Step, mail: Mail) -> Pick:
        """As `git am --3way` does: the patch as it is, or else merged from the files that it was made against."""
        store, key = self.store, self.store.write("blob", mail.diff)

        def as_change(before: str, after: str) -> Change:
            parent = store.write_commit(before, self._fork_points, mail.author, mail.author, "")
            return Change(
                store.write_commit(after, [parent], mail.author, mail.author, mail.message), patch=key
            )

        after = apply_diff(store, self.tree, mail.diff)
        undone = None if step.entry.force else apply_diff(store, self.tree, mail.diff, reverse=True)
        if undone and not after:
            return Pick(
                as_change(undone, self.tree),
                "present",
                self.tip,
                evidence="the branch already has its content",
            )
        if after:
            pick = self._pick(step, as_change(self.tree, after))
            doubt = (
                ("it applies in reverse too, so it may be there already",) if undone and pick.commit else ()
            )
            return replace(pick, warnings=(*doubt, *pick.warnings))
        if (before := original_files(store, mail.diff)) and (after := apply_diff(store, before, mail.diff)):
            return self._pick(step, as_change(before, after))
        obstacle = (
            "the patch does not apply, and the files that it was made against are not at hand: make it again"
        )
        return Pick(
            as_change(self.tree, self.tree), "conflict", self.tip, conflicts=mail.paths, obstacles=(obstacle,)
        )

    def _landed_before(self, change: Change) -> str | None:
        """Finds a squash of this manifest: built on that commit's parent, it gives that commit's tree.

        This is proof where messages and lines give none, as when two picks edit one line or a pick was adapted.
        """
        history = self.history
        for commit in neighbours(history, change, self.base):
            if (
                commit not in self._rebuilds
                and len(self._rebuilds) < _MOST_REBUILDS
                and self._may_be_ours(commit)
            ):
                # Without the proof the pick goes on as it would have, so a blob that only the proof needs is no error.
                with suppress(MissingObject):
                    self._rebuild(commit)
            if change.key in self._rebuilds.get(commit, ()):
                carrier = Carrier(commit, f"{short(commit)} is what this manifest builds on its parent")
                verdict = after_carrier(history, Change(commit), carrier, self.base, self.tip)
                if verdict.status == "present" and not fate(history, change, self.base, commit).revert:
                    return carrier.evidence
        return None

    def _may_be_ours(self, commit: str) -> bool:
        paths = {path for step in self.steps for mail in step.mails for path in mail.paths}
        paths.update(file.path for record in self.records.values() for file in record.files)
        paths.update(
            path
            for step in self.steps
            if step.origin
            for each in step.origin.changes
            for path in self.history.files(each)
        )
        file_names = {path.rpartition("/")[2] for path in paths}
        return all(
            path.rpartition("/")[2] in file_names
            for path, (_, after) in self.history.files(Change(commit)).items()
            if after
        )

    def _rebuild(self, commit: str) -> None:
        landed = self.store.commit(commit)
        assert landed.parent
        self._rebuilds[commit] = set()
        picker = Picker(self.history, landed.parent, self.steps, self.records)
        picker._rebuilds = self._rebuilds
        keys: set[str] = set()
        for step in self.steps:
            result = picker.take(step)
            if result.status == "conflict":
                return
            keys.update(pick.change.key for pick in result.picks if pick.commit)
            if result.tree == landed.tree:
                self._rebuilds[commit] = keys
                return
