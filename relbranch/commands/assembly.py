"""From a manifest to an assembly. Nothing is written outside the cache."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from relbranch.commands.findings import MANIFEST_HINTS, Hints, findings_of
from relbranch.commands.series import origin_of, series_of
from relbranch.conflicts.records import Record, load_records
from relbranch.conflicts.replay import Records
from relbranch.conflicts.strategies import Strategies
from relbranch.errors import Finding, Place, RelbranchError, fault_json, located
from relbranch.hints import manifest_command
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository
from relbranch.manifest.companions import orphans
from relbranch.manifest.lock import differences, lock_of, read_lock
from relbranch.manifest.model import Manifest
from relbranch.pick.advice import advise, explain_conflict
from relbranch.pick.checks.local_drivers import with_local_drivers
from relbranch.pick.drafts import Resolver
from relbranch.pick.engine import pick
from relbranch.pick.result import EntryResult, PickResult, Reason
from relbranch.pick.series import Entry, Series, Step
from relbranch.wording import listed
from relbranch.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Assembly(PickResult):
    """A manifest's picks, with what stops their build."""

    manifest: Manifest
    repository: IndexedRepository
    """It can be read only while the run lasts."""
    findings: tuple[Finding, ...] = ()
    """What stops a build: conflicts, reverted sources, problems, undefined names, a stale lock."""
    unused_records: tuple[Path, ...] = ()
    lock_differences: tuple[str, ...] = ()
    """How the stored lock differs from this result."""
    warnings: tuple[str, ...] = ()
    is_update: bool = False
    """PRs and the default base were resolved afresh."""

    @property
    def ok(self) -> bool:
        return not self.findings

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "manifest": str(self.manifest.path),
            "base": self.base,
            "head": self.head if self.complete else None,
            "tree": self.tree if self.complete else None,
            "branch": self.manifest.work_branch,
            "entries": [result.to_json() for result in self.entries],
            "findings": [fault_json(finding) for finding in self.findings],
            "warnings": list(self.warnings),
            "unused_records": list(map(str, self.unused_records)),
            "lock_differences": list(self.lock_differences),
        }


def assemble(workspace: Workspace, *, update: bool = False, locked: bool = False) -> Assembly:
    """With `update`, PRs and the default base are resolved afresh. With `locked`, a stale lock is a finding."""
    assembly = with_findings(workspace, pick_all(workspace, update=update))
    if locked and assembly.lock_differences:
        return replace(assembly, findings=(*assembly.findings, stale_lock(assembly)))
    return assembly


def with_findings(workspace: Workspace, assembly: Assembly, hints: Hints = MANIFEST_HINTS) -> Assembly:
    """Adds advice, findings and warnings to the picks."""
    repository, assembly = workspace.repository, with_names(assembly)
    picked = [each for each in assembly.entries if not each.entry.is_revert]
    taken = {
        source for each in picked for source in (*each.sources, *(pick.change.commit for pick in each.picks))
    }
    entries = []
    for result in assembly.entries:
        with located(result.entry.place):
            entries.append(_with_advice(workspace, assembly, result, taken))
    entries = [with_local_drivers(repository, result) for result in entries]
    repository.answers.save()
    findings = tuple(finding for result in entries for finding in findings_of(assembly, result, hints))
    warnings = tuple(_warnings(assembly))
    return replace(assembly, entries=tuple(entries), findings=findings, warnings=warnings)


def with_names(assembly: Assembly) -> Assembly:
    if not (assembly.manifest.checks_names and assembly.commits):
        return assembly
    from relbranch.pick.undefined import with_undefined_names  # Slow to import.

    return replace(assembly, entries=with_undefined_names(assembly.repository, assembly))


def _with_advice(
    workspace: Workspace, assembly: Assembly, result: EntryResult, taken: set[str]
) -> EntryResult:
    repository, entry = workspace.repository, result.entry
    if entry.is_revert:
        return result
    if entry.skip:
        return replace(result, reasons=tuple(_skipped_in_vain(workspace, assembly.base, entry)))
    explained = explain_conflict(repository, assembly, result) if result.status == "conflict" else result
    advised = advise(repository, assembly, explained, command_for("build", assembly.manifest, update=True))
    # Where the release takes upstream's revert too, it ends as upstream does.
    return replace(
        advised,
        advice=tuple(
            each for each in advised.advice if each.kind != "reverted" or not taken.issuperset(each.commits)
        ),
    )


