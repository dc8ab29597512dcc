"""What a branch lacks, as a table."""

from __future__ import annotations

from relbranch.release.missing import Missing
from relbranch.render.terminal import console, new_table, plain, say
from relbranch.render.where import STYLES
from relbranch.wording import counted, short_ids


def print_missing(missing: Missing) -> None:
    was_tried = any(each.applies is not None for each in missing.changes)
    table = new_table("Change", "Status", *["Applies"] * was_tried, "Title")
    for column in table.columns[:-1]:
        column.no_wrap = True
    for each in missing.changes:
        remarks = [each.verdict.evidence] * (each.verdict.status != "absent") + [
            advice.message for advice in each.advice
        ]
        title = plain(each.change.subject).append(plain("".join(f"\n{remark}" for remark in remarks), "dim"))
        applies = plain("yes", "green") if each.applies else plain("no", "red")
        status = plain(each.verdict.status, STYLES[each.verdict.status])
        table.add_row(plain(short_ids(str(each.change.ref))), status, *[applies] * was_tried, title)
    if missing.changes:
        console().print(table)
        console().print()
    elif not missing.present:
        say(
            "note",
            "bold",
            "no change was found to compare; a --path starts at the top of the repository",
            stderr=True,
        )
    say(
        "",
        "",
        f"{missing.branch} lacks {counted(len(missing.changes), 'change')}, and has {missing.present}.",
    )
    if missing.added is not None:
        left_out = len(missing.changes) - len(missing.added)
        rest = f" {left_out} were listed already or have been reverted." if left_out else ""
        say("", "", f"Added {counted(len(missing.added), 'entry', 'entries')}.{rest}")
