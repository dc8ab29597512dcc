"""From what the jobs of one cell did to a verdict. Whatever is in doubt is not a pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from relbranch.gates.attempts import UNRECOGNISED, Jobs, decisive, flaws_of, has_tests, readings_of
from relbranch.gates.comparison import UNNAMED_FAILURES, compare
from relbranch.gates.device import EVIDENCE, FALLBACK, sighting
from relbranch.gates.endings import unexplained_failure
from relbranch.gates.findings import Demands, Findings
from relbranch.gates.jobs import NAME_OF_TESTING
from relbranch.gates.parsers.reading import Reading
from relbranch.gates.records import Attempt
from relbranch.gates.results import BLOCKING, Judgement, TestResult, Verdict, gravest
from relbranch.gates.waivers import waive
from relbranch.wording import counted, listed

USELESS_BASELINE = "the baseline is of no use"
_IN_WORDS = {
    "crashed": "crashed",
    "failed": "failed",
    "flaky": "failed in only some runs",
    "missing": "ran on the base and not here",
}


def judge(jobs: Jobs, base: Jobs, demands: Demands) -> Judgement:
    findings = Findings()
    counterparts = _counterparts(jobs, base)
    tests: list[TestResult] = []
    unnamed = 0
    for name, attempts in jobs.items():
        about = f"{name}: " if len(jobs) > 1 else ""
        before = base[counterparts[name]] if name in counterparts else ()
        # An unread log does not show that the base's tests are missing.
        is_blank = demands.tests is False or all(attempt.unread for attempt in attempts)
        own = (
            []
            if is_blank
            else compare(readings_of(attempts), readings_of(before), name, readings_of(decisive(attempts)))
        )
        if demands.device:
            own = _unless_base_is_unproved(own, before, findings)
        if demands.tests is not False:
            unnamed += _unnamed_passes(attempts[-1].reading, own)
            for flaw in flaws_of({name: attempts}):
                findings.add("inconclusive", about + flaw)
        if (last := attempts[-1]).ending == "unfinished" or (last.ending == "skipped" and demands.every_job):
            findings.add("inconclusive", about + last.detail)
        elif last.ending == "skipped" and demands.tests and NAME_OF_TESTING.match(name):
            findings.notes.append(f"the job {name} was skipped")
        own += unexplained_failure(name, attempts, before, own, demands, findings)
        tests += waive(own, demands.waivers)
    for name in sorted(base.keys() - counterparts.values()):
        if has_tests(base[name]) or (demands.every_job and base[name][-1].ending != "skipped"):
            gone = TestResult(name, "missing", message="this job ran on the base, and is absent", job=name)
            tests += waive([gone], demands.waivers)
    _weigh_tests(jobs, tests, unnamed, demands, findings)
    evidence = _weigh_device(jobs, findings) if demands.device else None
    without_tests = {counterparts[name] for name in counterparts if not has_tests(jobs[name])}
    _weigh_base(base, without_tests, demands, findings)
    return Judgement(
        verdict=gravest(findings.verdicts),
        reasons=tuple(dict.fromkeys(findings.reasons)),
        notes=tuple(findings.notes),
        tests=tuple(tests),
        unnamed_passes=unnamed,
        device=evidence,
        is_whole=not flaws_of(jobs) and all(test.id != UNNAMED_FAILURES for test in tests),
        logs=tuple(attempt.log for attempts in jobs.values() for attempt in attempts if attempt.log),
    )


def with_reason(judgement: Judgement, verdict: Verdict, reason: str) -> Judgement:
    """The judgement, no better than `verdict`."""
    return replace(
        judgement, verdict=gravest((judgement.verdict, verdict)), reasons=(*judgement.reasons, reason)
    )


def with_note(judgement: Judgement, note: str | None) -> Judgement:
    return replace(judgement, notes=(*judgement.notes, note)) if note else judgement


def _counterparts(jobs: Jobs, base: Jobs) -> dict[str, str]:
    """By name. A name may hold the inputs, so one job with tests that is left on each side is a pair."""
    pairs = {name: name for name in jobs if name in base}
    left, base_left = (
        [name for name in side if name not in pairs and has_tests(side[name])] for side in (jobs, base)
    )
    return pairs | ({left[0]: base_left[0]} if len(left) == len(base_left) == 1 else {})


def _unnamed_passes(reading: Reading, tests: Sequence[TestResult]) -> int:
    """Leaves out those that another run gave a name to."""
    named = sum(test.runs > 0 and (test.within, test.id) not in reading.tests for test in tests)
    return max(sum(reading.unnamed_passes.values()) - named, 0)


def _weigh_tests(
    jobs: Jobs, tests: Sequence[TestResult], unnamed: int, demands: Demands, findings: Findings
) -> None:
    counts = Counter(test.status for test in tests)
    lacks_parents = "inconclusive" in findings.verdicts
    for status in reversed(BLOCKING):
        whole_jobs = [test for test in tests if test.status == status and test.is_job]
        reasons = [f"{test.id}: {test.message}" if len(jobs) > 1 else test.message for test in whole_jobs]
        if number := counts[status] - len(whole_jobs):
            reasons.append(f"{counted(number, 'test')} {_IN_WORDS[status]}")
        # What is missing from a log that was cut may yet have run.
        findings.verdicts += [
            "inconclusive" if status == "missing" and lacks_parents else "failed" for _ in reasons
        ]
        findings.reasons[:0] = reasons
    if counts["waived"]:
        findings.add("waived", f"{counted(counts['waived'], 'failure')} waived")
    if changed := [test.id for test in tests if test.fails_differently]:
        findings.notes.append(f"{listed(changed)} failed on the base too, but with another message")
    if demands.tests is False or gravest(findings.verdicts) not in ("passed", "waived"):
        return
    counted_on = [attempt for attempts in jobs.values() for attempt in decisive(attempts)]
    if not any(attempt.reading.has_runner for attempt in counted_on):
        if demands.tests:
            findings.add("inconclusive", f"{UNRECOGNISED}; a gate that runs no tests says `tests: false`")
        return
    if not (
        counts["passed"]
        or counts["fixed"]
        or unnamed
        or any(t.waiver and t.runs and not t.is_job for t in tests)
    ):
        findings.add("inconclusive", "no test passed" if counts["pre-existing"] else "no tests ran")
        return
    for name, attempts in jobs.items():
        for attempt in decisive(attempts):
            if attempt.reading.has_runner and not attempt.reading.ran_tests:
                findings.add("inconclusive", f"no tests ran in {name or attempt.log}")


def _weigh_device(jobs: Jobs, findings: Findings) -> str | None:
    """Every job that ran tests must show the device. Where none did, any job may."""
    testing = {name: attempts for name, attempts in jobs.items() if has_tests(attempts)}
    found, lacking, fell_back = [], [], False
    for name, attempts in (testing or jobs).items():
        about = f"{name}: " if len(jobs) > 1 else ""
        for attempt in decisive(attempts):
            if (sign := sighting(attempt.reading, FALLBACK)) is not None:
                findings.add("failed", f"{about}a sign of CPU fallback: {sign}")
                fell_back = True
            elif (evidence := sighting(attempt.reading, EVIDENCE)) is not None:
                found.append(evidence)
            elif not attempt.unread:
                lacking.append(about)
    if not testing and (found or fell_back):
        lacking.clear()
    elif not (found or fell_back or lacking):
        findings.verdicts.append("inconclusive")
        findings.reasons += [flaw for flaw in flaws_of(jobs) if not findings.reasons]
    for about in lacking:
        findings.add("inconclusive", f"{about}nothing shows that the device was used; print the device list")
    return found[0] if found and not lacking and not fell_back else None


def _weigh_base(base: Jobs, without_tests: Collection[str], demands: Demands, findings: Findings) -> None:
    """A base that died or did not build ran what its log shows. Of one that cannot be read, nothing is known."""
    for name, attempts in base.items():
        for attempt in decisive(attempts):
            reading, about = attempt.reading, f"{name}: " * (len(base) > 1)
            if attempt.unread and attempt.ending and name in without_tests:
                findings.notes.append(f"the base's results are not whole: {about}{attempt.unread}")
            elif attempt.unread or (attempt.ending is None and not reading.ran_tests):
                cause = attempt.unread or next(iter(reading.gaps), "no tests ran")
                findings.add("inconclusive", f"{USELESS_BASELINE}: {about}{cause}")
            elif demands.device and reading.has_runner and (sign := sighting(reading, FALLBACK)) is not None:
                findings.add("inconclusive", f"{USELESS_BASELINE}: {about}a sign of CPU fallback: {sign}")
            else:
                findings.notes += (f"the base's results are not whole: {about}{gap}" for gap in reading.gaps)


def _unless_base_is_unproved(
    tests: list[TestResult], before: Sequence[Attempt], findings: Findings
) -> list[TestResult]:
    """With its GPU down a base fails the very tests that matter, and would excuse their real failures."""
    is_proved = all(
        sighting(attempt.reading, EVIDENCE) is not None and sighting(attempt.reading, FALLBACK) is None
        for attempt in before
        if attempt.reading.has_runner
    )
    if is_proved or all(test.status != "pre-existing" for test in tests):
        return tests
    findings.notes.append("the base's failures excuse none here: nothing shows that it used the device")
    return [replace(test, status="failed") if test.status == "pre-existing" else test for test in tests]
