"""An audit as one HTML page that needs no other file: changes by branches, with the evidence behind each cell."""

from __future__ import annotations

import html
import shlex
from typing import get_args

from relbranch.commands.audit.model import Audit, AuditFinding, Kind
from relbranch.render.audit import summary
from relbranch.wording import printable, short_ids

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif; }
body { margin: 1.5rem; }
form { display: flex; flex-wrap: wrap; gap: .5rem 1rem; align-items: center; margin: 1rem 0; }
table { border-collapse: collapse; }
th, td { border-bottom: 1px solid #8884; padding: .35rem .7rem; text-align: left; vertical-align: top; }
thead th { position: sticky; top: 0; background: Canvas; }
tbody th { font-weight: normal; max-width: 34rem; }
summary { cursor: pointer; white-space: nowrap; }
details p { margin: .3rem 0; max-width: 24rem; }
.fix-missing, .reverted, .regression { background: #e5484d33; }
.pin-behind, .unknown { background: #f5a52433; }
.present { background: #30a46c26; }
.absent { color: GrayText; }
"""
_SCRIPT = """
const form = document.forms[0];
function filter() {
  const kinds = [...form.querySelectorAll(":checked")].map(box => box.value);
  const words = form.words.value.toLowerCase();
  for (const row of document.querySelectorAll("tbody tr")) {
    const hasKind = row.dataset.kinds.split(" ").some(kind => kinds.includes(kind));
    row.hidden = !(hasKind && row.textContent.toLowerCase().includes(words));
  }
}
form.oninput = filter;
form.onsubmit = event => event.preventDefault();
filter();
"""


def audit_page(audit: Audit) -> str:
    rows: dict[str, dict[str, list[AuditFinding]]] = {}
    for name, findings in audit.branches.items():
        for each in findings:
            rows.setdefault(each.commits[0], {}).setdefault(name, []).append(each)
    is_shown = {kind: kind != "not-upstream" or audit.ok for kind in get_args(Kind)}
    boxes = "".join(
        f'<label><input type="checkbox" value="{kind}"{" checked" * checked}> {kind}</label>'
        for kind, checked in is_shown.items()
    )
    headings = "".join(f'<th scope="col">{_text(name)}</th>' for name in audit.branches)
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>Release branches</title>\n<style>{_STYLE}</style>",
            f"<h1>Release branches</h1>\n<p>{_text(summary(audit))}</p>",
            f'<form><input type="search" name="words" placeholder="Filter" aria-label="Filter">{boxes}</form>',
            f'<table>\n<thead><tr><th scope="col">Change</th>{headings}</tr></thead>\n<tbody>',
            *(_row(audit, commit, found) for commit, found in rows.items()),
            f"</tbody>\n</table>\n<script>{_SCRIPT}</script>\n</html>\n",
        ]
    )


def _row(audit: Audit, commit: str, found: dict[str, list[AuditFinding]]) -> str:
    findings = [each for own in found.values() for each in own]
    cells = []
    for name in audit.branches:
        if own := found.get(name):
            commands = (shlex.join(["relbranch", *each.command]) for each in own if each.command)
            details = [
                *(_text(each.evidence) for each in own),
                *(f"<code>{_text(each)}</code>" for each in commands),
            ]
            cells.append(_cell(own[0].kind, details))
        else:
            verdict = audit.presence[commit][name]
            cells.append(_cell(verdict.status, [_text(verdict.evidence)]))
    kinds = " ".join(dict.fromkeys(each.kind for each in findings))
    title = f"<code>{_text(short_ids(str(findings[0].ref)))}</code> {_text(findings[0].subject)}"
    return f'<tr data-kinds="{kinds}"><th scope="row">{title}</th>{"".join(cells)}</tr>'


def _cell(word: str, details: list[str]) -> str:
    paragraphs = "".join(f"<p>{each}</p>" for each in details)
    return f'<td class="{word}"><details><summary>{word}</summary>{paragraphs}</details></td>'


def _text(text: str) -> str:
    return html.escape(printable(text))
