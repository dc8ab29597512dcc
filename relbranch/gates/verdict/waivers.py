"""Which failures a manifest's waivers cover."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from dataclasses import replace

from relbranch.gates.parsers.bazel import FAILING_SHARDS
from relbranch.gates.results import BLOCKING, CellResult, TestResult
from relbranch.manifest.gate_model import Cell, Waiver


def matches(pattern: str, text: str) -> bool:
    """Only `*` and `?` are special: the names of tests and checks are full of brackets."""
    return fnmatch.fnmatchcase(text, pattern.replace("[", "[[]"))


def waivers_for(waivers: Sequence[Waiver], cell: Cell) -> list[Waiver]:
    return [
        each for each in waivers if all(matches(pattern, cell[key]) for key, pattern in each.cell.items())
    ]


def waive(tests: Sequence[TestResult], waivers: Sequence[Waiver]) -> list[TestResult]:
    """Applies the waivers to the tests of one job."""
    if not waivers:
        return list(tests)
    waived = [_waived(test, _covering(test, waivers)) for test in tests]
    # A ctest test or Bazel target fails along with the tests inside it, and is excused along with them.
    excuses = {test.within: test.waiver for test in waived if test.waiver and test.failures}
    for test in waived:
        if test.status in BLOCKING:
            excuses.pop(test.within, None)
    return [
        _waived(test, excuses.get(test.id))
        if not test.within and test.status in ("failed", "flaky") and _fails_by_its_tests(test)
        else test
        for test in waived
    ]


def unused_waivers(waivers: Sequence[Waiver], cells: Sequence[CellResult]) -> tuple[Waiver, ...]:
    """A waiver counts as unused only once every cell that it could cover has a result."""
    used = [test.waiver for each in cells for test in each.evaluation.tests if test.waiver]
    for each in cells:
        if each.evaluation.verdict in ("pending", "inconclusive"):
            used += waivers_for(waivers, each.cell)
    places = set(map(id, used))
    return tuple(waiver for waiver in waivers if id(waiver) not in places)


def _fails_by_its_tests(container: TestResult) -> bool:
    """A time-out or a sanitizer's report is a failure of its own, which no waiver of a test inside covers."""
    return all(mode.endswith(FAILING_SHARDS) for mode in container.failure_modes)


def _covering(test: TestResult, waivers: Sequence[Waiver]) -> Waiver | None:
    if test.status not in BLOCKING:
        return None
    names = [test.id, test.within] if test.within else [test.id]
    fitting = (each for each in waivers if any(matches(each.test, name) for name in names))
    return next((each for each in fitting if matches(each.job, test.job)), None)


def _waived(test: TestResult, waiver: Waiver | None) -> TestResult:
    return replace(test, status="waived", waiver=waiver, waived_status=test.status) if waiver else test
