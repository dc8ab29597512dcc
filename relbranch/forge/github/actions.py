"""GitHub Actions and checks in one repository: dispatching, and reading runs, jobs and logs."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import IO, TYPE_CHECKING

from relbranch.forge.failures import Refused, find
from relbranch.forge.github.client import GitHub
from relbranch.names import RepoName

if TYPE_CHECKING:
    from github.CheckRun import CheckRun
    from github.Repository import Repository
    from github.WorkflowJob import WorkflowJob
    from github.WorkflowRun import WorkflowRun

WORKFLOWS = ".github/workflows"
_NEWEST_RUNS = 100
_HOW_TO_READ_CHECKS = (
    "a fine-grained token cannot be given the Checks permission: use a classic one with the `repo` scope, "
    "or the token of `gh auth login`",
    "in a workflow, add `checks: read` to its `permissions`; give a GitHub App the Checks permission",
)


@dataclass(frozen=True)
class Job:
    """One attempt at a job of a workflow, or a check run or commit status of another app."""

    id: int
    name: str
    url: str | None
    conclusion: str | None
    """None until it has finished."""
    has_log: bool
    started_at: str | None = None
    attempt: int = 1
    suite: int | None = None
    labels: tuple[str, ...] = ()
    steps: tuple[tuple[str, str | None], ...] = ()
    """Each step's name and conclusion."""


class Actions:
    def __init__(self, github: GitHub, repo: RepoName) -> None:
        self._github, self._repo, self.slug, self._path = github, repo, str(repo.slug), f"/repos/{repo.slug}"
        self._trees: dict[str, str] = {}
        self._names_runs = True

    @functools.cached_property
    def _repository(self) -> Repository:
        return self._github.repository(self._repo)

    @property
    def default_branch(self) -> str:
        return self._repository.default_branch

    @functools.cached_property
    def signed_in_as(self) -> str | None:
        return self._github.signed_in_as()

    def branch_tip(self, branch: str) -> str | None:
        ref = find(self._repository.get_git_ref(f"heads/{branch}").complete)
        return ref.object.sha if ref else None

    def tree_of(self, commit: str) -> str | None:
        if commit not in self._trees and (found := find(lambda: self._repository.get_git_commit(commit))):
            self._trees[commit] = found.tree.sha
        return self._trees.get(commit)

    def workflow_text(self, file: str, ref: str) -> bytes | None:
        found = find(lambda: self._repository.get_contents(f"{WORKFLOWS}/{file}", ref))
        return (
            None
            if found is None or isinstance(found, list) or found.encoding != "base64"
            else found.decoded_content
        )

    def dispatch(self, file: str, ref: str, inputs: Mapping[str, str]) -> int | None:
        """Gives the run's id, except on Enterprise Server, which refuses a request for it."""
        workflow = self._repository.get_workflow(file)
        if self._names_runs:
            try:
                run: WorkflowRun | bool = workflow.create_dispatch(
                    ref, dict(inputs), True, return_run_details=True
                )
                return None if isinstance(run, bool) else run.id
            except Refused as refusal:
                if refusal.status != 422 or "return_run_details" not in refusal.reason:
                    raise
                self._names_runs = False
        workflow.create_dispatch(ref, dict(inputs), throw=True)
        return None

    def dispatched_runs(self, file: str) -> list[WorkflowRun]:
        """Gives the newest runs that were dispatched."""
        runs = self._repository.get_workflow(file).get_runs(event="workflow_dispatch")
        return list(itertools.islice(runs, _NEWEST_RUNS))

    def runs_of_commit(self, commit: str) -> list[WorkflowRun]:
        return list(self._repository.get_workflow_runs(head_sha=commit))

    def run(self, run: int) -> WorkflowRun | None:
        return find(self._repository.get_workflow_run(run).complete)

    def rerun_failed_jobs(self, run: int) -> None:
        # PyGithub's method does not tell a refusal from a lost answer.
        self._github.post(f"{self._path}/actions/runs/{run}/rerun-failed-jobs", {})

    def job(self, job: int) -> Job | None:
        found = find(self._repository.get_workflow_job(job).complete)
        return _job(found) if found else None

    def check_runs(self, commit: str) -> list[Job]:
        """Gives every attempt at a commit's check runs, oldest first."""
        try:
            runs = list(map(_check_run, self._repository.get_commit(commit).get_check_runs(filter="all")))
        except Refused as refusal:
            if refusal.status != 403 or "not accessible by" not in refusal.reason:
                raise
            raise Refused(refusal.status, refusal.reason, refusal.message, *_HOW_TO_READ_CHECKS) from None
        return sorted(runs, key=lambda job: job.id)

    def save_log(self, job: int, into: IO[bytes]) -> None:
        self._github.download(f"{self._path}/actions/jobs/{job}/logs", into)

    def save_artifact(self, artifact: int, into: IO[bytes]) -> None:
        self._github.download(f"{self._path}/actions/artifacts/{artifact}/zip", into)


def jobs_of(run: WorkflowRun) -> list[Job]:
    """Gives the jobs of every attempt, oldest first."""
    return sorted(map(_job, run.jobs("all")), key=lambda job: (job.attempt, job.id))


def _common(job: WorkflowJob | CheckRun) -> Job:
    conclusion = (job.conclusion or "unknown") if job.status == "completed" else None
    # Stored attempts are known by the time as GitHub writes it.
    started = job.started_at.isoformat().replace("+00:00", "Z") if job.started_at else None
    return Job(job.id, job.name, job.html_url, conclusion, has_log=True, started_at=started)


def _job(job: WorkflowJob) -> Job:
    steps = tuple((step.name, step.conclusion) for step in job.steps or ())
    return replace(_common(job), attempt=job.run_attempt or 1, labels=tuple(job.labels), steps=steps)


def _check_run(check: CheckRun) -> Job:
    # A job of Actions has the id of its check run.
    has_log = bool(check.app) and check.app.slug == "github-actions"
    return replace(_common(check), has_log=has_log, suite=check.check_suite.id if check.check_suite else None)
