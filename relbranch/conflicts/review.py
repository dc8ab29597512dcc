"""What a person needs to see of a conflicted file to choose among its proposals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.records import Hunk
from relbranch.conflicts.replay import hunks_between
from relbranch.git.diffs import is_binary
from relbranch.git.objects import SUBMODULE, TreeEntry
from relbranch.git.process import decode
from relbranch.git.store import Store
from relbranch.history.blame import Cause
from relbranch.wording import short


@dataclass(frozen=True)
class ProposalReview:
    proposal: Proposal
    content: bytes | None
    diff: tuple[Hunk, ...]
    """What it does to the branch's file."""
    passed: bool | None = None
    """Whether the user's command passes on it, if that was tried."""

    def to_json(self) -> dict[str, Any]:
        return {
            "source": self.proposal.source,
            "content": None if self.content is None else decode(self.content),
            "warnings": list(self.proposal.warnings),
            "passed": self.passed,
        }


@dataclass(frozen=True)
class FileReview:
    path: str
    kinds: tuple[str, ...]
    causes: tuple[str, ...]
    """Sentences on the commits that changed the lines in conflict."""
    original: tuple[Hunk, ...]
    """What the change does to the file upstream."""
    proposals: tuple[ProposalReview, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "causes": list(self.causes),
            "proposals": [each.to_json() for each in self.proposals],
        }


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


def _diff(store: Store, old: TreeEntry | None, new: TreeEntry | None) -> tuple[Hunk, ...]:
    def text(entry: TreeEntry | None) -> bytes:
        content = _content(store, entry) or b""
        is_opaque = entry and is_binary(content)
        return (
            f"Binary file {short(entry.oid)}, {len(content)} bytes\n".encode()
            if entry and is_opaque
            else content
        )

    return tuple(hunks_between(store, text(old), text(new)))
