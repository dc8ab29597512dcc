"""What a caller may pass, in the one form that the commands take."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from relbranch.errors import UsageError

Names = str | int | Path | Sequence[str | int | Path]
"""One name, or several."""


def as_names(names: Names) -> list[str]:
    return [str(names)] if isinstance(names, str | int | Path) else list(map(str, names))


def as_refs(refs: Names) -> list[str]:
    if not (names := as_names(refs)):
        raise UsageError("no change is named", "give a PR's number, a commit or A..B")
    return names


def optional_path(path: str | Path | None) -> Path | None:
    return Path(path) if path else None
