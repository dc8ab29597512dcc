"""GitHub Actions and checks in one repository: dispatching, and reading runs, jobs and logs."""

from __future__ import annotations

import base64
import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO
from urllib.parse import quote

from relbranch.github.client import GitHub, Json, Refused

WORKFLOWS = ".github/workflows"
_NEWEST_RUNS = 100
_HOW_TO_READ_CHECKS = (
    "a fine-grained token cannot be given the Checks permission: use a classic one with the `repo` scope, "
    "or the token of `gh auth login`",
    "in a workflow, add `checks: read` to its `permissions`; give a GitHub App the Checks permission",
)


@dataclass(frozen=True)
class Run:
    id: int
    url: str
    workflow: str
    """The path of its file."""
    title: str
    branch: str | None
    commit: str
    actor: str | None
    created_at: str
    attempt: int
    is_finished: bool
    conclusion: str | None
    suite: int | None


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


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    size: int


class Actions:
    def __init__(self, github: GitHub, slug: str) -> None:
        self._github, self.slug, self._path = github, slug, f"/repos/{slug}"
        self._trees: dict[str, str] = {}
        self._names_runs = True

    @functools.cached_property
    def default_branch(self) -> str:
        return str(self._github.get(self._path)["default_branch"])

    def branch_tip(self, branch: str) -> str | None:
        ref = self._github.find(f"{self._path}/git/ref/heads/{quote(branch)}")
        return str(ref["object"]["sha"]) if ref else None

    def proposed_heads(self, branch: str, base: str) -> Iterator[str]:
        """Gives the heads of the open PRs from a branch of that name, in any fork."""
        for pull in self._github.pages(f"{self._path}/pulls", base=base, state="open"):
            if pull["head"]["ref"] == branch:
                yield pull["head"]["sha"]

    def tree_of(self, commit: str) -> str | None:
        if commit not in self._trees and (found := self._github.find(f"{self._path}/git/commits/{commit}")):
            self._trees[commit] = found["tree"]["sha"]
        return self._trees.get(commit)

    def workflow_text(self, file: str, ref: str) -> bytes | None:
        found = self._github.find(f"{self._path}/contents/{WORKFLOWS}/{file}", ref=ref)
        return base64.b64decode(found["content"]) if isinstance(found, dict) and "content" in found else None

    @functools.cached_property
    def signed_in_as(self) -> str | None:
        """Gives None for the token of an app or a workflow, which GitHub does not name."""
        try:
            return str(self._github.get("/user")["login"])
        except Refused as refusal:
            if type(refusal) is Refused and refusal.status == 403:
                return None
            raise

    def dispatch(self, file: str, ref: str, inputs: Mapping[str, str]) -> int | None:
        """Gives the run's id, except on Enterprise Server, which refuses a request for it."""
        body = {
            "ref": ref,
            "inputs": dict(inputs),
            **({"return_run_details": True} if self._names_runs else {}),
        }
        try:
            answer = self._github.write("POST", f"{self._path}/actions/workflows/{file}/dispatches", body)
        except Refused as refusal:
            if not (self._names_runs and refusal.status == 422 and "return_run_details" in refusal.reason):
                raise
            self._names_runs = False
            return self.dispatch(file, ref, inputs)
        return int(answer["workflow_run_id"]) if answer else None

    def dispatched_runs(self, file: str) -> list[Run]:
        """Gives the newest runs that were dispatched."""
        path = f"{self._path}/actions/workflows/{file}/runs"
        runs = self._github.pages(path, "workflow_runs", event="workflow_dispatch")
        return [_run(each) for each in itertools.islice(runs, _NEWEST_RUNS)]

    def runs_of_commit(self, commit: str) -> list[Run]:
        return list(
            map(_run, self._github.pages(f"{self._path}/actions/runs", "workflow_runs", head_sha=commit))
        )

    def run(self, run: int) -> Run | None:
        found = self._github.find(f"{self._path}/actions/runs/{run}")
        return _run(found) if found else None

    def rerun_failed_jobs(self, run: int) -> None:
        self._github.write("POST", f"{self._path}/actions/runs/{run}/rerun-failed-jobs", {})

    def jobs(self, run: int) -> list[Job]:
        """Gives the jobs of every attempt, oldest first."""
        jobs = map(_job, self._github.pages(f"{self._path}/actions/runs/{run}/jobs", "jobs", filter="all"))
        return sorted(jobs, key=lambda job: (job.attempt, job.id))

    def job(self, job: int) -> Job | None:
        found = self._github.find(f"{self._path}/actions/jobs/{job}")
        return _job(found) if found else None

    def checks(self, commit: str) -> list[Job]:
        """Gives every attempt at a commit's check runs and statuses, oldest first."""
        path = f"{self._path}/commits/{commit}"
        try:
            runs = list(map(_check_run, self._github.pages(f"{path}/check-runs", "check_runs", filter="all")))
        except Refused as refusal:
            if refusal.status != 403 or "not accessible by" not in refusal.reason:
                raise
            raise Refused(refusal.status, refusal.reason, refusal.message, *_HOW_TO_READ_CHECKS) from None
        statuses = sorted(map(_status, self._github.pages(f"{path}/statuses")), key=lambda job: job.id)
        # A status is reported as pending and then again: only the newest can still be running.
        newest = {status.name: status for status in statuses}
        settled = [status for status in statuses if status.conclusion or status is newest[status.name]]
        return sorted(runs, key=lambda job: job.id) + settled

    def save_log(self, job: int, into: IO[bytes]) -> None:
        self._github.download(f"{self._path}/actions/jobs/{job}/logs", into)

    def artifacts(self, run: int) -> list[Artifact]:
        """Gives the artifacts of every attempt, oldest first."""
        found = self._github.pages(f"{self._path}/actions/runs/{run}/artifacts", "artifacts")
        return sorted(
            (Artifact(each["id"], each["name"], each["size_in_bytes"]) for each in found),
            key=lambda each: each.id,
        )

    def save_artifact(self, artifact: int, into: IO[bytes]) -> None:
        self._github.download(f"{self._path}/actions/artifacts/{artifact}/zip", into)


