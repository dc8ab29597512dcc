"""Whether a job's failing is explained by its failing tests, or counts on its own."""

import re
from collections.abc import Sequence

from relbranch.gates.attempts import has_tests
from relbranch.gates.findings import Demands, Findings
from relbranch.gates.records import Attempt
from relbranch.gates.results import BLOCKING, THE_JOB, Status, TestResult
from relbranch.gates.waivers import waive

# From here up a shell reports a time-out, a missing program or a signal. No runner reports failed tests so.
_FIRST_ABNORMAL_CODE = 124


def unexplained_failure(
    name: str,
    attempts: Sequence[Attempt],
    before: Sequence[Attempt],
    tests: Sequence[TestResult],
    demands: Demands,
    findings: Findings,
) -> list[TestResult]:
    """A job that failed where no test did counts as a failed test itself, so that it can be waived."""
    if not any(map(_failure_of, attempts)):
        return []
    failing = {test.status for test in tests if test.failures}
    is_excused = not any(test.status in BLOCKING for test in waive(tests, demands.waivers))
    has_waived_crash = "crashed" in failing and is_excused
    base_failure = before and _failure_of(before[-1])
    base_ending = base_failure or (before and before[-1].ending == "success" and "success")
    failures = []
    for attempt in attempts:
        reading, failure = attempt.reading, _failure_of(attempt)
        is_superseded = attempt.ending is not None and attempt is not attempts[-1]
        if not failure:
            continue
        if is_superseded and attempt.identity and _failed_in_setup(attempt) and has_tests(attempts):
            findings.notes.append(f"an earlier attempt of {name} ended with {failure} before any test")
        elif attempt.unread and demands.tests is not False and not is_superseded:
            findings.add("inconclusive", f"{name} ended with {failure}")
        elif not failing or not reading.has_failed_test:
            is_surprise = reading.has_runner and not reading.has_failed_test
            failures.append(f"it ended with {failure}" + ", though no test failed" * is_surprise)
        elif failing == {"pre-existing"} and base_ending and failure != base_ending:
            failures.append(f"it ended with {failure}, and on the base with {base_ending}")
        elif is_excused and not has_waived_crash and (code := _abnormal_code(attempt)):
            failures.append(f"it ended with exit code {code}, which failing tests do not explain")
        elif is_excused and demands.steps_after_tests:
            doubt = f"it ended with {failure}, so the steps after its failing tests are unproved"
            findings.add("inconclusive", f"{doubt}; make each a gate of its own")
        elif is_excused and not is_superseded:
            cause = "tests that fail on the base too" if failing == {"pre-existing"} else "waived tests"
            findings.notes.append(
                f"{name or THE_JOB} ended with {failure}, which is put down to {cause}; "
                "any step after them is unproved"
            )
    if not failures:
        return []
    runs = sum(attempt.ending not in ("unfinished", "skipped") for attempt in attempts)
    has_passed = any(attempt.ending in ("success", None) and not _failure_of(attempt) for attempt in attempts)
    if base_failure:
        findings.notes.append(f"{name or THE_JOB} fails on the base too, perhaps for another cause")
    status: Status = "flaky" if has_passed else "failed"
    return [TestResult(name or THE_JOB, status, runs, len(failures), failures[-1], job=name)]


def _failure_of(attempt: Attempt) -> str | None:
    if attempt.ending is None:
        return attempt.reading.ci_error if attempt.reading.has_runner else None
    return attempt.detail if attempt.ending == "failure" else None


def _failed_in_setup(attempt: Attempt) -> bool:
    """On a CI runner that is mostly a download, and running the job again is the honest hint."""
    return not (attempt.reading.has_runner or attempt.reading.gaps or attempt.unread)


def _abnormal_code(attempt: Attempt) -> int | None:
    codes = map(int, re.findall(r"exit code (\d{1,3})\b", f"{attempt.detail} {attempt.reading.ci_error}"))
    return next((code for code in codes if code >= _FIRST_ABNORMAL_CODE), None)
