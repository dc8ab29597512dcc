"""Changes by release branch, for the terminal, Markdown and JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from relbranch import markdown
from relbranch.history.where import Whereabouts
from relbranch.render.terminal import console, new_table, plain

_STYLES = {"present": "green", "reverted": "bold red", "absent": "dim", "unknown": "yellow"}


def where_json(changes: Sequence[Whereabouts]) -> dict[str, Any]:
    return {
        "ok": True,
        "changes": [
            {
                "ref": change.ref,
                "subject": change.subject,
                "sources": [each.commit for each in change.changes],
                "branches": {
                    name: {
                        "status": verdict.status,
                        "evidence": verdict.evidence,
                        "commit": verdict.commit,
                        "statement": change.statements.get(name),
                    }
                    for name, verdict in change.branches.items()
                },
            }
            for change in changes
        ],
    }


def where_markdown(changes: Sequence[Whereabouts]) -> str:
    rows = [
        [markdown.code(name), *(_cell(change, name) for change in changes)] for name in changes[0].branches
    ]
    legend = [f"- {markdown.code(change.ref)}: {markdown.code(change.subject)}" for change in changes]
    return "\n".join(
        [
            markdown.table(["Branch", *(markdown.code(change.ref) for change in changes)], rows),
            "",
            *legend,
            "",
        ]
    )


def _cell(change: Whereabouts, branch: str) -> str:
    status, evidence = change.branches[branch].status, _evidence(change, branch)
    return f"**{status}**: {markdown.prose(evidence)}" if evidence else status


def _evidence(change: Whereabouts, branch: str) -> str:
    verdict, statement = change.branches[branch], change.statements.get(branch)
    evidence = "" if verdict.status == "absent" else verdict.evidence
    if not statement or evidence.startswith("the manifest says"):
        return evidence
    return "; ".join(filter(None, [evidence, f"the manifest says: {statement}"]))


def print_where(changes: Sequence[Whereabouts]) -> None:
    """A table a change, so that the evidence fits however many there are."""
    terminal = console()
    for number, change in enumerate(changes):
        table = new_table("Branch", "Status", "Evidence")
        table.columns[1].no_wrap = True
        for name, verdict in change.branches.items():
            evidence = _evidence(change, name)
            table.add_row(plain(name), plain(verdict.status, _STYLES[verdict.status]), plain(evidence))
        terminal.print(
            plain("\n" if number else "") + plain(change.ref, "bold") + plain(f"  {change.subject}")
        )
        terminal.print(table)
