"""Finds the pick of a manifest that `resolve` is to work on, opens its folder and saves its record."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from relbranch.commands.assembly import command_for, pick_all
from relbranch.commands.resolve.results import Recorded
from relbranch.conflicts.inspection import Inspection
from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.proposals.ranking import Proposals, propose
from relbranch.conflicts.records import Record, load_records, record_path, save_record
from relbranch.conflicts.tools import OutsideResolver, Tools
from relbranch.conflicts.work_tree import OpenResolution
from relbranch.environment import state_home
from relbranch.errors import EnvironmentFault, Finding, ManifestError, UsageError
from relbranch.files import folder_name, locked
from relbranch.git.clone.worktree import WorkTree
from relbranch.history.presence.backports import is_backport, match_of
from relbranch.history.revisions import change_named
from relbranch.manifest.model import Manifest
from relbranch.names import CommitRef
from relbranch.pick.advice import branch_before, explain_conflict
from relbranch.pick.result import Advice, EntryResult, Pick
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace


class Picks:
    """A manifest's picks as they stand, with the records that made them."""

    def __init__(self, workspace: Workspace, tools: Tools, *, update: bool, base: str | None = None) -> None:
        self.workspace, self.manifest, self.tools, self.update = workspace, workspace.manifest, tools, update
        self.records = load_records(self.manifest.resolutions_path)
        self.assembly = pick_all(workspace, update=update, base=base)

    def __iter__(self) -> Iterator[tuple[EntryResult, Pick]]:
        """Gives the picks that can have a record."""
        results = self.assembly.entries
        return ((result, pick) for result in results for pick in result.picks if pick.status != "present")

    def pending(self, result: EntryResult, pick: Pick) -> PendingPick:
        branch = branch_before(self.workspace.repository, self.assembly, result, pick)
        return PendingPick(branch, result.entry, pick, self.records)

    def first_conflict(self) -> PendingPick | None:
        return next((self.pending(*each) for each in self if each[1].status == "conflict"), None)

    def named(self, text: str) -> PendingPick:
        """Gives the last pick of an entry, or the pick of one of its commits."""
        is_listed = any(entry.ref == text for entry in self.manifest.entries)
        ref = None if is_listed else change_named(self.workspace.repository, text.removeprefix("revert "))
        for result in self.assembly.entries:
            entry = result.entry
            if text.startswith("revert ") and not entry.is_revert:
                continue
            for pick in (each for each in reversed(result.picks) if each.status != "present"):
                ids = pick.change.commit, *(result.sources if entry.is_revert else ())
                is_its_commit = isinstance(ref, CommitRef) and any(
                    each.startswith(ref.commit) for each in ids
                )
                if text == entry.ref or ref == entry.source or is_its_commit:
                    if result.provisional:
                        message = f"a conflict above {entry.ref} is still open"
                        raise Finding(message, "resolve that one first", place=entry.place)
                    return self.pending(result, pick)
        raise UsageError(
            f"{ref or text} is not among the picks of {self.manifest.path}",
            "name an entry that `check` shows as picked",
        )

    def backported_by(self, commit: str, edit: str | None) -> PendingPick:
        """Gives the pick that the commit is a backport of. With `edit`, only that pick is considered."""
        repository, named = self.workspace.repository, self.named(edit) if edit else None
        found = [
            (result, pick)
            for result, pick in self
            if (pick is named.pick if named else pick.commit or pick.status == "conflict")
            and is_backport(repository, commit, pick.change)
        ]
        if not found:
            refs = [named.entry.ref] if named else [entry.ref for entry in self.manifest.entries]
            wanted = refs[0] if len(refs) == 1 else "any entry"
            raise UsageError(
                f"{repository.label_and_title(commit)} is not a backport of {wanted}",
                "give the commit that carried that change on another branch",
            )
        # What its message names comes before what merely has like lines.
        result, pick = min(
            found,
            key=lambda each: (not match_of(repository, commit, each[1].change), each[1].status != "conflict"),
        )
        others = {
            each.change.commit for entry in self.assembly.entries for each in entry.picks if each is not pick
        }
        copied, own = (set(repository.references(each).copies) for each in (commit, pick.change.commit))
        if squashed := (others & copied) - own:
            raise UsageError(
                f"{short(commit)} is a squash that holds {counted(len(squashed), 'other entry', 'other entries')} too",
                "give the commit from before the squash, which the PR's head has",
            )
        return self.pending(result, pick)

    def opened_as(self, opened: OpenResolution) -> PendingPick:
        for result, pick in self:
            if (result.entry.ref, pick.change.key) == (opened.entry, opened.source):
                return self.pending(result, pick)
        raise opened.changed_since()

    def result_of(self, pending: PendingPick) -> EntryResult:
        return next(result for result, pick in self if pick is pending.pick)

    def prerequisites(self, pending: PendingPick) -> Advice | None:
        repository = self.workspace.repository
        advice = explain_conflict(repository, self.assembly, self.result_of(pending)).advice
        repository.answers.save()
        return next(iter(advice), None)

    def proposals(self, pending: PendingPick, *, is_accepting: bool = False) -> tuple[Proposals, Inspection]:
        """Draws on the records of the other manifests in this one's folder too."""
        others: dict[Path, Record] = {}
        for folder in sorted(self.manifest.folder.glob("*.resolutions")):
            # Another release's damaged record is that release's trouble.
            with suppress(ManifestError):
                others |= load_records(folder) if folder != self.manifest.resolutions_path else {}
        with self.workspace.progress.task(f"Working out proposals for {pending.entry.ref}"):
            command = self.tools.resolver
            resolver = OutsideResolver(command, is_accepting=is_accepting) if command else None
            found = propose(pending, others, resolver)
            first = {path: each[0] for path, each in found.items() if each}
            inspection = Inspection(pending, first, checks_names=self.manifest.checks_names)
            return {
                path: [inspection.of(path, one) for one in each] for path, each in found.items()
            }, inspection

    def save(self, pending: PendingPick, resolved: str, offered: Mapping[str, Proposal]) -> Recorded:
        record, folder = pending.record(resolved, offered), self.manifest.resolutions_path
        path = record_path(folder, record)
        with locked(folder):
            if load_records(folder).get(path) not in (self.records.get(path), record):
                raise EnvironmentFault(
                    f"another run has just recorded a different resolution of {pending.entry.ref}",
                    f"that one stands; to change it: {self.command} --edit {shlex.quote(pending.entry.ref)}",
                )
            save_record(folder, record)
        if self.tools.resolver:
            OutsideResolver(self.tools.resolver, is_accepting=True).forget(pending)
        warnings = list(record.warnings)
        warnings += (
            f"in {file.path}, the proposal {problem.message}"
            for file in record.files
            if file.proposal and file.path in offered
            for problem in offered[file.path].problems
            if problem.kind == "undefined"
        )
        if dropped := sorted(pending.stale_edits - {file.path for file in record.files}):
            warnings.append(f"a stale record also edited {listed(dropped)}, and this one does not")
        return Recorded(
            pending.entry.ref,
            path,
            pending.draft.open_paths,
            tuple(file.path for file in record.files if file.kinds is None),
            {file.path: file.proposal for file in record.files if file.proposal},
            tuple(warnings),
            self.update,
        )

    def save_and_close(self, pending: PendingPick, resolved: str, opened: OpenResolution) -> Recorded:
        recorded = self.save(pending, resolved, opened.offered)
        if aside := opened.work_tree.set_ignored_files_aside():
            warning = f"ignored files are not recorded, and were moved to {listed(map(str, aside), most=3)}"
            recorded = replace(recorded, warnings=(*recorded.warnings, warning))
        opened.work_tree.remove()
        return recorded

    def open(self, pending: PendingPick, paths: Sequence[str] | None) -> OpenResolution:
        folder = work_tree_of(self.manifest).folder
        with locked(folder):
            require_none_open(self.manifest, self.tools)
            return OpenResolution.create(folder, pending, paths, update=self.update)

    @property
    def command(self) -> str:
        """Gives `resolve` with the options that it has now, for hints."""
        return resolve_command(self.manifest, self.tools, update=self.update)


def resolve_command(manifest: Manifest, tools: Tools, *, update: bool = False) -> str:
    return command_for("resolve", manifest, *tools.options, update=update)


def work_tree_of(manifest: Manifest) -> WorkTree:
    """Gives a place outside the cache, which may be deleted, and outside the user's checkout."""
    return WorkTree(
        state_home() / "resolve" / folder_name(manifest.path.stem, os.path.realpath(manifest.path))
    )


def require_none_open(manifest: Manifest, tools: Tools) -> None:
    if (folder := work_tree_of(manifest).folder).exists():
        command = resolve_command(manifest, tools)
        raise UsageError(
            f"a resolution is already open, in {folder}",
            f"record it: {command} --continue",
            f"or discard it: {command} --abort",
        )


def require_open(manifest: Manifest) -> WorkTree:
    work_tree = work_tree_of(manifest)
    if not work_tree.folder.exists():
        raise UsageError(
            f"no resolution is open for {manifest.path}", f"open one: {command_for('resolve', manifest)}"
        )
    return work_tree
