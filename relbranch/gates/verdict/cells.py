"""A cell's verdict and outputs, from its record and the base's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from relbranch.gates.results import Evaluation
from relbranch.gates.store import Jobs, Record
from relbranch.gates.task import OUTPUT, Task
from relbranch.gates.verdict.evaluation import USELESS_BASELINE, evaluate
from relbranch.gates.verdict.policy import policy_of
from relbranch.manifest.gate_model import Command, Gate
from relbranch.wording import listed

_WITHOUT_BASELINE = "renew the base's results, or do without them: `baseline: false`"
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


def evaluate_cell(task: Task, record: Record, base: Base, is_tied: bool) -> Evaluation:
    gate = task.gate
    if record.doubt and not record.jobs:
        return Evaluation("inconclusive", (record.doubt,))
    evaluation = _with_state_of_base(evaluate(record.jobs, base.jobs, policy_of(gate, task.cell)), base, gate)
    if record.doubt:
        evaluation = evaluation.with_reason("inconclusive", record.doubt)
    if not is_tied:
        excuse = gate.untied and f"it is not tied to the built code: {gate.untied}"
        evaluation = evaluation.with_reason("waived" if excuse else "inconclusive", excuse or UNTIED)
    outputs = outputs_of(task, record)
    if evaluation.ok and (absent := [name for name in gate.outputs if name not in outputs]):
        evaluation = evaluation.with_reason("inconclusive", f"its log has no output {listed(absent)}")
    return evaluation


def _with_state_of_base(evaluation: Evaluation, base: Base, gate: Gate) -> Evaluation:
    if base.is_same_code:
        return evaluation.with_note("there is no baseline: the base has the same code")
    if base.lack and gate.baseline and gate.baseline.is_default:
        return evaluation.with_note(f"there is no baseline: {base.lack}")
    if base.lack:
        evaluation = evaluation.with_reason("inconclusive", f"there is no baseline: {base.lack}")
    is_useless = base.lack or any(reason.startswith(USELESS_BASELINE) for reason in evaluation.reasons)
    return evaluation.with_note(_WITHOUT_BASELINE) if is_useless else evaluation


def outputs_of(task: Task, record: Record) -> Mapping[str, str]:
    outputs = {"artifacts": str(task.artifacts)} if isinstance(task.gate.action, Command) else {}
    for attempts in record.jobs.values():
        for name, value in attempts[-1].parsed.matches.items():
            if name.startswith(f"{OUTPUT} "):
                outputs[name.removeprefix(f"{OUTPUT} ")] = value
    return outputs
