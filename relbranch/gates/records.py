"""What a gate was seen to do, kept by tree. Verdicts are not kept, so a new waiver needs no new run."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from relbranch.errors import EnvironmentFault, Place
from relbranch.files import write_atomically
from relbranch.gates.parsers.reading import Reading, Suite, Tally, TestKey

FORMAT = 1

Ending = Literal["success", "failure", "skipped", "unfinished"]


@dataclass
class Attempt:
    reading: Reading
    ending: Ending | None = None
    """None for a saved log, which does not say."""
    detail: str = ""
    """How it ended, in words."""
    log: str | None = None
    """A path or a URL."""
    identity: str | None = None
    """Tells it from the job's other attempts on GitHub."""
    unread: str | None = None
    """Why its log could not be read."""


@dataclass
class Dispatch:
    """Written before the request is sent, so that a killed run knows to look before it sends another."""

    after: int
    """The workflow's newest run at that moment."""
    sent_at: float
    ref: str
    telltales: dict[str, str]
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


@dataclass
class Record:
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
    """The same of the needed gates whose files its last run used."""


def save_record(path: Path, record: Record) -> None:
    write_atomically(path, json.dumps({"format": FORMAT, **vars(record)}, default=_plain).encode() + b"\n")


def load_record(path: Path) -> Record | None:
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored.pop("format")) > FORMAT:
            message = f"this gate result has format {version}, and this relbranch reads up to {FORMAT}"
            raise EnvironmentFault(message, "upgrade relbranch", place=Place(path))
        jobs = {name: [_attempt(each) for each in attempts] for name, attempts in stored["jobs"].items()}
        return Record(
            **stored | {"jobs": jobs, "dispatch": stored["dispatch"] and Dispatch(**stored["dispatch"])}
        )
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise EnvironmentFault(
            "this gate result is damaged", "delete the file, and the gate will run again", place=Place(path)
        ) from None


def _plain(value: Any) -> dict[str, Any]:
    if not isinstance(value, Reading):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return vars(value) | {
        "tests": [
            [
                *key,
                tally.runner,
                tally.runs,
                tally.failures,
                tally.crashes,
                tally.message,
                *sorted(tally.ways),
            ]
            for key, tally in value.tests.items()
        ],
        "unnamed_passes": [[*suite, passes] for suite, passes in value.unnamed_passes.items()],
    }


def _attempt(stored: dict[str, Any]) -> Attempt:
    reading = stored["reading"]
    reading["tests"] = {TestKey(*row[:2]): _tally(*row[2:]) for row in reading["tests"]}
    reading["unnamed_passes"] = {Suite(*row[:2]): passes for *row, passes in reading["unnamed_passes"]}
    stored["reading"] = Reading(**reading)
    return Attempt(**stored)


def _tally(runner: str, runs: int, failures: int, crashes: int, message: str, *ways: str) -> Tally:
    tally = Tally(runner, runs, failures, crashes, message)
    return dataclasses.replace(tally, ways=frozenset(ways)) if ways else tally
