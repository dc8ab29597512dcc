"""The `gate` command: the gates of what `build` last made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from relbranch.commands.build import built
from relbranch.errors import UsageError
from relbranch.gates import bisection, store
from relbranch.gates.results import GateResult, exit_code, worst
from relbranch.gates.runners.scheduler import Options
from relbranch.gates.session import run_gates
from relbranch.gates.tested_commits import TestedCommits
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class GateReport:
    head: str
    tree: str
    gates: tuple[GateResult, ...]
    bisection: bisection.Bisection | None = None

    @property
    def exit_code(self) -> int:
        return exit_code(worst(each.verdict for each in self.gates))

    @property
    def ok(self) -> bool:
        return not self.exit_code

    def to_json(self) -> dict[str, Any]:
        document = {"ok": self.ok, "head": self.head, "tree": self.tree}
        return document | {
            "gates": [each.to_json() for each in self.gates],
            "bisect": self.bisection and self.bisection.to_json(),
        }


def gate(
    workspace: Workspace,
    names: Sequence[str],
    options: Options,
    *,
    wait: bool,
    poll: float,
    bisect: str | None,
) -> GateReport:
    if options.jobs < 1:
        raise UsageError(f"--jobs cannot be {options.jobs}", "give 1 or more")
    if not 0 <= poll <= 86_400:
        raise UsageError(f"--poll cannot be {poll:g}", "give a number of seconds, up to a day")
    assembly, found = built(workspace), None
    results = run_gates(workspace, assembly, names, wait=wait, poll_seconds=poll, options=options)
    if bisect:
        steps = Options(observer=options.observer, jobs=options.jobs)
        found = bisection.bisect(workspace, assembly, results, bisect, steps)
    return GateReport(assembly.head, assembly.tree, results, found)


def prune(workspace: Workspace, days: float) -> store.Pruned:
    """Deletes the repository's results that are older than `days`, except those of this release and its base."""
    if not days >= 0:
        raise UsageError(f"--prune cannot be {days}", "give a number of days")
    kept = TestedCommits(workspace, built(workspace), is_lenient=False).trees()
    return store.prune(store.results_folder(workspace.manifest.repo), days, kept)
