"""`add`: new entries for a manifest, without repeats."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from relbranch.errors import ManifestError, RelbranchError, SeveralFaults
from relbranch.git.project import Access
from relbranch.manifest.editing import NewEntry, append_entries
from relbranch.manifest.model import Manifest
from relbranch.names import CommitRef, PullRef
from relbranch.pick.series import Entry
from relbranch.release.series import step_of
from relbranch.workspace import open_workspace


def add(
    manifest: Manifest,
    changes: Sequence[PullRef | CommitRef],
    group: str | None,
    access: Access,
    clone: Path | None,
) -> list[NewEntry]:
    """Only local copies are consulted, for titles and for one change under two names. `check` does the rest."""
    everything = manifest.with_also(changes)
    wanted = everything.entries[len(manifest.entries) :]
    sources: dict[str, set[str]] = {}
    titles: dict[str, str] = {}
    with (
        suppress(RelbranchError),
        open_workspace(everything, replace(access, offline=True), clone) as workspace,
    ):
        repository = workspace.repository
        for entry in everything.entries:
            with suppress(RelbranchError):
                if origin := step_of(workspace, replace(entry, skip=None), "").origin:
                    sources[entry.ref] = {change.commit for change in origin.changes}
                    titles[entry.ref] = repository.bare_title(origin.changes[0].commit)
    faults = [
        _repeat(entry, earlier)
        for position, entry in enumerate(wanted, len(manifest.entries))
        if (
            earlier := next(
                (each for each in everything.entries[:position] if _covers(each, entry, sources)), None
            )
        )
    ]
    if faults:
        raise SeveralFaults(faults)
    for entry in wanted:
        if entry.ref not in sources:
            access.progress.note(f"{entry.ref} is in no local copy: `relbranch check` will look for it")
    added = [NewEntry(change, titles.get(str(change), "")) for change in changes]
    append_entries(manifest.path, added, group)
    return added


def _covers(earlier: Entry, new: Entry, sources: dict[str, set[str]]) -> bool:
    one, other = earlier.change, new.change
    if isinstance(one, CommitRef) and isinstance(other, CommitRef) and not (one.since or other.since):
        return one.commit.startswith(other.commit) or other.commit.startswith(one.commit)
    return one == other or (new.ref in sources and sources[new.ref] <= sources.get(earlier.ref, set()))


def _repeat(new: Entry, earlier: Entry) -> ManifestError:
    if not earlier.place.line:
        return ManifestError(f"{new.ref} is given twice", "nothing was added: give it once")
    alias = f", as {earlier.ref}" if earlier.ref != new.ref else ""
    hint = "remove its `skip` to pick it" if earlier.skip else "leave it out"
    return ManifestError(
        f"{new.ref} is already listed{alias}", f"nothing was added: {hint}", place=earlier.place
    )
