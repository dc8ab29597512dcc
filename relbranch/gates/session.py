"""Takes a manifest's gates as far as they can go, from their records. It can be stopped at any point."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from relbranch.errors import OutOfReach, UsageError
from relbranch.files import require_inside, write_atomically
from relbranch.gates.poller import POLL_SECONDS, poll
from relbranch.gates.reasons import ReasonKind
from relbranch.gates.results import BLOCKING, CellResult, Evaluation, GateResult
from relbranch.gates.runners.processes import NoResult
from relbranch.gates.runners.scheduler import Options, Scheduler
from relbranch.gates.store import GateRecord, results_folder
from relbranch.gates.task import Role, Task
from relbranch.gates.tested_commits import NotReady, Revision, TestedCommits, depends_on_build, needed_by
from relbranch.gates.triage import saved_logs
from relbranch.gates.verdict.cells import BaseResults, evaluate_cell, outputs_of
from relbranch.gates.verdict.jobs import has_tests
from relbranch.gates.verdict.waivers import unused_waivers
from relbranch.hints import manifest_command
from relbranch.manifest.gate_model import Cell, Checks, Command, Gate, Workflow, agreeing_cells
from relbranch.manifest.nodes import nearest_hint
from relbranch.pick.result import PickResult
from relbranch.wording import listed
from relbranch.workspace import Workspace

_Result = TypeVar("_Result")


def stored_gates(
    workspace: Workspace, assembly: PickResult, gates: Sequence[Gate] | None = None
) -> tuple[GateResult, ...]:
    """Gives the results of these gates, or all. It runs nothing and calls no API, so a gate may be pending."""
    return Session(workspace, assembly, None).look(workspace.manifest.gates if gates is None else gates)


def run_gates(
    workspace: Workspace,
    assembly: PickResult,
    names: Sequence[str] = (),
    *,
    wait: bool = False,
    poll_seconds: float = POLL_SECONDS,
    options: Options | None = None,
) -> tuple[GateResult, ...]:
    """Runs the named gates, or all, with those they need. What has a result for this tree is not run again."""

    def is_final(results: Sequence[GateResult]) -> bool:
        return not any(cell.in_progress for result in results for cell in result.cells)

    with Session(workspace, assembly, options or Options(), names) as session:
        look = functools.partial(session.look, session.with_needs(names))
        return poll(look, is_final, poll_seconds, workspace.forges, workspace.progress) if wait else look()


class _Blocked(Exception):
    def __init__(self, result: CellResult) -> None:
        self.result = result


class Session:
    def __init__(
        self, workspace: Workspace, assembly: PickResult, options: Options | None, names: Collection[str] = ()
    ) -> None:
        """With no options it only loads what is stored. Otherwise it must be used in a `with` block."""
        self._workspace, self._observer = workspace, (options or Options()).observer
        self.gates = {gate.name: gate for gate in workspace.manifest.gates}
        self.commits = TestedCommits(workspace, assembly, is_lenient=options is None)
        self.scheduler = Scheduler(
            workspace.forges, options, names or self.gates, offline=workspace.access.offline
        )
        self._results: dict[tuple[str, tuple[str, ...], Revision], CellResult] = {}
        self._is_checked = options is None

    def __enter__(self) -> Session:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.scheduler.close(interrupted=not isinstance(error, Exception))

    def with_needs(self, names: Sequence[str]) -> list[Gate]:
        for name in names:
            if name not in self.gates:
                hint = nearest_hint(name, self.gates) if self.gates else "add one under `gates`"
                raise UsageError(f"the manifest has no gate {name!r}", hint)
        wanted = set(names or self.gates)
        for gate in reversed(self.gates.values()):
            wanted.update(gate.needs if gate.name in wanted else ())
        return [gate for gate in self.gates.values() if gate.name in wanted]

    def look(self, gates: Sequence[Gate]) -> tuple[GateResult, ...]:
        """Does whatever can be done without waiting for CI, which includes running commands to their end."""
        for gate in () if self._is_checked else gates:
            self._check(gate)
        self._is_checked = True
        self.scheduler.start_poll()
        # Dispatching first lets CI's runners work while this machine does.
        order = sorted(gates, key=lambda gate: isinstance(gate.action, Command))
        release = self.commits.release
        cells = self._after_commands(
            lambda: {
                gate.name: tuple(self._result(gate, cell, release) for cell in gate.cells) for gate in order
            }
        )
        if unfitting := self.scheduler.workflows.unadopted:
            raise UsageError(
                f"no cell is in doubt about the run {listed(map(str, unfitting))}", "check the id"
            )
        return tuple(
            GateResult(gate, cells[gate.name], unused_waivers(gate.waivers, cells[gate.name]))
            for gate in gates
        )

    def result(self, gate: Gate, cell: Cell, revision: Revision) -> CellResult:
        return self._after_commands(lambda: self._result(gate, cell, revision))

    def _after_commands(self, look: Callable[[], _Result]) -> _Result:
        """Looks again whenever a command finishes, since a look starts those that waited for it."""
        while True:
            self._results = {key: each for key, each in self._results.items() if not each.in_progress}
            found = look()
            if not self.scheduler.wait_for_command():
                return found

    def _check(self, gate: Gate) -> None:
        """Refuses a wrong workflow or input before anything is run or dispatched."""
        can_run, is_renewing = self.scheduler.can_run(gate), self.scheduler.is_renewing(gate)
        if is_renewing and not can_run and self._stored.look([gate])[0].started:
            message = f"{gate.name} runs in CI, so its result cannot be renewed offline"
            raise OutOfReach(message, "drop --offline, or name only `run` gates")
        if not (isinstance(gate.action, Workflow) and can_run):
            return
        if is_renewing or not all(cell.key for cell in self._stored.look([gate])[0].cells):
            with suppress(NotReady):
                tested = self.commits.of(gate, self.commits.release)
                for variant in (gate, _for_base(gate)):
                    assert isinstance(variant.action, Workflow)
                    self.scheduler.workflows.files.check(variant, variant.action, tested)
                if not depends_on_build(gate, self.gates, tested.repo) and not gate.untied:
                    self._workspace.progress.note(f"{gate.name} cannot pass: {ReasonKind.UNTIED.of().text}")

    def _result(self, gate: Gate, cell: Cell, revision: Revision) -> CellResult:
        key = (gate.name, tuple(cell.values()), revision)
        if key not in self._results:
            try:
                result = self._evaluated(gate, cell, revision)
            except _Blocked as blocked:
                result = blocked.result
            self._results[key] = result
            # A command says for itself what it is doing.
            if not (result.in_progress and isinstance(gate.action, Command)):
                verdict, reasons = result.evaluation.verdict, result.evaluation.reasons
                self._reporter(gate, cell, revision)(reasons[0] if verdict == "pending" else verdict)
        return self._results[key]

    def _reporter(self, gate: Gate, cell: Cell, revision: Revision) -> Callable[[str], None]:
        return functools.partial(
            self._observer, gate.name, ", ".join(filter(None, (gate.label(cell), revision.label)))
        )

    def _evaluated(self, gate: Gate, cell: Cell, revision: Revision) -> CellResult:
        task, record = self._recorded(gate, cell, revision)
        base = self._baseline(task, record, revision)
        waiting = Evaluation(
            "pending", (ReasonKind.RECORDED.of(record.waiting or "waiting for its run on the base"),)
        )
        result = CellResult(
            cell, waiting, task.tested.tree, record.url, key=task.key, artifacts_id=record.artifacts_id
        )
        is_of_built_code, can_run = (
            depends_on_build(gate, self.gates, task.tested.repo),
            self.scheduler.can_run(gate),
        )
        if not (record.waiting or base.is_running):
            return replace(
                result,
                evaluation=evaluate_cell(task, record, base, is_of_built_code),
                outputs=outputs_of(task, record),
            )
        # A run that has not finished cannot undo the failure of an earlier one.
        if record.jobs and not (can_run or base.is_running):
            so_far = evaluate_cell(task, record, base, is_of_built_code)
            if so_far.verdict == "failed":
                return replace(result, evaluation=so_far)
        return replace(result, in_progress=can_run)

    @functools.cached_property
    def _stored(self) -> Session:
        """Gives a session on the same gates that runs nothing."""
        stored = Session(self._workspace, self.commits.assembly, None)
        stored.commits = self.commits
        return stored

    def _baseline(self, task: Task, record: GateRecord, revision: Revision) -> BaseResults:
        gate, manifest = task.gate, self._workspace.manifest
        if gate.baseline is None or gate.tests is False or revision != self.commits.release:
            return BaseResults()
        if gate.baseline.logs:
            paths = [manifest.folder / task.fill(name) for name in gate.baseline.logs]
            for path in paths:
                require_inside(path, manifest.folder, "baseline log", gate.place)
            return BaseResults(saved_logs(paths, task.patterns))
        on_base = _for_base(gate)
        is_same = self.commits.of(gate, self.commits.base).tree == task.tested.tree
        is_plain = isinstance(gate.action, Command) and not has_tests(record.jobs[gate.name])
        if on_base.action == gate.action and (
            is_same or not depends_on_build(gate, self.gates, task.tested.repo)
        ):
            return BaseResults(is_same_code=not is_plain)
        try:
            # A command that shows no tests is not worth a run on the base, but one already made may show some.
            _, base = (self._stored if is_plain else self)._recorded(on_base, task.cell, self.commits.base)
        except _Blocked as blocked:
            return BaseResults() if is_plain else self._lack_of_baseline(task, blocked.result)
        if is_plain:
            return BaseResults(base.jobs)
        self._reporter(gate, task.cell, self.commits.base)(base.waiting or "done")
        if base.doubt and not (isinstance(gate.action, Checks) and base.jobs):
            return BaseResults(lack=base.doubt)
        return BaseResults(base.jobs, is_running=bool(base.waiting))

    def _lack_of_baseline(self, task: Task, blocked: CellResult) -> BaseResults:
        """The reason is kept, so that a later look does not take the base's run for still to come."""
        path = task.folder / "no-baseline"
        if self.scheduler.can_run(task.gate) and not blocked.in_progress:
            write_atomically(path, blocked.evaluation.causes[0].posted_text.encode(errors="replace"))
        if blocked.in_progress or not path.exists():
            return BaseResults(is_running=True)
        return BaseResults(lack=path.read_text("utf-8"))

    def _recorded(self, gate: Gate, cell: Cell, revision: Revision) -> tuple[Task, GateRecord]:
        commits, folder = self.commits, results_folder(self._workspace.manifest.repo)
        roles: dict[Revision, Role] = {commits.release: "release", commits.base: "base"}
        role, report = roles.get(revision, "step"), self._reporter(gate, cell, revision)
        try:
            needed, artifacts = self._needed(gate, cell, revision)
            built, tested = commits.built(revision), commits.of(gate, revision)
            task = Task(gate, cell, built, tested, needed, folder, role, report, artifacts)
            return task, self.scheduler.record(task)
        except NotReady as reason:
            hint = ""
            if reason.command:
                name, *arguments = reason.command
                hint = f"run `{manifest_command(name, self._workspace.manifest.path, *arguments)}`"
            pending = Evaluation("pending", (ReasonKind.RECORDED.of(str(reason), hint=hint),))
            raise _Blocked(CellResult(cell, pending, in_progress=reason.in_progress)) from None
        except NoResult as reason:
            raise _Blocked(
                CellResult(cell, Evaluation("inconclusive", (ReasonKind.RECORDED.of(str(reason)),)))
            ) from None

    def _needed(self, gate: Gate, cell: Cell, revision: Revision) -> tuple[dict[str, str], str]:
        """Gives the values for `Task.needed` and `Task.needed_artifacts`."""
        values, artifacts = {}, []
        for need in map(self.gates.__getitem__, gate.needs):
            results = [self._result(need, other, revision) for other in agreeing_cells(need, cell)]
            used = [name for name in gate.placeholders if needed_by(name) == need.name]
            if unmet := [each for each in results if not self._serves(need, each, revision, bool(used))]:
                verdict = GateResult(need, tuple(unmet)).verdict
                if verdict == "pending":
                    in_progress = all(each.in_progress for each in unmet)
                    raise NotReady(f"waiting for {need.name}", in_progress=in_progress)
                reason = ReasonKind.NEED_UNMET.of(need.name, verdict)
                raise _Blocked(CellResult(cell, Evaluation("inconclusive", (reason,))))
            values[f"keys of {need.name}"] = " ".join(each.key or "" for each in results)
            values |= {name: results[0].outputs[name.rpartition(".")[2]] for name in used}
            if f"needs.{need.name}.artifacts" in used:
                artifacts.append(results[0].artifacts_id)
        return values, " ".join(artifacts)

    def _serves(self, need: Gate, result: CellResult, revision: Revision, uses_outputs: bool) -> bool:
        """Says whether a gate may run after this result of one that it needs.

        The base and the steps of a bisection have no baseline, so there even an old failure is `failed`.
        """
        evaluation = result.evaluation
        if evaluation.ok or revision == self.commits.release:
            return evaluation.ok
        failing = [test for test in evaluation.tests if test.status in BLOCKING]
        if not failing or not evaluation.is_whole or any(test.is_job for test in failing):
            return False
        if not uses_outputs:
            return True
        # A failure that the release does not have may have kept the files from being made.
        released = self._result(need, result.cell, self.commits.release).evaluation.tests
        known = {(test.within, test.id) for test in released if test.failures}
        return need.outputs.keys() <= result.outputs.keys() and all(
            (test.within, test.id) in known for test in failing
        )


def _for_base(gate: Gate) -> Gate:
    """Gives the gate with its baseline's changes. It no longer needs a build whose outputs those replace."""
    baseline, action = gate.baseline, gate.action
    if not (baseline and isinstance(action, Workflow) and (baseline.ref or baseline.inputs)):
        return gate
    changed = replace(
        gate,
        action=replace(action, ref=baseline.ref or action.ref, inputs={**action.inputs, **baseline.inputs}),
    )
    used = set(map(needed_by, changed.placeholders))
    return replace(changed, needs=tuple(name for name in gate.needs if name in used))
