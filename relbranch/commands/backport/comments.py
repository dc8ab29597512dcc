"""What the source pull request is told of its backports."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Sequence

from relbranch.commands.backport.build import Backporter
from relbranch.commands.backport.labels import source_pull
from relbranch.commands.backport.results import Backport, BranchBackport
from relbranch.errors import EnvironmentFault, RelbranchError
from relbranch.forge.failures import Locked
from relbranch.history.revisions import as_version
from relbranch.markdown import code, link, prose, sentence, table
from relbranch.names import as_typed
from relbranch.wording import listed

# The start of a path, or of a URL that names one.
_PATH = re.compile(r"""(?<![^\s'"`(=@])(?:~|\.\.?)?/|file:""")


class Commenter:
    """Its text depends only on where things stand, so a run that changes nothing adds no comment."""

    def __init__(self, backporter: Backporter) -> None:
        self._backporter, self._source = backporter, source_pull(backporter)

    def report(self, result: Backport) -> None:
        rows = {name: result.branches[name] for name in sorted(result.branches, key=as_version)}
        text = table(
            ("Backport to", "Outcome"), ((code(name), self._outcome(row)) for name, row in rows.items())
        )
        unfinished = [name for name, row in rows.items() if row.errors and row.workspace and not row.pull]
        published = next((row.publication for row in rows.values() if row.publication), None)
        self._post(text, unfinished, published.warnings.append if published else None)

    def report_failure(self, error: RelbranchError, branches: Sequence[str]) -> None:
        self._post(f"The backport failed: {self._cause(error)}", branches)

    def _post(self, text: str, unfinished: Sequence[str], warn: Callable[[str], None] | None = None) -> None:
        source, copy = self._source, self._backporter.copy
        if unfinished:
            options = ["--to", *unfinished, *self._backporter.options(), "--publish"]
            command = code(shlex.join(["relbranch", "backport", as_typed(source, copy.upstream), *options]))
            text += f"\n\nTo go on, run {command} in your clone. For a conflict, it names the command to resolve it."
        try:
            copy.forges.of(source.repo).comment_once(source.number, text)
        except Locked as locked:
            (warn or copy.access.progress.note)(locked.message)

    def _outcome(self, row: BranchBackport) -> str:
        pull = row.pull and link(prose(f"{self._source.repo.pull_noun} {row.pull.number}"), row.pull.url)
        if row.error or not row.build:
            return f"**Failed:** {self._cause(row.errors[0])}"
        assembly = row.build.assembly
        if assembly.ok:
            return f"See {pull}." if pull else "It has the change already."
        if assembly.complete:
            return f"**Refused:** {self._cause(assembly.findings[0])}"
        paths = listed(
            code(path) for each in assembly.entries if each.status == "conflict" for path in each.conflicts
        )
        return (
            f"See {pull}, since the plain pick conflicts in {paths}." if pull else f"**Conflict** in {paths}."
        )

    def _cause(self, error: RelbranchError) -> str:
        """Gives the message if anyone may read it. A fault of the machine can quote a tool, a server or a variable."""
        copy = self._backporter.copy
        local = [str(name) for name in (copy.repo, copy.upstream, *copy.access.mirrors.values()) if name.path]
        is_private = _PATH.search(error.message) or any(name in error.message for name in local)
        if is_private or any(isinstance(fault, EnvironmentFault) for fault in error.faults):
            return "The output of the run has the cause."
        return sentence(error.message)
