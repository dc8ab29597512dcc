"""The modes of `resolve` give these results, which hold all that a person needs to choose among proposals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.records import RecordHunk
from relbranch.conflicts.replay import hunks_between
from relbranch.conflicts.work_tree import OpenResolution
from relbranch.git.process import decode
from relbranch.git.store.diffs import is_binary
from relbranch.git.store.objects import SUBMODULE, TreeEntry
from relbranch.git.store.store import Store
from relbranch.history.blame import Cause
from relbranch.pick.result import Advice
from relbranch.wording import short


@dataclass(frozen=True)
class Clean:
    """Nothing conflicts."""

    def to_json(self) -> dict[str, Any]:
        return {"ok": True, "state": "clean"}


@dataclass(frozen=True)
class Opened:
    entry: str
    folder: Path
    conflicts: Mapping[str, tuple[str, ...]]
    """Each path with git's words for its conflict."""
    refusals: tuple[str, ...]
    command: str
    """`resolve` with the options that it was given."""

    @staticmethod
    def of(pending: PendingPick, opened: OpenResolution, command: str) -> Opened:
        redo = (f"a stale record also edits {path}: redo that here" for path in sorted(pending.stale_edits))
        kinds = {path: conflict.kinds for path, conflict in pending.conflicts.items()}
        return Opened(opened.entry, opened.work_tree.folder, kinds, (*pending.pick.refusals, *redo), command)

    def to_json(self) -> dict[str, Any]:
        details = {"entry": self.entry, "worktree": str(self.folder), "conflicts": list(self.conflicts)}
        return {"ok": True, "state": "open", **details}


@dataclass(frozen=True)
class ProposalReview:
    proposal: Proposal
    content: bytes | None
    diff: tuple[RecordHunk, ...]
    """What it does to the branch's file."""
    passed: bool | None = None
    """Whether the user's command passes on it, if that was tried."""

    def to_json(self) -> dict[str, Any]:
        return {
            "source": self.proposal.source,
            "content": None if self.content is None else decode(self.content),
            "problems": [each.to_json() for each in self.proposal.problems],
            "warnings": list(self.proposal.all_warnings),
            "passed": self.passed,
        }


@dataclass(frozen=True)
class FileReview:
    path: str
    kinds: tuple[str, ...]
    causes: tuple[str, ...]
    """Sentences on the commits that changed the lines in conflict."""
    original: tuple[RecordHunk, ...]
    """What the change does to the file upstream."""
    proposals: tuple[ProposalReview, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "causes": list(self.causes),
            "proposals": [each.to_json() for each in self.proposals],
        }


@dataclass(frozen=True)
class Proposed:
    entry: str
    subject: str
    files: tuple[FileReview, ...]
    prerequisites: Advice | None
    refusals: tuple[str, ...]
    command: str
    """`resolve` with the options that it was given."""

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": True,
            "state": "proposed",
            "entry": self.entry,
            "files": [file.to_json() for file in self.files],
            "prerequisites": list(self.prerequisites.commits) if self.prerequisites else [],
        }


@dataclass(frozen=True)
class Recorded:
    entry: str
    path: Path
    conflicts: tuple[str, ...]
    other_edits: tuple[str, ...]
    proposals: Mapping[str, str]
    """The source of each file that is an accepted proposal."""
    warnings: tuple[str, ...]
    is_update: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": True,
            "state": "recorded",
            "entry": self.entry,
            "record": str(self.path),
            "conflicts": list(self.conflicts),
            "other_edits": list(self.other_edits),
            "proposals": dict(self.proposals),
            "warnings": list(self.warnings),
        }


@dataclass(frozen=True)
class Aborted:
    folder: Path

    def to_json(self) -> dict[str, Any]:
        return {"ok": True, "state": "aborted"}


def review(pending: PendingPick, path: str, proposals: Sequence[Proposal]) -> FileReview:
    store, conflict = pending.store, pending.conflicts[path]
    base, ours, theirs = conflict.sides
    what = "these lines" if conflict.text else "this file"
    causes = tuple(_sentence(pending, cause, what) for cause in pending.causes(path))
    shown = tuple(
        ProposalReview(each, _content(store, each.entry), _diff(store, ours, each.entry))
        for each in proposals
    )
    return FileReview(path, conflict.kinds, causes, _diff(store, base, theirs), shown)


def _sentence(pending: PendingPick, cause: Cause, what: str) -> str:
    repository, commit = pending.repository, cause.commit
    if commit in pending.branch.picks:
        return f"an entry above changed {what} ({repository.bare_title(commit)})"
    if cause.side == "branch":
        return f"the branch changed {what} in {repository.label_and_title(commit)}"
    where = "upstream" if repository.is_upstream(commit) else "the change's own branch"
    return f"{where} changed {what} in {repository.label_and_title(commit)}, which the branch lacks"


def _content(store: Store, entry: TreeEntry | None) -> bytes | None:
    if entry and entry.mode == SUBMODULE:
        return f"Subproject commit {entry.oid}\n".encode()
    return store.blob(entry.oid) if entry else None


def _diff(store: Store, old: TreeEntry | None, new: TreeEntry | None) -> tuple[RecordHunk, ...]:
    def text(entry: TreeEntry | None) -> bytes:
        content = _content(store, entry) or b""
        if entry and is_binary(content):
            return f"Binary file {short(entry.oid)}, {len(content)} bytes\n".encode()
        return content

    return tuple(hunks_between(store, text(old), text(new)))
