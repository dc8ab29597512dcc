"""From finished jobs, checks and artifacts on GitHub to attempts in a record."""

from __future__ import annotations

import functools
import itertools
import re
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from relbranch.forge.failures import RateLimited, Refused, Unanswered
from relbranch.forge.github.actions import Actions, Job
from relbranch.gates.parsers.identity import add_reports
from relbranch.gates.parsers.log import ParsedLog, Upload
from relbranch.gates.parsers.scanner import PIECE_BYTES, Patterns, parse_log, parse_pieces
from relbranch.gates.store import Attempt, Conclusion, GateRecord
from relbranch.gates.task import Task
from relbranch.gates.verdict.policy import is_named_for_tests
from relbranch.gates.verdict.waivers import matches

if TYPE_CHECKING:
    from github.Artifact import Artifact
    from github.WorkflowRun import WorkflowRun

PATIENCE_SECONDS = 120
"""How long GitHub is given to show a run or a check that should be there."""
MAX_ARTIFACT_BYTES = 2**30
"""For an artifact's zip file, and for the reports in it once they are unpacked."""

_MATRIX_VALUES = re.compile(r" ?\([^/]*\)| ?\[[^]]*\]|\d+")
_CONCLUSIONS: dict[str | None, Conclusion] = {
    "success": "success",
    "failure": "failure",
    "timed_out": "failure",
    "error": "failure",
    "skipped": "skipped",
}


def distinct_names(jobs: Iterable[tuple[object, str]]) -> list[str]:
    """Numbers the jobs that share a name within a group, so that one cannot pass for a rerun of another."""
    seen: Counter[tuple[object, str]] = Counter()
    names = []
    for group, name in jobs:
        seen[group, name] += 1
        names.append(name if seen[group, name] == 1 else f"{name} ({seen[group, name]})")
    return names


def _keep(record: GateRecord, name: str, identity: str, read: Callable[[], Attempt]) -> None:
    """Adds an attempt to the record, unless the record has all of it already."""
    attempts = record.jobs.get(name, [])
    place = next((index for index, each in enumerate(attempts) if each.identity == identity), len(attempts))
    if place == len(attempts) or attempts[place].log_error:
        attempt = replace(read(), identity=identity)
        # What has expired since the last reading must not take a failure with it.
        if not (
            attempt.log_error and any(each.parsed.has_failed_test for each in attempts[place : place + 1])
        ):
            record.jobs[name] = [*attempts[:place], attempt, *attempts[place + 1 :]]


def add_status(record: GateRecord, name: str, job: Job) -> None:
    """Adds a check whose log cannot be had, so that only its conclusion counts."""
    _keep(record, name, _identity(job), lambda: _as_it_ended(job))


def _as_it_ended(job: Job) -> Attempt:
    conclusion, detail = _CONCLUSIONS.get(job.conclusion, "unfinished"), f"the conclusion {job.conclusion}"
    attempt = Attempt(
        ParsedLog(), conclusion, detail if conclusion == "failure" else f"it ended with {detail}", job.url
    )
    attempt.parsed.gaps += ["the job ran out of time"] * (job.conclusion == "timed_out")
    return attempt


