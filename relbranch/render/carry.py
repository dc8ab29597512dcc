"""The fates of carried changes, as a table."""

from __future__ import annotations

import shlex
from collections import Counter

from relbranch.release.carry.fates import Carry, Fate
from relbranch.render.terminal import console, new_table, plain, say
from relbranch.wording import counted, short, short_ids

_STYLES: dict[Fate, str] = {
    "carried": "green",
    "upstreamed": "blue",
    "replaced": "cyan",
    "cancelled": "dim",
    "conflict": "bold red",
    "doubtful": "yellow",
}


def print_carry(carry: Carry) -> None:
    table = new_table("Change", "Fate", "Title and evidence")
    table.columns[1].no_wrap = True
    for each in carry.entries:
        evidence = "" if each.evidence == "it applies cleanly" else f"\n{each.evidence}"
        text = plain(each.subject).append(plain(evidence, "dim"))
        table.add_row(plain(short_ids(each.ref)), plain(each.fate, _STYLES[each.fate]), text)
    if carry.entries:
        console().print(table)
        console().print()
    for warning in carry.warnings:
        say("warning", "bold yellow", warning)
    tally = Counter(each.fate for each in carry.entries)
    say("", "", ", ".join(f"{tally[fate]} {fate}" for fate in _STYLES if fate in tally) or "no entries")
    beside = f", and {counted(len(carry.files), 'file')} beside it" if carry.files else ""
    say("", "", f"Wrote {carry.manifest} on {short(carry.base)}{beside}.")
    if tally["doubtful"]:
        say("next", "bold", "read each doubtful entry, and delete those that are no longer needed")
    say(
        "next",
        "bold",
        f"relbranch {'resolve' if tally['conflict'] else 'build'} {shlex.quote(str(carry.manifest))}",
    )
