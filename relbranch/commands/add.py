"""`add`: new entries for a manifest, without repeats and each where it applies."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from relbranch.commands import prerequisites
from relbranch.commands.series import origin_of
from relbranch.errors import ManifestError, Place, RelbranchError, SeveralFaults, UsageError
from relbranch.files import decode_text, locked, read_input
from relbranch.git.remotes.project import Access
from relbranch.history.revisions import change_named
from relbranch.manifest.editor import edit_manifest, with_entries, with_entries_before
from relbranch.manifest.model import Manifest
from relbranch.manifest.reader import parse_manifest, read_manifest
from relbranch.manifest.writer import NewEntry
from relbranch.names import BadName, CommitRef, PullRef, parse_change
from relbranch.pick.result import EntryResult
from relbranch.pick.series import Entry
from relbranch.workspace import Workspace, open_workspace


@dataclass(frozen=True)
class Added:
    manifest: Path
    entries: tuple[NewEntry, ...]
    moved: tuple[str, ...] = ()
    """Entries that were listed below one that needs them."""
    ok: ClassVar = True

    def to_json(self) -> dict[str, Any]:
        added = [each.entry.ref for each in self.entries]
        return {"ok": True, "manifest": str(self.manifest), "added": added, "moved": list(self.moved)}


def add(
    path: Path,
    refs: Sequence[str],
    access: Access,
    clone: Path | None,
    *,
    group: str | None = None,
    before: str | None = None,
    with_prerequisites: bool = False,
    may_be_listed: bool = False,
) -> Added:
    """Without prerequisites, only local copies are consulted: for titles, and for one change under two names."""
    if group and before:
        raise UsageError("--before puts the entries in that entry's group", "drop --group")
    with locked(path):
        manifest = read_manifest(path)
        changes = [_named(manifest, ref, access, clone) for ref in refs]
        wanted = [Entry(change, Place(path)) for change in changes]
        known = _Known(manifest, wanted, replace(access, offline=True), clone)
        new = known.new_among(wanted, may_be_listed=may_be_listed or with_prerequisites)
        text = decode_text(read_input(path, "manifest"), path)
        if before:
            text = with_entries_before(text, path, new, known.position_of(before))
        elif new:
            text = with_entries(text, path, new, group)
        added = Added(path, tuple(new))
        if with_prerequisites:
            with open_workspace(parse_manifest(text, path), access, clone) as workspace:
                needing = {(known.listed_as(entry) or entry).ref for entry in wanted}
                edited = prerequisites.with_prerequisites(workspace, text, needing)
            text, added = edited.text, Added(path, (*edited.added, *new), edited.moved)
        else:
            for each in new:
                if not each.comment:
                    access.progress.note(
                        f"{each.entry.ref} is in no local copy: `relbranch check` will look for it"
                    )
        edit_manifest(path, lambda _: text)
    return added


def add_prerequisites(workspace: Workspace, result: EntryResult, *, update: bool = False) -> Added:
    """Lists what an entry needs, above it. The workspace's manifest is then out of date."""
    path = workspace.manifest.path
    with locked(path):
        text = decode_text(read_input(path, "manifest"), path)
        edited = prerequisites.with_prerequisites(workspace, text, {result.entry.ref}, update=update)
        edit_manifest(path, lambda _: edited.text)
    return Added(path, edited.added, edited.moved)


def _named(manifest: Manifest, text: str, access: Access, clone: Path | None) -> PullRef | CommitRef:
    """A range may have branch and tag names, which are written down as ids since they move."""
    if ".." not in text:
        return _parsed(manifest, text)
    with suppress(UsageError):
        return _parsed(manifest, text)
    with open_workspace(manifest, access, clone) as workspace:
        return change_named(workspace.repository, text)


def _parsed(manifest: Manifest, text: str) -> PullRef | CommitRef:
    try:
        return parse_change(text.strip(), manifest.upstream, manifest.repo)
    except BadName as error:
        raise UsageError(error.message, error.hint) from None


class _Known:
    """What local copies tell of the listed entries and of the wanted ones."""

    def __init__(
        self, manifest: Manifest, wanted: Sequence[Entry], access: Access, clone: Path | None
    ) -> None:
        self._manifest = manifest
        self._sources: dict[str, set[str]] = {}
        self._titles: dict[str, str] = {}
        others = [each.change.repo for each in wanted if isinstance(each.change, PullRef | CommitRef)]
        with (
            suppress(RelbranchError),
            open_workspace(manifest, access, clone, filter(None, others)) as workspace,
        ):
            for entry in (*manifest.entries, *wanted):
                if not entry.is_revert and (origin := origin_of(workspace, entry)):
                    self._sources[entry.ref] = {change.commit for change in origin.changes}
                    self._titles[entry.ref] = workspace.repository.bare_title(origin.changes[0].commit)

    def listed_as(self, entry: Entry) -> Entry | None:
        return next((each for each in self._manifest.entries if self._covers(each, entry)), None)

    def new_among(self, wanted: Sequence[Entry], *, may_be_listed: bool) -> list[NewEntry]:
        new: list[Entry] = []
        faults = []
        for entry in wanted:
            if earlier := self.listed_as(entry):
                faults += [] if may_be_listed else [_already_listed(entry, earlier)]
            elif any(self._covers(each, entry) for each in new):
                faults.append(ManifestError(f"{entry.ref} is given twice", "nothing was added: give it once"))
            else:
                new.append(entry)
        if faults:
            raise SeveralFaults(faults)
        return [NewEntry(entry, self._titles.get(entry.ref, "")) for entry in new]

    def position_of(self, text: str) -> int:
        entries = self._manifest.entries
        found = next((each for each in entries if each.ref == text), None)
        if found := found or self.listed_as(Entry(_parsed(self._manifest, text), Place(self._manifest.path))):
            return entries.index(found)
        raise UsageError(
            f"--before: {text} is not listed in {self._manifest.path}", "name one of its entries"
        )

    def _covers(self, earlier: Entry, new: Entry) -> bool:
        one, other, sources = earlier.change, new.change, self._sources
        if isinstance(one, CommitRef) and isinstance(other, CommitRef) and not (one.since or other.since):
            return one.commit.startswith(other.commit) or other.commit.startswith(one.commit)
        return one == other or (new.ref in sources and sources[new.ref] <= sources.get(earlier.ref, set()))


def _already_listed(new: Entry, earlier: Entry) -> ManifestError:
    alias = f", as {earlier.ref}" if earlier.ref != new.ref else ""
    hint = "remove its `skip` to pick it" if earlier.skip else "leave it out"
    return ManifestError(
        f"{new.ref} is already listed{alias}", f"nothing was added: {hint}", place=earlier.place
    )
