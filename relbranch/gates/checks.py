"""`checks` gates: the check runs and statuses of the published commit."""

from __future__ import annotations

import time
from collections.abc import Sequence

from relbranch.environment import own_workflow_run
from relbranch.gates import jobs
from relbranch.gates.jobs import add_attempt, distinct_names
from relbranch.gates.records import Record
from relbranch.gates.subjects import NotReady, find_published
from relbranch.gates.task import Task
from relbranch.gates.waivers import matches
from relbranch.github.actions import Actions, Job, Run
from relbranch.manifest.gate_model import Checks
from relbranch.wording import counted, listed, short


def read_checks(task: Task, checks: Checks, record: Record, actions: Actions) -> None:
    """Brings the record up to date. Checks can be added or run again at any time, so it always looks."""
    published = find_published(
        actions, task.subject, known=record.commit or task.subject.commit * task.is_base
    )
    if published is None:
        raise NotReady.unpublished(task.subject)
    found, patterns = actions.checks(published.commit), list(map(task.fill, checks.patterns))
    chosen = [job for job in found if any(matches(pattern, job.name) for pattern in patterns)]
    unmatched = [pattern for pattern in patterns if not any(matches(pattern, job.name) for job in found)]
    if record.jobs and not record.waiting and not chosen:
        return  # They have expired, or the same tree was published again and its checks have not begun.
    # A job that needs another has no check until that one has finished, and a wildcard may match it then.
    suites = {job.suite for job in chosen}
    is_open_ended = unmatched or (not task.is_base and any("*" in each or "?" in each for each in patterns))
    runs = actions.runs_of_commit(published.commit)
    others = (run for run in runs if str(run.id) != own_workflow_run())
    active = [run for run in others if not run.is_finished and (is_open_ended or run.suite in suites)]
    running = [job for job in chosen if job.conclusion is None]
    if record.commit != published.commit:
        record.commit, record.first_asked = published.commit, time.time()
    is_early = time.time() - (record.first_asked or 0) < jobs.PATIENCE_SECONDS and not task.is_base
    record.url = f"{task.subject.repo.web_url}/commit/{published.commit}/checks"
    record.waiting = record.doubt = None
    if running:
        record.waiting = f"{counted(len(running), 'check')} of {len(chosen)} still running"
    elif active:
        record.waiting = (
            f"waiting for {listed(dict.fromkeys(run.workflow for run in active))}, which may add checks"
        )
    elif unmatched and is_early:
        record.waiting = "waiting for its checks to start"
    else:
        for name, job in _named(chosen, runs):
            add_attempt(task, record, actions, name, job, task.watches)
        if unmatched:
            names = listed(dict.fromkeys(job.name for job in found), most=8) or "none"
            record.doubt = (
                f"no check of {short(published.commit)} matches {listed(unmatched)}; it has {names}"
            )
    task.save(record)


def _named(checks: Sequence[Job], runs: Sequence[Run]) -> list[tuple[str, Job]]:
    """Within a suite, checks of one name are attempts. In two suites they are two checks."""
    workflows = {run.suite: run.workflow for run in runs}
    newest = {(workflows.get(job.suite), job.name): job for job in checks}
    # A concurrency group cancels a run when the same workflow starts again.
    kept = [
        job
        for job in checks
        if job.conclusion != "cancelled" or job is newest[workflows.get(job.suite), job.name]
    ]
    groups = list(dict.fromkeys((job.suite, job.name) for job in kept))
    names = dict(zip(groups, distinct_names((None, name) for _, name in groups), strict=True))
    return [(names[job.suite, job.name], job) for job in kept]
