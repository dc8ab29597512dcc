"""A backport as a table, with a row for each branch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relbranch.commands.backport.results import Backport, BranchBackport
from relbranch.render.assembly import STYLES, outcome, remarks, short_ref
from relbranch.render.publish import print_publication
from relbranch.render.terminal import console, plain, print_error, print_table, remark, say
from relbranch.wording import counted, short, short_ids

if TYPE_CHECKING:
    from rich.text import Text


def print_backport(backport: Backport, *, verbose: bool = False) -> None:
    if not backport.branches:
        say("No label of the pull request asks for a backport.")
        return
    for each in backport.entries:
        console().print(plain(short_ids(each.entry.ref), "bold") + plain(f"  {each.comment}"))
    say()
    print_table(("Branch", "Status", "Result"), (_row(*each) for each in backport.branches.items()))
    _print_remarks(backport, verbose)
    for branch in backport.branches.values():
        if (publication := branch.publication) and (publication.state != "empty" or publication.warnings):
            say()
            print_publication(publication, dry_run=False)
    for name, branch in backport.branches.items():
        for error in branch.errors:
            say(f"\n{name}", stderr=True)
            print_error(error)
    if any(each.build and not each.build.assembly.complete for each in backport.branches.values()):
        remark(
            "next",
            "resolve one conflict, then run this again; other branches reuse it where it holds",
            stderr=True,
        )


def _row(name: str, branch: BranchBackport) -> tuple[Text, ...]:
    status, detail = _status(branch)
    style = next((style for known, style in STYLES.items() if known == status), "bold red")
    return plain(name), plain(status, style), plain(detail)


def _status(branch: BranchBackport) -> tuple[str, str]:
    if branch.error or not branch.build:
        return "failed", branch.error.message if branch.error else ""
    assembly = branch.build.assembly
    results, is_single = assembly.entries, len(assembly.entries) == 1
    shown = [each for each in results if each.status == "conflict"] or results
    details = [
        text if is_single else f"{short_ref(each)}: {text}" for each in shown if (text := outcome(each))
    ]
    if assembly.complete and not assembly.ok:
        return "refused", assembly.findings[0].message
    if assembly.ok and assembly.commits:
        built = f"{assembly.manifest.work_branch} at {short(assembly.head)}"
        details.insert(0, built if is_single else f"{built}, {counted(len(assembly.commits), 'commit')}")
    found = {each.status for each in results}
    status = next(each for each in ("conflict", "resolved", "picked", "present", "empty") if each in found)
    return status, "\n".join(details)


def _print_remarks(backport: Backport, verbose: bool) -> None:
    """A remark that holds for every branch is made once."""
    branches: dict[tuple[str, str], list[str]] = {}
    for name, branch in backport.branches.items():
        for each in remarks(branch.build.assembly, verbose=verbose) if branch.build else ():
            branches.setdefault((each.label, each.message), []).append(name)
    if branches:
        say()
    for (label, message), names in branches.items():
        remark(
            label, message if len(names) == len(backport.branches) else f"on {', '.join(names)}, {message}"
        )
