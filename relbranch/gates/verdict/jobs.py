"""The attempts at one job: which of them count, and whether failing tests explain how they ended."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from relbranch.gates.parsers.log import Doubt
from relbranch.gates.reasons import GateReason, ReasonKind
from relbranch.gates.results import BLOCKING, THE_JOB, TestResult, Verdict
from relbranch.gates.store import Attempt, Jobs
from relbranch.gates.verdict.policy import Policy
from relbranch.gates.verdict.waivers import waive

# From here up a shell reports a time-out, a missing program or a signal. No runner reports failed tests so.
_FIRST_ABNORMAL_CODE = 124


@dataclass
class Remarks:
    """Collects the reasons and notes of one evaluation."""

    verdicts: list[Verdict] = field(default_factory=list)
    reasons: list[GateReason] = field(default_factory=list)
    notes: list[GateReason] = field(default_factory=list)

    def add(self, verdict: Verdict, reason: GateReason) -> None:
        self.verdicts.append(verdict)
        self.reasons.append(reason)


def current(attempts: Sequence[Attempt]) -> Sequence[Attempt]:
    """Gives the last attempt, which makes up for a cut one but never for a failure. Saved logs all count."""
    return attempts if attempts[-1].conclusion is None else attempts[-1:]


def gaps_of(jobs: Jobs) -> list[str]:
    """Says why the results of these jobs are not whole."""
    gaps = []
    for attempts in jobs.values():
        latest = current(attempts)
        earlier = attempts[: len(attempts) - len(latest)]
        gaps += [f"in an earlier attempt, {each.log_error}" for each in earlier if each.lacks_reports]
        gaps += [gap for each in latest for gap in (each.log_error, *each.parsed.gaps) if gap]
    return gaps


def doubts_of(attempts: Sequence[Attempt]) -> dict[str, Doubt]:
    """Gives the doubts of every attempt that showed tests, since a later run does not undo a failure."""
    logs = (attempt.parsed for attempt in attempts if attempt.parsed.has_runner)
    return {sign: kind for log in logs for sign, kind in log.doubts.items()}


def has_tests(attempts: Sequence[Attempt]) -> bool:
    return any(attempt.parsed.has_runner for attempt in attempts)


@dataclass
class JobFailure:
    """Finds whether a job failed for a cause other than its failing tests."""

    name: str
    attempts: Sequence[Attempt]
    base: Sequence[Attempt]
    tests: Sequence[TestResult]
    policy: Policy
    remarks: Remarks

    def as_test(self) -> list[TestResult]:
        """Gives such a job as a failed test, so that it can be waived."""
        causes = []
        for attempt in self.attempts:
            if (failure := _failure_of(attempt)) and not self._sets_aside(attempt, failure):
                if cause := self._unexplained(attempt, failure):
                    causes.append(f"it ended with {cause}")
                elif self._tests_are_excused():
                    self._remark_on_later_steps(attempt, failure)
        if not causes:
            return []
        if self.base and _failure_of(self.base[-1]):
            self.remarks.notes.append(ReasonKind.JOB_FAILS_ON_BASE.of(self.name or THE_JOB))
        runs = sum(each.conclusion not in ("unfinished", "skipped") for each in self.attempts)
        has_passed = any(
            each.conclusion in ("success", None) and not _failure_of(each) for each in self.attempts
        )
        return [
            TestResult(
                self.name or THE_JOB,
                "flaky" if has_passed else "failed",
                runs,
                len(causes),
                causes[-1],
                job=self.name,
            )
        ]

    def _sets_aside(self, attempt: Attempt, failure: str) -> bool:
        """Leaves a remark in place of a failure that says nothing about the release."""
        if not self._is_superseded(attempt):
            is_unread = bool(attempt.log_error) and self.policy.tests is not False
            if is_unread:
                self.remarks.add("inconclusive", ReasonKind.JOB_UNREAD.of(self.name, failure))
            return is_unread
        # On a CI runner a failure before any test is mostly a download, and running the job again is the right fix.
        in_setup = not (attempt.parsed.has_runner or attempt.parsed.gaps or attempt.log_error)
        if is_set_aside := in_setup and bool(attempt.identity) and has_tests(self.attempts):
            self.remarks.notes.append(ReasonKind.FAILED_IN_SETUP.of(self.name, failure))
        return is_set_aside

    def _unexplained(self, attempt: Attempt, failure: str) -> str | None:
        """Says how the attempt ended, if its failing tests do not account for that."""
        is_waived = any(test.failures and test.id in attempt.parsed.doubts for test in self.tests)
        if not (attempt.parsed.has_failed_test or is_waived):
            return failure + ", though no test failed" * attempt.parsed.has_runner
        if not (statuses := self._failing_statuses()):
            return failure
        if statuses == {"pre-existing"} and self.base:
            on_base = _failure_of(self.base[-1]) or "success" * (self.base[-1].conclusion == "success")
            if on_base not in ("", failure):
                return f"{failure}, and on the base with {on_base}"
        logged = re.search(r"exit code (\d{1,3})\b", attempt.parsed.ci_error or "")
        codes = (attempt.exit_code or 0, int(logged[1]) if logged else 0)
        code = next((code for code in codes if code >= _FIRST_ABNORMAL_CODE), None)
        if code and "crashed" not in statuses and self._tests_are_excused():
            return f"exit code {code}, which failing tests do not explain"
        return None

    def _remark_on_later_steps(self, attempt: Attempt, failure: str) -> None:
        if self.policy.steps_after_tests:
            self.remarks.add("inconclusive", ReasonKind.LATER_STEPS.of(failure))
        elif not self._is_superseded(attempt):
            cause = (
                "tests that fail on the base too"
                if self._failing_statuses() == {"pre-existing"}
                else "waived tests"
            )
            self.remarks.notes.append(ReasonKind.EXIT_EXCUSED.of(self.name or THE_JOB, failure, cause))

    def _failing_statuses(self) -> set[str]:
        return {test.status for test in self.tests if test.failures}

    def _tests_are_excused(self) -> bool:
        return not any(test.status in BLOCKING for test in waive(self.tests, self.policy.waivers))

    def _is_superseded(self, attempt: Attempt) -> bool:
        return attempt.conclusion is not None and attempt is not self.attempts[-1]


def _failure_of(attempt: Attempt) -> str | None:
    if attempt.conclusion is None:
        return attempt.parsed.ci_error if attempt.parsed.has_runner else None
    return attempt.detail if attempt.conclusion == "failure" else None
