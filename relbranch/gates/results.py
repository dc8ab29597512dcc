"""Verdicts. The table, the JSON and the Test Plan all read these."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from relbranch.errors import EXIT_FINDING, EXIT_WAITING
from relbranch.gates.parsers.log import ReportOrigin, TestKey
from relbranch.gates.reasons import GateReason
from relbranch.manifest.gate_model import Cell, Gate, Waiver

Verdict = Literal["passed", "waived", "pending", "inconclusive", "failed"]
Status = Literal[
    "passed", "skipped", "failed", "pre-existing", "fixed", "flaky", "crashed", "missing", "waived"
]

_SEVERITY: tuple[Verdict, ...] = ("passed", "waived", "pending", "inconclusive", "failed")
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
    key: TestKey | None = None
    """Its key in the parsed log. There its id lacks the suffix that tells tests of one name apart."""
    origin: ReportOrigin | None = None
    failure_modes: frozenset[str] = frozenset()
    is_quote: bool = False
    """It is no test: its id is a line of a log, or a sign in a report, that a waiver covers."""

    @property
    def is_job(self) -> bool:
        """Says whether it stands for a job that failed where no test did, or that is gone."""
        return self.id == (self.job or THE_JOB)

    @property
    def is_flaky(self) -> bool:
        return "flaky" in (self.status, self.waived_status)

    @property
    def fails_differently(self) -> bool:
        if self.status != "pre-existing":
            return False
        mine, base = without_numbers(self.message), without_numbers(self.base_message)
        return not (mine.startswith(base) or base.startswith(mine))

    def to_json(self) -> dict[str, Any]:
        base = {"runs": self.base_runs, "failures": self.base_failures, "message": self.base_message or None}
        return {
            "id": self.id,
            "status": self.status,
            "runs": self.runs,
            "failures": self.failures,
            "message": self.message or None,
            "within": self.within or None,
            "job": self.job or None,
            "base": base if self.base_runs else None,
            "waiver": self.waiver and _waiver_json(self.waiver) | {"status": self.waived_status},
        }


@dataclass(frozen=True)
class Evaluation:
    """The verdict on one cell of a gate, or on the logs given to `triage`."""

    verdict: Verdict
    causes: tuple[GateReason, ...] = ()
    """Why it is not simply a pass."""
    remarks: tuple[GateReason, ...] = ()
    """What is worth knowing, and does not change the verdict."""
    tests: tuple[TestResult, ...] = ()
    unnamed_passes: int = 0
    device: str | None = None
    """The line that proves the device."""
    logs: tuple[str, ...] = ()
    is_whole: bool = False
    """Every job ran to its end, and its log names every failure."""

    @property
    def ok(self) -> bool:
        return self.verdict in ("passed", "waived")

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(each.text for each in self.causes)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(each.text for each in self.remarks)

    @property
    def counts(self) -> dict[Status, int]:
        found = Counter(test.status for test in self.tests)
        found["passed"] += self.unnamed_passes
        return {status: found[status] for status in STATUSES if found[status]}

    @property
    def exit_code(self) -> int:
        return exit_code(self.verdict)

    def with_reason(self, verdict: Verdict, reason: GateReason) -> Evaluation:
        """Gives a copy that is no better than `verdict`."""
        return replace(self, verdict=worst((self.verdict, verdict)), causes=(*self.causes, reason))

    def with_note(self, note: GateReason) -> Evaluation:
        return replace(self, remarks=(*self.remarks, note))

    def to_json(self) -> dict[str, Any]:
        """Gives the document of `relbranch triage`."""
        return {"ok": self.ok, **_summary_json(self), "tests": [test.to_json() for test in self.tests]}


@dataclass(frozen=True)
class CellResult:
    cell: Cell
    evaluation: Evaluation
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
        return worst(cell.evaluation.verdict for cell in self.cells)

    @property
    def ok(self) -> bool:
        return all(cell.evaluation.ok for cell in self.cells)

    @property
    def started(self) -> bool:
        return any(cell.key for cell in self.cells)

    @property
    def reasons(self) -> tuple[str, ...]:
        """Gives the reasons of the cells. One that all of them have stands once, with no label."""
        cells: dict[str, list[str]] = {}
        for each in self.cells:
            for reason in each.evaluation.reasons:
                cells.setdefault(reason, []).append(self.gate.label(each.cell))
        return tuple(
            reason if len(labels) == len(self.cells) else f"{'; '.join(labels)}: {reason}"
            for reason, labels in cells.items()
        )

    def to_json(self) -> dict[str, Any]:
        cells = [
            {"cell": dict(each.cell), "tree": each.tree, "url": each.url, "outputs": dict(each.outputs)}
            | _summary_json(each.evaluation)
            for each in self.cells
        ]
        return {
            "name": self.gate.name,
            "kind": self.gate.action.kind,
            "consumer": self.gate.consumer,
            "verdict": self.verdict,
            "reasons": list(self.reasons),
            "tests": [
                test.to_json() | {"cell": dict(each.cell)}
                for each in self.cells
                for test in each.evaluation.tests
            ],
            "cells": cells,
            "unused_waivers": list(map(_waiver_json, self.unused_waivers)),
        }


def _waiver_json(waiver: Waiver) -> dict[str, Any]:
    return {"test": waiver.test, "reason": waiver.reason, "link": waiver.link, "line": waiver.place.line}


def _summary_json(evaluation: Evaluation) -> dict[str, Any]:
    groups = [
        {"status": group[0].status, "message": group[0].message or None, "tests": [test.id for test in group]}
        for group in by_message(evaluation.tests)
    ]
    return {
        "verdict": evaluation.verdict,
        "reasons": list(evaluation.reasons),
        "notes": list(evaluation.notes),
        "counts": evaluation.counts,
        "device": evaluation.device,
        "logs": list(evaluation.logs),
        "groups": groups,
    }


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=_SEVERITY.index, default="passed")


def exit_code(verdict: Verdict) -> int:
    return 0 if verdict in ("passed", "waived") else EXIT_WAITING if verdict == "pending" else EXIT_FINDING


def without_numbers(message: str) -> str:
    """Takes out the numbers and addresses, which differ between failures of one cause."""
    return _VARYING.sub("N", message.removesuffix("..."))


def by_message(tests: Iterable[TestResult]) -> list[list[TestResult]]:
    """Groups the tests of one status and much the same message: the worst first, then the largest."""
    groups: dict[tuple[Status, str], list[TestResult]] = {}
    for test in tests:
        if test.message or test.status not in ("passed", "skipped", "fixed"):
            groups.setdefault((test.status, without_numbers(test.message)), []).append(test)
    return sorted(groups.values(), key=lambda group: (STATUSES.index(group[0].status), -len(group)))
