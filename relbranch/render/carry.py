"""The fates of carried changes, as a table."""

from __future__ import annotations

from relbranch.commands.carry.fates import APPLIES_CLEANLY, Carry, Fate
from relbranch.hints import manifest_command
from relbranch.render.terminal import plain, print_table, remark, say, with_details
from relbranch.wording import counted, short, short_ids, tally

_STYLES: dict[Fate, str] = {
    "carried": "green",
    "upstreamed": "blue",
    "replaced": "cyan",
    "cancelled": "dim",
    "conflict": "bold red",
    "doubtful": "yellow",
}


def print_carry(carry: Carry) -> None:
    rows = [
        (
            plain(short_ids(each.ref)),
            plain(each.fate, _STYLES[each.fate]),
            with_details(each.subject, "" if each.evidence == APPLIES_CLEANLY else each.evidence),
        )
        for each in carry.entries
    ]
    if rows:
        print_table(("Change", "Fate", "Title and evidence"), rows)
        say()
    for warning in carry.warnings:
        remark("warning", warning)
    fates = [each.fate for each in carry.entries]
    say(tally(fates, _STYLES) or "no entries")
    beside = f", and {counted(len(carry.files), 'file')} beside it" if carry.files else ""
    if carry.upstream_branch:
        say(f"Compared with upstream's branch {carry.upstream_branch}.")
    else:
        say("Compared with the new base alone, since no copy of upstream's branch could be read.")
    say(f"Wrote {carry.manifest} on {short(carry.base)}{beside}.")
    if "doubtful" in fates:
        remark("next", "read each doubtful entry, and delete those that are no longer needed")
    remark("next", manifest_command("resolve" if "conflict" in fates else "build", carry.manifest))
