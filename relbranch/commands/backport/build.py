"""Writes a manifest for each release branch, and builds it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relbranch.commands.assembly import Assembly, Hints, pick_all, with_findings
from relbranch.commands.backport.results import Backport, BranchBackport
from relbranch.commands.build import Build, write_build
from relbranch.conflicts.records import Record, load_records, save_record
from relbranch.conflicts.replay import Records
from relbranch.environment import backports_home
from relbranch.errors import Place, RelbranchError, UsageError
from relbranch.files import folder_name, locked, write_atomically
from relbranch.history.pulls.ranges import plain_title
from relbranch.history.repository import Repository
from relbranch.history.revisions import ReleaseBranch, change_named, matching_branches
from relbranch.manifest.companions import RESOLUTIONS
from relbranch.manifest.defaults import FILE_NAME
from relbranch.manifest.reader import parse_manifest
from relbranch.manifest.writer import NewEntry
from relbranch.names import BadName, CommitRef, PullRef, as_typed
from relbranch.pick.drafts import draft_pick
from relbranch.pick.messages import parse_template
from relbranch.pick.series import Entry, look_up
from relbranch.wording import listed, short, short_ids
from relbranch.working_copy import WorkingCopy
from relbranch.workspace import Workspace

_MOST_IN_A_NAME = 3
_LONGEST_TITLE = 256


class _BackportHints(Hints):
    if_reverted = "to backport it all the same, give --force-pick REASON"

    def command_to_take(self, prerequisites: Sequence[str], assembly: Assembly, entry: Entry) -> str:
        manifest, refs = assembly.manifest, list[str]()
        for each in assembly.entries:
            refs += map(short, prerequisites) if each.entry == entry else ()
            # One that is listed below has just been named above.
            if not set(each.sources) <= set(prerequisites):
                refs.append(as_typed(each.entry.source, manifest.upstream))
        return shlex.join(["relbranch", "backport", *refs, "--to", manifest.branch])


@dataclass(frozen=True)
class Backporter:
    """Knows what is to be picked. Its methods are told where."""

    copy: WorkingCopy
    refs: Sequence[str]
    message: str | None
    force: str | None
    """The reason to pick what looks present or was reverted."""

    @property
    def repository(self) -> Repository:
        return self.copy.repository(self.refs)

    def build(self, globs: Sequence[str]) -> Backport:
        """Builds on each branch's tip of today."""
        copy = self.copy
        if not (globs := globs or copy.defaults.branches):
            raise UsageError("no branch is named", f"give --to GLOB, or list `branches` in {FILE_NAME}")
        try:
            message = parse_template(self.message) if self.message else copy.defaults.message
        except BadName as error:
            raise UsageError(f"--message: {error.message}", error.hint) from None
        branches = _without_work_branches(matching_branches(self.repository, globs), globs)
        entries = _entries(self.repository, self.refs, self.force)
        label = _label([each.entry.source for each in entries])
        identity = " ".join([copy.repo.identity, *(each.entry.ref for each in entries)])
        folder = backports_home() / folder_name(label, identity)
        results = {}
        with locked(folder), copy.access.progress.task("Backporting", len(branches)) as advance:
            records: dict[Path, Record] = {}
            for each in sorted(folder.glob(f"*{RESOLUTIONS}")):
                records |= load_records(each)
            for name, branch in branches.items():
                path = folder / f"{name.replace('%', '%25').replace('/', '%2F')}.yaml"
                request = {
                    "title": _title(name, entries)[:_LONGEST_TITLE],
                    "branch": f"backport/{label}-to-{name}",
                }
                new = copy.new_manifest(path, name, branch.repo)
                text = str(replace(new, message=message, pull_request=request, entries=entries))
                write_atomically(path, text.encode())
                repository = copy.repository(self.refs, branch.repo)
                results[name] = _build(copy.workspace(parse_manifest(text, path), repository), records)
                advance(1)
        return Backport(entries, results)


def _without_work_branches(
    branches: dict[str, ReleaseBranch], globs: Sequence[str]
) -> dict[str, ReleaseBranch]:
    """A pattern such as `*1.2` also matches the work branches of earlier backports."""
    return {
        name: each for name, each in branches.items() if name in globs or not name.startswith("backport/")
    } or branches


def _entries(repository: Repository, refs: Sequence[str], force: str | None) -> tuple[NewEntry, ...]:
    """A change that cannot be found stops the whole command, before anything is written."""
    entries = {}
    for ref in (change_named(repository, text) for text in refs):
        entry = Entry(ref, Place(Path()), force=force)
        origin = look_up(repository, entry, "", Path()).origin
        assert origin
        if isinstance(ref, CommitRef):
            since = ref.since and repository.project.find_commit(ref.since)
            entry = replace(entry, change=replace(ref, commit=origin.changes[-1].commit, since=since))
        entries[entry.ref] = NewEntry(entry, plain_title(repository, origin.changes[0].commit))
    return tuple(entries.values())


def _label(sources: Sequence[object]) -> str:
    names = [
        str(each.number) if isinstance(each, PullRef) else short(str(each).rpartition("..")[2])
        for each in sources
    ]
    if len(names) > _MOST_IN_A_NAME:
        return folder_name("-".join(names[: _MOST_IN_A_NAME - 1]), " ".join(names))
    return "-".join(names)


def _title(branch: str, entries: Sequence[NewEntry]) -> str:
    if len(entries) == 1 and ".." not in entries[0].entry.ref:
        return f"[{branch}] {entries[0].comment}"
    return f"[{branch}] Backport {listed(short_ids(each.entry.ref) for each in entries)}"


def _build(workspace: Workspace, records: dict[Path, Record]) -> BranchBackport:
    try:
        assembly = pick_all(workspace, update=True)
        while records and _copy_a_record(assembly, records):
            assembly = pick_all(workspace, update=True)
        assembly = with_findings(workspace, assembly, _BackportHints())
        if not assembly.commits and assembly.complete:
            # The branch is left alone, so that upstream has reverted the change stops nothing.
            return BranchBackport(workspace, Build(replace(assembly, findings=())))
        return BranchBackport(workspace, write_build(workspace, assembly) if assembly.ok else Build(assembly))
    except RelbranchError as error:
        return BranchBackport(workspace, error=error)


def _copy_a_record(assembly: Assembly, records: dict[Path, Record]) -> bool:
    """Takes over another branch's resolution of the first open conflict, if it replays exactly."""
    repository, folder = assembly.repository, assembly.manifest.resolutions_path
    others = {
        path: each for path, each in records.items() if path.parent != folder and not each.is_adaptation
    }
    for result in assembly.entries:
        if result.status == "conflict" and (pick := result.picks[-1]).can_be_resolved:
            draft = draft_pick(repository, pick.change, repository.store.tree_of(pick.onto))
            path = Records(repository.store, others).resolve(result.entry, draft).record
            if path and others[path] not in load_records(folder).values():
                save_record(folder, others[path])
                return True
    return False
