"""`checks` gates: the check runs and statuses of the published commit."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from relbranch.environment import own_workflow_run
from relbranch.errors import ManifestError
from relbranch.forge.github.actions import Job
from relbranch.gates.runners import jobs
from relbranch.gates.runners.servers import CiServers
from relbranch.gates.store import GateRecord
from relbranch.gates.task import Task
from relbranch.gates.tested_commits import NotReady, TestedCommit
from relbranch.gates.verdict.waivers import matches
from relbranch.manifest.gate_model import Checks
from relbranch.wording import counted, listed, short

if TYPE_CHECKING:
    from github.WorkflowRun import WorkflowRun


class CheckReader:
    """Asks the forge once a poll for each commit, however many cells read its checks."""

    def __init__(self, servers: CiServers) -> None:
        self._servers = servers
        self._polled: dict[tuple[TestedCommit, str], tuple[str, list[WorkflowRun], list[Job]]] = {}

    def start_poll(self) -> None:
        self._polled.clear()

    def advance(self, task: Task, checks: Checks, record: GateRecord) -> None:
        """Brings the record up to date. Checks can be added or run again at any time, so it always looks."""
        repo, is_base = task.tested.repo, task.role == "base"
        if not self._servers.forges.of(repo).is_known:
            raise ManifestError(
                f"the gate {task.gate.name} reads checks, and {repo} is on no known forge",
                "use a `run` gate, or set GITHUB_SERVER_URL, GITLAB_URL or GITEA_URL",
                place=task.gate.place,
            )
        actions = self._servers.actions_of(repo)
        commit, runs, found = self._look(task.tested, record.commit or task.tested.commit * is_base)
        patterns = list(map(task.fill, checks.patterns))
        chosen = [job for job in found if any(matches(pattern, job.name) for pattern in patterns)]
        unmatched = [pattern for pattern in patterns if not any(matches(pattern, job.name) for job in found)]
        if record.jobs and not record.waiting and not chosen:
            return  # They have expired, or the same tree was published again and its checks have not begun.
        # A job that needs another has no check until that one has finished, and a wildcard may match it then.
        is_open_ended = unmatched or (not is_base and any("*" in each or "?" in each for each in patterns))
        suites = {job.suite for job in chosen}
        others = (run for run in runs if str(run.id) != own_workflow_run())
        active = [
            _file_of(run)
            for run in others
            if run.status != "completed" and (is_open_ended or run.check_suite_id in suites)
        ]
        if record.commit != commit:
            record.commit, record.first_asked = commit, time.time()
        record.url = f"{repo.commit_url(commit)}{'/checks' * bool(actions)}"
        record.waiting = record.doubt = None
        if running := sum(job.conclusion is None for job in chosen):
            record.waiting = f"{counted(running, 'check')} of {len(chosen)} still running"
        elif active:
            record.waiting = f"waiting for {listed(dict.fromkeys(active))}, which may add checks"
        elif unmatched and not is_base and time.time() - (record.first_asked or 0) < jobs.PATIENCE_SECONDS:
            record.waiting = "waiting for its checks to start"
        else:
            for name, job in _named(chosen, runs):
                if actions and job.has_log:
                    jobs.JobReader(task, actions, task.patterns).add_job(record, name, job)
                else:
                    jobs.add_status(record, name, job)
            if unmatched:
                names = listed(dict.fromkeys(job.name for job in found), most=8) or "none"
                record.doubt = f"no check of {short(commit)} matches {listed(unmatched)}; it has {names}"
        task.save(record)

    def _look(self, tested: TestedCommit, known: str) -> tuple[str, list[WorkflowRun], list[Job]]:
        if (tested, known) not in self._polled:
            if (published := self._servers.published(tested, known)) is None:
                raise NotReady.unpublished(tested)
            commit, actions = published.commit, self._servers.actions_of(tested.repo)
            # The runs come first: one that has finished has all its checks.
            runs, checks = (
                (actions.runs_of_commit(commit), actions.check_runs(commit)) if actions else ([], [])
            )
            checks += (
                Job(status.id, status.name, status.url, status.conclusion, has_log=False)
                for status in self._servers.forges.of(tested.repo).statuses(commit)
            )
            self._polled[tested, known] = commit, runs, checks
        return self._polled[tested, known]


def _file_of(run: WorkflowRun) -> str:
    return run.path.partition("@")[0]


def _named(checks: Sequence[Job], runs: Sequence[WorkflowRun]) -> list[tuple[str, Job]]:
    """Within a suite, checks of one name are attempts. In two suites they are two checks."""
    workflows: dict[int | None, str] = {run.check_suite_id: _file_of(run) for run in runs}
    newest = {(workflows.get(job.suite), job.name): job for job in checks}
    # A concurrency group cancels a run when the same workflow starts again.
    kept = [
        job
        for job in checks
        if job.conclusion != "cancelled" or job is newest[workflows.get(job.suite), job.name]
    ]
    groups = list(dict.fromkeys((job.suite, job.name) for job in kept))
    names = dict(zip(groups, jobs.distinct_names((None, name) for _, name in groups), strict=True))
    return [(names[job.suite, job.name], job) for job in kept]
