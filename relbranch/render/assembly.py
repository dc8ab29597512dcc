"""What `check` and `build` print."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from relbranch.commands.assembly import Assembly
from relbranch.errors import Place
from relbranch.history.changes import Change
from relbranch.history.repository import IndexedRepository
from relbranch.manifest.companions import belongs_to_a_backport
from relbranch.pick.checks.fidelity import difference
from relbranch.pick.result import EntryResult, Status
from relbranch.render.terminal import (
    plain,
    print_error,
    print_table,
    remark,
    say,
    with_details,
)
from relbranch.wording import counted, listed, short, short_ids, tally

if TYPE_CHECKING:
    from rich.text import Text

    from relbranch.commands.build import Build
    from relbranch.commands.check import DryRun

STYLES: dict[Status, str] = {
    "picked": "green",
    "resolved": "cyan",
    "present": "blue",
    "empty": "dim",
    "skipped": "dim",
    "conflict": "bold red",
}


class Remark(NamedTuple):
    label: str
    place: Place
    message: str


def short_ref(result: EntryResult) -> str:
    return short_ids(result.entry.ref)


def outcome(result: EntryResult) -> str:
    """Says in one line what became of an entry."""
    if result.status == "conflict":
        return f"in {listed(result.conflicts, most=3)}"
    if not result.commits:
        return result.evidence or ""
    means = [f"{strategy} in {path}" for pick in result.picks for path, strategy in pick.strategies.items()]
    means += ["as recorded"] if any(pick.record for pick in result.picks) else []
    fidelity = {"adapted": "differs from its source", "partial": "only a part was needed"}.get(
        result.fidelity or ""
    )
    several = counted(len(result.commits), "commit") if len(result.commits) > 1 else None
    names = dict.fromkeys(each.name for each in result.undefined)
    lacking = f"undefined: {listed(names, most=3)}" if names else None
    return "; ".join(filter(None, [several, *means, fidelity, lacking]))


def remarks(assembly: Assembly, *, verbose: bool = False) -> Iterator[Remark]:
    """Gives the warnings and the advice. Advice that a finding repeats is given only for its details."""
    for result in assembly.entries:
        ref, place = short_ref(result), result.entry.place
        yield from (Remark("warning", place, f"{ref}: {warning}") for warning in result.warnings)
        for advice in result.advice:
            details = advice.details if verbose else ()
            is_refused = advice.kind == "reverted" and not result.entry.force and not assembly.ok
            if details or not (is_refused or advice.kind == "prerequisite"):
                yield Remark(
                    "advice", place, f"{ref}: {advice.message}" + "".join(f"\n  {line}" for line in details)
                )
        if verbose and result.not_checked:
            yield Remark("note", place, f"{ref}: names were not checked in {listed(result.not_checked)}")
        if result.entry.temporary and result.status in ("picked", "resolved", "present"):
            yield Remark("temporary", place, f"{ref} is still carried: {result.entry.temporary}")
    yield from (Remark("warning", Place(assembly.manifest.path), warning) for warning in assembly.warnings)


def _print_assembly(assembly: Assembly, verbose: bool) -> None:
    manifest, repository = assembly.manifest, assembly.repository
    say(f"{manifest.branch} of {manifest.repo}, on {short(assembly.base)}\n")
    if assembly.entries:
        print_table(("Entry", "Status", "Change"), (_row(repository, result) for result in assembly.entries))
        say()
    for each in remarks(assembly, verbose=verbose):
        remark(each.label, each.message)
    if verbose:
        _print_differences(assembly)
    summary = tally((result.status for result in assembly.entries), STYLES) or "no entries"
    say(f"{summary}; tree {short(assembly.tree)}" if assembly.complete else summary)


def _row(repository: IndexedRepository, result: EntryResult) -> tuple[Text, ...]:
    status = plain(result.status, STYLES[result.status])
    if result.provisional and not result.entry.skip:
        status.append("\nprovisional", "yellow")
    title = repository.title(result.title_commit) if result.title_commit else ""
    return plain(short_ref(result)), status, with_details(title, outcome(result))


def _print_differences(assembly: Assembly) -> None:
    repository = assembly.repository
    for result in assembly.entries:
        for pick in result.picks:
            if pick.commit and pick.fidelity != "identical":
                remark(pick.fidelity or "", f"{short_ref(result)} differs from its source:")
                source, built = ([repository.trees(each)] for each in (pick.change, Change(pick.commit)))
                lines = difference(repository.store, source, built, ("source", "built"))
                say("\n".join(f"  {line}" for line in lines))


def print_dry_run(run: DryRun, *, verbose: bool) -> None:
    _print_assembly(run.assembly, verbose)
    if run.consumers:
        from relbranch.render.pins import print_consumers  # Slow to import.

        say()
        print_consumers(run.consumers)
    for finding in run.findings:
        print_error(finding)


def print_build(build: Build, *, verbose: bool) -> None:
    assembly, manifest = build.assembly, build.assembly.manifest
    _print_assembly(assembly, verbose)
    for finding in assembly.findings:
        print_error(finding)
    if not assembly.ok:
        say("Nothing was written.", stderr=True)
        return
    verb = "is now" if build.moved_branch else "is already"
    say(f"{manifest.work_branch} {verb} at {short(assembly.head)} in {build.clone}")
    if build.wrote_lock and not belongs_to_a_backport(manifest.path):
        say(f"Wrote {manifest.lock_path}: commit it with the manifest.")
    if not assembly.commits:
        say("There is nothing to pick, so there is nothing to publish.")
