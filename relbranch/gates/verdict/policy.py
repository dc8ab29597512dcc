"""What a cell must show in order to pass."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.gates.verdict.waivers import waivers_for
from relbranch.manifest.gate_model import Cell, Checks, Command, Gate, Waiver, Workflow

_NOT_TESTING = re.compile(r"^post |\b(?:upload|publish|report|archive|install|result|log)")
_TEST_RUNNER = re.compile(r"(?:^|[\s/;&|])(?:pytest|ctest|bazel(?:isk)? (?:-\S{1,999} ){0,99}test)(?:\s|$)")


@dataclass(frozen=True)
class Policy:
    tests: bool | None = True
    """True: some must run. False: the logs are not looked at for tests. None: they count if the logs show any."""
    device: bool = False
    every_job: bool = False
    """Each job was asked for by name, so none may be skipped or gone."""
    waivers: Sequence[Waiver] = ()
    steps_after_tests: bool = False
    """The command is a shell line that goes on after a test runner, so one exit code stands for several steps."""


def policy_of(gate: Gate, cell: Cell) -> Policy:
    action = gate.action
    line = " ".join(action.arguments) if isinstance(action, Command) else ""
    steps = [step.strip() for step in re.split(r"&&|;|\n", line)]
    steps = [step for step in steps if step and not re.match(r"(exit|fi|done)\b", step)]
    has_reports = isinstance(action, Command) and action.reports
    needs_tests = (
        isinstance(action, Workflow) or has_reports or any(map(_runs_tests, re.split(r"[;&|\n]+", line)))
    )
    return Policy(
        tests=True if gate.tests is None and needs_tests else gate.tests,
        device=gate.device is not None,
        every_job=isinstance(action, Checks),
        waivers=waivers_for(gate.waivers, cell),
        steps_after_tests=any(map(_runs_tests, steps[:-1])),
    )


def is_named_for_tests(job_or_step: str) -> bool:
    name = job_or_step.lower()
    return "test" in name and not _NOT_TESTING.search(name)


def _runs_tests(step: str) -> bool:
    return bool(_TEST_RUNNER.search(step)) and " install " not in step
