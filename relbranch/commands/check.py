"""The dry run: the picks, and the consumers' patches against the tree that they would give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from relbranch.commands.assembly import Assembly, assemble
from relbranch.errors import Finding, fault_json
from relbranch.workspace import Workspace

if TYPE_CHECKING:
    from relbranch.pins.result import ConsumerResult


@dataclass(frozen=True)
class DryRun:
    assembly: Assembly
    consumers: tuple[ConsumerResult, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.assembly.findings, *(finding for each in self.consumers for finding in each.findings))

    @property
    def ok(self) -> bool:
        return not self.findings

    def to_json(self) -> dict[str, Any]:
        return self.assembly.to_json() | {
            "ok": self.ok,
            "findings": list(map(fault_json, self.findings)),
            "consumers": [each.to_json() for each in self.consumers],
        }


def dry_run(workspace: Workspace, *, locked: bool = False) -> DryRun:
    assembly = assemble(workspace, locked=locked)
    if not workspace.manifest.consumers:
        return DryRun(assembly, ())
    from relbranch.pins.verify import verify_consumers  # Slow to import.

    return DryRun(assembly, verify_consumers(workspace, assembly))
