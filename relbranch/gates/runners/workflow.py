"""`workflow` gates: each cell is dispatched once, and only its own run counts."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from relbranch.environment import state_home
from relbranch.errors import UsageError
from relbranch.files import folder_name, write_atomically
from relbranch.forge.failures import RateLimited, Refused, Unanswered
from relbranch.forge.github.actions import Job, jobs_of
from relbranch.gates.runners import jobs
from relbranch.gates.runners.inputs import WorkflowFiles, check_inputs, inputs_for
from relbranch.gates.runners.servers import CiServers
from relbranch.gates.store import Dispatch, GateRecord
from relbranch.gates.task import Task
from relbranch.gates.tested_commits import NotReady, runs_on_tested_branch
from relbranch.gates.verdict.policy import is_named_for_tests
from relbranch.manifest.gate_model import Workflow
from relbranch.manifest.placeholders import fill
from relbranch.wording import listed, short

if TYPE_CHECKING:
    from github.WorkflowRun import WorkflowRun

_RERUNNING = "running its failures again"


class Workflows:
    """Holds what the cells of one command share."""

    def __init__(self, servers: CiServers, adopted: Collection[int]) -> None:
        self.servers, self.files = servers, WorkflowFiles(servers)
        self.unadopted = set(adopted)
        self._searching: dict[tuple[str, str], str] = {}
        """For a workflow, the task whose run is not known yet. A second could not be told from it."""

    def advance(self, task: Task, workflow: Workflow, record: GateRecord, *, again: bool) -> None:
        cell = _Cell(self, task, workflow, record)
        slot = (cell.actions.slug, workflow.file)
        if (dispatch := record.dispatch) and (dispatch.run is None or dispatch.inferred):
            cell.adopt(dispatch)
        if record.dispatch and record.dispatch.run is None and not record.doubt:
            cell.find_run(record.dispatch)
        if record.dispatch is None or (again and not record.waiting):
            if self._searching.get(slot, task.key) != task.key:
                raise NotReady("waiting for the run of the cell before it to appear", in_progress=True)
            cell.dispatch()
        assert record.dispatch
        if record.dispatch.run is None and record.waiting:
            self._searching[slot] = task.key
        elif self._searching.get(slot) == task.key:
            del self._searching[slot]
        if record.dispatch.run is not None:
            cell.follow(record.dispatch, record.dispatch.run)
        task.save(record)


class _Cell:
    def __init__(self, shared: Workflows, task: Task, workflow: Workflow, record: GateRecord) -> None:
        self.shared, self.task, self.workflow, self.record = shared, task, workflow, record
        self.actions = shared.servers.workflows_of(workflow.repo or task.tested.repo, task.gate)
        self.is_own = runs_on_tested_branch(workflow, task.tested.repo)
        self.own_branch = "pin.branch" if task.gate.consumer else "branch"

    def dispatch(self) -> None:
        task, workflow, record, values = self.task, self.workflow, self.record, self._published_values()
        ref = values[self.own_branch] if self.is_own else fill(workflow.ref or "", values.__getitem__)
        ref = ref or self.actions.default_branch
        declared = self.shared.files.inputs_of(task.gate, workflow, task.tested, ref)
        inputs = inputs_for(workflow, task.cell, declared, values)
        check_inputs(task.gate, workflow, declared, inputs)
        own = {
            key: value
            for key, value in inputs.items()
            if value and (key in task.cell or value != declared[key].default)
        }
        newest = max((run.id for run in self.actions.dispatched_runs(workflow.file)), default=0)
        earlier = replace(record) if record.dispatch or record.jobs else None
        dispatch = record.dispatch = Dispatch(newest, time.time(), ref, own)
        dispatch.branches = {
            name: values[name] for name in ("branch", "pin.branch") if name in task.gate.placeholders
        }
        record.waiting, record.doubt, record.url = "waiting for its run to appear", None, None
        task.report("dispatching")
        task.save(record)
        try:
            run = self.actions.dispatch(workflow.file, ref, inputs)
        except Refused:
            if earlier:
                task.save(earlier)
            else:
                task.record_path.unlink()
            raise
        except Unanswered:
            return
        dispatch.accepted = True
        if run is None:
            task.save(record)
        else:
            self._take(dispatch, run)

    def _published_values(self) -> dict[str, str]:
        """Gives the placeholders as the server knows the commits. A branch must have the tree under test."""
        task = self.task
        values, used = task.values, {*task.gate.placeholders, *[self.own_branch] * self.is_own}
        for prefix, tested in (("", task.built), ("pin.", task.tested)):
            commit, branch = f"{prefix}commit", f"{prefix}branch"
            if used & {commit, branch}:
                published = self.shared.servers.published(tested)
                if published is None or (branch in used and published.branch is None):
                    raise NotReady.unpublished(tested)
                values |= {commit: published.commit, branch: published.branch or ""}
        return values

    def _taken_path(self, run: int) -> Path:
        """Gives the file that keeps another cell from taking this run for its own."""
        slug = self.actions.slug
        return state_home() / "gates/runs" / folder_name(slug, slug.lower()) / str(run)

    def _take(self, dispatch: Dispatch, run: int) -> None:
        dispatch.run, self.record.waiting, self.record.doubt = run, "queued", None
        dispatch.candidates = []
        self.task.save(self.record)
        write_atomically(self._taken_path(run), f"{self.task.key}\n".encode())

    def _candidates(self, dispatch: Dispatch) -> list[WorkflowRun]:
        """Gives every run that could be ours, since a run does not show its inputs."""
        user, branch = self.actions.signed_in_as, re.sub(r"^refs/(heads|tags)/", "", dispatch.ref)
        return [
            run
            for run in self.actions.dispatched_runs(self.workflow.file)
            if run.id > dispatch.after and run.head_branch == branch
            if user is None or (run.actor and run.actor.login == user)
            if not self._taken_path(run.id).exists()
        ]

    def find_run(self, dispatch: Dispatch) -> None:
        record, candidates = self.record, self._candidates(dispatch)
        if len(candidates) == 1:
            dispatch.inferred = True
            self._take(dispatch, candidates[0].id)
        elif candidates:
            record.waiting, record.doubt = None, _several_fit(dispatch, candidates)
        elif _is_recent(dispatch):
            return
        elif dispatch.accepted:
            record.waiting, record.doubt = None, "GitHub accepted the dispatch, and no run appeared"
        else:
            record.dispatch = None  # The request never arrived.

    def adopt(self, dispatch: Dispatch) -> None:
        """Takes the run that a person names. It must be one that the cell could have started."""
        if not self.record.doubt or not (unadopted := self.shared.unadopted):
            return
        fitting = {run.id for run in self._candidates(dispatch)} | {dispatch.run or 0}
        if chosen := sorted(unadopted & fitting):
            if len(chosen) > 1:
                raise UsageError(f"{listed(map(str, chosen))} fit the same cell", "adopt one run at a time")
            unadopted.remove(chosen[0])
            dispatch.inferred = False
            self._take(dispatch, chosen[0])

    def follow(self, dispatch: Dispatch, run_id: int) -> None:
        record = self.record
        if (run := self.actions.run(run_id)) is None:
            if record.waiting and not _is_recent(dispatch):
                record.waiting, record.doubt = None, f"the run {run_id} has expired, or was deleted"
            return
        record.url = run.html_url
        is_rerun_due = run.run_attempt == dispatch.rerun_of and _is_recent(dispatch)
        has_unread = any(attempt.log_error for attempts in record.jobs.values() for attempt in attempts)
        if run.status != "completed" or is_rerun_due:
            record.waiting = "running" if run.run_attempt == 1 and not is_rerun_due else _RERUNNING
        elif record.waiting or dispatch.read != run.run_attempt or has_unread:
            self._read(dispatch, run)

    def _read(self, dispatch: Dispatch, run: WorkflowRun) -> None:
        task, record, found = self.task, self.record, jobs_of(run)
        # Until the run is known to be ours, nothing of it may enter the record.
        seen = GateRecord() if dispatch.inferred else record
        inputs = {
            f"input {key}": rf"{re.escape(value)}(?![\w-])"
            for key, value in dispatch.own_inputs.items()
            if dispatch.inferred
        }
        reader = jobs.JobReader(
            task, self.actions, task.patterns | inputs, list(map(task.fill, self.workflow.reports))
        )
        reader.add_run(seen, run, found)
        record.waiting, dispatch.read = None, run.run_attempt
        if dispatch.inferred:
            shown = "\n".join(
                [run.display_title, *(text for job in found for text in (job.name, *job.labels))]
            )
            logged = {
                name for each in seen.jobs.values() for attempt in each for name in attempt.parsed.matches
            }
            unseen = [
                name for name, text in inputs.items() if name not in logged and not re.search(text, shown)
            ]
            record.doubt = self._doubt_of_ours(
                dispatch, run, [name.removeprefix("input ") for name in unseen]
            )
            if record.doubt:
                return
            dispatch.inferred = False
            for name, attempts in seen.jobs.items():
                record.jobs.setdefault(name, []).extend(attempts)
        record.doubt = self._doubt_of_tree(dispatch, run) or _doubt_of_conclusion(run, found)
        if not record.doubt and (absent := reader.absent_reports(record)):
            record.doubt = f"the run uploaded no report at {listed(absent)}"
        if not record.doubt and (silent := reader.jobs_without_reports(record)):
            record.doubt = f"{listed(silent)} showed no test and uploaded no report"
        self._rerun_failures(dispatch, run)

    def _doubt_of_ours(
        self, dispatch: Dispatch, run: WorkflowRun, unseen_inputs: Sequence[str]
    ) -> str | None:
        # Ours may have appeared only after the one that we took for it.
        latest = run.created_at + timedelta(seconds=jobs.PATIENCE_SECONDS)
        if others := [each for each in self._candidates(dispatch) if each.created_at <= latest]:
            return _several_fit(dispatch, [run, *others])
        if unseen_inputs:
            dispatch.candidates = [run.id]
            return f"the run {run.id} may not be ours: it shows no sign of our {listed(unseen_inputs)}"
        dispatch.candidates = []
        return None

    def _doubt_of_tree(self, dispatch: Dispatch, run: WorkflowRun) -> str | None:
        """A dispatch names a branch, which can move before the run checks it out."""
        task = self.task
        if self.is_own and self.actions.tree_of(run.head_sha) != task.tested.tree:
            return f"the run tested {short(run.head_sha)}, which has another tree"
        for name, branch in dispatch.branches.items():
            tested = task.built if name == "branch" else task.tested
            server = self.shared.servers.commits_of(tested)
            if (tip := server.branch_tip(branch)) and server.tree_of(tip) != tested.tree:
                return f"{branch} moved after the dispatch, so the run may have tested another tree"
        return None

    def _rerun_failures(self, dispatch: Dispatch, run: WorkflowRun) -> None:
        task, record = self.task, self.record
        latest = [attempts[-1] for attempts in record.jobs.values()]
        has_failing_test = any(
            each.conclusion == "failure" and each.parsed.has_failed_test for each in latest
        )
        if has_failing_test and not record.doubt and dispatch.rerun_of < run.run_attempt < task.gate.repeat:
            dispatch.rerun_of, dispatch.sent_at, record.waiting = run.run_attempt, time.time(), _RERUNNING
            task.save(record)
            try:
                self.actions.rerun_failed_jobs(run.id)
            except Refused as refusal:
                # A rate limit lifts, so the next look asks again.
                is_passing = isinstance(refusal, RateLimited)
                dispatch.rerun_of, record.waiting = (0, _RERUNNING) if is_passing else (run.run_attempt, None)
                task.save(record)
                raise
            except Unanswered:
                return  # The run's attempt will show whether it arrived.


def _doubt_of_conclusion(run: WorkflowRun, found: Sequence[Job]) -> str | None:
    """A failure can be old or waived, and still have kept other jobs from running."""
    last = [job for job in found if job.attempt == run.run_attempt]
    if run.conclusion == "success":
        return None
    if run.conclusion != "failure" or all(job.conclusion in ("success", "skipped") for job in last):
        return f"the run ended with the conclusion {run.conclusion or 'unknown'}"
    skipped = [job.name for job in last if job.conclusion == "skipped" and is_named_for_tests(job.name)]
    return f"{listed(skipped)} did not run" if skipped else None


def _is_recent(dispatch: Dispatch) -> bool:
    return time.time() - dispatch.sent_at < jobs.PATIENCE_SECONDS


def _several_fit(dispatch: Dispatch, runs: Collection[WorkflowRun]) -> str:
    dispatch.candidates = sorted(run.id for run in runs)
    return f"GitHub did not name our run, and {listed(map(str, dispatch.candidates))} all fit"
