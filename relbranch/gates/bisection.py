"""Which entry first breaks a test. Every run is kept by tree, so one build serves all the tests."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from relbranch.errors import UsageError
from relbranch.gates.parsers.identity import align
from relbranch.gates.parsers.log import TestKey
from relbranch.gates.results import BLOCKING, Evaluation, GateResult, TestResult
from relbranch.gates.runners.scheduler import Options
from relbranch.gates.session import Session
from relbranch.gates.tested_commits import Revision
from relbranch.gates.verdict.waivers import matches
from relbranch.manifest.gate_model import Cell, Command, Gate
from relbranch.pick.result import EntryResult, PickResult
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class Culprit:
    gate: Gate
    cell: Cell
    test: TestResult
    entries: tuple[EntryResult, ...] = ()
    """One, or several if the test has no result between them."""
    why_not: str | None = None
    """Why no entry is named."""


@dataclass(frozen=True)
class Bisection:
    culprits: tuple[Culprit, ...]
    builds: int
    """The trees that had no result yet."""

    def to_json(self) -> dict[str, Any]:
        culprits = [
            {
                "gate": each.gate.name,
                "cell": dict(each.cell),
                "test": each.test.id,
                "entries": [result.entry.ref for result in each.entries],
                "refusal": each.why_not,
            }
            for each in self.culprits
        ]
        return {"builds": self.builds, "culprits": culprits}


def bisect(
    workspace: Workspace, assembly: PickResult, results: Sequence[GateResult], pattern: str, options: Options
) -> Bisection:
    # An entry that changes nothing cannot be the one.
    trees = [assembly.base_tree, *(entry.tree for entry in assembly.entries)]
    entries = [entry for before, entry in zip(trees, assembly.entries, strict=False) if entry.tree != before]
    broken = [
        (Culprit(result.gate, cell.cell, test), cell.evaluation)
        for result in results
        for cell in result.cells
        for test in cell.evaluation.tests
        if test.status in BLOCKING and matches(pattern, test.id)
        # What a crash kept from running has no answer at any step that crashes.
        if test.status != "missing" or cell.evaluation.is_whole
    ]
    if not broken and pattern != "*":
        raise UsageError(f"no failing test matches {pattern!r}", "* and ? are the wildcards")
    with Session(workspace, assembly, options) as session:
        steps = [
            session.commits.base,
            *(Revision(entry.tip, f"after {entry.entry.ref}") for entry in entries),
        ]
        culprits = tuple(_search(session, *each, steps, entries) for each in broken)
        return Bisection(culprits, len(session.scheduler.trees_run))


def _search(
    session: Session,
    broken: Culprit,
    released: Evaluation,
    steps: Sequence[Revision],
    entries: Sequence[EntryResult],
) -> Culprit:
    gate, cell, test = broken.gate, broken.cell, broken.test
    involved = session.with_needs([gate.name])
    if not all(isinstance(each.action, Command) and not each.consumer for each in involved):
        why_not = "only `run` gates without a `consumer` can be run on part of the release"
    elif test.status == "flaky":
        why_not = "it is flaky, so a pass would clear no entry"
    elif test.status == "missing" and not test.base_runs and not test.is_job:
        why_not = "the log does not name them; make it verbose"
    elif not entries:
        why_not = "no entry changes the tree"
    else:

        def is_broken(step: int) -> bool | None:
            return _is_broken(test, released, session.result(gate, cell, steps[step]).evaluation)

        good, bad = _narrow(len(steps) - 1, is_broken)
        # The base is tried last: mostly some later step passes, which clears it.
        on_base = False if good or test.base_runs > test.base_failures == 0 else is_broken(0)
        if on_base is False:
            return Culprit(gate, cell, test, tuple(entries[good:bad]))
        why_not = (
            "it fails on the base too"
            if on_base
            else "it passes after no entry, and has no result on the base"
        )
    return Culprit(gate, cell, test, why_not=why_not)


def _narrow(last: int, is_broken: Callable[[int], bool | None]) -> tuple[int, int]:
    """Gives the last good step and the first bad one. A step without an answer is passed over, as by `git bisect`."""
    good, bad, untried = 0, last, set(range(1, last))
    while between := [step for step in sorted(untried) if good < step < bad]:
        step = min(between, key=lambda step: abs(2 * step - good - bad))
        untried.remove(step)
        if (answer := is_broken(step)) is not None:
            good, bad = (good, step) if answer else (step, bad)
    return good, bad


def _is_broken(test: TestResult, released: Evaluation, evaluation: Evaluation) -> bool | None:
    def key(each: TestResult) -> TestKey:
        return each.key or TestKey(each.within, each.id)

    # Ids will not do: a test's has a suffix only at the steps where another test shares its name.
    _, named = align([{key(each): each for each in side.tests} for side in (released, evaluation)])
    found = named.get(key(test))
    if test.is_job:
        return bool(found) if found or evaluation.is_whole else None
    if found and found.runs:
        return found.failures > 0 and test.status != "missing"
    has_tests = evaluation.unnamed_passes or any(not each.is_job for each in evaluation.tests)
    if not evaluation.is_whole or not has_tests or any(each.is_job for each in evaluation.tests):
        return None
    # The run is whole and does not name it: it passed unnamed, or has not been written yet.
    if test.status == "missing":
        return True if found or not evaluation.unnamed_passes else None
    return False
