"""What pinning and checking give. The table, the JSON and the consumer's commit message all read this."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from relbranch.errors import (
    EnvironmentFault,
    Finding,
    MissingObject,
    Place,
    RelbranchError,
    error_json,
    fault_json,
)
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.objects import Commit
from relbranch.manifest.consumers import Consumer
from relbranch.pins.model import Copy, Digest, DigestSource, Patcher, PatchFile, Recipe, Rejected

PatchStatus = Literal["applies", "already-applied", "fails", "misapplies", "not-checked"]

DIGEST_SOURCES: dict[DigestSource, str] = {
    "download": "downloaded, and checked against the commit's tree",
    "local": "predicted from git, not downloaded",
    "given": "as given, not checked",
}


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
    can_be_refreshed: bool = False
    conflicts: tuple[Rejected, ...] = ()
    """What keeps it from being rebased from the old pin."""
    refreshed: bytes | None = None
    """Its new content. The status is then that of the new content."""
    diff: str | None = None
    """How the new content differs from the old."""
    entry: str | None = None
    """For a patch that relbranch wrote, what its header calls the change."""
    outcome: Literal["added", "rewritten", "unchanged", "removed"] | None = None
    """What `--as-patches` did with it."""

    @property
    def is_refreshed(self) -> bool:
        return self.refreshed is not None

    @property
    def is_sound(self) -> bool:
        return self.status in ("applies", "not-checked")

    @property
    def is_finding(self) -> bool:
        return not (self.is_sound or self.dropped or self.tolerated)

    @property
    def detail(self) -> str | None:
        return str(Rejected(self.reason or "", self.file, self.hunk)) or None

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.patch.path,
            "status": self.status,
            "patcher": self.patcher and self.patcher.program,
            "listed_at": _place_json(self.patch.listed_at),
            "reason": self.reason,
            "file": self.file,
            "hunk": self.hunk,
            "since": self.cause,
            "dropped": self.dropped,
            "tolerated": self.tolerated,
            "refreshable": self.can_be_refreshed,
            "refreshed": self.is_refreshed,
            "diff": self.diff,
            "entry": self.entry,
            "outcome": self.outcome,
            "conflicts": [
                {"file": each.file, "hunk": each.hunk, "reason": each.reason} for each in self.conflicts
            ],
        }


def pin_trailers(message: str) -> list[str]:
    """Gives a line for each pin that a commit of `pin` writes."""
    return re.findall(r"(?m)^(?:Pinned-commit|Patches-of): .+", message)


@dataclass(frozen=True)
class PinCommit:
    """The consumer's commit that holds a pin."""

    project: RelatedRepositories
    base: str
    """The commit of the consumer's branch that it was made on."""
    commits: tuple[str, ...]
    """All that the work branch holds on top of `base`, oldest first: other pins and people's commits too."""
    branch: str
    """The consumer's work branch; or its candidate branch, if the pin is provisional."""
    pinned: str
    provisional: bool

    @property
    def commit(self) -> str:
        return self.commits[-1] if self.commits else self.base

    @property
    def landed(self) -> bool:
        """Tells whether the consumer's branch has the pin already."""
        return not self.commits

    @property
    def title(self) -> str:
        return "; ".join(commit.subject for commit in self._made_by_pin)

    @property
    def body(self) -> str:
        """Gives the messages without their subjects."""
        return "\n\n".join(commit.message.partition("\n")[2].strip() for commit in self._made_by_pin)

    @property
    def _made_by_pin(self) -> list[Commit]:
        commits = map(self.project.store.commit, self.commits)
        return [each for each in commits if pin_trailers(each.message)] or [
            self.project.store.commit(self.commit)
        ]


@dataclass(frozen=True)
class Bump:
    """How the new commit differs from the old pin's."""

    gained: int
    lost: tuple[tuple[str, str], ...]
    """The id and the subject of each commit whose change the new commit is not known to have, newest first."""


@dataclass(frozen=True)
class ChecksumResult:
    place: Place
    recipe: Recipe
    value: str

    def __str__(self) -> str:
        of = "the archive" if self.recipe.of == "archive" else "the unpacked files, as Nix hashes them"
        return f"{self.recipe.algorithm} of {of}"


@dataclass(frozen=True)
class Leftover:
    place: Place
    what: Literal["commit", "digest", "patch"]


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
    """Says what could not be checked, and why."""
    provisional: bool = False
    pin_commit: PinCommit | None = None
    written_to: str | None = None
    """The clone or the folder."""
    fault: EnvironmentFault | None = None
    """What kept the pin from being made, after the patches were tried."""
    bump: Bump | None = None
    """None unless both commits are available."""
    leftovers: tuple[Leftover, ...] = ()
    as_patches: bool = False
    behind: int | None = None
    """With --check, how many commits the release branch has gained since the pinned one."""
    checksums: tuple[ChecksumResult, ...] = ()
    kept: tuple[tuple[str, str], ...] = ()
    """The id and the subject of each commit of the work branch that the pin was put on top of."""

    @property
    def errors(self) -> tuple[RelbranchError, ...]:
        return (*self.findings, *filter(None, [self.fault]))

    def to_json(self) -> dict[str, Any]:
        digest, pin, bump = next(iter(self.digests), None), self.pin_commit, self.bump
        return {
            "name": self.consumer.name,
            "ok": not self.errors,
            "commit": self.commit,
            "provisional": self.provisional,
            "as_patches": self.as_patches,
            "sha256": digest and digest.sha256,
            "sha256_source": digest and digest.source,
            "archives": [
                {"url": each.archive.url, "sha256": each.sha256, "sha256_source": each.source}
                for each in self.digests
            ],
            "checksums": [
                _place_json(each.place) | each.recipe._asdict() | {"value": each.value}
                for each in self.checksums
            ],
            "files": list(self.files),
            "patches": [patch.to_json() for patch in self.patches],
            "copies": [
                _place_json(copy.place)
                | {"repository": copy.repository, "commit": copy.revision, "sha256": copy.sha256}
                for copy in self.copies
            ],
            "gained": bump and bump.gained,
            "behind": self.behind,
            "lost": bump and [{"commit": commit, "subject": subject} for commit, subject in bump.lost],
            "leftovers": [_place_json(each.place) | {"what": each.what} for each in self.leftovers],
            "branch": pin.branch if pin and not pin.landed else None,
            "head": pin and pin.commit,
            "kept": [{"commit": commit, "subject": subject} for commit, subject in self.kept],
            "written_to": self.written_to,
            "not_checked": self.not_checked,
            "warnings": list(self.warnings),
            "findings": [fault_json(finding) for finding in self.findings],
        }


@dataclass(frozen=True)
class PinReport:
    consumers: tuple[ConsumerResult, ...]

    @property
    def errors(self) -> tuple[RelbranchError, ...]:
        return tuple(error for result in self.consumers for error in result.errors)

    @property
    def exit_code(self) -> int:
        return max((error.exit_code for error in self.errors), default=0)

    def to_json(self) -> dict[str, Any]:
        faults = [result.fault for result in self.consumers if result.fault]
        document = {"ok": not self.errors, "consumers": [result.to_json() for result in self.consumers]}
        return document | ({"error": error_json(faults[0])} if faults else {})


def _place_json(place: Place) -> dict[str, Any]:
    return {"file": str(place.file), "line": place.line}
