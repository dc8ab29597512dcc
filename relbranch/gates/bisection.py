"""Which entry first breaks a test. Every run is kept by tree, so one build serves all the tests."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from relbranch.errors import UsageError
from relbranch.gates.results import CellResult, GateResult, TestResult
from relbranch.gates.session import Observer, Options, Session
from relbranch.gates.subjects import Revision
from relbranch.gates.waivers import matches
from relbranch.manifest.gate_model import Cell, Command, Gate
from relbranch.pick.result import EntryResult, PickResult
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class Culprit:
    gate: Gate
    cell: Cell
    test: TestResult
    entries: tuple[EntryResult, ...] = ()
    """One, or several if the test could not be judged between them."""
    obstacle: str | None = None
    """Why no entry is named."""


@dataclass(frozen=True)
class Bisection:
    culprits: tuple[Culprit, ...]
    builds: int
    """The trees that had no result yet."""


def bisect(
    workspace: Workspace,
    assembly: PickResult,
    results: Sequence[GateResult],
    pattern: str,
    observer: Observer,
) -> Bisection:
    session = Session(workspace, assembly, Options(observer=observer))
    # An entry that changes nothing cannot be the one.
    trees = [assembly.base_tree, *(entry.tree for entry in assembly.entries)]
    entries = [entry for before, entry in zip(trees, assembly.entries, strict=False) if entry.tree != before]
    steps = [session.subjects.base, *(Revision(entry.tip, f"after {entry.entry.ref}") for entry in entries)]
    broken = [
        Culprit(result.gate, cell.cell, test)
        for result in results
        for cell in result.cells
        for test in cell.judgement.tests
        if test.status in ("failed", "crashed", "missing", "flaky") and matches(pattern, test.id)
        # What a crash kept from running has no answer at any step that crashes.
        if test.status != "missing" or cell.judgement.is_whole
    ]
    if not broken and pattern != "*":
        raise UsageError(f"no failing test matches {pattern!r}", "* and ? are the wildcards")
    culprits = tuple(_search(session, each, steps, entries) for each in broken)
    return Bisection(culprits, len(session.runs))


def _search(
    session: Session, broken: Culprit, steps: Sequence[Revision], entries: Sequence[EntryResult]
) -> Culprit:
    gate, cell, test = broken.gate, broken.cell, broken.test
    involved = session.with_needs([gate.name])
    if not all(isinstance(each.action, Command) and not each.consumer for each in involved):
        obstacle = "only `run` gates without a `consumer` can be run on part of the release"
    elif test.status == "flaky":
        obstacle = "it is flaky, so a pass would clear no entry"
    elif test.status == "missing" and not test.base_runs and not test.is_job:
        obstacle = "the log does not name them; make it verbose"
    elif not entries:
        obstacle = "no entry changes the tree"
    else:

        def is_broken(step: int) -> bool | None:
            return _is_broken(test, session.result(gate, cell, steps[step]))

        good, bad = _narrow(len(steps) - 1, is_broken)
        # The base is tried last: mostly some later step passes, which clears it.
        on_base = False if good or test.base_runs > test.base_failures == 0 else is_broken(0)
        if on_base is False:
            return Culprit(gate, cell, test, tuple(entries[good:bad]))
        obstacle = (
            "it fails on the base too"
            if on_base
            else "it passes after no entry, and has no result on the base"
        )
    return Culprit(gate, cell, test, obstacle=obstacle)


def _narrow(last: int, is_broken: Callable[[int], bool | None]) -> tuple[int, int]:
    """The last good step and the first bad one. A step without an answer is passed over, as by `git bisect`."""
    good, bad, untried = 0, last, set(range(1, last))
    while between := [step for step in sorted(untried) if good < step < bad]:
        step = min(between, key=lambda step: abs(2 * step - good - bad))
        untried.remove(step)
        if (answer := is_broken(step)) is not None:
            good, bad = (good, step) if answer else (step, bad)
    return good, bad


def _is_broken(test: TestResult, result: CellResult) -> bool | None:
    judgement = result.judgement
    found = next((each for each in judgement.tests if (each.within, each.id) == (test.within, test.id)), None)
    if test.is_job:
        return bool(found) if found or judgement.is_whole else None
    if found and found.runs:
        return found.failures > 0 and test.status != "missing"
    has_tests = judgement.unnamed_passes or any(not each.is_job for each in judgement.tests)
    if not judgement.is_whole or not has_tests or any(each.is_job for each in judgement.tests):
        return None
    # The run is whole and does not name it: it passed unnamed, or has not been written yet.
    if test.status == "missing":
        return True if found or not judgement.unnamed_passes else None
    return False
