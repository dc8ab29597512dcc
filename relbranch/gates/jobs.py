"""From finished jobs and checks on GitHub to attempts in a record."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from relbranch.gates.parsers.reading import Reading
from relbranch.gates.parsers.scanning import Watches, read_log
from relbranch.gates.records import Attempt, Ending, Record
from relbranch.gates.task import Task
from relbranch.github.actions import Actions, Job
from relbranch.github.client import RateLimited, Refused, Unanswered

PATIENCE_SECONDS = 120
"""How long GitHub is given to show a run or a check that should be there."""

_ENDINGS: dict[str | None, Ending] = {
    "success": "success",
    "failure": "failure",
    "timed_out": "failure",
    "error": "failure",
    "skipped": "skipped",
}
NAME_OF_TESTING = re.compile(
    r"(?!post |.*\b(?:upload|publish|report|archive|install|result|log)).*test", re.IGNORECASE
)


def distinct_names(jobs: Iterable[tuple[object, str]]) -> list[str]:
    """Numbers the jobs that share a name within a group, so that one cannot pass for a rerun of another."""
    seen: Counter[tuple[object, str]] = Counter()
    names = []
    for group, name in jobs:
        seen[group, name] += 1
        names.append(name if seen[group, name] == 1 else f"{name} ({seen[group, name]})")
    return names


def add_attempt(task: Task, record: Record, actions: Actions, name: str, job: Job, watches: Watches) -> None:
    """Reads a job's log, unless the record has it."""
    # When failed jobs are run again, GitHub copies the others into the new attempt, under new ids.
    identity = f"{job.suite} {job.started_at or job.id} {job.conclusion}"
    attempts = record.jobs.setdefault(name, [])
    place = next((index for index, each in enumerate(attempts) if each.identity == identity), len(attempts))
    if place < len(attempts) and not attempts[place].unread:
        return
    ending = _ENDINGS.get(job.conclusion, "unfinished")
    detail = f"the conclusion {job.conclusion}"
    attempt = Attempt(Reading(), ending, f"it ended with {detail}", job.url, identity)
    if job.has_log and ending in ("success", "failure", "unfinished"):
        task.report(f"reading {name}")
        _read_log(attempt, actions, job, watches, task.folder)
    if ending == "failure":
        steps = job.steps or ((actions.job(job.id) or job).steps if job.has_log else ())
        failed = next((index for index, (_, result) in enumerate(steps) if result == "failure"), None)
        attempt.detail = detail if failed is None else f"a failure in the step {steps[failed][0]!r}"
        for step, result in steps[len(steps) if failed is None else failed :]:
            if result == "skipped" and NAME_OF_TESTING.match(step) and attempt.reading.has_runner:
                attempt.reading.add_gap(f"the step {step!r} did not run")
        if job.conclusion == "timed_out":
            attempt.reading.add_gap("the job ran out of time")
    attempts[place : place + 1] = [attempt]


def _read_log(attempt: Attempt, actions: Actions, job: Job, watches: Watches, folder: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        try:
            actions.save_log(job.id, file)
        except RateLimited:
            raise
        except (Refused, Unanswered) as error:
            is_gone = isinstance(error, Refused) and error.status in (404, 410)
            attempt.unread = "its log has expired, or was deleted" if is_gone else error.message
            return
        file.flush()
        attempt.reading = read_log(Path(file.name), watches)
