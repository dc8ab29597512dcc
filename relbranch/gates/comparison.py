"""Each test's status, from the runs of one job and those of the same job on the base."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from relbranch.gates.parsers.reading import Reading, Suite, Tally, TestKey
from relbranch.gates.results import Status, TestResult
from relbranch.wording import counted, listed

UNNAMED_FAILURES = "(unnamed failures)"


def compare(
    head: Sequence[Reading], base: Sequence[Reading], job: str, decisive: Sequence[Reading]
) -> list[TestResult]:
    """Several readings are repeats of one run. Passes that no log names are left out.

    Only those of `head` that are `decisive` show that a test ran: the others may be of the CPU or another tree.
    """
    named = _runners(decisive)
    runners = _runners(head) | _runners(base)
    shortfall = _shortfall(decisive, base)
    is_whole = not any(reading.gaps for reading in head)
    results = []
    for key, runner in runners.items():
        now, before = _total(head, key, runner), _total(base, key, runner)
        if len(decisive) < len(head) and not (now.failures or _total(decisive, key, runner).runs):
            now = Tally(runner)
        if key not in named and not now.failures:
            # It may be among the unnamed passes, but that shows a fix only if no test has gone.
            if not before.runs or (
                now.runs and (not before.failures or Suite(key.within, runner) in shortfall)
            ):
                continue
            now.message = "" if now.runs else "it ran on the base, and is absent"
        elif before.runs and not now.runs:
            now.message = "it ran on the base, and is skipped"
            if all(key not in each.tests and _is_hidden(each, Suite(key.within, runner)) for each in base):
                before, now.message = Tally(runner), ""  # It may have been skipped there too.
        status = _status(now, before, is_whole)
        if status == "pre-existing" and (new := now.ways - before.ways):
            status = "crashed" if now.crashes else "failed"
            now.message = f"it fails on the base too, but not with {listed(sorted(new), 3)}"
        results.append(
            TestResult(
                *(key.id, status, now.runs, now.failures, now.message, key.within, job),
                base_runs=before.runs,
                base_failures=before.failures,
                base_message=before.message,
            )
        )
    shortfall -= Counter(
        Suite(test.within, runners[TestKey(test.within, test.id)])
        for test in results
        if test.status == "missing"
    )
    for suite, fewer in shortfall.items():
        message = f"{counted(fewer, 'test')} fewer ran than on the base; a verbose log would name them"
        name = f"(unnamed {suite.runner} tests)"
        results.append(TestResult(name, "missing", message=message, within=suite.within, job=job))
    if unnamed := max((reading.unnamed_failures for reading in head), default=0):
        message = (
            f"the summary counts {counted(unnamed, 'failure')} that the log does not name; a verbose one may"
        )
        failures = sum(reading.unnamed_failures > 0 for reading in head)
        results.append(TestResult(UNNAMED_FAILURES, "failed", len(head), failures, message, job=job))
    return results


def _runners(readings: Sequence[Reading]) -> dict[TestKey, str]:
    return {key: tally.runner for reading in readings for key, tally in reading.tests.items()}


def _status(now: Tally, before: Tally, is_whole: bool) -> Status:
    # One failure in several runs on the base does not excuse a test that now always fails.
    was_broken = 0 < before.runs == before.failures
    if not now.runs:
        return "missing" if before.runs else "skipped"
    if not now.failures:
        return "fixed" if was_broken else "passed"
    if now.failures < now.runs:
        return "flaky"
    if now.crashes:
        return "pre-existing" if was_broken and before.crashes and is_whole else "crashed"
    return "pre-existing" if was_broken else "failed"


def _total(readings: Sequence[Reading], key: TestKey, runner: str) -> Tally:
    total = Tally(runner)
    for reading in readings:
        if tally := reading.tests.get(key):
            total.add(tally)
        elif passed_unnamed(reading, Suite(key.within, runner)):
            total.runs += 1
    return total


def passed_unnamed(reading: Reading, suite: Suite) -> bool:
    """Whether a test of that suite, which the log does not name, may be taken to have passed."""
    if suite in reading.unnamed_passes and suite.within not in reading.partly_shown:
        return reading.unnamed_passes[suite] > 0 and not reading.gaps and not reading.unnamed_failures
    return _is_hidden(reading, suite)


def _is_hidden(reading: Reading, suite: Suite) -> bool:
    """ctest and Bazel are usually told to print only the output of what failed."""
    if suite.within in reading.partly_shown:
        return not reading.gaps
    container = reading.tests.get(TestKey("", suite.within))
    return bool(container and container.runs > container.failures and suite not in reading.unnamed_passes)


def _shortfall(head: Sequence[Reading], base: Sequence[Reading]) -> Counter[Suite]:
    """How many fewer tests ran, in the suites where names alone cannot show it."""
    quiet = {suite for each in (*head, *base) for suite, passes in each.unnamed_passes.items() if passes}
    fewer = _most_run(base) - _most_run(head) if quiet else Counter()
    return Counter(
        {
            suite: fewer[suite]
            for suite in fewer
            if suite in quiet and not any(_is_hidden(r, suite) for r in head)
        }
    )


def _most_run(readings: Sequence[Reading]) -> Counter[Suite]:
    most: Counter[Suite] = Counter()
    for reading in readings:
        ran = Counter(Suite(key.within, tally.runner) for key, tally in reading.tests.items() if tally.runs)
        most |= ran + Counter(reading.unnamed_passes)
    return most
