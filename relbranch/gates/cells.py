"""A cell's verdict and outputs, from its record and the base's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from relbranch.gates.attempts import Jobs
from relbranch.gates.commands import has_steps_after_tests, is_test_runner
from relbranch.gates.findings import Demands
from relbranch.gates.judging import USELESS_BASELINE, judge, with_note, with_reason
from relbranch.gates.records import Record
from relbranch.gates.results import Judgement
from relbranch.gates.task import OUTPUT, Task
from relbranch.gates.waivers import waivers_for
from relbranch.manifest.gate_model import Cell, Checks, Command, Gate, Workflow
from relbranch.wording import listed

_WITHOUT_BASELINE = "renew the base's results, or judge without them: `baseline: false`"
UNTIED = (
    "nothing ties this gate to the built code: give an input ${{ commit }}, ${{ pin.commit }}, "
    "or an output of a gate that builds it"
)


@dataclass(frozen=True)
class Base:
    jobs: Jobs = field(default_factory=dict)
    lack: str | None = None
    """Why its results could not be had."""
    is_same_code: bool = False
    is_running: bool = False


def judge_cell(task: Task, record: Record, base: Base, is_tied: bool) -> Judgement:
    gate = task.gate
    if record.doubt and not record.jobs:
        return Judgement("inconclusive", (record.doubt,))
    judgement = _with_state_of_base(judge(record.jobs, base.jobs, _demands(gate, task.cell)), base, gate)
    if record.doubt:
        judgement = with_reason(judgement, "inconclusive", record.doubt)
    if not is_tied:
        excuse = gate.untied and f"it is not tied to the built code: {gate.untied}"
        judgement = with_reason(judgement, "waived" if excuse else "inconclusive", excuse or UNTIED)
    outputs = outputs_of(task, record)
    if judgement.ok and (absent := [name for name in gate.outputs if name not in outputs]):
        judgement = with_reason(judgement, "inconclusive", f"its log has no output {listed(absent)}")
    return judgement


def _with_state_of_base(judgement: Judgement, base: Base, gate: Gate) -> Judgement:
    if base.is_same_code:
        return with_note(judgement, "there is no baseline: the base has the same code")
    if base.lack and gate.baseline and gate.baseline.is_default:
        return with_note(judgement, f"there is no baseline: {base.lack}")
    if base.lack:
        judgement = with_reason(judgement, "inconclusive", f"there is no baseline: {base.lack}")
    is_useless = base.lack or any(reason.startswith(USELESS_BASELINE) for reason in judgement.reasons)
    return with_note(judgement, _WITHOUT_BASELINE) if is_useless else judgement


def _demands(gate: Gate, cell: Cell) -> Demands:
    action, tests = gate.action, gate.tests
    if tests is None and (
        isinstance(action, Workflow) or (isinstance(action, Command) and is_test_runner(action))
    ):
        tests = True
    return Demands(
        tests,
        gate.device is not None,
        isinstance(action, Checks),
        waivers_for(gate.waivers, cell),
        isinstance(action, Command) and has_steps_after_tests(action),
    )


def outputs_of(task: Task, record: Record) -> Mapping[str, str]:
    outputs = {"artifacts": str(task.artifacts)} if isinstance(task.gate.action, Command) else {}
    for attempts in record.jobs.values():
        for name, value in attempts[-1].reading.sightings.items():
            if name.startswith(f"{OUTPUT} "):
                outputs[name.removeprefix(f"{OUTPUT} ")] = value
    return outputs
