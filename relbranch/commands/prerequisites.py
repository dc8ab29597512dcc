"""Lists above an entry what it needs: the commits that clear its conflict, and those that bring its names."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from relbranch.commands.assembly import Assembly, pick_all, with_names
from relbranch.errors import Place
from relbranch.history.changes import Change
from relbranch.history.prerequisites import MOST_PREREQUISITES
from relbranch.history.pulls.ranges import entry_name
from relbranch.manifest.editor import with_entries_before, with_entry_moved_up
from relbranch.manifest.reader import parse_manifest
from relbranch.manifest.writer import NewEntry
from relbranch.pick.advice import explain_conflict
from relbranch.pick.series import Entry
from relbranch.workspace import Workspace

_MOST_ROUNDS = 8


@dataclass(frozen=True)
class EditedManifest:
    text: str
    is_update: bool
    """It is picked as by `build --update`, and not as its lock says."""
    added: tuple[NewEntry, ...] = ()
    moved: tuple[str, ...] = ()
    """Entries that were listed below one that needs them."""


def with_prerequisites(
    workspace: Workspace, text: str, refs: Collection[str], *, update: bool = False
) -> EditedManifest:
    """Adds only what is proved to help, by picking it. Notes say which of the entries are left as they were."""
    edited = _without_conflicts(workspace, EditedManifest(text, update), refs)
    wanted = {*refs, *(each.entry.ref for each in edited.added)}
    for result in with_names(_picked(workspace, edited)).entries:
        ref = result.entry.ref
        if ref in refs and result.status == "conflict":
            workspace.progress.note(f"{ref} conflicts, and no earlier commits were found that clear it")
        elif ref in wanted and result.undefined:
            if mended := _with_suppliers(workspace, edited, ref):
                edited = mended
            else:
                workspace.progress.note(
                    f"{ref} uses names that the branch lacks, and no commits were found that mend it"
                )
    workspace.repository.answers.save()
    return edited


def _picked(workspace: Workspace, edited: EditedManifest) -> Assembly:
    return pick_all(
        workspace.with_manifest(parse_manifest(edited.text, workspace.manifest.path)), update=edited.is_update
    )


def _with_commit(workspace: Workspace, edited: EditedManifest, commit: str, position: int) -> EditedManifest:
    repository, path = workspace.repository, workspace.manifest.path
    new = NewEntry(Entry(entry_name(repository, Change(commit)), Place(path)), repository.bare_title(commit))
    if any(each.change == new.entry.change for each in parse_manifest(edited.text, path).entries):
        return edited  # It is listed with `skip`, or with another `head`, and that is a person's decision.
    text = with_entries_before(edited.text, path, [new], position)
    return replace(edited, text=text, added=(*edited.added, new))


def _without_conflicts(workspace: Workspace, edited: EditedManifest, refs: Collection[str]) -> EditedManifest:
    """Takes one conflict at a time, since what one entry needs may serve the next."""
    tried: set[Change] = set()
    while True:
        assembly = _picked(workspace, edited)
        conflicts = (
            (position, each)
            for position, each in enumerate(assembly.entries)
            if each.status == "conflict" and each.entry.ref in refs and each.picks[-1].change not in tried
        )
        if not (conflict := next(conflicts, None)):
            return edited
        position, result = conflict
        tried.add(result.picks[-1].change)
        advice = explain_conflict(workspace.repository, assembly, result).advice
        below = list(assembly.entries[position + 1 :])
        for commit in (commit for each in advice if each.kind == "prerequisite" for commit in each.commits):
            before = edited
            if later := next((each for each in below if commit in each.sources), None):
                source = position + 1 + below.index(later)
                text = with_entry_moved_up(edited.text, workspace.manifest.path, source, position)
                edited = replace(edited, text=text, moved=(*edited.moved, later.entry.ref))
                below.remove(later)
            elif not any(commit in each.sources for each in assembly.entries[conflict[0] + 1 :]):
                edited = _with_commit(workspace, edited, commit, position)
            position += edited is not before


def _with_suppliers(workspace: Workspace, edited: EditedManifest, ref: str) -> EditedManifest | None:
    """A supplier may conflict, or lack names itself. Gives None unless all of that comes to an end."""
    from relbranch.pick.undefined import suppliers_of  # Slow to import.

    repository, start = workspace.repository, len(edited.added)
    were_in_conflict = None
    for _ in range(_MOST_ROUNDS):
        entries, new = (
            with_names(_picked(workspace, edited)).entries,
            {each.entry.ref for each in edited.added[start:]},
        )
        in_conflict = {each.entry.ref for each in entries if each.status == "conflict"}
        were_in_conflict = in_conflict if were_in_conflict is None else were_in_conflict
        if in_conflict - were_in_conflict or any(each.problems for each in entries if each.entry.ref in new):
            return None
        group = [each for each in entries if each.entry.ref in {ref, *new}]
        if not (lacking := [name for each in group for name in each.undefined]):
            return edited
        if not all(each.supplied_by for each in lacking) or len(new) > MOST_PREREQUISITES:
            return None
        before = edited
        # The newest goes in first, so that the positions of the others still hold.
        for commit in reversed(suppliers_of(repository, lacking)):
            if not any(commit in each.sources for each in entries):
                later = (
                    each
                    for each in group
                    if any(repository.index.contains(one, commit) for one in each.sources)
                )
                edited = _with_commit(workspace, edited, commit, entries.index(next(later, group[-1])))
        if edited is before:
            return None
        edited = _without_conflicts(workspace, edited, {each.entry.ref for each in edited.added[start:]})
    return None
