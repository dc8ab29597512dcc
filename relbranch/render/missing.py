"""What a branch lacks, as a table."""

from __future__ import annotations

from relbranch.commands.missing import Missing
from relbranch.render.terminal import plain, print_table, remark, say, with_details
from relbranch.render.where import STYLES
from relbranch.wording import counted, short_ids

_MOST_NAMES = 3


def print_missing(missing: Missing) -> None:
    was_tried = any(each.applies is not None for each in missing.changes)
    rows = []
    for each in missing.changes:
        verdict, advice = each.verdict, [advice.message for advice in each.advice]
        advice += (name.message for name in each.undefined[:_MOST_NAMES])
        title = with_details(
            each.change.subject, "" if verdict.status == "absent" else verdict.evidence, *advice
        )
        applies = plain("yes", "green") if each.applies else plain("no", "red")
        status = plain(verdict.status, STYLES[verdict.status])
        rows.append((plain(short_ids(str(each.change.ref))), status, *[applies] * was_tried, title))
    if rows:
        print_table(("Change", "Status", *["Applies"] * was_tried, "Title"), rows)
        say()
    elif not missing.present:
        remark(
            "note",
            "no change was found to compare; a --path starts at the top of the repository",
            stderr=True,
        )
    unknown = sum(each.verdict.status == "unknown" for each in missing.changes)
    doubt = f" may lack {unknown} more," if unknown else ""
    say(f"{missing.branch} lacks {counted(len(rows) - unknown, 'change')},{doubt} and has {missing.present}.")
    if missing.is_cut_short:
        say("The list stops at --limit, and there may be more.")
    if missing.added is not None:
        left_out = len(missing.changes) - len(missing.added)
        rest = f" {left_out} were listed already or have been reverted." if left_out else ""
        say(f"Added {counted(len(missing.added), 'entry', 'entries')}.{rest}")
