"""What a manifest's entries stand for. The lock answers where it can, so that nothing moves unasked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from relbranch.assemble.lock import Lock, LockedEntry
from relbranch.errors import EnvironmentFault, ManifestError, OutOfReach, Place, RelbranchError, SeveralFaults
from relbranch.history.changes import Origin
from relbranch.history.history import History
from relbranch.history.pulls import commit_origin, pull_origin
from relbranch.manifest.model import Entry, PatchRef
from relbranch.manifest.names import CommitRef
from relbranch.repo.mailbox import Mail, read_mails


@dataclass(frozen=True)
class Step:
    entry: Entry
    committer: str
    origin: Origin | None = None
    mails: tuple[Mail, ...] = ()
    """A patch entry has these in place of an origin."""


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


def make_plan(history: History, lock: Lock | None, *, update: bool) -> Plan:
    manifest, project = history.workspace.manifest, history.workspace.project
    with located(manifest.place_of("base" if manifest.base else "branch")):
        base = _base(history, None if update else lock)
    counterparts = lock.entries_for(manifest.entries) if lock else [None] * len(manifest.entries)
    is_frozen = bool(lock and not update and lock.upstream == manifest.upstream.text)
    steps: list[Step] = []
    faults: list[RelbranchError] = []
    for entry, locked in zip(manifest.entries, counterparts, strict=True):
        committer = (locked and locked.committer) or project.user_config.identity
        try:
            with located(entry.place):
                steps.append(plan_step(history, entry, committer, locked if is_frozen else None))
        except RelbranchError as error:
            if not any(error.message == fault.message for fault in faults):
                faults.append(error)
            # Trying each other entry against a server that is down would only add to the wait.
            if isinstance(error, EnvironmentFault) and not history.workspace.access.offline:
                break
    if faults:
        raise faults[0] if len(faults) == 1 else SeveralFaults(faults)
    return Plan(base, tuple(steps))


def plan_step(history: History, entry: Entry, committer: str, locked: LockedEntry | None = None) -> Step:
    change, frozen = entry.change, locked and locked.origin
    if entry.skip:
        return Step(entry, committer)
    if isinstance(change, PatchRef):
        return Step(
            entry,
            committer,
            mails=tuple(read_mails(history.store, history.workspace.manifest.folder / change.path)),
        )
    if isinstance(change, CommitRef):
        if frozen and frozen.changes[-1].commit.startswith(change.commit):
            # The full id can be fetched, and stays unambiguous as history grows.
            change = CommitRef(frozen.changes[-1].commit, change.since)
        return Step(entry, committer, commit_origin(history, change))
    if frozen and (frozen.head or "").startswith(entry.head or ""):
        _ = history.upstream
        for each in reversed(frozen.changes):
            history.workspace.project.find_commit(each.commit)
        return Step(entry, committer, frozen)
    return Step(entry, committer, pull_origin(history, change, entry.head))


def _base(history: History, lock: Lock | None) -> str:
    workspace = history.workspace
    manifest, asked = workspace.manifest, workspace.manifest.base
    is_id = asked and re.fullmatch(r"[0-9a-fA-F]{7,64}", asked)
    if (
        lock
        and lock.asked_base == (asked or manifest.branch)
        and (not is_id or lock.base.startswith(lock.asked_base.lower()))
    ):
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
