"""The `gate` command: the gates of what `build` last made."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from relbranch.errors import UsageError
from relbranch.gates import bisection, store
from relbranch.gates.polling import POLL_SECONDS
from relbranch.gates.results import GateResult, exit_code, worst
from relbranch.gates.runners.scheduler import Observer, Options
from relbranch.gates.session import run_gates
from relbranch.gates.subjects import Subjects
from relbranch.release.build import built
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
    names: Sequence[str] = (),
    *,
    wait: bool = True,
    poll: float = POLL_SECONDS,
    again: bool = False,
    forget: bool = False,
    adopt: Collection[int] = (),
    bisect: str | None = None,
    jobs: int = 1,
    observer: Observer = lambda gate, cell, state: None,
) -> GateReport:
    """Runs or reads the named gates, or all. `bisect` is a pattern of the failing tests to bisect, such as `*`."""
    if jobs < 1:
        raise UsageError(f"--jobs cannot be {jobs}", "give 1 or more")
    assembly, options = built(workspace), Options(again, forget, adopt, observer, jobs=jobs)
    results = run_gates(workspace, assembly, names, wait=wait, poll_seconds=poll, options=options)
    found = None
    if bisect:
        found = bisection.bisect(workspace, assembly, results, bisect, Options(observer=observer, jobs=jobs))
    return GateReport(assembly.head, assembly.tree, results, found)


def prune(workspace: Workspace, days: float) -> store.Pruned:
    """Deletes the repository's results that are older than `days`, except those of this release and its base."""
    if not days >= 0:
        raise UsageError(f"--prune cannot be {days}", "give a number of days")
    kept = Subjects(workspace, built(workspace), is_lenient=False).trees()
    return store.prune(store.home_of(workspace.manifest.repo), days, kept)