class JobReader:
    def __init__(self, task: Task, actions: Actions, patterns: Patterns, reports: Sequence[str] = ()) -> None:
        """Each of `reports` is a pattern of an artifact's name, and may go on with a slash and a path inside it."""
        self._task, self._actions, self._patterns = task, actions, dict(patterns)
        self._reports = {text: text.partition("/")[::2] for text in reports}
        self._artifacts: dict[str, Artifact] = {}
        self._latest: dict[str, Job] = {}
        """The last attempt at each job of the run."""

    def add_run(self, record: GateRecord, run: WorkflowRun, jobs: Sequence[Job]) -> None:
        """Gives an artifact's reports to the job whose log says that it uploaded them."""
        for artifact in sorted(run.get_artifacts(), key=lambda each: each.id) if self._reports else ():
            if self._holds_reports(artifact.name):
                self._artifacts[f"artifact {artifact.id}"] = artifact
        ran = [job for job in jobs if job.conclusion != "skipped"]
        named = list(zip(distinct_names((job.attempt, job.name) for job in jobs), jobs, strict=True))
        self._latest = dict(named)
        for name, job in named:
            self.add_job(record, name, job, is_alone=ran == [job])
        attempts = [
            each
            for attempts in record.jobs.values()
            for each in attempts
            if each.identity not in self._artifacts
        ]
        # An artifact that no log names stands as a job of its own. A log that could not be read may yet name it.
        for key, artifact in self._artifacts.items():
            if not any(key in each.parsed.matches or each.lacks_reports for each in attempts):
                _keep(record, f"artifact {artifact.name}", key, functools.partial(self._read_artifact, key))

    def absent_reports(self, record: GateRecord) -> list[str]:
        found = {key for attempts in record.jobs.values() for key in attempts[-1].parsed.matches}
        is_unread = any(attempts[-1].log_error for attempts in record.jobs.values())
        return [text for text in self._reports if f"report {text}" not in found and not is_unread]

    def jobs_without_reports(self, record: GateRecord) -> list[str]:
        """Gives the green jobs that were meant to report, and show neither a test nor a report."""
        attempts = {name: record.jobs[name][-1] for name in self._latest}
        reporting = [
            self._latest[name]
            for name, attempt in attempts.items()
            if any(f"report {text}" in attempt.parsed.matches for text in self._reports)
        ]

        def is_meant_to(job: Job, uploads: Sequence[Upload]) -> bool:
            if any(not each.found_files and self._holds_reports(each.name) for each in uploads):
                return True
            return any(_are_of_one_matrix(job, other) for other in reporting)

        return [
            name
            for name, attempt in attempts.items()
            if attempt.conclusion == "success" and not (attempt.parsed.has_runner or attempt.log_error)
            if is_meant_to(self._latest[name], attempt.parsed.uploads)
        ]

    def _holds_reports(self, artifact: str | None) -> bool:
        """An artifact whose name is not known may hold them."""
        return any(artifact is None or matches(name, artifact) for name, _ in self._reports.values())

    def add_job(self, record: GateRecord, name: str, job: Job, *, is_alone: bool = False) -> None:
        _keep(record, name, _identity(job), lambda: self._read_job(name, job, is_alone))

    def _read_job(self, name: str, job: Job, is_alone: bool) -> Attempt:
        attempt = _as_it_ended(job)
        conclusion, gaps = attempt.conclusion, attempt.parsed.gaps
        if conclusion != "skipped":
            self._task.report(f"reading {name}")
            with self._download(attempt, "its log") as file:
                self._actions.save_log(job.id, file)
                file.flush()
                attempt.parsed = parse_log(Path(file.name), self._patterns)
            # A job that was cancelled before it started has no log, and has uploaded nothing.
            may_have_run = not attempt.log_error or conclusion != "unfinished"
            is_latest = _identity(self._latest.get(name, job)) == _identity(job)
            uploaded = self._uploaded_by(attempt, is_latest)
            self._add_reports(attempt, list(self._artifacts) if is_alone else uploaded)
            attempt.lacks_reports = bool(self._reports and attempt.log_error and may_have_run)
        if conclusion == "failure":
            self._add_failed_step(attempt, job.steps or (self._actions.job(job.id) or job).steps)
        for gap in gaps:
            attempt.parsed.add_gap(gap)
        return attempt

    def _add_failed_step(self, attempt: Attempt, steps: Sequence[tuple[str, str | None]]) -> None:
        log, rest = attempt.parsed, list(itertools.dropwhile(lambda step: step[1] != "failure", steps))
        if not rest:
            return
        failed = rest[0][0]
        attempt.detail = f"a failure in the step {failed!r}"
        for step, result in rest:
            if result == "skipped" and is_named_for_tests(step) and log.has_runner:
                log.add_gap(f"the step {step!r} did not run")
        # Where only reports show tests, a runner that died before writing one looks like a failed set-up.
        if self._reports and is_named_for_tests(failed) and not (log.has_runner or attempt.log_error):
            log.add_gap(f"the step {failed!r} failed, and left no report")

    def _uploaded_by(self, attempt: Attempt, is_latest: bool) -> list[str]:
        """Gives the artifacts with reports that the log names. They expire, and a later attempt may replace one."""
        keys = []
        for upload in attempt.parsed.uploads:
            if upload.found_files and self._holds_reports(upload.name):
                found = [
                    key
                    for key, artifact in self._artifacts.items()
                    if artifact.id == upload.id
                    or (not upload.id and is_latest and artifact.name == upload.name)
                ]
                if not found:
                    attempt.log_error = f"the artifact {upload.name} has expired, or was deleted or replaced"
                keys += found
        return list(dict.fromkeys(keys))

    def _read_artifact(self, key: str) -> Attempt:
        attempt = Attempt(ParsedLog(), "success")
        self._add_reports(attempt, [key])
        return attempt

    def _add_reports(self, attempt: Attempt, keys: Sequence[str]) -> None:
        reports: dict[str, ParsedLog] = {}
        for key in keys:
            artifact = self._artifacts[key]
            attempt.parsed.matches[key] = artifact.name
            try:
                with self._download(attempt, f"the artifact {artifact.name}") as file:
                    _require_small(artifact.size_in_bytes)
                    self._actions.save_artifact(artifact.id, file)
                    reports |= self._reports_in(file, artifact.name, attempt.parsed)
            except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
                attempt.log_error = f"cannot unpack the artifact {artifact.name}: {error}"
        add_reports(attempt.parsed, reports)

    def _reports_in(self, file: IO[bytes], artifact: str, log: ParsedLog) -> dict[str, ParsedLog]:
        file.seek(0)
        if file.read(2) != b"PK":
            # With `archive: false`, an artifact is one file as it is, under that file's name.
            texts = [text for text in self._reports if self._takes_bare_file(text, artifact)]
            log.matches |= {f"report {text}": artifact for text in texts}
            return {artifact: parse_log(Path(file.name))} if texts else {}
        archive, members = zipfile.ZipFile(file), {}
        for text, (name, path) in self._reports.items():
            for member in archive.infolist() if matches(name, artifact) else ():
                if matches(path.replace("**/", "*") or "*.xml", member.filename) and not member.is_dir():
                    members[f"{artifact}/{member.filename}"] = member
                    log.matches[f"report {text}"] = member.filename
        _require_small(sum(member.file_size for member in members.values()))
        return {name: parse_pieces(_pieces(archive.open(members[name]))) for name in sorted(members)}

    def _takes_bare_file(self, text: str, artifact: str) -> bool:
        name, path = self._reports[text]
        # Only a name with another extension says that it is no report.
        is_other = not path and Path(artifact).suffix.lower() not in ("", ".xml") and name.endswith("*")
        return matches(name, artifact) and matches(path.replace("**/", "*") or "*", artifact) and not is_other

    @contextmanager
    def _download(self, attempt: Attempt, what: str) -> Iterator[IO[bytes]]:
        """Gives a file to download into. If GitHub does not serve it, the attempt says why."""
        with tempfile.NamedTemporaryFile(dir=self._task.folder) as file:
            try:
                yield file
            except RateLimited:
                raise
            except (Refused, Unanswered) as error:
                is_gone = isinstance(error, Refused) and error.status in (404, 410)
                attempt.log_error = f"{what} has expired, or was deleted" if is_gone else error.message


def _identity(job: Job) -> str:
    # When failed jobs are run again, GitHub copies the others into the new attempt, under new ids.
    return f"{job.suite} {job.started_at or job.id} {job.conclusion}"


def _are_of_one_matrix(job: Job, reporting: Job) -> bool:
    """The API does not say. Such jobs differ in the brackets or numbers of their names, or have the same steps."""
    uploads = [step for step, _ in reporting.steps if "upload" in step.lower()]
    if uploads and all((step, "skipped") in job.steps for step in uploads):
        return False
    steps, other_steps = ([step for step, _ in each.steps] for each in (job, reporting))
    return _MATRIX_VALUES.sub("", job.name) == _MATRIX_VALUES.sub("", reporting.name) or (
        bool(uploads) and steps == other_steps
    )


def _require_small(size: int) -> None:
    if size > MAX_ARTIFACT_BYTES:
        raise zipfile.BadZipFile(f"it is larger than the limit of {MAX_ARTIFACT_BYTES >> 20:,} MiB")


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(PIECE_BYTES), b"")
