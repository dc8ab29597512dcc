"""`where` with what a manifest knows: a person's statements, and its own earlier builds."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from relbranch.commands.assembly import resolvers_for
from relbranch.commands.series import step_of
from relbranch.commands.where import branch_tips, search
from relbranch.conflicts.records import load_records
from relbranch.errors import RelbranchError
from relbranch.history.presence.where import Where, WhereRow
from relbranch.manifest.lock import read_lock
from relbranch.manifest.model import Manifest
from relbranch.pick.engine import Picker
from relbranch.pick.series import Series, Step
from relbranch.workspace import Workspace


def where_with_statements(
    workspace: Workspace, refs: Sequence[str], globs: Sequence[str], tags: Sequence[str]
) -> Where:
    repository, manifest = workspace.repository, workspace.manifest
    tips = branch_tips(repository, globs or [glob.escape(manifest.branch)], [manifest.repo])
    found = search(repository, refs, tips, tags)
    doubtful = [
        each
        for each in found.changes
        if manifest.branch in tips and each.branches[manifest.branch].status != "present"
    ]
    if doubtful and manifest.entries:
        series = Series(tips[manifest.branch], tuple(_steps(workspace, manifest)), manifest.messages)
        picker = Picker(
            repository, series, resolvers_for(repository, load_records(manifest.resolutions_path))
        )
        for each in doubtful:
            if step := next((step for step in series.steps if _lists(step, each)), None):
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


def _lists(step: Step, found: WhereRow) -> bool:
    has_its_commits = step.origin and set(found.change.changes) <= set(step.origin.changes)
    return not step.entry.is_revert and (step.entry.change == found.change.ref or bool(has_its_commits))


def _add_what_is_known(picker: Picker, step: Step, found: WhereRow, manifest: Manifest) -> None:
    entry = step.entry
    verdict = found.branches[manifest.branch]
    if entry.skip:
        found.statements[manifest.branch] = f"not needed here: {entry.skip}"
    elif entry.backported_as:
        found.statements[manifest.branch] = f"backported as {entry.backported_as}"
        verdict = picker.stated_backport(step) or verdict
    elif all(
        verdicts := [picker.squashes.verdict_on(change, picker.branch) for change in found.change.changes]
    ):
        verdict = verdicts[-1] or verdict
    found.branches[manifest.branch] = verdict
