"""Builds the plan of one branch. `--force-pick` is meant for one finding, and must not double a change elsewhere."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from relbranch.commands.assembly import Assembly, pick_series, with_findings
from relbranch.commands.backport.results import BranchBackport
from relbranch.commands.build import Build, write_build
from relbranch.commands.findings import Hints, findings_of
from relbranch.commands.series import series_of
from relbranch.conflicts.records import Record, load_records, save_record
from relbranch.conflicts.replay import Records
from relbranch.errors import RelbranchError
from relbranch.history.changes import Change, Origin
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.manifest.editor import edit_manifest, with_entry_key
from relbranch.manifest.lock import read_lock
from relbranch.manifest.reader import read_manifest
from relbranch.pick.drafts import draft_pick
from relbranch.pick.result import EntryResult
from relbranch.pick.series import Entry, Ref
from relbranch.wording import short_ids
from relbranch.workspace import Workspace


class BranchBuilder:
    """Picks a plan with no `force` first, to see which of its entries need one."""

    def __init__(
        self, workspace: Workspace, origins: Mapping[Ref, Origin], records: dict[Path, Record], hints: Hints
    ) -> None:
        self._workspace, self._named, self._records, self._hints = workspace, set(origins), records, hints
        self._series = series_of(workspace, read_lock(workspace.manifest), update=True, known=origins)
        self.unforced = self._assemble([replace(each, force=None) for each in workspace.manifest.entries])

    def build(self, reason: str | None, *, over_presence: bool) -> BranchBackport:
        """With `over_presence`, the reason also serves for an entry that looks present."""
        try:
            entries, path = self._workspace.manifest.entries, self._workspace.manifest.path
            for position, (entry, result) in enumerate(zip(entries, self.unforced.entries, strict=True)):
                if (force := self._force_for(entry, result, reason, over_presence)) != entry.force:
                    edit = functools.partial(
                        with_entry_key, path=path, position=position, key="force", value=force
                    )
                    edit_manifest(path, edit)
                    self._workspace = self._workspace.with_manifest(read_manifest(path))
            workspace, assembly = self._workspace, self.unforced
            if list(workspace.manifest.entries) != [each.entry for each in assembly.entries]:
                assembly = self._assemble(workspace.manifest.entries)
            if not assembly.commits and assembly.complete:
                # The branch is left alone, so that upstream has reverted the change stops nothing.
                kept = tuple(
                    each
                    for result in assembly.entries
                    if result.problems
                    for each in findings_of(assembly, result, self._hints)
                )
                return BranchBackport(workspace, Build(replace(assembly, findings=kept)))
            return BranchBackport(
                workspace, write_build(workspace, assembly) if assembly.ok else Build(assembly)
            )
        except RelbranchError as error:
            return BranchBackport(self._workspace, error=error)

    def _force_for(
        self, entry: Entry, result: EntryResult, reason: str | None, over_presence: bool
    ) -> str | None:
        given = reason if entry.change in self._named and not (entry.skip or entry.backported_as) else None
        has_present = any(pick.status == "present" for pick in result.picks)
        if (given or entry.force) and _may_have_landed(self.unforced, result):
            # What an earlier run forced may be on the branch now. Only a reason given after a new finding counts.
            force = given if is_refused(result) and not entry.force and not has_present else None
        elif result.status != "present" and is_refused(result):
            force = given or entry.force
        elif has_present:
            force = None if is_refused(result) else (given if over_presence else None) or entry.force
        else:
            # A conflict hides the entry's other findings.
            force = entry.force or (given if result.status == "conflict" else None)
        if not force and (entry.force or (given and has_present)):
            branch, ref = self._workspace.manifest.branch, short_ids(entry.ref)
            self._workspace.progress.note(f"{ref} is not forced on {branch}, which seems to have it")
        return force

    def _assemble(self, entries: Sequence[Entry]) -> Assembly:
        steps = (replace(step, entry=entry) for step, entry in zip(self._series.steps, entries, strict=True))
        series = replace(self._series, steps=tuple(steps))
        assembly = pick_series(self._workspace, series, update=True)
        while self._records and _copy_a_record(assembly, self._records):
            assembly = pick_series(self._workspace, series, update=True)
        return with_findings(self._workspace, assembly, self._hints)


def is_refused(result: EntryResult) -> bool:
    """Tells whether an unforced entry has a finding that `force` settles, or would have on a branch that lacks it."""
    is_reverted = any(each.kind == "reverted" for each in result.advice)
    return is_reverted or any(each.kind != "merge-edits" for each in result.problems)


def _may_have_landed(assembly: Assembly, result: EntryResult) -> bool:
    """Tells whether the branch has gained a trace of an entry since an earlier run built it."""
    repository, lock = assembly.repository, read_lock(assembly.manifest)
    (locked,) = lock.entries_for((result.entry,)) if lock else (None,)
    if not (lock and locked and locked.commits and result.origin) or lock.base == assembly.base:
        return False
    if not repository.store.has(lock.base):
        return True
    built = filter(repository.store.has, locked.commits)
    if any(repository.clean_pick(Change(each), assembly.base_tree) == assembly.base_tree for each in built):
        return True
    then, now = (
        presence_of_all(Branch(repository, each), result.origin.changes)
        for each in (lock.base, assembly.base)
    )
    return (then.status, then.commit) != (now.status, now.commit)


def _copy_a_record(assembly: Assembly, records: dict[Path, Record]) -> bool:
    """Takes over another branch's resolution of the first open conflict, if it replays exactly."""
    repository, folder = assembly.repository, assembly.manifest.resolutions_path
    others = {
        path: each for path, each in records.items() if path.parent != folder and not each.is_adaptation
    }
    for result in assembly.entries:
        if result.status == "conflict" and (pick := result.picks[-1]).can_be_resolved:
            draft = draft_pick(repository, pick.change, repository.store.tree_of(pick.onto))
            path = Records(repository.store, others).resolve(result.entry, draft).record
            if path and others[path] not in load_records(folder).values():
                save_record(folder, others[path])
                return True
    return False
