"""A cell's verdict and outputs, from its record and the base's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from relbranch.gates.reasons import ReasonKind
from relbranch.gates.results import Evaluation
from relbranch.gates.store import GateRecord, Jobs
from relbranch.gates.task import OUTPUT, Task
from relbranch.gates.verdict.evaluation import evaluate
from relbranch.gates.verdict.policy import policy_of
from relbranch.hints import manifest_command
from relbranch.manifest.gate_model import Command, Gate
from relbranch.wording import listed


@dataclass(frozen=True)
class BaseResults:
    jobs: Jobs = field(default_factory=dict)
    lack: str | None = None
    """Why its results could not be had."""
    is_same_code: bool = False
    is_running: bool = False


def evaluate_cell(task: Task, record: GateRecord, base: BaseResults, depends_on_build: bool) -> Evaluation:
    gate = task.gate
    doubt = record.doubt and ReasonKind.RECORDED.of(record.doubt, hint=_how_to_adopt(task, record))
    if doubt and not record.jobs:
        return Evaluation("inconclusive", (doubt,))
    evaluation = _with_state_of_base(evaluate(record.jobs, base.jobs, policy_of(gate, task.cell)), base, gate)
    if doubt:
        evaluation = evaluation.with_reason("inconclusive", doubt)
    if not depends_on_build and gate.untied:
        evaluation = evaluation.with_reason("waived", ReasonKind.UNTIED_ON_PURPOSE.of(gate.untied))
    elif not depends_on_build:
        evaluation = evaluation.with_reason("inconclusive", ReasonKind.UNTIED.of())
    outputs = outputs_of(task, record)
    if evaluation.ok and (absent := [name for name in gate.outputs if name not in outputs]):
        evaluation = evaluation.with_reason("inconclusive", ReasonKind.NO_OUTPUT.of(listed(absent)))
    return evaluation


def _how_to_adopt(task: Task, record: GateRecord) -> str:
    runs = record.dispatch.candidates if record.dispatch else ()
    commands = [
        manifest_command("gate", task.gate.place.file, task.gate.name, "--adopt", str(run)) for run in runs
    ]
    return "say which is ours with " + " or ".join(f"`{each}`" for each in commands) if commands else ""


def _with_state_of_base(evaluation: Evaluation, base: BaseResults, gate: Gate) -> Evaluation:
    if base.is_same_code:
        return evaluation.with_note(ReasonKind.NO_BASELINE.of("the base has the same code"))
    if base.lack and gate.baseline and gate.baseline.is_default:
        return evaluation.with_note(ReasonKind.NO_BASELINE.of(base.lack))
    if base.lack:
        evaluation = evaluation.with_reason("inconclusive", ReasonKind.NO_BASELINE.of(base.lack))
    useless = (ReasonKind.NO_BASELINE, ReasonKind.BASE_UNREAD, ReasonKind.BASE_ON_CPU)
    if any(reason.kind in useless for reason in evaluation.causes):
        return evaluation.with_note(ReasonKind.HOW_TO_DROP_BASELINE.of())
    return evaluation


def outputs_of(task: Task, record: GateRecord) -> Mapping[str, str]:
    outputs = {"artifacts": str(task.artifacts)} if isinstance(task.gate.action, Command) else {}
    for attempts in record.jobs.values():
        for name, value in attempts[-1].parsed.matches.items():
            if name.startswith(f"{OUTPUT} "):
                outputs[name.removeprefix(f"{OUTPUT} ")] = value
    return outputs
