"""Holds a pick that a person is about to resolve or adapt, and makes its record."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from relbranch.conflicts.problems import ProposalProblem
from relbranch.conflicts.records import Record
from relbranch.conflicts.replay import file_records, replay
from relbranch.conflicts.strategies import Strategies
from relbranch.errors import Finding, UsageError
from relbranch.git.store.diffs import is_binary, split_lines
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import changes_between, edit_tree, leaf_at
from relbranch.history.blame import Cause, causes
from relbranch.history.presence.branches import Branch
from relbranch.pick.drafts import Draft, draft_pick
from relbranch.pick.regions import MARKER
from relbranch.pick.result import Pick
from relbranch.pick.series import Entry


@dataclass(frozen=True)
class Proposal:
    """One way to resolve one file."""

    source: str
    entry: TreeEntry | None
    """None deletes the file."""
    warnings: tuple[str, ...] = ()
    """What to know beyond its problems, each as the end of a sentence that starts with "it"."""
    is_own: bool = False
    """It is the person's own work, offered back to them. A record does not call that a proposal."""
    problems: tuple[ProposalProblem, ...] = ()

    @property
    def breaks_the_file(self) -> bool:
        return any(each.breaks_the_file for each in self.problems)

    @property
    def all_warnings(self) -> tuple[str, ...]:
        return (*(each.message for each in self.problems), *self.warnings)

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a record keeps. A build finds the undefined names itself, and a later entry may define them."""
        return (*(each.message for each in self.problems if each.kind != "undefined"), *self.warnings)


class PendingPick:
    def __init__(self, branch: Branch, entry: Entry, pick: Pick, records: Mapping[Path, Record]) -> None:
        """`branch` is as the pick found it, and `records` are those that it was picked with."""
        if not pick.can_be_resolved:
            message = f"{entry.ref} has no conflict that can be opened"
            raise Finding(message, *pick.refusals, place=entry.place)
        self.branch, self.entry, self.pick, self.change = branch, entry, pick, pick.change
        self.repository, self.store = branch.repository, branch.repository.store
        self.records = {path: each for path, each in records.items() if each.source == self.change.key}
        self.causes = functools.cache(self._causes)
        self.draft = self.draft_onto(branch.tree)
        self.conflicts = self.draft.conflicts if pick.status == "conflict" else {}
        """Those that no strategy and no record resolves."""
        self.tree = (
            self.draft.tree if pick.status == "conflict" else self.store.tree_of(pick.commit or pick.onto)
        )
        """Where the person starts: the markers, or else what is built today."""

    def draft_onto(self, tree: str) -> Draft:
        return Strategies(self.repository.merger).resolve(
            self.entry, draft_pick(self.repository, self.change, tree)
        )

    @property
    def title(self) -> str:
        return self.repository.bare_title(self.change.commit)

    @property
    def stale_edits(self) -> set[str]:
        """Gives the files outside the conflict that the pick's stale records edit."""
        stale = self.records.values() if self.pick.status == "conflict" else ()
        edited = {file.path for record in stale for file in record.files if file.kinds is None}
        return edited - self.draft.conflicts.keys()

    def _causes(self, path: str) -> list[Cause]:
        conflict = self.draft.conflicts[path]
        return causes(self.branch, self.change, conflict.path, conflict.sides)

    def untouched(self, path: str) -> Proposal:
        """Gives the file as git leaves it, with its markers."""
        return Proposal("the conflict", leaf_at(self.store, self.draft.tree, path), is_own=True)

    def tree_with(self, chosen: Mapping[str, Proposal]) -> str:
        return edit_tree(self.store, self.tree, {path: proposal.entry for path, proposal in chosen.items()})

    def markers(self, resolved: str) -> dict[str, int]:
        """Gives the line of a leftover marker for each file of a resolved tree that has one."""
        paths = sorted({*self.draft.conflicts, *changes_between(self.store, self.draft.tree, resolved)})
        return {
            path: line
            for path in paths
            if (line := self.marker_in(path, leaf_at(self.store, resolved, path)))
        }

    def marker_in(self, path: str, entry: TreeEntry | None) -> int | None:
        """Gives the line of the first marker beyond those that the pick's own inputs hold, as a test's data may."""
        store, conflict = self.store, self.draft.conflicts.get(path)
        if not entry or not entry.is_file or not store.has(entry.oid) or is_binary(store.blob(entry.oid)):
            return None
        inputs = conflict.sides if conflict else (None, leaf_at(store, self.draft.tree, path), None)
        base, ours, theirs = (
            Counter(split_lines(store.blob(each.oid)) if each and each.is_file else ()) for each in inputs
        )
        allowed = ours | theirs | (ours + theirs - base)
        for number, line in enumerate(split_lines(store.blob(entry.oid)), 1):
            allowed[line] -= 1
            # Outside a conflict, a row of equals signs is a heading's underline.
            if allowed[line] < 0 and MARKER.match(line) and (conflict or not line.startswith(b"=")):
                return number
        return None

    def record(self, resolved: str, offered: Mapping[str, Proposal]) -> Record:
        """Gives the record of a resolved tree. A file that is exactly what was offered for it says so."""
        store = self.store
        earlier = self.records[self.pick.record].files if self.pick.record in self.records else ()
        offered = {
            file.path: Proposal(file.proposal, leaf_at(store, self.tree, file.path), file.warnings)
            for file in earlier
            if file.proposal
        } | dict(offered)
        taken = {
            path: each
            for path, each in offered.items()
            if not each.is_own and each.entry == leaf_at(store, resolved, path)
        }
        files = tuple(
            replace(file, proposal=each.source, warnings=each.remarks)
            if (each := taken.get(file.path))
            else file
            for file in file_records(store, self.draft, resolved)
        )
        if not files:
            raise UsageError(
                f"{self.entry.ref} is as its clean pick, so there is nothing to record",
                "edit it first, or give up with --abort; a record that is no longer wanted can be deleted",
            )
        record = Record(self.change.key, self.entry.ref, store.commit(self.change.commit).subject, files)
        assert replay(store, record, self.draft) == resolved
        return record
