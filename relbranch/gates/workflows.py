"""`workflow` gates: each cell is dispatched once, and judged by its own run and no other."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from relbranch.errors import ManifestError, UsageError
from relbranch.files import folder_name, write_atomically
from relbranch.gates import jobs
from relbranch.gates.inputs import Declared, check_inputs, declared_inputs, inputs_for
from relbranch.gates.jobs import NAME_OF_TESTING, add_attempt, distinct_names
from relbranch.gates.records import Dispatch, Record
from relbranch.gates.subjects import NotReady, Subject, actions_of, find_published, runs_on_subject
from relbranch.gates.task import Task
from relbranch.git.trees import read_file
from relbranch.github.actions import WORKFLOWS, Actions, Job, Run
from relbranch.github.client import GitHub, Refused, Unanswered
from relbranch.manifest.gate_model import Gate, Workflow
from relbranch.manifest.placeholders import fill, placeholders_in
from relbranch.wording import listed, short

_TELLTALE = "input"
_ADOPT = "if it is, say so with `relbranch gate --adopt RUN_ID`"


class Workflows:
    def __init__(self, github: GitHub, home: Path, adopted: Collection[int]) -> None:
        self._github, self._home = github, home
        self.unadopted = set(adopted)
        self._declared: dict[tuple[str, str, str], Declared] = {}
        self._default_branches: dict[str, str] = {}
        self._unbound: dict[tuple[str, str], str] = {}
        """For a workflow, the task whose run is not known yet. A second could not be told from it."""

    def check(self, gate: Gate, workflow: Workflow, subject: Subject) -> None:
        """Refuses what is known to be wrong before any gate has run."""
        self._github.require_token(f"the gate {gate.name}")
        # A ref with placeholders is not known yet. Its own file is checked before it is dispatched.
        ref = None if placeholders_in(workflow.ref or "") else workflow.ref
        declared = self._inputs_of(gate, workflow, subject, ref)
        check_inputs(
            gate, workflow, declared, *(inputs_for(workflow, cell, declared, {}) for cell in gate.cells)
        )

    def advance(self, task: Task, workflow: Workflow, record: Record, *, again: bool) -> None:
        actions = self._actions(task.gate, workflow, task.subject)
        slot = (actions.slug, workflow.file)
        if (dispatch := record.dispatch) and (dispatch.run is None or dispatch.inferred):
            self._adopt(task, record, dispatch, actions, workflow)
        if record.dispatch and record.dispatch.run is None and not record.doubt:
            self._find_run(task, record, record.dispatch, actions, workflow)
        if record.dispatch is None or (again and not record.waiting):
            if self._unbound.get(slot, task.key) != task.key:
                raise NotReady("waiting for the run of the cell before it to appear", in_progress=True)
            self._dispatch(task, workflow, record, actions)
        assert record.dispatch
        if record.dispatch.run is None and record.waiting:
            self._unbound[slot] = task.key
        elif self._unbound.get(slot) == task.key:
            del self._unbound[slot]
        if record.dispatch.run is not None:
            self._follow(task, workflow, record, record.dispatch, actions)
        task.save(record)

    def _actions(self, gate: Gate, workflow: Workflow, subject: Subject) -> Actions:
        return actions_of(self._github, workflow.repo or subject.repo, gate)

    def _default_branch(self, actions: Actions) -> str:
        if actions.slug not in self._default_branches:
            self._default_branches[actions.slug] = actions.default_branch()
        return self._default_branches[actions.slug]

    def _inputs_of(self, gate: Gate, workflow: Workflow, subject: Subject, ref: str | None) -> Declared:
        actions, is_own = self._actions(gate, workflow, subject), runs_on_subject(workflow, subject.repo)
        ref = subject.commit if is_own else ref or self._default_branch(actions)
        if (key := (actions.slug, workflow.file, ref)) not in self._declared:
            path = f"{WORKFLOWS}/{workflow.file}"
            store = subject.project.store
            text = (
                read_file(store, subject.tree, path) if is_own else actions.workflow_text(workflow.file, ref)
            )
            where = f"{path} of {actions.slug} at {short(ref) if is_own else ref}"
            if text is None:
                raise ManifestError(f"there is no {where}", "check `workflow` and `ref`", place=gate.place)
            if (declared := declared_inputs(text, where)) is None:
                raise ManifestError(
                    f"{where} has no workflow_dispatch trigger",
                    "use a `checks` gate for it",
                    place=gate.place,
                )
            self._declared[key] = declared
        return self._declared[key]

    def _published_values(self, task: Task, workflow: Workflow) -> dict[str, str]:
        """The placeholders, as the server knows the commits. A branch must have the tree under test."""
        values, used = task.values, set(task.gate.placeholders)
        if runs_on_subject(workflow, task.subject.repo):
            used.add("pin.branch" if task.gate.consumer else "branch")
        for prefix, subject in (("", task.built), ("pin.", task.subject)):
            commit, branch = f"{prefix}commit", f"{prefix}branch"
            if used & {commit, branch}:
                published = find_published(actions_of(self._github, subject.repo, task.gate), subject)
                if published is None or (branch in used and published.branch is None):
                    raise NotReady.unpublished(subject)
                values |= {commit: published.commit, branch: published.branch or ""}
        return values

    def _dispatch(self, task: Task, workflow: Workflow, record: Record, actions: Actions) -> None:
        values = self._published_values(task, workflow)
        if runs_on_subject(workflow, task.subject.repo):
            ref = values["pin.branch" if task.gate.consumer else "branch"]
        else:
            ref = fill(workflow.ref, values.__getitem__) if workflow.ref else self._default_branch(actions)
        declared = self._inputs_of(task.gate, workflow, task.subject, ref)
        inputs = inputs_for(workflow, task.cell, declared, values)
        check_inputs(task.gate, workflow, declared, inputs)
        telltales = {
            key: value
            for key, value in inputs.items()
            if value and (key in task.cell or value != declared[key].default)
        }
        newest = max((run.id for run in actions.dispatched_runs(workflow.file)), default=0)
        earlier = replace(record) if record.dispatch or record.jobs else None
        dispatch = record.dispatch = Dispatch(newest, time.time(), ref, telltales)
        dispatch.branches = {
            name: values[name] for name in ("branch", "pin.branch") if name in task.gate.placeholders
        }
        record.waiting, record.doubt, record.url = "waiting for its run to appear", None, None
        task.report("dispatching")
        task.save(record)
        try:
            run = actions.dispatch(workflow.file, ref, inputs)
        except Refused:
            if earlier:
                task.save(earlier)
            else:
                task.record_path.unlink()
            raise
        except Unanswered:
            return
        dispatch.accepted = True
        if run is not None:
            self._bind(task, record, dispatch, actions, run)

    def _claim_path(self, actions: Actions, run: int) -> Path:
        return self._home / "runs" / folder_name(actions.slug, actions.slug.lower()) / str(run)

    def _bind(self, task: Task, record: Record, dispatch: Dispatch, actions: Actions, run: int) -> None:
        dispatch.run, record.waiting, record.doubt = run, "queued", None
        task.save(record)
        write_atomically(self._claim_path(actions, run), f"{task.key}\n".encode())

    def _candidates(self, dispatch: Dispatch, actions: Actions, workflow: Workflow) -> list[Run]:
        """A run does not show its inputs, so these are all that could be ours."""
        user, branch = actions.signed_in_as(), re.sub(r"^refs/(heads|tags)/", "", dispatch.ref)
        return [
            run
            for run in actions.dispatched_runs(workflow.file)
            if run.id > dispatch.after and run.branch == branch and user in (None, run.actor)
            if not self._claim_path(actions, run.id).exists()
        ]

    def _find_run(
        self, task: Task, record: Record, dispatch: Dispatch, actions: Actions, workflow: Workflow
    ) -> None:
        candidates = self._candidates(dispatch, actions, workflow)
        if len(candidates) == 1:
            dispatch.inferred = True
            self._bind(task, record, dispatch, actions, candidates[0].id)
        elif candidates:
            record.waiting, record.doubt = None, _rivals(candidates)
        elif time.time() - dispatch.sent_at < jobs.PATIENCE_SECONDS:
            return
        elif dispatch.accepted:
            record.waiting, record.doubt = None, "GitHub accepted the dispatch, and no run appeared"
        else:
            record.dispatch = None  # The request never arrived.

    def _adopt(
        self, task: Task, record: Record, dispatch: Dispatch, actions: Actions, workflow: Workflow
    ) -> None:
        """A person names the run. It must be one that the cell could have started."""
        if not record.doubt or not self.unadopted:
            return
        fitting = {run.id for run in self._candidates(dispatch, actions, workflow)} | {dispatch.run or 0}
        if chosen := sorted(self.unadopted & fitting):
            if len(chosen) > 1:
                raise UsageError(f"{listed(map(str, chosen))} fit the same cell", "adopt one run at a time")
            self.unadopted.remove(chosen[0])
            dispatch.inferred = False
            self._bind(task, record, dispatch, actions, chosen[0])

    def _follow(
        self, task: Task, workflow: Workflow, record: Record, dispatch: Dispatch, actions: Actions
    ) -> None:
        assert dispatch.run
        if (run := actions.run(dispatch.run)) is None:
            if record.waiting and time.time() - dispatch.sent_at > jobs.PATIENCE_SECONDS:
                record.waiting, record.doubt = None, f"the run {dispatch.run} has expired, or was deleted"
            return
        record.url = run.url
        is_rerun_due = (
            run.attempt == dispatch.rerun_of and time.time() - dispatch.sent_at < jobs.PATIENCE_SECONDS
        )
        if not run.is_finished or is_rerun_due:
            record.waiting = (
                "running" if run.attempt == 1 and not is_rerun_due else "running its failures again"
            )
            return
        if not record.waiting and dispatch.read == run.attempt and not _has_unread(record):
            return
        found = actions.jobs(run.id)
        # Until the run is known to be ours, nothing of it may enter the record.
        seen = Record() if dispatch.inferred else record
        watches = task.watches | (_telltale_watches(dispatch.telltales) if dispatch.inferred else {})
        for name, job in zip(distinct_names((job.attempt, job.name) for job in found), found, strict=True):
            add_attempt(task, seen, actions, name, job, watches)
        record.waiting, dispatch.read = None, run.attempt
        if dispatch.inferred:
            record.doubt = self._doubt_of_ours(dispatch, actions, workflow, run, found, seen)
            if record.doubt:
                return
            dispatch.inferred = False
            for name, attempts in seen.jobs.items():
                record.jobs.setdefault(name, []).extend(attempts)
        record.doubt = self._doubt_of_subject(task, workflow, dispatch, actions, run) or _doubt_of_ending(
            run, found
        )
        self._rerun_failures(task, record, dispatch, actions, run)

    def _doubt_of_ours(
        self,
        dispatch: Dispatch,
        actions: Actions,
        workflow: Workflow,
        run: Run,
        found: list[Job],
        seen: Record,
    ) -> str | None:
        # Ours may have appeared only after the one that we took for it.
        latest = _moment(run) + timedelta(seconds=jobs.PATIENCE_SECONDS)
        if rivals := [
            each for each in self._candidates(dispatch, actions, workflow) if _moment(each) <= latest
        ]:
            return _rivals([run, *rivals])
        shown = "\n".join([run.title, *(text for job in found for text in (job.name, *job.labels))])
        sighted = {
            name for each in seen.jobs.values() for attempt in each for name in attempt.reading.sightings
        }
        unseen = [
            name.removeprefix(f"{_TELLTALE} ")
            for name, pattern in _telltale_watches(dispatch.telltales).items()
            if name not in sighted and not re.search(pattern, shown)
        ]
        if unseen:
            return f"the run {run.id} may not be ours: it shows no sign of our {listed(unseen)}; {_ADOPT}"
        return None

    def _doubt_of_subject(
        self, task: Task, workflow: Workflow, dispatch: Dispatch, actions: Actions, run: Run
    ) -> str | None:
        """A dispatch names a branch, which can move before the run checks it out."""
        if runs_on_subject(workflow, task.subject.repo) and actions.tree_of(run.commit) != task.subject.tree:
            return f"the run tested {short(run.commit)}, which has another tree"
        for name, branch in dispatch.branches.items():
            subject = task.built if name == "branch" else task.subject
            host = actions_of(self._github, subject.repo, task.gate)
            if (tip := host.branch_tip(branch)) and host.tree_of(tip) != subject.tree:
                return f"{branch} moved after the dispatch, so the run may have tested another tree"
        return None

    def _rerun_failures(
        self, task: Task, record: Record, dispatch: Dispatch, actions: Actions, run: Run
    ) -> None:
        latest = [attempts[-1] for attempts in record.jobs.values() if attempts[-1].ending == "failure"]
        has_failing_test = any(each.reading.has_failed_test for each in latest)
        if has_failing_test and not record.doubt and dispatch.rerun_of < run.attempt < task.gate.repeat:
            dispatch.rerun_of, dispatch.sent_at = run.attempt, time.time()
            record.waiting = "running its failures again"
            task.save(record)
            try:
                actions.rerun_failed_jobs(run.id)
            except Refused:
                record.waiting = None
                task.save(record)
                raise
            except Unanswered:
                return  # The run's attempt will show whether it arrived.


def _doubt_of_ending(run: Run, found: Sequence[Job]) -> str | None:
    """A failure can be old or waived, and still have kept other jobs from running."""
    last = [job for job in found if job.attempt == run.attempt]
    if run.conclusion == "success":
        return None
    if run.conclusion != "failure" or all(job.conclusion in ("success", "skipped") for job in last):
        return f"the run ended with the conclusion {run.conclusion}"
    skipped = [job.name for job in last if job.conclusion == "skipped" and NAME_OF_TESTING.match(job.name)]
    return f"{listed(skipped)} did not run" if skipped else None


def _has_unread(record: Record) -> bool:
    return any(attempt.unread for attempts in record.jobs.values() for attempt in attempts)


def _telltale_watches(telltales: Mapping[str, str]) -> dict[str, str]:
    return {f"{_TELLTALE} {key}": rf"{re.escape(value)}(?![\w-])" for key, value in telltales.items()}


def _moment(run: Run) -> datetime:
    return datetime.fromisoformat(run.created_at.replace("Z", "+00:00"))


def _rivals(runs: Collection[Run]) -> str:
    ids = listed(str(each) for each in sorted(run.id for run in runs))
    return f"GitHub did not name our run, and {ids} all fit; name it with `relbranch gate --adopt RUN_ID`"
