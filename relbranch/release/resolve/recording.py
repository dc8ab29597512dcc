"""Choosing the pick to resolve or adapt, and saving its record."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

from relbranch.conflicts.record_files import load_records, save_record
from relbranch.conflicts.records import Record, record_files, replay
from relbranch.conflicts.strategies import Strategies
from relbranch.errors import Finding, UsageError
from relbranch.history.repository import Repository
from relbranch.names import CommitRef, PullRef
from relbranch.pick.drafts import Draft, draft_pick
from relbranch.pick.result import Pick
from relbranch.pick.series import Entry
from relbranch.release.assembly import Assembly

Target = PullRef | CommitRef | str
"""An entry, one of its commits, or a patch's path."""


@dataclass(frozen=True)
class Recorded:
    entry: str
    path: Path
    conflicts: tuple[str, ...]
    other_edits: tuple[str, ...]
    dropped_edits: tuple[str, ...]
    """Files that a stale record of this pick edited, and this one does not."""
    is_update: bool
    set_aside: tuple[Path, ...] = ()
    """Where the ignored files of the person's folder now are."""


class Job:
    """One pick to resolve or adapt."""

    def __init__(self, repository: Repository, assembly: Assembly, entry: Entry, pick: Pick) -> None:
        if not pick.can_be_resolved:
            raise Finding(
                f"{entry.ref} has no conflict that can be opened", *pick.obstacles, place=entry.place
            )
        self.assembly = assembly
        self.repository, self.store, self.entry, self.pick = repository, repository.store, entry, pick
        self.onto = self.store.tree_of(pick.onto)
        self.draft: Draft = self.draft_onto(self.onto)
        self.is_open = pick.status == "conflict"
        self.shown = self.draft.tree if self.is_open else self.store.tree_of(pick.commit or pick.onto)
        """Where the person starts: the markers, or else what is built today."""

    def draft_onto(self, tree: str) -> Draft:
        draft = draft_pick(self.repository, self.pick.change, tree)
        return Strategies(self.repository.merger).resolve(self.entry, draft)

    @functools.cached_property
    def stale_edits(self) -> set[str]:
        """Files outside the conflict that the pick's stale records edit."""
        records = load_records(self.assembly.manifest.resolutions_path).values() if self.is_open else ()
        files = (file for record in records if record.source == self.pick.change.key for file in record.files)
        return {file.path for file in files if file.kinds is None} - self.draft.conflicts.keys()

    def record(self, resolved: str) -> Recorded:
        files = record_files(self.store, self.draft, resolved)
        if not files:
            raise UsageError(
                f"{self.entry.ref} is as its clean pick, so there is nothing to record",
                "edit it first, or give up with --abort; a record that is no longer wanted can be deleted",
            )
        record = Record(
            self.pick.change.key, self.entry.ref, self.store.commit(self.pick.change.commit).subject, files
        )
        assert replay(self.store, record, self.draft) == resolved
        dropped = tuple(sorted(self.stale_edits - {file.path for file in files}))
        path = save_record(self.assembly.manifest.resolutions_path, record)
        others = tuple(file.path for file in files if file.kinds is None)
        return Recorded(self.entry.ref, path, self.draft.open_paths, others, dropped, self.assembly.is_update)


def choose_job(repository: Repository, assembly: Assembly, edit: Target | None) -> Job | None:
    for result in assembly.entries:
        entry = result.entry
        is_named = edit is not None and edit in (entry.change, entry.ref)
        for pick in reversed(result.picks):
            is_its_commit = isinstance(edit, CommitRef) and pick.change.commit.startswith(edit.commit)
            if pick.status != "present" and (
                is_named or is_its_commit or (edit is None and pick.status == "conflict")
            ):
                if result.provisional:
                    raise Finding(
                        f"a conflict above {entry.ref} is still open",
                        "resolve that one first",
                        place=entry.place,
                    )
                return Job(repository, assembly, entry, pick)
    if edit is None:
        return None
    raise UsageError(
        f"{edit} is not among the picks of {assembly.manifest.path}",
        "name an entry that `check` shows as picked",
    )
