"""The dry run: the picks, and the consumers' patches against the tree that they would give."""

from __future__ import annotations

from dataclasses import dataclass

from relbranch.errors import Finding
from relbranch.pins.result import ConsumerResult
from relbranch.pins.verify import verify_consumers
from relbranch.release.assembly import Assembly, assemble
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class DryRun:
    assembly: Assembly
    consumers: tuple[ConsumerResult, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.assembly.findings, *(finding for each in self.consumers for finding in each.findings))


def dry_run(workspace: Workspace, *, locked: bool = False) -> DryRun:
    assembly = assemble(workspace, locked=locked)
    return DryRun(assembly, verify_consumers(workspace, assembly))