def _skipped_in_vain(workspace: Workspace, base: str, entry: Entry) -> Iterator[Reason]:
    with suppress(RelbranchError):
        if origin := origin_of(workspace, entry):
            verdict = presence_of_all(Branch(workspace.repository, base), origin.changes)
            if verdict.status == "present":
                statement = f"it is skipped, but the branch has it ({verdict.evidence})"
                yield Reason("skipped-but-present", statement, "a `revert` entry would take it out")


def pick_all(workspace: Workspace, *, update: bool = False, base: str | None = None) -> Assembly:
    """Gives the picks alone, with no advice and no findings. `base` stands in for the manifest's."""
    series = series_of(workspace, read_lock(workspace.manifest), update=update)
    series = replace(series, base=workspace.project.find_commit(base)) if base else series
    return pick_series(workspace, series, update=update)


def pick_series(workspace: Workspace, series: Series, *, update: bool) -> Assembly:
    """Picks the manifest's series with its records."""
    manifest, repository = workspace.manifest, workspace.repository
    lock, records = read_lock(manifest), load_records(manifest.resolutions_path)
    series = replace(series, steps=tuple(as_recorded(repository, step, records) for step in series.steps))
    picked = pick(repository, series, resolvers_for(repository, records))
    assembly = Assembly(
        picked.base,
        picked.base_tree,
        picked.entries,
        manifest=manifest,
        repository=repository,
        is_update=update,
    )
    if not assembly.complete:
        return assembly
    used = {each.record for result in assembly.entries for each in result.picks}
    unused = tuple(path for path in records if path not in used)
    return replace(
        assembly,
        unused_records=unused,
        lock_differences=tuple(differences(lock, lock_of(manifest, assembly))),
    )


def as_recorded(repository: IndexedRepository, step: Step, records: Mapping[Path, Record]) -> Step:
    """A merge that was resolved as one commit is still picked so."""
    merges = step.origin.changes if step.origin and records else ()
    sources = {record.source for record in records.values()}
    is_whole = any(
        change.key in sources and repository.store.commit(change.commit).is_merge for change in merges
    )
    return replace(step, keeps_merges_whole=True) if is_whole else step


def resolvers_for(repository: IndexedRepository, records: Mapping[Path, Record]) -> list[Resolver]:
    return [Strategies(repository.merger), Records(repository.store, records)]


def command_for(name: str, manifest: Manifest, *arguments: str, update: bool = False) -> str:
    return manifest_command(name, manifest.path, *arguments, *["--update"] * update)


def stale_lock(assembly: Assembly) -> Finding:
    manifest = assembly.manifest
    return Finding(
        f"the lock is {'stale' if manifest.lock_path.exists() else 'missing'}: {listed(assembly.lock_differences)}",
        f"run `{command_for('build', manifest)}`, and commit {manifest.lock_path.name}",
        place=Place(manifest.path),
    )


def _warnings(assembly: Assembly) -> Iterator[str]:
    manifest, repository = assembly.manifest, assembly.repository
    if not repository.main and any(result.sources for result in assembly.entries):
        yield f"reverts and follow-ups were not checked: the main branch of {manifest.upstream} is in no local copy"
    elif repository.main and repository.index.is_shallow(repository.main):
        yield f"reverts and follow-ups may be missed: the history of {manifest.upstream} is cut short"
    keys = {each.change.key for result in assembly.entries for each in result.picks if not each.record}
    for folder in orphans(manifest.path, manifest.resolutions_path):
        with suppress(RelbranchError):
            if any(record.source in keys for record in load_records(folder).values()):
                yield (
                    f"{folder} has records for these entries and no manifest of its own: if this one was renamed, "
                    f"rename that to {manifest.resolutions_path.name}, and its lock to {manifest.lock_path.name}"
                )
    yield from (f"the record {path} is unused, and can be deleted" for path in assembly.unused_records)
