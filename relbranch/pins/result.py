"""What pinning and checking give. The table, the JSON and the consumer's commit message all read this."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from relbranch.errors import EnvironmentFault, Finding, MissingObject, RelbranchError
from relbranch.git.project import Project
from relbranch.manifest.consumers import Consumer
from relbranch.pins.model import Copy, Patcher, PatchFile

PatchStatus = Literal["applies", "already-applied", "fails", "misapplies", "not-checked"]
DigestSource = Literal["download", "local", "given"]

DIGEST_SOURCES: dict[DigestSource, str] = {
    "download": "downloaded, and checked against the commit's tree",
    "local": "predicted from git, not downloaded",
    "given": "as given, not checked",
}


@dataclass(frozen=True)
class Digest:
    url: str
    sha256: str
    source: DigestSource


@dataclass(frozen=True)
class PatchResult:
    patch: PatchFile
    status: PatchStatus
    patcher: Patcher | None
    reason: str | None = None
    file: str | None = None
    hunk: str | None = None
    is_redundant: bool = False
    """The sources have its whole change."""
    missing: MissingObject | None = field(default=None, compare=False)
    cause: str | None = None
    """The commit since which it does not apply."""
    cause_name: str | None = None
    """That commit's entry in the manifest, or else its subject."""
    dropped: bool = False
    tolerated: bool = False

    @property
    def is_finding(self) -> bool:
        return self.status not in ("applies", "not-checked") and not (self.dropped or self.tolerated)

    @property
    def detail(self) -> str | None:
        where = ", ".join(filter(None, [self.file, self.hunk and f"hunk {self.hunk}"]))
        return ": ".join(filter(None, [where, self.reason])) or None


@dataclass(frozen=True)
class PinCommit:
    """The consumer's commit that holds a pin."""

    project: Project
    commit: str
    base: str
    """The commit of the consumer's branch that it was made on."""
    branch: str
    """The consumer's work branch; or its scratch branch, if the pin is provisional."""
    pinned: str
    provisional: bool

    @property
    def landed(self) -> bool:
        """The consumer's branch has the pin already."""
        return self.commit == self.base


@dataclass(frozen=True)
class ConsumerResult:
    consumer: Consumer
    commit: str | None = None
    """The commit that is pinned, or that the patches were tried on."""
    copies: tuple[Copy, ...] = ()
    """The pin as it was found."""
    digests: tuple[Digest, ...] = ()
    patches: tuple[PatchResult, ...] = ()
    files: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    warnings: tuple[str, ...] = ()
    not_checked: str | None = None
    """What could not be checked, and why."""
    provisional: bool = False
    pin_commit: PinCommit | None = None
    written_to: str | None = None
    """The clone or the folder."""
    fault: EnvironmentFault | None = None
    """What kept the pin from being made, after the patches were judged."""

    @property
    def errors(self) -> tuple[RelbranchError, ...]:
        return (*self.findings, *filter(None, [self.fault]))
