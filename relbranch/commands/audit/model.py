"""The findings of an audit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from relbranch.history.presence.check import Verdict
from relbranch.names import CommitRef, PullRef

Kind = Literal["fix-missing", "reverted", "regression", "pin-behind", "not-upstream"]


@dataclass(frozen=True)
class AuditFinding:
    kind: Kind
    ref: PullRef | CommitRef
    subject: str
    commits: tuple[str, ...]
    """The commit that it is about, and then any that it cites."""
    evidence: str
    command: tuple[str, ...] = ()
    """The arguments of the `relbranch` command that mends it. They hold no local path, so they may be posted."""
    hints: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "ref": str(self.ref),
            "subject": self.subject,
            "commits": list(self.commits),
            "evidence": self.evidence,
            "hints": list(self.hints),
        }


@dataclass(frozen=True)
class Audit:
    branches: Mapping[str, tuple[AuditFinding, ...]]
    """In the order of their versions."""
    dismissed: int = 0
    presence: Mapping[str, Mapping[str, Verdict]] = field(default_factory=dict)
    """For each commit that a finding is about, what each branch has of it. It is filled only on request."""

    @property
    def ok(self) -> bool:
        return all(each.kind == "not-upstream" for findings in self.branches.values() for each in findings)

    def to_json(self) -> dict[str, Any]:
        branches = {
            name: {"findings": [each.to_json() for each in found]} for name, found in self.branches.items()
        }
        return {"ok": self.ok, "branches": branches, "dismissed": self.dismissed}
