"""What became of each change that was to be carried."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from relbranch.history.changes import Change
from relbranch.pick.series import Step

Fate = Literal["carried", "upstreamed", "replaced", "cancelled", "conflict", "doubtful"]
APPLIES_CLEANLY = "it applies cleanly"


@dataclass(frozen=True)
class Candidate:
    """An entry of the old manifest or a commit of the old branch, or a part of one."""

    ref: str
    subject: str
    sources: tuple[str, ...]
    step: Step
    """The entry that would carry it."""
    shipped: tuple[Change, ...] = ()
    """What it was on the old branch."""
    part: str | None = None
    """The commit that it is a copy of."""
    adapted_from: str | None = None
    """That commit, if it is upstream's and the copy differs from it."""
    needs_patch: bool = False
    """No ref keeps the commit that `step` names."""
    is_remainder: bool = False
    doubt: str | None = None
    """Why a person should look at it even if it applies."""


@dataclass(frozen=True)
class Outcome:
    candidate: Candidate
    fate: Fate
    evidence: str
    by: str | None = None
    """The PR or commit that took, replaced or cancelled it."""
    step: Step | None = None
    """Its entry in the new manifest, if it has one."""
    stands_as: tuple[Change, ...] = ()
    """The changes that the new branch has in its place, or will have once a person has looked."""

    @property
    def ref(self) -> str:
        return self.candidate.ref

    @property
    def subject(self) -> str:
        return self.candidate.subject

    @property
    def sources(self) -> tuple[str, ...]:
        return self.candidate.sources

    @property
    def part(self) -> str | None:
        return self.candidate.part

    def to_json(self) -> dict[str, Any]:
        return {
            "ref": self.ref,
            "subject": self.subject,
            "sources": list(self.sources),
            "part": self.part,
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
    upstream_branch: str | None
    """Where upstream's versions were looked for. None if no copy of it could be read."""
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return all(each.fate not in ("conflict", "doubtful") for each in self.entries)

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "manifest": str(self.manifest),
            "base": self.base,
            "upstream_branch": self.upstream_branch,
            "entries": [each.to_json() for each in self.entries],
            "files": list(map(str, self.files)),
            "warnings": list(self.warnings),
        }
