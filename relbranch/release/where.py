"""`where`, together with what the manifest knows: a person's statements, and its own earlier rounds."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from relbranch.conflicts.record_files import load_records
from relbranch.errors import RelbranchError
from relbranch.history.branches import Branch
from relbranch.history.where import Whereabouts, matching_branches, where
from relbranch.manifest.lock import read_lock
from relbranch.manifest.model import Manifest
from relbranch.names import CommitRef, PullRef
from relbranch.pick.engine import Picker
from relbranch.pick.series import Entry, Series, Step
from relbranch.release.assembly import resolvers_for
from relbranch.release.series import step_of
from relbranch.workspace import Workspace


def where_for_release(
    workspace: Workspace, manifest: Manifest, refs: Sequence[PullRef | CommitRef], globs: Sequence[str]
) -> list[Whereabouts]:
    repository = workspace.repository
    branches = matching_branches(repository, globs)
    found = where(repository, refs, branches)
    doubtful = [
        (ref, each)
        for ref, each in zip(refs, found, strict=True)
        if manifest.branch in branches and each.branches[manifest.branch].status != "present"
    ]
    if doubtful and manifest.entries:
        branch = Branch(repository, branches[manifest.branch])
        steps = _steps(workspace, manifest)
        picker = Picker(
            repository,
            Series(branch.base, tuple(steps)),
            resolvers_for(repository, load_records(manifest.resolutions_path)),
        )
        for ref, each in doubtful:
            if step := next((step for step in steps if _lists(step, ref, each)), None):
                _add_what_is_known(picker, step, each, manifest)
    return found


def _steps(workspace: Workspace, manifest: Manifest) -> list[Step]:
    """An entry that cannot be resolved is left for `check` to report. It must not stop a question about another."""
    lock = read_lock(manifest)
    counterparts = lock.entries_for(manifest.entries) if lock else [None] * len(manifest.entries)
    steps = []
    for entry, locked in zip(manifest.entries, counterparts, strict=True):
        step = Step(entry, "")
        with suppress(RelbranchError):
            resolved = step_of(
                workspace, replace(entry, skip=None), "relbranch <relbranch@localhost>", locked
            )
            step = replace(resolved, entry=entry)
        steps.append(step)
    return steps


def _lists(step: Step, ref: PullRef | CommitRef, found: Whereabouts) -> bool:
    return step.entry.change == ref or bool(step.origin and set(found.changes) <= set(step.origin.changes))


def _add_what_is_known(picker: Picker, step: Step, found: Whereabouts, manifest: Manifest) -> None:
    entry: Entry = step.entry
    verdict = found.branches[manifest.branch]
    if entry.skip:
        found.statements[manifest.branch] = f"not needed here: {entry.skip}"
    elif entry.backported_as:
        found.statements[manifest.branch] = f"backported as {entry.backported_as}"
        verdict = picker.stated_backport(step) or verdict
    elif all(verdicts := [picker.squashes.verdict_on(change, picker.branch) for change in found.changes]):
        verdict = verdicts[-1] or verdict
    found.branches[manifest.branch] = verdict
