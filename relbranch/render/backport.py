"""A backport as a table, with a row for each branch."""

from __future__ import annotations

from relbranch.release.backport import Backport, BranchBackport
from relbranch.render.assembly import STYLES, outcome, short_ref
from relbranch.render.publishing import print_publication
from relbranch.render.terminal import console, new_table, plain, print_error, say
from relbranch.wording import counted, short, short_ids


def print_backport(backport: Backport) -> None:
    if not backport.branches:
        say("", "", "No label of the pull request asks for a backport.")
        return
    for each in backport.entries:
        console().print(plain(short_ids(each.entry.ref), "bold") + plain(f"  {each.comment}"))
    table = new_table("Branch", "Status", "Result")
    table.columns[1].no_wrap = True
    for name, branch in backport.branches.items():
        status, detail = _row(branch)
        style = next((style for known, style in STYLES.items() if known == status), "bold red")
        table.add_row(plain(name), plain(status, style), plain(detail))
    console().print()
    console().print(table)
    _print_remarks(backport)
    for branch in backport.branches.values():
        if (publication := branch.publication) and (publication.state != "empty" or publication.warnings):
            console().print()
            print_publication(publication, dry_run=False)
    for name, branch in backport.branches.items():
        for error in (
            [branch.error] if branch.error else branch.build.assembly.findings if branch.build else ()
        ):
            say("", "", f"\n{name}", stderr=True)
            print_error(error)
    if any(each.build and not each.build.assembly.complete for each in backport.branches.values()):
        say(
            "next",
            "bold",
            "resolve one conflict, then run this again; other branches reuse it where it holds",
            stderr=True,
        )


def _row(branch: BranchBackport) -> tuple[str, str]:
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
    return next(
        each for each in ("conflict", "resolved", "picked", "present", "empty") if each in found
    ), "\n".join(details)


def _print_remarks(backport: Backport) -> None:
    """A remark that holds for every branch is made once."""
    remarks: dict[tuple[str, str], list[str]] = {}
    for name, branch in backport.branches.items():
        assembly = branch.build.assembly if branch.build else None
        for result in assembly.entries if assembly else ():
            advice = (each.message for each in result.advice if each.kind != "prerequisite")
            for kind, text in [
                *(("warning", each) for each in result.warnings),
                *(("advice", each) for each in advice),
            ]:
                remarks.setdefault((kind, f"{short_ref(result)}: {text}"), []).append(name)
        for warning in assembly.warnings if assembly else ():
            remarks.setdefault(("warning", warning), []).append(name)
    if remarks:
        console().print()
    for (kind, text), names in remarks.items():
        where = "" if len(names) == len(backport.branches) else f"on {', '.join(names)}, "
        say(kind, "bold yellow" if kind == "warning" else "bold cyan", where + text)
