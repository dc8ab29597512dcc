"""What each mode of `resolve` gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relbranch.conflicts.review import FileReview
from relbranch.pick.result import Advice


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
    obstacles: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        details = {"entry": self.entry, "worktree": str(self.folder), "conflicts": list(self.conflicts)}
        return {"ok": True, "state": "open", **details}


@dataclass(frozen=True)
class Proposed:
    entry: str
    subject: str
    files: tuple[FileReview, ...]
    prerequisites: Advice | None
    obstacles: tuple[str, ...]
    is_update: bool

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