def _conclusion(data: Json) -> str | None:
    return (data["conclusion"] or "unknown") if data["status"] == "completed" else None


def _run(data: Json) -> Run:
    return Run(
        id=data["id"],
        url=data["html_url"],
        workflow=data["path"].partition("@")[0],
        title=data["display_title"],
        branch=data["head_branch"],
        commit=data["head_sha"],
        actor=(data.get("actor") or {}).get("login"),
        created_at=data["created_at"],
        attempt=data.get("run_attempt", 1),
        is_finished=data["status"] == "completed",
        conclusion=_conclusion(data),
        suite=data.get("check_suite_id"),
    )


def _job(data: Json) -> Job:
    return Job(
        id=data["id"],
        name=data["name"],
        url=data["html_url"],
        conclusion=_conclusion(data),
        has_log=True,
        started_at=data["started_at"],
        attempt=data.get("run_attempt", 1),
        labels=tuple(data["labels"]),
        steps=tuple((step["name"], step["conclusion"]) for step in data.get("steps") or ()),
    )


def _check_run(data: Json) -> Job:
    # A job of Actions has the id of its check run.
    return Job(
        id=data["id"],
        name=data["name"],
        url=data["html_url"],
        conclusion=_conclusion(data),
        has_log=(data["app"] or {}).get("slug") == "github-actions",
        started_at=data["started_at"],
        suite=(data["check_suite"] or {}).get("id"),
    )


def _status(data: Json) -> Job:
    conclusion = None if data["state"] == "pending" else data["state"]
    return Job(data["id"], data["context"], data["target_url"], conclusion, has_log=False)
