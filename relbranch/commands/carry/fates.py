"""What became of each change that was to be carried."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from relbranch.pick.series import Step

Fate = Literal["carried", "upstreamed", "replaced", "cancelled", "conflict", "doubtful"]
APPLIES_CLEANLY = "it applies cleanly"


@dataclass(frozen=True)
class Candidate:
    """An entry of the old manifest, or a commit of the old branch."""

    ref: str
    subject: str
    sources: tuple[str, ...]
    step: Step
    """The entry that would carry it."""

    def outcome(self, fate: Fate, evidence: str, by: str | None = None, step: Step | None = None) -> Outcome:
        return Outcome(self.ref, self.subject, self.sources, fate, evidence, by, step)


@dataclass(frozen=True)
class Outcome:
    ref: str
    subject: str
    sources: tuple[str, ...]
    fate: Fate
    evidence: str
    by: str | None = None
    """The PR or commit that took, replaced or cancelled it."""
    step: Step | None = None
    """Its entry in the new manifest, if it has one."""

    def to_json(self) -> dict[str, Any]:
        return {
            "ref": self.ref,
            "subject": self.subject,
            "sources": list(self.sources),
            "fate": self.fate,
            "by": self.by,
            "evidence": self.evidence,
            "entry": self.step.entry.ref if self.step else None,
        }


@dataclass(frozen=True)
class Carry:
    manifest: Path
    base: str
    entries: tuple[Outcome, ...]
    files: tuple[Path, ...]
    """The records and patches that were written beside the manifest."""
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return all(each.fate not in ("conflict", "doubtful") for each in self.entries)

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "manifest": str(self.manifest),
            "base": self.base,
            "entries": [each.to_json() for each in self.entries],
            "files": list(map(str, self.files)),
            "warnings": list(self.warnings),
        }
