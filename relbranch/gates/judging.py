"""From what the jobs of one cell did to a verdict. Whatever is in doubt is not a pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from relbranch.gates.comparison import UNNAMED_FAILURES, compare
from relbranch.gates.device import EVIDENCE, FALLBACK, sighting
from relbranch.gates.logs.reading import Reading
from relbranch.gates.logs.scanning import Watches, read_log
from relbranch.gates.records import Attempt
from relbranch.gates.results import BLOCKING, THE_JOB, Judgement, Status, TestResult, Verdict, gravest
from relbranch.gates.waivers import waive
from relbranch.manifest.gate_model import Waiver
from relbranch.progress import Advance
from relbranch.wording import counted, listed

Jobs = Mapping[str, Sequence[Attempt]]

_UNRECOGNISED = "no output of pytest, googletest, ctest, doctest or Bazel, and no JUnit report, was found"
_IN_WORDS = {
    "crashed": "crashed",
    "failed": "failed",
    "flaky": "failed in only some runs",
    "missing": "ran on the base and not here",
}


@dataclass(frozen=True)
class Demands:
    tests: bool | None = True
    """True: some must run. False: the logs are not judged. None: they are judged if they show any."""
    device: bool = False
    every_job: bool = False
    """Each job was asked for by name, so none may be skipped or gone."""
    waivers: Sequence[Waiver] = ()
    steps_after_tests: bool = False
    """The job is known to go on after its tests."""


@dataclass
class _Findings:
    verdicts: list[Verdict] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, verdict: Verdict, reason: str) -> None:
        self.verdicts.append(verdict)
        self.reasons.append(reason)


def saved_logs(paths: Sequence[Path], watches: Watches | None = None, advance: Advance | None = None) -> Jobs:
    """Logs on disk, as repeats of one job."""
    attempts = [Attempt(read_log(path, watches, advance), log=str(path)) for path in paths]
    for attempt in attempts:
        if not attempt.reading.has_runner and not attempt.reading.gaps:
            attempt.unread = f"{attempt.log} is not recognised: {_UNRECOGNISED}"
        elif len(attempts) > 1:
            attempt.reading.gaps = [f"{attempt.log}: {gap}" for gap in attempt.reading.gaps]
    return {"": attempts} if attempts else {}


def flaws_of(jobs: Jobs) -> list[str]:
    """Why the results of these jobs are not whole."""
    attempts = (attempt for each in jobs.values() for attempt in _decisive(each))
    return [flaw for attempt in attempts for flaw in (attempt.unread, *attempt.reading.gaps) if flaw]


def judge(jobs: Jobs, base: Jobs, demands: Demands) -> Judgement:
    findings = _Findings()
    counterparts = _counterparts(jobs, base)
    tests: list[TestResult] = []
    unnamed = 0
    for name, attempts in jobs.items():
        about = f"{name}: " if len(jobs) > 1 else ""
        before = base[counterparts[name]] if name in counterparts else ()
        # An unread log does not show that the base's tests are missing.
        is_blank = demands.tests is False or all(attempt.unread for attempt in attempts)
        own = [] if is_blank else compare(_readings(attempts), _readings(before), name)
        if demands.tests is not False:
            unnamed += _unnamed_passes(attempts[-1].reading, own)
            for flaw in flaws_of({name: attempts}):
                findings.add("inconclusive", about + flaw)
        if (last := attempts[-1]).ending == "unfinished" or (last.ending == "skipped" and demands.every_job):
            findings.add("inconclusive", about + last.detail)
        own += _unexplained_failure(name, attempts, before, own, demands, findings)
        tests += waive(own, demands.waivers)
    for name in sorted(base.keys() - counterparts.values()):
        if has_tests(base[name]) or (demands.every_job and base[name][-1].ending != "skipped"):
            gone = TestResult(name, "missing", message="this job ran on the base, and is absent", job=name)
            tests += waive([gone], demands.waivers)
    _weigh_tests(jobs, tests, unnamed, demands, findings)
    evidence = _weigh_device(jobs, findings) if demands.device else None
    findings.notes += (f"the base's results are not whole: {flaw}" for flaw in flaws_of(base))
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


def _decisive(attempts: Sequence[Attempt]) -> Sequence[Attempt]:
    """A new attempt makes up for a cancelled or cut one, though never for a failure. Saved logs all count."""
    return attempts if attempts[-1].ending is None else attempts[-1:]


def _readings(attempts: Sequence[Attempt]) -> list[Reading]:
    return [attempt.reading for attempt in attempts]


def has_tests(attempts: Sequence[Attempt]) -> bool:
    return any(attempt.reading.has_runner for attempt in attempts)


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


def _failure_of(attempt: Attempt) -> str | None:
    if attempt.ending is None:
        return attempt.reading.ci_error if attempt.reading.has_runner else None
    return attempt.detail if attempt.ending == "failure" else None


def _failed_in_setup(attempt: Attempt) -> bool:
    """On a CI runner that is mostly a download, and running the job again is the honest cure."""
    return not (attempt.reading.has_runner or attempt.reading.gaps or attempt.unread)


def _unexplained_failure(
    name: str,
    attempts: Sequence[Attempt],
    before: Sequence[Attempt],
    tests: Sequence[TestResult],
    demands: Demands,
    findings: _Findings,
) -> list[TestResult]:
    """A job that failed where no test did counts as a failed test itself, so that it can be waived."""
    failing = {test.status for test in tests if test.failures}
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
            failures.append(f"it ended with {failure}" + ", though no test failed" * reading.has_runner)
        elif failing == {"pre-existing"} and base_ending and failure != base_ending:
            failures.append(f"it ended with {failure}, and on the base with {base_ending}")
        elif demands.steps_after_tests and not _blocks(tests, demands):
            doubt = f"it ended with {failure}, so the steps after its failing tests are unproved"
            findings.add("inconclusive", f"{doubt}; make each a gate of its own")
        elif failing == {"pre-existing"} and not is_superseded:
            findings.notes.append(
                f"{name or THE_JOB} ended with {failure}, which is put down to tests that fail on the base too; "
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


def _blocks(tests: Sequence[TestResult], demands: Demands) -> bool:
    return any(test.status in BLOCKING for test in waive(tests, demands.waivers))


def _weigh_tests(
    jobs: Jobs, tests: Sequence[TestResult], unnamed: int, demands: Demands, findings: _Findings
) -> None:
    counts = Counter(test.status for test in tests)
    is_cut = "inconclusive" in findings.verdicts
    for status in reversed(BLOCKING):
        whole_jobs = [test for test in tests if test.status == status and test.is_job]
        reasons = [f"{test.id}: {test.message}" if len(jobs) > 1 else test.message for test in whole_jobs]
        if number := counts[status] - len(whole_jobs):
            reasons.append(f"{counted(number, 'test')} {_IN_WORDS[status]}")
        # What is missing from a log that was cut may yet have run.
        findings.verdicts += ["inconclusive" if status == "missing" and is_cut else "failed" for _ in reasons]
        findings.reasons[:0] = reasons
    if counts["waived"]:
        findings.add("waived", f"{counted(counts['waived'], 'failure')} waived")
    if changed := [test.id for test in tests if test.fails_differently]:
        findings.notes.append(f"{listed(changed)} failed on the base too, but with another message")
    if demands.tests is False or gravest(findings.verdicts) not in ("passed", "waived"):
        return
    decisive = [attempt for attempts in jobs.values() for attempt in _decisive(attempts)]
    if not any(attempt.reading.has_runner for attempt in decisive):
        if demands.tests:
            findings.add("inconclusive", f"{_UNRECOGNISED}; a gate that runs no tests says `tests: false`")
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
        for attempt in _decisive(attempts):
            if attempt.reading.has_runner and not attempt.reading.ran_tests:
                findings.add("inconclusive", f"no tests ran in {name or attempt.log}")


def _weigh_device(jobs: Jobs, findings: _Findings) -> str | None:
    """Every job that ran tests must show the device. Where none did, any job may."""
    testing = {name: attempts for name, attempts in jobs.items() if has_tests(attempts)}
    found, lacking, fell_back = [], [], False
    for name, attempts in (testing or jobs).items():
        about = f"{name}: " if len(jobs) > 1 else ""
        for attempt in _decisive(attempts):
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
