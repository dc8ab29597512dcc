"""What a branch lacks, as a table."""

from __future__ import annotations

from relbranch.commands.missing import Missing, MissingByBranch, MissingChange
from relbranch.manifest.defaults import FILE_NAME
from relbranch.render.terminal import console, plain, print_table, remark, say, with_details
from relbranch.render.where import STYLES
from relbranch.wording import counted, short_ids

_MOST_NAMES = 3


def print_missing(missing: Missing) -> None:
    was_tried = any(each.applies is not None for each in missing.changes)
    is_ranked = any(each.rank for each in missing.changes)
    rows = []
    for each in missing.changes:
        verdict = each.verdict
        title = with_details(each.change.subject, *details(each))
        applies = plain("yes", "green") if each.applies else plain("no", "red")
        status = plain(verdict.status, STYLES[verdict.status])
        score = [plain(f"{each.rank.score:.1f}")] if each.rank else []
        rows.append((plain(short_ids(str(each.change.ref))), *score, status, *[applies] * was_tried, title))
    if rows:
        print_table(("Change", *["Score"] * is_ranked, "Status", *["Applies"] * was_tried, "Title"), rows)
        say()
    elif not (missing.present or missing.dismissed):
        remark(
            "note",
            "no change was found to compare; a --path starts at the top of the repository",
            stderr=True,
        )
    unknown = sum(each.verdict.status == "unknown" for each in missing.changes)
    doubt = f" may lack {unknown} more," if unknown else ""
    if is_ranked and missing.is_cut_short:
        # The rows further down were not judged, so nothing is known of how many the branch has.
        say(f"This is the top of the list for {missing.branch}.")
    else:
        say(
            f"{missing.branch} lacks {counted(len(rows) - unknown, 'change')},{doubt} and has {missing.present}."
        )
    if missing.dismissed:
        say(f"{FILE_NAME} dismisses {counted(missing.dismissed, 'change')}.")
    if missing.is_cut_short:
        say("The list stops at --limit, and there may be more.")
    if missing.added is not None:
        left_out = len(missing.changes) - len(missing.added)
        rest = f" {left_out} were listed already or have been reverted." if left_out else ""
        say(f"Added {counted(len(missing.added), 'entry', 'entries')}.{rest}")


def print_by_branch(found: MissingByBranch) -> None:
    for number, missing in enumerate(found.branches):
        if number:
            say()
        console().print(plain(missing.branch, "bold"))
        print_missing(missing)


def details(row: MissingChange) -> list[str]:
    """Gives the lines that stand under a row's title."""
    return [
        *([] if row.verdict.status == "absent" else [row.verdict.evidence]),
        *(row.rank.reasons if row.rank else ()),
        *(advice.message for advice in row.advice),
        *(name.message for name in row.undefined[:_MOST_NAMES]),
    ]
