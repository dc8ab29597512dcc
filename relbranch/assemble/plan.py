"""What a manifest's entries stand for. The lock answers where it can, so that nothing moves unasked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from relbranch.assemble.lock import Lock, LockedEntry
from relbranch.errors import EnvironmentFault, ManifestError, OutOfReach, Place, RelbranchError, SeveralFaults
from relbranch.history.changes import Origin
from relbranch.history.pulls import commit_origin, pull_origin
from relbranch.manifest.model import Entry, PatchRef
from relbranch.names import CommitRef
from relbranch.repo.mailbox import Mail, read_mails
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class Step:
    entry: Entry
    committer: str
    origin: Origin | None = None
    mails: tuple[Mail, ...] = ()
    """A patch entry has these in place of an origin."""
    backport: str | None = None
    """The commit that the entry's `backported-as` names."""


@dataclass(frozen=True)
class Plan:
    base: str
    steps: tuple[Step, ...]


@contextmanager
def located(place: Place) -> Iterator[None]:
    """Gives an error the line of the manifest that led to it."""
    try:
        yield
    except RelbranchError as error:
        error.place = error.place or place
        raise


def make_plan(workspace: Workspace, lock: Lock | None, *, update: bool) -> Plan:
    manifest, project = workspace.manifest, workspace.project
    with located(manifest.place_of("base" if manifest.base else "branch")):
        base = _base(workspace, None if update else lock)
    counterparts = lock.entries_for(manifest.entries) if lock else [None] * len(manifest.entries)
    is_frozen = bool(lock and not update and lock.upstream == manifest.upstream.text)
    steps: list[Step] = []
    faults: list[RelbranchError] = []
    for entry, locked in zip(manifest.entries, counterparts, strict=True):
        committer = (locked and locked.committer) or project.user_config.identity
        try:
            with located(entry.place):
                steps.append(plan_step(workspace, entry, committer, locked if is_frozen else None))
        except RelbranchError as error:
            if not any(error.message == fault.message for fault in faults):
                faults.append(error)
            # Trying each other entry against a server that is down would only add to the wait.
            if isinstance(error, EnvironmentFault) and not workspace.access.offline:
                break
    if faults:
        raise faults[0] if len(faults) == 1 else SeveralFaults(faults)
    return Plan(base, tuple(steps))


def plan_step(workspace: Workspace, entry: Entry, committer: str, locked: LockedEntry | None = None) -> Step:
    repository, change, frozen = workspace.repository, entry.change, locked and locked.origin
    step = Step(
        entry, committer, backport=entry.backported_as and workspace.project.find_commit(entry.backported_as)
    )
    if entry.skip:
        return step
    if isinstance(change, PatchRef):
        return replace(
            step, mails=tuple(read_mails(workspace.store, workspace.manifest.folder / change.path))
        )
    if isinstance(change, CommitRef):
        if frozen and frozen.changes[-1].commit.startswith(change.commit):
            # The full id can be fetched, and stays unambiguous as history grows.
            change = CommitRef(frozen.changes[-1].commit, change.since)
        return replace(step, origin=commit_origin(repository, change))
    if frozen and (frozen.head or "").startswith(entry.head or ""):
        _ = repository.main
        for each in reversed(frozen.changes):
            workspace.project.find_commit(each.commit)
        return replace(step, origin=frozen)
    return replace(step, origin=pull_origin(repository, change, entry.head))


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
    raise ManifestError(
        f"{manifest.repo} has no branch {manifest.branch}", "check the name, or give a `base` to cut it from"
    )
