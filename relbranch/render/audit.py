"""An audit, for the terminal and as the text of a tracking issue."""

from __future__ import annotations

import shlex

from relbranch.commands.audit.model import Audit, AuditFinding, Kind
from relbranch.markdown import code, prose, sentence
from relbranch.render.terminal import console, plain, print_table, say, with_details
from relbranch.wording import short_ids, tally

_STYLES: dict[Kind, str] = {
    "fix-missing": "bold red",
    "reverted": "bold red",
    "regression": "red",
    "pin-behind": "yellow",
    "not-upstream": "dim",
}


def summary(audit: Audit) -> str:
    kinds = [each.kind for findings in audit.branches.values() for each in findings]
    dismissed = f", {audit.dismissed} dismissed" if audit.dismissed else ""
    return (tally(kinds, _STYLES) or "no findings") + dismissed


def print_audit(audit: Audit) -> None:
    for name, findings in audit.branches.items():
        console().print(plain(name, "bold") + plain("" if findings else ": nothing needs attention"))
        rows = [
            (
                plain(short_ids(str(each.ref))),
                plain(each.kind, _STYLES[each.kind]),
                with_details(
                    each.subject, each.evidence, *(each.hints if each.kind != "not-upstream" else ())
                ),
            )
            for each in findings
        ]
        if rows:
            print_table(("Change", "Finding", "Title and evidence"), rows)
        say()
    say(summary(audit))


def audit_markdown(audit: Audit) -> str:
    blocks = [sentence(summary(audit).capitalize())]
    for name, findings in audit.branches.items():
        urgent = [f"- [ ] {_line(each)}" for each in findings if each.kind != "not-upstream"]
        own = [f"- {_line(each)}" for each in findings if each.kind == "not-upstream"]
        blocks += [f"## {code(name)}", "\n".join(urgent) or "Nothing needs attention."]
        if own:
            blocks += ["<details><summary>Not upstream</summary>", "\n".join(own), "</details>"]
    return "\n\n".join(blocks) + "\n"


def _line(finding: AuditFinding) -> str:
    command = f" Run {code(shlex.join(['relbranch', *finding.command]))}." if finding.command else ""
    evidence = sentence(finding.evidence[:1].upper() + finding.evidence[1:])
    return f"**{finding.kind}** {code(short_ids(str(finding.ref)))} {prose(finding.subject)}: {evidence}{command}"
