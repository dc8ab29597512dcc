"""Prints what `resolve` did, what it proposes, and what to do next."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from relbranch.commands.assembly import command_for
from relbranch.commands.resolve.results import Aborted, Clean, FileReview, Opened, Proposed, Recorded
from relbranch.conflicts.pending import Proposal
from relbranch.conflicts.records import RecordHunk
from relbranch.git.process import decode
from relbranch.manifest.companions import belongs_to_a_backport
from relbranch.manifest.model import Manifest
from relbranch.pick.result import Advice
from relbranch.render.terminal import console, plain, remark, say
from relbranch.wording import counted, listed

if TYPE_CHECKING:
    from rich.text import Text

ResolveResult = Clean | Opened | Proposed | Recorded | Aborted

_STYLES = {"+": "green", "-": "red", " ": "", "@": "cyan"}
_MOST_LINES = 200


def print_result(manifest: Manifest, result: ResolveResult) -> None:
    if isinstance(result, Opened):
        print_opened(result)
    elif isinstance(result, Proposed):
        _print_proposed(result)
    elif isinstance(result, Recorded):
        print_recorded(result)
        say(f"Next: {step_after_resolving(manifest, update=result.is_update)}")
    elif isinstance(result, Aborted):
        say(f"Discarded {result.folder}")
    else:
        say("Nothing conflicts. To adapt a clean pick, name it with --edit.")


def step_after_resolving(manifest: Manifest, *, update: bool) -> str:
    if belongs_to_a_backport(manifest.path):
        return "run the same `relbranch backport` command again"
    return command_for("build", manifest, update=update)


def print_opened(opened: Opened) -> None:
    command = opened.command
    for refusal in opened.refusals:
        remark("note", refusal)
    lines = [
        f"{opened.entry} is open in",
        f"  {shlex.quote(str(opened.folder))}",
        *(f"conflict ({', '.join(kinds)}): {path}" for path, kinds in opened.conflicts.items()),
        "",
        f"Edit the files there{', or run `git mergetool`' if opened.conflicts else ''}. Then, from here:",
        f"  {command} --continue",
        f"  {command} --abort     (to discard the work)",
    ]
    say("\n".join(lines))


def print_recorded(recorded: Recorded) -> None:
    reminder = "" if belongs_to_a_backport(recorded.path) else ": commit it with the manifest"
    say(f"Recorded {recorded.entry} in {recorded.path}{reminder}.")
    for path, source in recorded.proposals.items():
        say(f"  {path}: {source}")
    if recorded.conflicts and recorded.other_edits:
        remark("note", f"it also edits {listed(recorded.other_edits)}, which did not conflict")
    for warning in recorded.warnings:
        remark("warning", warning)


def _print_proposed(proposed: Proposed) -> None:
    console().print(plain(f"{proposed.entry} {proposed.subject}", "bold"), soft_wrap=True)
    print_context(proposed.prerequisites, proposed.refusals)
    for file in proposed.files:
        print_heading(file)
        for number, each in enumerate(file.proposals, 1):
            outcome = {None: "", True: " (passes)", False: " (does not pass)"}[each.passed]
            console().print(plain(f"\n{number}. {each.proposal.source}{outcome}", "bold"), soft_wrap=True)
            console().print(
                diff_text(each.diff, file.original, is_deleted=each.content is None), soft_wrap=True
            )
            print_problems(each.proposal)
    command = proposed.command
    broken = (
        file for file in proposed.files if file.proposals and file.proposals[0].proposal.breaks_the_file
    )
    if choices := [f"{file.path}={min(len(file.proposals), 2)}" for file in broken]:
        say(f"\nChoose by number:       {command} --accept {shlex.join(choices)}")
    elif several := next((file for file in proposed.files if len(file.proposals) > 1), None):
        say(f"\nTake each file's first: {command} --accept")
        say(f"Or choose:              {command} --accept {shlex.quote(f'{several.path}=2')}")
    elif proposed.files:
        say(f"\nTake it:                {command} --accept")
    say(f"Or edit by hand:        {command} --open")


def print_problems(proposal: Proposal) -> None:
    for problem in proposal.problems:
        remark(
            "problem" if problem.breaks_the_file else "warning",
            f"it {problem.message}",
            style="red" if problem.breaks_the_file else None,
        )
    for warning in proposal.warnings:
        remark("warning", f"it {warning}")


def print_context(prerequisites: Advice | None, refusals: Sequence[str]) -> None:
    for note in (*refusals, *([prerequisites.message] if prerequisites else [])):
        remark("note", note)


def print_heading(file: FileReview, position: str = "") -> None:
    console().print(
        plain(f"\n{file.path}", "bold cyan").append(f" ({', '.join(file.kinds)}){position}", "not bold dim"),
        soft_wrap=True,
    )
    for cause in file.causes:
        remark("why", cause)


def diff_text(hunks: Sequence[RecordHunk], other: Sequence[RecordHunk], *, is_deleted: bool = False) -> Text:
    """Leaves out the hunks that the other diff has too, unless there are no others."""

    def edits(hunk: RecordHunk) -> RecordHunk:
        return tuple(line for line in hunk if line[0] != " ")

    shared = set(map(edits, other))
    shown = [hunk for hunk in hunks if edits(hunk) not in shared] or hunks
    lines = [line for hunk in shown for line in (("@", b"@"), *hunk)][1:]
    notes = [
        f"and {counted(len(lines) - _MOST_LINES, 'more line')}" if len(lines) > _MOST_LINES else "",
        f"{counted(len(hunks) - len(shown), 'other hunk')} as in the original"
        if len(shown) < len(hunks)
        else "",
        "no such file" if is_deleted else "" if hunks else "no change",
    ]
    rows = (
        plain(sign + decode(text).rstrip("\r\n").expandtabs(4), _STYLES[sign])
        for sign, text in lines[:_MOST_LINES]
    )
    return plain("\n").join([*rows, *(plain(f"({note})", "dim") for note in notes if note)])
