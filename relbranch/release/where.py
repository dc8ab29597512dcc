"""`where`, in a clone or with what a manifest knows: a person's statements, and its own earlier builds."""

from __future__ import annotations

import fnmatch
import glob
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from relbranch.conflicts.records import load_records
from relbranch.errors import OutOfReach, RelbranchError, UsageError
from relbranch.history.repository import Repository
from relbranch.history.revisions import change_named, matching_branches
from relbranch.history.where import Where, Whereabouts, where
from relbranch.manifest.defaults import FILE_NAME
from relbranch.manifest.lock import read_lock
from relbranch.manifest.model import Manifest
from relbranch.pick.engine import Picker
from relbranch.pick.series import Series, Step
from relbranch.release.assembly import resolvers_for
from relbranch.release.series import step_of
from relbranch.working_copy import WorkingCopy
from relbranch.workspace import Workspace


def where_in_clone(
    copy: WorkingCopy, refs: Sequence[str], globs: Sequence[str], tags: Sequence[str]
) -> Where:
    globs = globs or (() if tags else copy.defaults.branches)
    if not (globs or tags):
        raise UsageError(
            "with no manifest, `where` must be told where to look",
            f"give --branches GLOB or --tags GLOB, or list `branches` in {FILE_NAME}",
        )
    repository = copy.repository(refs)
    tips = {name: each.tip for name, each in matching_branches(repository, globs).items()} if globs else {}
    return where(repository, [change_named(repository, ref) for ref in refs], tips, _tags(repository, tags))


def where_for_release(
    workspace: Workspace, refs: Sequence[str], globs: Sequence[str], tags: Sequence[str]
) -> Where:
    repository, manifest = workspace.repository, workspace.manifest
    changes = [change_named(repository, ref) for ref in refs]
    branches = matching_branches(repository, globs or [glob.escape(manifest.branch)], [manifest.repo])
    tips = {name: each.tip for name, each in branches.items()}
    found = where(repository, changes, tips, _tags(repository, tags))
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


def _tags(repository: Repository, globs: Sequence[str]) -> dict[str, str]:
    tags: dict[str, str] = {}
    for name in dict.fromkeys([repository.upstream.name, repository.project.name]) if globs else ():
        with suppress(OutOfReach):
            tags |= repository.project.source(name).tags(*globs)
    for each in globs:
        if not fnmatch.filter(tags, each):
            raise UsageError(
                f"no tag matches {each!r}",
                "check the name; quote a pattern, so that the shell leaves it alone",
            )
    return tags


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


def _lists(step: Step, found: Whereabouts) -> bool:
    has_its_commits = step.origin and set(found.change.changes) <= set(step.origin.changes)
    return not step.entry.is_revert and (step.entry.change == found.change.ref or bool(has_its_commits))


def _add_what_is_known(picker: Picker, step: Step, found: Whereabouts, manifest: Manifest) -> None:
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
