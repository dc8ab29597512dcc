"""From what the jobs of one cell did, here and on the base, to a verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from relbranch.gates.device import EVIDENCE, FALLBACK, sign_of
from relbranch.gates.reasons import ReasonKind
from relbranch.gates.results import BLOCKING, Evaluation, TestResult, worst
from relbranch.gates.store import Attempt, Jobs
from relbranch.gates.verdict.comparison import UNNAMED_FAILURES, compare
from relbranch.gates.verdict.jobs import JobFailure, Remarks, current, doubts_of, gaps_of, has_tests
from relbranch.gates.verdict.policy import Policy, is_named_for_tests
from relbranch.gates.verdict.waivers import waive
from relbranch.wording import counted, listed

_DOUBTS = {"failure": ReasonKind.UNREAD_FAILURE, "report": ReasonKind.ODD_REPORT}
_OF_STATUS = {
    "crashed": ReasonKind.TESTS_CRASHED,
    "failed": ReasonKind.TESTS_FAILED,
    "flaky": ReasonKind.TESTS_FLAKY,
    "missing": ReasonKind.TESTS_MISSING,
}


def evaluate(jobs: Jobs, base: Jobs, policy: Policy) -> Evaluation:
    return _Evaluator(jobs, base, policy).evaluate()


@dataclass
class _Evaluator:
    jobs: Jobs
    base: Jobs
    policy: Policy
    remarks: Remarks = field(default_factory=Remarks)
    tests: list[TestResult] = field(default_factory=list)
    unnamed_passes: int = 0
    is_in_doubt: bool = False

    def evaluate(self) -> Evaluation:
        jobs, base, pairs = self.jobs, self.base, _paired_jobs(self.jobs, self.base)
        for name, attempts in jobs.items():
            self._add_job(name, attempts, base[pairs[name]] if name in pairs else ())
        for name in sorted(base.keys() - pairs.values()):
            if has_tests(base[name]) or (self.policy.every_job and base[name][-1].conclusion != "skipped"):
                gone = TestResult(
                    name, "missing", message="this job ran on the base, and is absent", job=name
                )
                self.tests += waive([gone], self.policy.waivers)
        self._check_statuses()
        if self.policy.tests is not False and worst(self.remarks.verdicts) in ("passed", "waived"):
            self._check_that_tests_ran()
        evidence = self._check_device() if self.policy.device else None
        without_tests = {pairs[name] for name in pairs if not has_tests(jobs[name])}
        for name in base:
            self._check_base(name, is_needed=name not in without_tests)
        if self.is_in_doubt:
            self.remarks.notes.append(ReasonKind.HOW_TO_WAIVE.of())
        has_unnamed = any(test.id == UNNAMED_FAILURES for test in self.tests)
        return Evaluation(
            verdict=worst(self.remarks.verdicts),
            causes=tuple(dict.fromkeys(self.remarks.reasons)),
            remarks=tuple(self.remarks.notes),
            tests=tuple(self.tests),
            unnamed_passes=self.unnamed_passes,
            device=evidence,
            is_whole=not (gaps_of(jobs) or has_unnamed or self.is_in_doubt),
            logs=tuple(attempt.log for attempts in jobs.values() for attempt in attempts if attempt.log),
        )

    def _add_job(self, name: str, attempts: Sequence[Attempt], base: Sequence[Attempt]) -> None:
        policy, about, last = self.policy, _about(name, self.jobs), attempts[-1]
        tests: list[TestResult] = []
        if policy.tests is not False:
            # A log that could not be read does not show that the base's tests are missing.
            if not all(attempt.log_error for attempt in attempts):
                logs, base_logs = ([attempt.parsed for attempt in side] for side in (attempts, base))
                tests = compare(logs, base_logs, name, len(attempts) - len(current(attempts)))
            tests = self._unless_base_lacks_device(tests, base) if policy.device else tests
            # Another attempt may have named some of the passes that the last one only counts.
            names = {key[:2] for key in last.parsed.tests}
            named = sum(test.runs > 0 and (test.key or ())[:2] not in names for test in tests)
            self.unnamed_passes += max(sum(last.parsed.unnamed_passes.values()) - named, 0)
            for gap in gaps_of({name: attempts}):
                self.remarks.add("inconclusive", ReasonKind.RECORDED.of(gap, job=about))
            tests += self._waived_doubts(name, attempts)
        if last.conclusion == "unfinished" or (last.conclusion == "skipped" and policy.every_job):
            self.remarks.add("inconclusive", ReasonKind.RECORDED.of(last.detail, job=about))
        elif last.conclusion == "skipped" and policy.tests and is_named_for_tests(name):
            self.remarks.notes.append(ReasonKind.JOB_SKIPPED.of(name))
        tests += JobFailure(name, attempts, base, tests, policy, self.remarks).as_test()
        self.tests += waive(tests, policy.waivers)

    def _waived_doubts(self, name: str, attempts: Sequence[Attempt]) -> list[TestResult]:
        """Gives the doubts that a waiver covers, as tests. Any other makes the job inconclusive."""
        waived = []
        for kind, reason in _DOUBTS.items():
            failures = int(kind == "failure")
            doubts = [
                TestResult(sign, "failed", 0, failures, reason.of().text, job=name, is_quote=True)
                for sign, its_kind in doubts_of(attempts).items()
                if its_kind == kind
            ]
            doubts = waive(doubts, self.policy.waivers)
            waived += [each for each in doubts if each.waiver]
            if signs := [each.id for each in doubts if not each.waiver]:
                self.is_in_doubt = True
                self.remarks.add(
                    "inconclusive", reason.of(job=_about(name, self.jobs), quote=listed(signs, 3))
                )
        return waived

    def _unless_base_lacks_device(self, tests: list[TestResult], base: Sequence[Attempt]) -> list[TestResult]:
        """With its GPU down a base fails the very tests that matter, and would excuse their real failures."""
        logs = [attempt.parsed for attempt in base if attempt.parsed.has_runner]
        is_proved = all(sign_of(EVIDENCE, log) is not None and sign_of(FALLBACK, log) is None for log in logs)
        if is_proved or all(test.status != "pre-existing" for test in tests):
            return tests
        self.remarks.notes.append(ReasonKind.BASE_WITHOUT_DEVICE.of())
        return [replace(test, status="failed") if test.status == "pre-existing" else test for test in tests]

    def _check_statuses(self) -> None:
        remarks, counts = self.remarks, Counter(test.status for test in self.tests)
        # What is missing from a log that was cut may yet have run.
        has_gaps = "inconclusive" in remarks.verdicts
        for status in reversed(BLOCKING):
            whole_jobs = [test for test in self.tests if test.status == status and test.is_job]
            reasons = [
                ReasonKind.RECORDED.of(test.message, job=_about(test.id, self.jobs)) for test in whole_jobs
            ]
            if number := counts[status] - len(whole_jobs):
                reasons.append(_OF_STATUS[status].of(counted(number, "test")))
            if reasons:
                remarks.verdicts.append("inconclusive" if status == "missing" and has_gaps else "failed")
                remarks.reasons[:0] = reasons
        if counts["waived"]:
            remarks.add("waived", ReasonKind.TESTS_WAIVED.of(counted(counts["waived"], "failure")))
        if changed := [test.id for test in self.tests if test.fails_differently]:
            remarks.notes.append(ReasonKind.OTHER_MESSAGE.of(listed(changed)))

    def _check_that_tests_ran(self) -> None:
        logs = [
            (name, each)
            for name, attempts in self.jobs.items()
            for each in current(attempts)
            if each.parsed.has_runner
        ]
        statuses = {test.status for test in self.tests if test.runs and not test.is_job}
        if not logs:
            if self.policy.tests:
                self.remarks.add("inconclusive", ReasonKind.NO_RUNNER.of())
        elif not (self.unnamed_passes or statuses & {"passed", "fixed", "waived"}):
            self.remarks.add(
                "inconclusive",
                (ReasonKind.NONE_PASSED if "pre-existing" in statuses else ReasonKind.NONE_RAN).of(),
            )
        else:
            for name, attempt in logs:
                if not attempt.parsed.ran_tests:
                    self.remarks.add("inconclusive", ReasonKind.NONE_RAN_IN.of(name or str(attempt.log)))

    def _check_device(self) -> str | None:
        """Gives the evidence. Every job that ran tests must show the device. Where none did, any job may."""
        testing = {name: attempts for name, attempts in self.jobs.items() if has_tests(attempts)}
        found, lacking, fell_back = [], [], False
        for name, attempts in (testing or self.jobs).items():
            for attempt in current(attempts):
                if (sign := sign_of(FALLBACK, attempt.parsed)) is not None:
                    self.remarks.add(
                        "failed", ReasonKind.CPU_FALLBACK.of(job=_about(name, self.jobs), quote=sign)
                    )
                    fell_back = True
                elif (evidence := sign_of(EVIDENCE, attempt.parsed)) is not None:
                    found.append(evidence)
                elif not attempt.log_error:
                    lacking.append(_about(name, self.jobs))
        if not testing and (found or fell_back):
            lacking.clear()
        elif not (found or fell_back or lacking):
            self.remarks.verdicts.append("inconclusive")
            self.remarks.reasons = self.remarks.reasons or list(
                map(ReasonKind.RECORDED.of, gaps_of(self.jobs)[:1])
            )
        for about in lacking:
            self.remarks.add("inconclusive", ReasonKind.NO_DEVICE.of(job=about))
        return found[0] if found and not lacking and not fell_back else None

    def _check_base(self, name: str, *, is_needed: bool) -> None:
        """A base that crashed or did not build ran what its log shows. Of one that cannot be read, nothing is known."""
        about, remarks = f"{name}: " if len(self.base) > 1 else "", self.remarks
        for attempt in current(self.base[name]):
            log = attempt.parsed
            if attempt.log_error and attempt.conclusion and not is_needed:
                remarks.notes.append(ReasonKind.BASE_NOT_WHOLE.of(about + attempt.log_error))
            elif attempt.log_error or (attempt.conclusion is None and not log.ran_tests):
                cause = attempt.log_error or next(iter(log.gaps), "no tests ran")
                remarks.add("inconclusive", ReasonKind.BASE_UNREAD.of(about + cause))
            elif self.policy.device and log.has_runner and (sign := sign_of(FALLBACK, log)) is not None:
                remarks.add("inconclusive", ReasonKind.BASE_ON_CPU.of(about, quote=sign))
            else:
                remarks.notes += (ReasonKind.BASE_NOT_WHOLE.of(about + gap) for gap in log.gaps)
                if signs := listed(doubts_of([attempt]), 3):
                    remarks.notes.append(ReasonKind.BASE_IN_DOUBT.of(quote=about + signs))


def _about(job: str, jobs: Jobs) -> str:
    return job if len(jobs) > 1 else ""


def _paired_jobs(jobs: Jobs, base: Jobs) -> dict[str, str]:
    """Pairs jobs by name. A name may hold the inputs, so one job with tests that is left on each side is a pair."""
    pairs = {name: name for name in jobs if name in base}
    left, base_left = (
        [name for name in side if name not in pairs and has_tests(side[name])] for side in (jobs, base)
    )
    return pairs | ({left[0]: base_left[0]} if len(left) == len(base_left) == 1 else {})
