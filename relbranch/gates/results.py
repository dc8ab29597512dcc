"""Verdicts. The table, the JSON and the Test Plan all read these."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from relbranch.errors import EXIT_FINDING, EXIT_WAITING
from relbranch.manifest.gate_model import Cell, Gate, Waiver

Verdict = Literal["passed", "waived", "pending", "inconclusive", "failed"]
Status = Literal[
    "passed", "skipped", "failed", "pre-existing", "fixed", "flaky", "crashed", "missing", "waived"
]

_GRAVITY: tuple[Verdict, ...] = ("passed", "waived", "pending", "inconclusive", "failed")
BLOCKING: tuple[Status, ...] = ("crashed", "failed", "flaky", "missing")
STATUSES: tuple[Status, ...] = (*BLOCKING, "waived", "pre-existing", "fixed", "passed", "skipped")

THE_JOB = "(the job)"
_VARYING = re.compile(r"0x[0-9a-fA-F]+|(?<![A-Za-z\d])-?\d+(?:\.\d+)?(?:e[+-]?\d+)?|/tmp/\S+")


@dataclass(frozen=True, slots=True)
class TestResult:
    id: str
    status: Status
    runs: int = 0
    failures: int = 0
    message: str = ""
    within: str = ""
    job: str = ""
    base_runs: int = 0
    base_failures: int = 0
    base_message: str = ""
    waiver: Waiver | None = None
    waived_status: Status | None = None
    """What it would be without its waiver."""

    @property
    def is_job(self) -> bool:
        """It stands for a job that failed where no test did, or that is gone."""
        return self.id == (self.job or THE_JOB)

    @property
    def is_flaky(self) -> bool:
        return "flaky" in (self.status, self.waived_status)

    @property
    def fails_differently(self) -> bool:
        if self.status != "pre-existing":
            return False
        mine, base = gist(self.message), gist(self.base_message)
        return not (mine.startswith(base) or base.startswith(mine))


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    """Why it is not simply a pass."""
    notes: tuple[str, ...] = ()
    tests: tuple[TestResult, ...] = ()
    unnamed_passes: int = 0
    device: str | None = None
    """The evidence of it."""
    logs: tuple[str, ...] = ()
    is_whole: bool = False
    """Every job ran to its end, and its log names every failure."""

    @property
    def ok(self) -> bool:
        return self.verdict in ("passed", "waived")

    @property
    def counts(self) -> dict[Status, int]:
        found = Counter(test.status for test in self.tests)
        found["passed"] += self.unnamed_passes
        return {status: found[status] for status in STATUSES if found[status]}


@dataclass(frozen=True)
class CellResult:
    cell: Cell
    judgement: Judgement
    tree: str | None = None
    url: str | None = None
    outputs: Mapping[str, str] = field(default_factory=dict)
    key: str | None = None
    """Names its record, once it has one."""
    in_progress: bool = False
    """It is pending, and waiting will end that."""
    artifacts_id: str = ""


@dataclass(frozen=True)
class GateResult:
    gate: Gate
    cells: tuple[CellResult, ...]
    unused_waivers: tuple[Waiver, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return gravest(cell.judgement.verdict for cell in self.cells)

    @property
    def ok(self) -> bool:
        return all(cell.judgement.ok for cell in self.cells)

    @property
    def started(self) -> bool:
        return any(cell.key for cell in self.cells)

    @property
    def reasons(self) -> tuple[str, ...]:
        """A reason that every cell has stands once."""
        cells: dict[str, list[str]] = {}
        for each in self.cells:
            for reason in each.judgement.reasons:
                cells.setdefault(reason, []).append(self.gate.label(each.cell))
        return tuple(
            reason if len(labels) == len(self.cells) else f"{'; '.join(labels)}: {reason}"
            for reason, labels in cells.items()
        )


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=_GRAVITY.index, default="passed")


def exit_code(results: Iterable[GateResult | Judgement]) -> int:
    verdict = gravest(result.verdict for result in results)
    return 0 if verdict in ("passed", "waived") else EXIT_WAITING if verdict == "pending" else EXIT_FINDING


def gist(message: str) -> str:
    """A message without its numbers and addresses, which differ between failures of one cause."""
    return _VARYING.sub("N", message.removesuffix("..."))


def by_message(tests: Iterable[TestResult]) -> list[list[TestResult]]:
    """Groups of one status and much the same message: the gravest first, then the largest."""
    groups: dict[tuple[Status, str], list[TestResult]] = {}
    for test in tests:
        if test.message or test.status not in ("passed", "skipped", "fixed"):
            groups.setdefault((test.status, gist(test.message)), []).append(test)
    return sorted(groups.values(), key=lambda group: (STATUSES.index(group[0].status), -len(group)))
