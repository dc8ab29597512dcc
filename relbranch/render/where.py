"""Changes by release branch, for the terminal and as Markdown."""

from __future__ import annotations

from relbranch import markdown
from relbranch.history.presence.where import FirstTag, Where, WhereRow
from relbranch.render.terminal import console, plain, print_table, remark
from relbranch.wording import listed, short_ids

STYLES = {"present": "green", "reverted": "bold red", "absent": "dim", "unknown": "yellow"}


def where_markdown(where: Where) -> str:
    changes = where.changes
    rows = [[markdown.code(name), *(_cell(each, name) for each in changes)] for name in changes[0].branches]
    if changes[0].tag:
        rows.append(["First tag", *(markdown.prose(_shipped(each.tag)) for each in changes if each.tag)])
    legend = [f"- {markdown.code(each.change.ref)}: {markdown.code(each.change.subject)}" for each in changes]
    table = markdown.table(["Branch", *(markdown.code(each.change.ref) for each in changes)], rows)
    return "\n".join([table, "", *legend, ""])


def _shipped(tag: FirstTag) -> str:
    doubt = f"; {listed(tag.doubtful)} may have it" if tag.doubtful else ""
    return f"{tag.name or 'none'} ({tag.evidence}){doubt}"


def _cell(change: WhereRow, branch: str) -> str:
    status, evidence = change.branches[branch].status, _evidence(change, branch)
    return f"**{status}**: {markdown.prose(evidence)}" if evidence else status


def _evidence(change: WhereRow, branch: str) -> str:
    verdict, statement = change.branches[branch], change.statements.get(branch)
    evidence = "" if verdict.status == "absent" and branch not in change.not_needed_on else verdict.evidence
    if not statement or evidence.startswith("the manifest says"):
        return evidence
    return "; ".join(filter(None, [evidence, f"the manifest says: {statement}"]))


def print_where(where: Where) -> None:
    """Prints a table for each change, so that the evidence fits however many there are."""
    for number, each in enumerate(where.changes):
        ref = short_ids(str(each.change.ref))
        console().print(
            plain("\n" if number else "") + plain(ref, "bold") + plain(f"  {each.change.subject}")
        )
        rows = [
            (plain(name), plain(verdict.status, STYLES[verdict.status]), plain(_evidence(each, name)))
            for name, verdict in each.branches.items()
        ]
        if rows:
            print_table(("Branch", "Status", "Evidence"), rows)
        if each.tag:
            remark("first tag", _shipped(each.tag))
