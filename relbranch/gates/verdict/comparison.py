"""Each test's status, from the runs of one job and those of the same job on the base."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from relbranch.gates.parsers.identity import align, distinct_ids
from relbranch.gates.parsers.log import SUITE_ERROR, ParsedLog, Suite, Tally, TestKey
from relbranch.gates.results import Status, TestResult
from relbranch.gates.verdict.setups import TestsThatRan
from relbranch.wording import counted, listed

UNNAMED_FAILURES = "(unnamed failures)"


def compare(
    head: Sequence[ParsedLog], base: Sequence[ParsedLog], job: str, counted_from: int
) -> list[TestResult]:
    """Compares logs that are repeats of one run with the base's. Passes that no log names are left out.

    Of `head`, only the logs from `counted_from` on show that a test ran. The others may be of the CPU or another tree.
    """
    every = [*head, *(_with_namesakes_merged(log, head) for log in base)]
    aligned = align([log.tests for log in every])
    every = [replace(log, tests=tests) for log, tests in zip(every, aligned, strict=True)]
    head, base = every[: len(head)], every[len(head) :]
    current, runners, ids = head[counted_from:], _runners(every), distinct_ids(aligned)
    shortfall, is_whole = _shortfall(current, base), not any(log.gaps for log in head)
    results, missing, ran = [], Counter[Suite](), TestsThatRan(current)
    for key, runner in runners.items():
        suite = Suite(key.within, runner)
        now, before = _total(head, key, runner), _total(base, key, runner)
        if counted_from and not (now.failures or _total(current, key, runner).runs):
            now = Tally(runner)
        if not (now.failures or any(key in log.tests for log in current)):
            # It may be among the unnamed passes, but that shows a fix only if no test has gone.
            is_plain_pass = now.runs and (not before.failures or suite in shortfall)
            if is_plain_pass or not before.runs or runner == SUITE_ERROR:
                continue
            if not now.runs and before.failures == before.runs and ran.has_mended(key, before):
                now.runs = 1
            now.message = "" if now.runs else "it ran on the base, and is absent"
        elif before.runs and not now.runs:
            now.message = "it ran on the base, and is skipped"
            if all(key not in log.tests and _is_hidden(log, suite) for log in base):
                before, now.message = Tally(runner), ""  # It may have been skipped there too.
        status, message = _status(now, before, is_whole)
        missing[suite] += status == "missing"
        results.append(
            TestResult(
                *(ids.get(key, key.id), status, now.runs, now.failures, message, key.within, job),
                *(before.runs, before.failures, before.message),
                key=key,
                origin=now.origin or before.origin,
                failure_modes=now.failure_modes,
            )
        )
    return [*results, *_unnamed(head, shortfall - missing, job)]


def _with_namesakes_merged(base: ParsedLog, head: Sequence[ParsedLog]) -> ParsedLog:
    """A console log, or a result of version 0.1, takes the tests of one name for one. Then the base must too."""
    tests = dict(base.tests)
    for key in (key for key in base.tests if key.number):
        first = key._replace(number=0)
        if any(first in log.tests and not log.tests[first].origin for log in head):
            tests[first] = replace(tests[first])
            tests[first].add(tests.pop(key))
    return replace(base, tests=tests)


def _unnamed(head: Sequence[ParsedLog], shortfall: Counter[Suite], job: str) -> Iterator[TestResult]:
    for suite, fewer in shortfall.items():
        message = f"{counted(fewer, 'test')} fewer ran than on the base; a verbose log would name them"
        yield TestResult(
            f"(unnamed {suite.runner} tests)", "missing", message=message, within=suite.within, job=job
        )
    if unnamed := max((log.unnamed_failures for log in head), default=0):
        message = (
            f"the summary counts {counted(unnamed, 'failure')} that the log does not name; a verbose one may"
        )
        failures = sum(log.unnamed_failures > 0 for log in head)
        yield TestResult(UNNAMED_FAILURES, "failed", len(head), failures, message, job=job)


def _runners(logs: Sequence[ParsedLog]) -> dict[TestKey, str]:
    return {key: tally.runner for log in logs for key, tally in log.tests.items()}


def _status(now: Tally, before: Tally, is_whole: bool) -> tuple[Status, str]:
    """Gives a test's status and message. The base excuses only the very failures that it has."""
    # One failure in several runs on the base does not excuse a test that now always fails.
    was_broken = 0 < before.runs == before.failures
    if not now.runs:
        return "missing" if before.runs else "skipped", now.message
    if not now.failures:
        return "fixed" if was_broken else "passed", now.message
    if now.failures < now.runs:
        return "flaky", now.message
    failed: Status = "crashed" if now.crashes else "failed"
    if not was_broken or (now.crashes and not (before.crashes and is_whole)):
        return failed, now.message
    if new := now.failure_modes - before.failure_modes:
        return failed, f"it fails on the base too, but not with {listed(sorted(new), 3)}"
    # A report counts each assertion and a log does not. Results stored by version 0.1 have no count.
    if now.reported > before.reported > 0 and bool(now.origin) == bool(before.origin):
        return failed, f"it has {now.reported} failures, and {before.reported} on the base"
    return "pre-existing", now.message


def _total(logs: Sequence[ParsedLog], key: TestKey, runner: str) -> Tally:
    total = Tally(runner)
    for log in logs:
        if tally := log.tests.get(key):
            total.add(tally)
        elif passed_unnamed(log, Suite(key.within, runner)):
            total.runs += 1
    return total


def passed_unnamed(log: ParsedLog, suite: Suite) -> bool:
    """Says whether a test of that suite, which the log does not name, may be taken to have passed."""
    if suite in log.unnamed_passes and suite.within not in log.partly_shown:
        return log.unnamed_passes[suite] > 0 and not log.gaps and not log.unnamed_failures
    return _is_hidden(log, suite)


def _is_hidden(log: ParsedLog, suite: Suite) -> bool:
    """ctest and Bazel are usually told to print only the output of what failed."""
    if suite.within in log.partly_shown:
        return not log.gaps
    container = log.tests.get(TestKey("", suite.within))
    return bool(container and container.runs > container.failures and suite not in log.unnamed_passes)


def _shortfall(head: Sequence[ParsedLog], base: Sequence[ParsedLog]) -> Counter[Suite]:
    """Counts how many fewer tests ran, in the suites where names alone cannot show it."""
    quiet = {suite for each in (*head, *base) for suite, passes in each.unnamed_passes.items() if passes}
    fewer = _most_run(base) - _most_run(head) if quiet else Counter()
    return Counter(
        {
            suite: fewer[suite]
            for suite in fewer
            if suite in quiet and not any(_is_hidden(r, suite) for r in head)
        }
    )


def _most_run(logs: Sequence[ParsedLog]) -> Counter[Suite]:
    most: Counter[Suite] = Counter()
    for log in logs:
        ran = Counter(Suite(key.within, tally.runner) for key, tally in log.tests.items() if tally.runs)
        most |= ran + Counter(log.unnamed_passes)
    return most
