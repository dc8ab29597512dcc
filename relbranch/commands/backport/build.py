"""Writes a manifest for each release branch, and builds it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relbranch.commands.backport.branch import BranchBuilder, is_refused
from relbranch.commands.backport.hints import BackportHints
from relbranch.commands.backport.plan import write_plan
from relbranch.commands.backport.results import Backport, BranchBackport
from relbranch.conflicts.records import Record, load_records
from relbranch.environment import backports_home
from relbranch.errors import Place, RelbranchError, UsageError
from relbranch.files import folder_name, locked
from relbranch.git.clone.clone import FALLBACK_IDENTITY
from relbranch.history.changes import Origin
from relbranch.history.pulls.ranges import plain_title
from relbranch.history.repository import IndexedRepository
from relbranch.history.revisions import ReleaseBranch, change_named, matching_branches
from relbranch.manifest.companions import RESOLUTIONS
from relbranch.manifest.defaults import FILE_NAME
from relbranch.manifest.writer import NewEntry, spelled
from relbranch.names import BadName, CommitRef, PullRef
from relbranch.pick.messages import parse_template
from relbranch.pick.series import MERGE_FORMS, Entry, MergeForm, Ref, look_up
from relbranch.wording import listed, short, short_ids
from relbranch.working_copy import WorkingCopy

_MOST_IN_A_NAME = 3
_LONGEST_TITLE = 256


@dataclass(frozen=True)
class Backporter:
    """Knows what is to be picked. Its methods are told where."""

    copy: WorkingCopy
    refs: Sequence[str]
    message: str | None
    force: str | None
    """The reason to pick what a finding refuses, or else what looks present."""
    merge_form: MergeForm | None = None
    allow_undefined: Sequence[str] = ()
    signoff: bool = False

    @property
    def repository(self) -> IndexedRepository:
        return self.copy.repository(self.refs)

    @functools.cached_property
    def changes(self) -> list[PullRef | CommitRef]:
        return [change_named(self.repository, text) for text in self.refs]

    def options(self) -> list[str]:
        """Gives the options that say how to pick, as they are typed. None holds a local path."""
        given = [("--message", self.message), ("--force-pick", self.force), ("--as", self.merge_form)]
        given += (("--allow-undefined", name) for name in self.allow_undefined)
        return [word for name, value in given if value for word in (name, value)] + [
            "--signoff"
        ] * self.signoff

    def build(self, globs: Sequence[str]) -> Backport:
        """Builds on each branch's tip of today."""
        copy, message = self.copy, self._template()
        if not (globs := globs or copy.defaults.branches):
            raise UsageError("no branch is named", f"give --to GLOB, or list `branches` in {FILE_NAME}")
        if self.merge_form not in (None, *MERGE_FORMS):
            raise UsageError(f"--as cannot be {self.merge_form!r}", "give --as commits or --as merge")
        branches = _without_work_branches(matching_branches(self.repository, globs), globs)
        entries, origins = self._entries()
        label = _label([each.entry.source for each in entries])
        identity = " ".join([copy.repo.identity, *(each.entry.ref for each in entries)])
        folder = backports_home() / folder_name(label, identity)
        sign_off = self.repository.project.user_config.identity if self.signoff else None
        if sign_off == FALLBACK_IDENTITY:
            raise UsageError(
                "--signoff needs your name and address", "set user.name and user.email with `git config`"
            )
        results: dict[str, BranchBackport] = {}
        builders: dict[str, BranchBuilder] = {}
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
                new = replace(
                    new,
                    message=message,
                    pull_request=request,
                    entries=entries,
                    sign_off=sign_off,
                    checks_names=copy.defaults.checks_names,
                )
                workspace = None
                try:
                    manifest = write_plan(new)
                    # What was added to the plan may come from further repositories.
                    added = (each.source for each in manifest.entries if each.change not in origins)
                    repository = copy.repository([*self.refs, *map(spelled, added)], branch.repo)
                    workspace = copy.workspace(manifest, repository)
                    builders[name] = BranchBuilder(workspace, origins, records, BackportHints(self, entries))
                except RelbranchError as error:
                    results[name] = BranchBackport(workspace, error=error)
                advance(1)
            has_refusal = any(is_refused(each) for one in builders.values() for each in one.unforced.entries)
            for name, builder in builders.items():
                results[name] = builder.build(self.force, over_presence=not has_refusal)
        return Backport(entries, {name: results[name] for name in branches})

    def _template(self) -> str | None:
        try:
            return parse_template(self.message) if self.message else self.copy.defaults.message
        except BadName as error:
            raise UsageError(f"--message: {error.message}", error.hint) from None

    def _entries(self) -> tuple[tuple[NewEntry, ...], dict[Ref, Origin]]:
        """A change that cannot be found stops the whole command, before anything is written."""
        repository, entries, origins = self.repository, {}, {}
        for ref in self.changes:
            entry = Entry(
                ref, Place(Path()), merge_form=self.merge_form, allow_undefined=tuple(self.allow_undefined)
            )
            origin = look_up(repository, entry, "", Path()).origin
            assert origin
            if isinstance(ref, CommitRef):
                since = ref.since and repository.project.find_commit(ref.since)
                entry = replace(entry, change=replace(ref, commit=origin.changes[-1].commit, since=since))
            entries[entry.ref] = NewEntry(entry, plain_title(repository, origin.changes[0].commit))
            origins[entry.change] = origin
        return tuple(entries.values()), origins


def _without_work_branches(
    branches: dict[str, ReleaseBranch], globs: Sequence[str]
) -> dict[str, ReleaseBranch]:
    """A pattern such as `*1.2` also matches the work branches of earlier backports."""
    return {
        name: each for name, each in branches.items() if name in globs or not name.startswith("backport/")
    } or branches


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
