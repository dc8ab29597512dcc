"""What a manifest's entries stand for. The lock answers where it can, so that nothing moves unasked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from relbranch.errors import (
    EnvironmentFault,
    ManifestError,
    OutOfReach,
    RelbranchError,
    SeveralFaults,
    located,
)
from relbranch.history.changes import Origin
from relbranch.history.revisions import nearest_branch
from relbranch.manifest.lock import Lock, LockedEntry, upstream_in_lock
from relbranch.pick.series import Entry, Ref, Series, Step, look_up
from relbranch.workspace import Workspace


def series_of(
    workspace: Workspace, lock: Lock | None, *, update: bool, known: Mapping[Ref, Origin] = {}
) -> Series:
    """`known` holds what the caller has just looked up."""
    manifest, project = workspace.manifest, workspace.project
    with located(manifest.place_of("base" if manifest.base else "branch")):
        base = _base(workspace, None if update else lock)
    counterparts = lock.entries_for(manifest.entries) if lock else [None] * len(manifest.entries)
    is_frozen = bool(lock and not update and lock.upstream == upstream_in_lock(manifest))
    steps: list[Step] = []
    faults: list[RelbranchError] = []
    for entry, locked in zip(manifest.entries, counterparts, strict=True):
        committer = (locked and locked.committer) or project.user_config.identity
        try:
            with located(entry.place):
                frozen = locked.origin if locked and is_frozen else known.get(entry.change)
                step = look_up(workspace.repository, entry, committer, manifest.folder, frozen)
                steps.append(_as_locked(step, locked))
        except RelbranchError as error:
            if not any(error.message == fault.message for fault in faults):
                faults.append(error)
            # Trying each other entry against a server that is down would only add to the wait.
            if isinstance(error, EnvironmentFault) and not workspace.access.offline:
                break
    if faults:
        raise faults[0] if len(faults) == 1 else SeveralFaults(faults)
    return Series(base, tuple(steps), manifest.messages)


def step_of(workspace: Workspace, entry: Entry, committer: str, locked: LockedEntry | None = None) -> Step:
    return look_up(
        workspace.repository, entry, committer, workspace.manifest.folder, locked.origin if locked else None
    )


def _as_locked(step: Step, locked: LockedEntry | None) -> Step:
    """Keeps the commits of an entry that stands for the same sources as before, even through an update."""
    if not locked:
        return step
    is_the_same = bool(locked.origin and step.origin and locked.origin.changes == step.origin.changes)
    return replace(step, keeps_merges_whole=is_the_same and not locked.merge_form, locked_tree=locked.tree)


def origin_of(workspace: Workspace, entry: Entry) -> Origin | None:
    """Gives an entry's commits even if it is skipped, and None if they cannot be found."""
    with suppress(RelbranchError):
        return step_of(workspace, replace(entry, skip=None), "").origin
    return None


def _base(workspace: Workspace, lock: Lock | None) -> str:
    manifest, asked = workspace.manifest, workspace.manifest.base
    # An id in the manifest outranks the lock. A ref that only looks like one is frozen as any other.
    is_other_id = (
        lock
        and asked
        and re.fullmatch(r"[0-9a-fA-F]{7,64}", asked)
        and not lock.base.startswith(asked.lower())
        and workspace.project.find_revision(manifest.repo, asked).startswith(asked.lower())
    )
    if lock and lock.asked_base == (asked or manifest.branch) and not is_other_id:
        return workspace.project.find_commit(lock.base)
    if asked:
        return workspace.project.find_revision(manifest.repo, asked)
    if tip := workspace.release_tip():
        return tip
    if not workspace.project.source(manifest.repo).is_current:
        raise OutOfReach(
            f"the local copy of {manifest.repo} has no branch {manifest.branch}",
            "fetch it, or drop --offline",
        )
    hints = list(nearest_branch(workspace.repository, manifest.branch, [manifest.repo]))
    with suppress(OutOfReach):
        if workspace.project.source(manifest.upstream).branch(manifest.branch):
            hints = [
                f"{manifest.upstream} has that branch: write `repo: {manifest.upstream}`, and publish with --fork"
            ]
    raise ManifestError(
        f"{manifest.repo} has no branch {manifest.branch}",
        *hints,
        "check the name, or give a `base` to cut it from",
    )
