"""What the source pull request is told of its backports."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from relbranch.commands.backport.build import Backporter
from relbranch.commands.backport.labels import source_pull
from relbranch.commands.backport.results import Backport, BranchBackport
from relbranch.errors import RelbranchError
from relbranch.forge.github.pulls import Pulls
from relbranch.history.revisions import as_version
from relbranch.markdown import code, link, prose, sentence, table
from relbranch.names import as_typed
from relbranch.wording import listed


class Commenter:
    """Its text depends only on where things stand, so a run that changes nothing adds no comment."""

    def __init__(self, backporter: Backporter) -> None:
        self._backporter, self._source = backporter, source_pull(backporter)

    def report(self, result: Backport) -> None:
        rows = {name: result.branches[name] for name in sorted(result.branches, key=as_version)}
        text = table(("Backport to", "Outcome"), ((code(name), _outcome(row)) for name, row in rows.items()))
        self._post(
            text, [name for name, row in rows.items() if row.errors and row.workspace and not row.pull]
        )

    def report_failure(self, error: RelbranchError, branches: Sequence[str]) -> None:
        self._post(f"The backport failed: {sentence(error.message)}", branches)

    def _post(self, text: str, unfinished: Sequence[str]) -> None:
        source, copy, message = self._source, self._backporter.copy, self._backporter.message
        if unfinished:
            options = ["--to", *unfinished, *(["--message", message] if message else []), "--publish"]
            command = code(shlex.join(["relbranch", "backport", as_typed(source, copy.upstream), *options]))
            text += f"\n\nTo go on, run {command} in your clone. For a conflict, it names the command to resolve it."
        Pulls(copy.github, source.repo).comment_once(source.number, text)


def _outcome(row: BranchBackport) -> str:
    pull = row.pull and link(prose(f"pull request {row.pull.number}"), row.pull.url)
    if row.error or not row.build:
        return f"**Failed:** {sentence(row.error.message if row.error else None)}"
    assembly = row.build.assembly
    if assembly.ok:
        return f"See {pull}." if pull else "It has the change already."
    if assembly.complete:
        return f"**Refused:** {sentence(assembly.findings[0].message)}"
    paths = listed(
        code(path) for each in assembly.entries if each.status == "conflict" for path in each.conflicts
    )
    return f"See {pull}, since the plain pick conflicts in {paths}." if pull else f"**Conflict** in {paths}."
