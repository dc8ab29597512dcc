"""From finished jobs, checks and artifacts on GitHub to attempts in a record."""

from __future__ import annotations

import functools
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

from relbranch.forge.github.actions import Actions, Job
from relbranch.forge.github.failures import RateLimited, Refused, Unanswered
from relbranch.gates.parsers.identity import add_reports
from relbranch.gates.parsers.log import ParsedLog
from relbranch.gates.parsers.scanning import PIECE_BYTES, Patterns, parse_log, parse_pieces
from relbranch.gates.store import Attempt, Conclusion, Record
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


def _keep(record: Record, name: str, identity: str, read: Callable[[], Attempt]) -> None:
    """Adds an attempt to the record, unless the record has all of it already."""
    attempts = record.jobs.get(name, [])
    place = next((index for index, each in enumerate(attempts) if each.identity == identity), len(attempts))
    if place == len(attempts) or attempts[place].log_error:
        record.jobs[name] = [*attempts[:place], replace(read(), identity=identity), *attempts[place + 1 :]]


class JobReader:
    def __init__(self, task: Task, actions: Actions, patterns: Patterns, reports: Sequence[str] = ()) -> None:
        """Each of `reports` is a pattern of an artifact's name, and may go on with a slash and a path inside it."""
        self._task, self._actions, self._patterns = task, actions, dict(patterns)
        self._reports = {text: text.partition("/")[::2] for text in reports}
        self._artifacts: dict[str, Artifact] = {}

    def add_run(self, record: Record, run: WorkflowRun, jobs: Sequence[Job]) -> None:
        """Gives an artifact's reports to the job whose log says that it uploaded them."""
        for artifact in sorted(run.get_artifacts(), key=lambda each: each.id) if self._reports else ():
            if any(matches(name, artifact.name) for name, _ in self._reports.values()):
                self._artifacts[f"artifact {artifact.id}"] = artifact
                said = re.escape(f"Artifact {artifact.name} has been successfully uploaded!")
                self._patterns[f"artifact {artifact.id}"] = rf"{said}(?!.{{0,60}} ID is (?!{artifact.id}\b))"
        ran = [job for job in jobs if job.conclusion != "skipped"]
        for name, job in zip(distinct_names((job.attempt, job.name) for job in jobs), jobs, strict=True):
            self.add_job(record, name, job, is_alone=ran == [job])
        attempts = [
            each
            for attempts in record.jobs.values()
            for each in attempts
            if each.identity not in self._artifacts
        ]
        # An artifact that no log names stands as a job of its own. A log that could not be read may yet name it.
        for key, artifact in self._artifacts.items():
            if not any(key in each.parsed.matches or each.log_error for each in attempts):
                _keep(record, f"artifact {artifact.name}", key, functools.partial(self._read_artifact, key))

    def absent_reports(self, record: Record) -> list[str]:
        found = {key for attempts in record.jobs.values() for key in attempts[-1].parsed.matches}
        is_unread = any(attempts[-1].log_error for attempts in record.jobs.values())
        return [text for text in self._reports if f"report {text}" not in found and not is_unread]

    def add_job(self, record: Record, name: str, job: Job, *, is_alone: bool = False) -> None:
        # When failed jobs are run again, GitHub copies the others into the new attempt, under new ids.
        identity = f"{job.suite} {job.started_at or job.id} {job.conclusion}"
        _keep(record, name, identity, lambda: self._read_job(name, job, is_alone))

    def _read_job(self, name: str, job: Job, is_alone: bool) -> Attempt:
        conclusion = _CONCLUSIONS.get(job.conclusion, "unfinished")
        detail = f"the conclusion {job.conclusion}"
        attempt = Attempt(ParsedLog(), conclusion, f"it ended with {detail}", job.url)
        if job.has_log and conclusion != "skipped":
            self._task.report(f"reading {name}")
            with self._download(attempt, "its log") as file:
                self._actions.save_log(job.id, file)
                file.flush()
                attempt.parsed = parse_log(Path(file.name), self._patterns)
            self._add_reports(
                attempt, [key for key in self._artifacts if is_alone or key in attempt.parsed.matches]
            )
        if conclusion == "failure":
            steps = job.steps or ((self._actions.job(job.id) or job).steps if job.has_log else ())
            failed = next(
                (index for index, (_, result) in enumerate(steps) if result == "failure"), len(steps)
            )
            attempt.detail = f"a failure in the step {steps[failed][0]!r}" if steps[failed:] else detail
            for step, result in steps[failed:]:
                if result == "skipped" and is_named_for_tests(step) and attempt.parsed.has_runner:
                    attempt.parsed.add_gap(f"the step {step!r} did not run")
            if job.conclusion == "timed_out":
                attempt.parsed.add_gap("the job ran out of time")
        return attempt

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
                    reports |= self._reports_in(zipfile.ZipFile(file), artifact.name, attempt.parsed)
            except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
                attempt.log_error = f"cannot unpack the artifact {artifact.name}: {error}"
        add_reports(attempt.parsed, reports)

    def _reports_in(self, archive: zipfile.ZipFile, artifact: str, log: ParsedLog) -> dict[str, ParsedLog]:
        members = {}
        for text, (name, path) in self._reports.items():
            for member in archive.infolist() if matches(name, artifact) else ():
                if matches(path.replace("**/", "*") or "*.xml", member.filename) and not member.is_dir():
                    members[f"{artifact}/{member.filename}"] = member
                    log.matches[f"report {text}"] = member.filename
        _require_small(sum(member.file_size for member in members.values()))
        return {name: parse_pieces(_pieces(archive.open(members[name]))) for name in sorted(members)}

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


def _require_small(size: int) -> None:
    if size > MAX_ARTIFACT_BYTES:
        raise zipfile.BadZipFile(f"it is larger than the limit of {MAX_ARTIFACT_BYTES >> 20:,} MiB")


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(PIECE_BYTES), b"")
