"""An assembly as a table."""

from __future__ import annotations

from collections import Counter

from relbranch.git.store import Store
from relbranch.history.repository import Repository
from relbranch.pick.fidelity import difference_from_source
from relbranch.pick.result import EntryResult, Status
from relbranch.release.assembly import Assembly
from relbranch.release.build import Build
from relbranch.render.terminal import console, new_table, plain, print_error, say
from relbranch.wording import counted, listed, short, short_ids

STYLES: dict[Status, str] = {
    "picked": "green",
    "resolved": "cyan",
    "present": "blue",
    "empty": "dim",
    "skipped": "dim",
    "conflict": "bold red",
}


def short_ref(result: EntryResult) -> str:
    return short_ids(result.entry.ref)


def outcome(result: EntryResult) -> str:
    """One line on what became of an entry."""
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
    return "; ".join(filter(None, [several, *means, fidelity]))


def print_assembly(assembly: Assembly, repository: Repository, *, verbose: bool = False) -> None:
    manifest = assembly.manifest
    say("", "", f"{manifest.branch} of {manifest.repo}, on {short(assembly.base)}\n")
    table = new_table("Entry", "Status", "Change")
    table.columns[1].no_wrap = True
    for result in assembly.entries:
        picks = result.picks
        text = plain(repository.title(picks[0].change.commit) if picks else "")
        if detail := outcome(result):
            text.append("\n" if picks else "").append(plain(detail, "dim"))
        status = plain(result.status, STYLES[result.status])
        if result.provisional and not result.entry.skip:
            status.append("\nprovisional", "yellow")
        table.add_row(plain(short_ref(result)), status, text)
    if assembly.entries:
        console().print(table)
        console().print()
    print_remarks(assembly, verbose)
    if verbose:
        _print_differences(assembly, repository.store)
    tally = Counter(result.status for result in assembly.entries)
    summary = ", ".join(f"{tally[status]} {status}" for status in STYLES if status in tally) or "no entries"
    say("", "", f"{summary}; tree {short(assembly.tree)}" if assembly.complete else summary)


def print_remarks(assembly: Assembly, verbose: bool) -> None:
    for result in assembly.entries:
        ref = short_ref(result)
        for warning in result.warnings:
            say("warning", "bold yellow", f"{ref}: {warning}")
        for advice in result.advice:
            is_in_a_finding = advice.kind == "prerequisite" or (
                advice.kind == "reverted" and not result.entry.force
            )
            if not is_in_a_finding or (verbose and advice.details):
                say("advice", "bold cyan", f"{ref}: {advice.message}")
            if verbose and advice.details:
                say("", "", "\n".join(f"  {line}" for line in advice.details))
        if result.entry.temporary and result.status in ("picked", "resolved", "present"):
            say("temporary", "bold", f"{ref} is still carried: {result.entry.temporary}")
    for warning in assembly.warnings:
        say("warning", "bold yellow", warning)


def _print_differences(assembly: Assembly, store: Store) -> None:
    for result in assembly.entries:
        for pick in result.picks:
            if pick.commit and pick.fidelity != "identical":
                say(pick.fidelity or "", "bold", f"{short_ref(result)} differs from its source:")
                say("", "", "\n".join(f"  {line}" for line in difference_from_source(store, pick)))


def print_build(build: Build) -> None:
    assembly, manifest = build.assembly, build.assembly.manifest
    for finding in assembly.findings:
        print_error(finding)
    if not assembly.ok:
        say("", "", "Nothing was written.", stderr=True)
        return
    verb = "is now" if build.moved_branch else "is already"
    say("", "", f"{manifest.work_branch} {verb} at {short(assembly.head)} in {build.clone}")
    if build.wrote_lock:
        say("", "", f"Wrote {manifest.lock_path}: commit it with the manifest.")
    if not assembly.commits:
        say("", "", "There is nothing to pick, so there is nothing to publish.")
