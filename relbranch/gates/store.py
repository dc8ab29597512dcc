"""What gates were seen to do, kept by tree. Verdicts are not kept, so a new waiver needs no new run."""

from __future__ import annotations

import json
import re
import shutil
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from relbranch.environment import state_home
from relbranch.errors import EnvironmentFault, Place
from relbranch.files import folder_name, write_atomically
from relbranch.gates.locks import locked
from relbranch.gates.parsers.crashes import without_command
from relbranch.gates.parsers.log import ParsedLog, ReportOrigin, Suite, Tally, TestKey, Upload
from relbranch.names import RepoName

FORMAT = 3
"""Format 2 added `details` and `doubts`, and 3 `uploads`, `exit_code`, `lacks_reports`, `programs` and `candidates`."""
RECORD_FILE = "result.json"

Conclusion = Literal["success", "failure", "skipped", "unfinished"]


@dataclass
class Attempt:
    parsed: ParsedLog
    conclusion: Conclusion | None = None
    """None for a saved log, which does not say."""
    detail: str = ""
    """How it ended, in words."""
    log: str | None = None
    """A path or a URL."""
    identity: str | None = None
    """Tells it from the job's other attempts on GitHub."""
    log_error: str | None = None
    """Why its log, or one of its reports, could not be read."""
    lacks_reports: bool = False
    """It may have uploaded reports that could not be read. A later attempt does not make up for them."""
    exit_code: int | None = None


Jobs = Mapping[str, Sequence[Attempt]]


@dataclass
class Dispatch:
    """This is stored before the request is sent, so that a killed run knows to look before it sends another."""

    after: int
    """The workflow's newest run at that moment."""
    sent_at: float
    ref: str
    own_inputs: dict[str, str]
    """The inputs by which our run could be told from another."""
    accepted: bool = False
    run: int | None = None
    inferred: bool = False
    """GitHub did not name the run: it was the only one that fitted."""
    branches: dict[str, str] = field(default_factory=dict)
    """The branch that each placeholder stood for."""
    read: int = 0
    """The attempt whose jobs were last read."""
    rerun_of: int = 0
    """The attempt whose failed jobs we asked to have run again."""
    candidates: list[int] = field(default_factory=list)
    """The runs among which a person must say which is ours."""


@dataclass
class GateRecord:
    """One cell of one gate on one tree."""

    jobs: dict[str, list[Attempt]] = field(default_factory=dict)
    commit: str | None = None
    url: str | None = None
    waiting: str | None = None
    """What it is waiting for, while it is not finished."""
    doubt: str | None = None
    """Why these jobs prove nothing."""
    first_asked: float | None = None
    dispatch: Dispatch | None = None
    artifacts_id: str = ""
    """Changes with every run of a command."""
    used_artifacts: str = ""
    """The `artifacts_id` of each needed gate whose files its last run used."""
    programs: dict[str, str] = field(default_factory=dict)
    """The digest of each program outside the tree that its command names."""


def _names(unchanged: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in unchanged.split()} | renamed


# The stored format: each key in the file, with the attribute that holds it.
_RECORD = _names("commit url waiting doubt first_asked artifacts_id used_artifacts programs")
_DISPATCH = _names(
    "after sent_at ref accepted run inferred branches read rerun_of candidates", telltales="own_inputs"
)
_ATTEMPT = _names("detail log identity lacks_reports exit_code", ending="conclusion", unread="log_error")
_LOG = _names("unnamed_failures gaps doubts ci_error", sightings="matches")


def _dump(value: object, names: Mapping[str, str]) -> dict[str, Any]:
    return {key: getattr(value, attribute) for key, attribute in names.items()}


