"""Runs one command on several manifests, named by file or by folder. One's error does not stop the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from relbranch.errors import RelbranchError, UsageError, error_json
from relbranch.manifest.folders import find_manifests


class HasJson(Protocol):
    def to_json(self) -> dict[str, Any]: ...


Result = TypeVar("Result", bound=HasJson)


@dataclass(frozen=True)
class ManifestRun(Generic[Result]):
    """It has either a result or an error."""

    manifest: Path
    result: Result | None = None
    error: RelbranchError | None = None
    exit_code: int = 0

    def to_json(self) -> dict[str, Any]:
        if self.result is not None:
            return self.result.to_json()
        return {"ok": False, "manifest": str(self.manifest), "error": self.error and error_json(self.error)}


@dataclass(frozen=True)
class ManifestRuns(Generic[Result]):
    runs: tuple[ManifestRun[Result], ...]
    is_one_file: bool

    @property
    def exit_code(self) -> int:
        return max(run.exit_code for run in self.runs)

    @property
    def ok(self) -> bool:
        return not self.exit_code

    def to_json(self) -> dict[str, Any]:
        if self.is_one_file:
            return self.runs[0].to_json()
        return {
            "ok": self.ok,
            "manifests": [run.to_json() | {"manifest": str(run.manifest)} for run in self.runs],
        }


def is_one_file(paths: Sequence[Path]) -> bool:
    return len(paths) == 1 and not paths[0].is_dir()


def run_on_each(
    paths: Sequence[Path],
    command: Callable[[Path], Result],
    *,
    exit_code: Callable[[Result], int] = lambda result: 0,
    on_error: Callable[[Path, RelbranchError], object] = lambda manifest, error: None,
) -> ManifestRuns[Result]:
    if not paths:
        raise UsageError("no manifest is named", "give a manifest, or a folder of them")
    runs: list[ManifestRun[Result]] = []
    for manifest in find_manifests(paths):
        try:
            result = command(manifest)
            runs.append(ManifestRun(manifest, result, exit_code=exit_code(result)))
        except RelbranchError as error:
            on_error(manifest, error)
            runs.append(ManifestRun(manifest, error=error, exit_code=error.exit_code))
    return ManifestRuns(tuple(runs), is_one_file(paths))