def _load(stored: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {attribute: stored[key] for key, attribute in names.items() if key in stored}


def save_record(path: Path, record: GateRecord) -> None:
    stored = {"format": FORMAT, **_dump(record, _RECORD)}
    stored["jobs"] = {name: list(map(_dump_attempt, attempts)) for name, attempts in record.jobs.items()}
    stored["dispatch"] = record.dispatch and _dump(record.dispatch, _DISPATCH)
    write_atomically(path, json.dumps(stored).encode() + b"\n")


def load_record(path: Path) -> GateRecord | None:
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format"]) > FORMAT:
            message = f"this gate result has format {version}, and this relbranch reads up to {FORMAT}"
            raise EnvironmentFault(message, "upgrade relbranch", place=Place(path))
        jobs = {name: list(map(_load_attempt, attempts)) for name, attempts in stored["jobs"].items()}
        dispatch = stored["dispatch"] and Dispatch(**_load(stored["dispatch"], _DISPATCH))
        return GateRecord(jobs, dispatch=dispatch, **_load(stored, _RECORD))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, LookupError, AttributeError):
        raise EnvironmentFault(
            "this gate result is damaged", "delete the file, and the gate will run again", place=Place(path)
        ) from None


def _dump_attempt(attempt: Attempt) -> dict[str, Any]:
    log: dict[str, Any] = _dump(attempt.parsed, _LOG) | {"tests": [], "details": []}
    for key, test in attempt.parsed.tests.items():
        row = [key.within, key.id, test.runner, test.runs, test.failures, test.crashes, test.message]
        log["tests"].append([*row, *sorted(test.failure_modes)])
        log["details"].append([key.number, test.reported, *(test.origin or ())])
    log["unnamed_passes"] = [[*suite, passes] for suite, passes in attempt.parsed.unnamed_passes.items()]
    log["partly_shown"] = sorted(attempt.parsed.partly_shown)
    log["uploads"] = attempt.parsed.uploads
    return {"reading": log, **_dump(attempt, _ATTEMPT)}


def _load_attempt(stored: Mapping[str, Any]) -> Attempt:
    log = stored["reading"]
    parsed = ParsedLog(partly_shown=set(log.get("partly_shown", ())), **_load(log, _LOG))
    parsed.unnamed_passes = {
        Suite(within, runner): passes for within, runner, passes in log["unnamed_passes"]
    }
    parsed.uploads = [Upload(*each) for each in log.get("uploads", ())]
    parsed.gaps = list(map(without_command, parsed.gaps))
    details = log.get("details") or [(0, 0)] * len(log["tests"])
    for row, (number, reported, *origin) in zip(log["tests"], details, strict=True):
        within, test, runner, runs, failures, crashes, message, *modes = row
        tally = Tally(runner, runs, failures, crashes, message, frozenset(modes), reported)
        tally.origin = ReportOrigin(*origin) if origin else None
        parsed.tests[TestKey(within, test, number)] = tally
    attempt = Attempt(parsed, **_load(stored, _ATTEMPT))
    # Formats 1 and 2 have the exit code only in words.
    if "exit_code" not in stored and (code := re.fullmatch(r"exit code (\d+)", attempt.detail)):
        attempt.exit_code = int(code[1])
    return attempt


def results_folder(repo: RepoName) -> Path:
    """Gives the folder of a repository's results. It holds TREE/KEY/result.json, and TREE/KEY.lock."""
    return state_home() / "gates" / folder_name(repo.text, repo.identity)


@dataclass(frozen=True)
class Pruned:
    results: int
    size: int

    def to_json(self) -> dict[str, Any]:
        return {"ok": True, "pruned": {"results": self.results, "bytes": self.size}}


def prune(results_folder: Path, days: float, kept_trees: Collection[str]) -> Pruned:
    """Deletes the results that were last written longer ago, with their logs and files. Those in use stay."""
    results = size = 0
    for folder in {
        path.with_suffix("") for path in results_folder.glob("*/*") if path.is_dir() or path.suffix == ".lock"
    }:
        if folder.parent.name in kept_trees:
            continue
        with suppress(BlockingIOError), locked(folder.with_suffix(".lock")):
            record = folder / RECORD_FILE
            if record.exists() and time.time() - record.stat().st_mtime < days * 86400:
                continue
            results += record.exists()
            size += sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())
            # Without its record, what is left of a result counts as not run.
            record.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.with_suffix(".lock").unlink()
        with suppress(OSError):
            folder.parent.rmdir()
    return Pruned(results, size)
