"""Takes a manifest's gates as far as they can go, from their records. It can be stopped at any point."""

from __future__ import annotations

import functools
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from relbranch.environment import state_home
from relbranch.errors import OutOfReach, UsageError
from relbranch.files import folder_name, require_inside, write_atomically
from relbranch.gates.attempts import has_tests, saved_logs
from relbranch.gates.cells import UNTIED, Base, judge_cell, outputs_of
from relbranch.gates.checks import read_checks
from relbranch.gates.commands import CannotStart, run_command
from relbranch.gates.processes import locked
from relbranch.gates.records import Record, load_record
from relbranch.gates.results import BLOCKING, CellResult, GateResult, Judgement
from relbranch.gates.subjects import NotReady, Revision, Subjects, actions_of, is_tied, needed_by
from relbranch.gates.task import Task
from relbranch.gates.waivers import unused_waivers
from relbranch.gates.workflows import Workflows
from relbranch.github.client import RateLimited, Unanswered
from relbranch.manifest.gate_model import Cell, Checks, Command, Gate, Workflow, agreeing_cells
from relbranch.manifest.nodes import nearest_hint
from relbranch.pick.result import PickResult
from relbranch.wording import listed
from relbranch.workspace import Workspace

POLL_SECONDS = 20.0
_MOST_FAILED_POLLS = 30

Observer = Callable[[str, str, str], None]
"""Is given a gate's name, a cell's label and what is happening there."""


@dataclass(frozen=True)
class Options:
    again: bool = False
    """Run the named gates once more. What they showed before still counts."""
    forget: bool = False
    """Discard what the named gates showed before."""
    adopt: Collection[int] = ()
    observer: Observer = lambda gate, cell, state: None
    only_checks: bool = False
    """Read checks afresh, and start nothing."""


def stored_gates(workspace: Workspace, assembly: PickResult) -> tuple[GateResult, ...]:
    """Runs nothing and calls no API. A gate that has not run is pending."""
    return Session(workspace, assembly, None).look(workspace.manifest.gates)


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
    session = Session(workspace, assembly, options or Options(), names)
    gates = session.with_needs(names)
    session.check(gates)
    results, failed_polls = session.look(gates), 0
    if unfitting := session.workflows.unadopted:
        raise UsageError(f"no cell is in doubt about the run {listed(map(str, unfitting))}", "check the id")
    while wait and any(cell.in_progress for result in results for cell in result.cells):
        time.sleep(poll_seconds)
        try:
            results, failed_polls = session.look(gates), 0
        except (Unanswered, RateLimited):
            # A wait of hours outlasts most outages.
            if (failed_polls := failed_polls + 1) > _MOST_FAILED_POLLS:
                raise
    return results


class _Blocked(Exception):
    def __init__(self, result: CellResult) -> None:
        self.result = result


class Session:
    def __init__(
        self, workspace: Workspace, assembly: PickResult, options: Options | None, names: Collection[str] = ()
    ) -> None:
        """Without options it only reads."""
        manifest = workspace.manifest
        self._workspace, self._options = workspace, options
        self.gates = {gate.name: gate for gate in manifest.gates}
        self._named = set(names or self.gates)
        self.subjects = Subjects(workspace, assembly, is_lenient=options is None)
        self._home = state_home() / "gates" / folder_name(manifest.repo.text, manifest.repo.identity)
        self.workflows = Workflows(workspace.github, self._home.parent, options.adopt if options else ())
        self._settled: dict[str, Record] = {}
        """By key: the records that this session has no need to look at again."""
        self._touched: set[str] = set()
        self._results: dict[tuple[str, tuple[str, ...], Revision], CellResult] = {}
        self.runs: set[str] = set()
        """The trees on which this session has run a command."""

    def with_needs(self, names: Sequence[str]) -> list[Gate]:
        for name in names:
            if name not in self.gates:
                hint = nearest_hint(name, self.gates) if self.gates else "add one under `gates`"
                raise UsageError(f"the manifest has no gate {name!r}", hint)
        wanted = set(names or self.gates)
        for gate in reversed(self.gates.values()):
            wanted.update(gate.needs if gate.name in wanted else ())
        return [gate for gate in self.gates.values() if gate.name in wanted]

    def check(self, gates: Sequence[Gate]) -> None:
        """Refuses a wrong workflow or input before anything is run or dispatched."""
        is_anew = self._options and (self._options.again or self._options.forget)
        for gate in gates:
            is_stuck = is_anew and gate.name in self._named and not self._can_run(gate)
            if is_stuck and any(cell.key for cell in self._reader.look([gate])[0].cells):
                message = f"{gate.name} runs on GitHub, so its result cannot be renewed offline"
                raise OutOfReach(message, "drop --offline, or name only `run` gates")
            if not (isinstance(gate.action, Workflow) and self._can_run(gate)):
                continue
            if not is_anew and all(cell.key for cell in self._reader.look([gate])[0].cells):
                continue
            with suppress(NotReady):
                subject = self.subjects.of(gate, self.subjects.release)
                for variant in (gate, _for_base(gate)):
                    assert isinstance(variant.action, Workflow)
                    self.workflows.check(variant, variant.action, subject)
                if not is_tied(gate, self.gates, subject.repo) and not gate.untied:
                    self._workspace.progress.note(f"{gate.name} cannot pass: {UNTIED}")

    def look(self, gates: Sequence[Gate]) -> tuple[GateResult, ...]:
        """Does whatever can be done now, without waiting for GitHub."""
        self._results = {key: each for key, each in self._results.items() if not each.in_progress}
        # Dispatching first lets GitHub's runners work while this machine does.
        for gate in sorted(gates, key=lambda gate: isinstance(gate.action, Command)):
            for cell in gate.cells:
                self.result(gate, cell, self.subjects.release)
        cells = {
            gate.name: tuple(self.result(gate, cell, self.subjects.release) for cell in gate.cells)
            for gate in gates
        }
        return tuple(
            GateResult(gate, cells[gate.name], unused_waivers(gate.waivers, cells[gate.name]))
            for gate in gates
        )

    def result(self, gate: Gate, cell: Cell, revision: Revision) -> CellResult:
        key = (gate.name, tuple(cell.values()), revision)
        if key not in self._results:
            try:
                result = self._judged(gate, cell, revision)
            except _Blocked as blocked:
                result = blocked.result
            self._results[key] = result
            verdict, reasons = result.judgement.verdict, result.judgement.reasons
            self._reporter(gate, cell, revision)(reasons[0] if verdict == "pending" else verdict)
        return self._results[key]

    def _reporter(self, gate: Gate, cell: Cell, revision: Revision) -> Callable[[str], None]:
        label, options = ", ".join(filter(None, (gate.label(cell), revision.label))), self._options
        return lambda state: options.observer(gate.name, label, state) if options else None

    def _judged(self, gate: Gate, cell: Cell, revision: Revision) -> CellResult:
        task, record = self._observed(gate, cell, revision)
        base = self._baseline(task, record, revision)
        result = CellResult(
            cell,
            Judgement("pending"),
            task.subject.tree,
            record.url,
            key=task.key,
            artifacts_id=record.artifacts_id,
        )
        tied, can_run = is_tied(gate, self.gates, task.subject.repo), self._can_run(gate)
        if not (record.waiting or base.is_running):
            return replace(
                result, judgement=judge_cell(task, record, base, tied), outputs=outputs_of(task, record)
            )
        # A run that has not finished cannot undo the failure of an earlier one.
        if record.jobs and not (can_run or base.is_running):
            so_far = judge_cell(task, record, base, tied)
            if so_far.verdict == "failed":
                return replace(result, judgement=so_far)
        waiting = Judgement("pending", (record.waiting or "waiting for its run on the base",))
        return replace(result, judgement=waiting, in_progress=can_run)

    def _can_run(self, gate: Gate) -> bool:
        if self._options is None or (self._options.only_checks and not isinstance(gate.action, Checks)):
            return False
        return isinstance(gate.action, Command) or not self._workspace.access.offline

    @functools.cached_property
    def _reader(self) -> Session:
        """The same gates, with nothing run."""
        reader = Session(self._workspace, self.subjects.assembly, None)
        reader.subjects = self.subjects
        return reader

    def _baseline(self, task: Task, record: Record, revision: Revision) -> Base:
        gate, manifest = task.gate, self._workspace.manifest
        if gate.baseline is None or gate.tests is False or revision != self.subjects.release:
            return Base()
        if gate.baseline.logs:
            paths = [manifest.folder / task.fill(name) for name in gate.baseline.logs]
            for path in paths:
                require_inside(path, manifest.folder, "baseline log", gate.place)
            return Base(saved_logs(paths, task.watches))
        on_base = _for_base(gate)
        is_same = self.subjects.of(gate, self.subjects.base).tree == task.subject.tree
        is_plain = isinstance(gate.action, Command) and not has_tests(record.jobs[gate.name])
        if on_base.action == gate.action and (is_same or not is_tied(gate, self.gates, task.subject.repo)):
            return Base(is_same_code=not is_plain)
        try:
            # A command that shows no tests is not worth a run on the base, but one already made may show some.
            _, base = (self._reader if is_plain else self)._observed(on_base, task.cell, self.subjects.base)
        except _Blocked as blocked:
            return Base() if is_plain else self._lack_of_baseline(task, blocked.result)
        if is_plain:
            return Base(base.jobs)
        self._reporter(gate, task.cell, self.subjects.base)(base.waiting or "done")
        if base.doubt and not (isinstance(gate.action, Checks) and base.jobs):
            return Base(lack=base.doubt)
        return Base(base.jobs, is_running=bool(base.waiting))

    def _lack_of_baseline(self, task: Task, blocked: CellResult) -> Base:
        """The reason is kept, so that a later look does not take the base's run for still to come."""
        path = task.folder / "no-baseline"
        if self._can_run(task.gate) and not blocked.in_progress:
            write_atomically(path, blocked.judgement.reasons[0].encode(errors="replace"))
        if blocked.in_progress or not path.exists():
            return Base(is_running=True)
        return Base(lack=path.read_text("utf-8"))

    def _observed(self, gate: Gate, cell: Cell, revision: Revision) -> tuple[Task, Record]:
        try:
            needed, artifacts = self._needed(gate, cell, revision)
            task = Task(
                gate=gate,
                cell=cell,
                built=self.subjects.built(revision),
                subject=self.subjects.of(gate, revision),
                needed=needed,
                home=self._home,
                is_base=revision == self.subjects.base,
                report=self._reporter(gate, cell, revision),
                needed_artifacts=artifacts,
            )
            record = self._settled.get(task.key) or self._advanced(task, revision)
        except NotReady as reason:
            pending = Judgement("pending", (str(reason),))
            raise _Blocked(CellResult(cell, pending, in_progress=reason.in_progress)) from None
        except CannotStart as reason:
            raise _Blocked(CellResult(cell, Judgement("inconclusive", (str(reason),)))) from None
        if not record.waiting:
            self._settled[task.key] = record
        return task, record

    def _needed(self, gate: Gate, cell: Cell, revision: Revision) -> tuple[dict[str, str], str]:
        """The values for `Task.needed` and `Task.needed_artifacts`."""
        values, artifacts = {}, []
        for need in map(self.gates.__getitem__, gate.needs):
            results = [self.result(need, other, revision) for other in agreeing_cells(need, cell)]
            used = [name for name in gate.placeholders if needed_by(name) == need.name]
            if unmet := [each for each in results if not self._serves(need, each, revision, bool(used))]:
                verdict = GateResult(need, tuple(unmet)).verdict
                if verdict == "pending":
                    in_progress = all(each.in_progress for each in unmet)
                    raise NotReady(f"waiting for {need.name}", in_progress=in_progress)
                reason = f"not run: it needs {need.name}, whose verdict is {verdict}"
                raise _Blocked(CellResult(cell, Judgement("inconclusive", (reason,))))
            values[f"keys of {need.name}"] = " ".join(each.key or "" for each in results)
            values |= {name: results[0].outputs[name.rpartition(".")[2]] for name in used}
            if f"needs.{need.name}.artifacts" in used:
                artifacts.append(results[0].artifacts_id)
        return values, " ".join(artifacts)

    def _serves(self, need: Gate, result: CellResult, revision: Revision, is_drawn_on: bool) -> bool:
        """The base and the steps of a bisection have no baseline, so there even an old failure is `failed`."""
        judgement = result.judgement
        if judgement.ok or revision == self.subjects.release:
            return judgement.ok
        failing = [test for test in judgement.tests if test.status in BLOCKING]
        if not failing or not judgement.is_whole or any(test.is_job for test in failing):
            return False
        if not is_drawn_on:
            return True
        # A failure that the release does not have may have kept the files from being made.
        released = self.result(need, result.cell, self.subjects.release).judgement.tests
        known = {(test.within, test.id) for test in released if test.failures}
        return need.outputs.keys() <= result.outputs.keys() and all(
            (test.within, test.id) in known for test in failing
        )

    def _advanced(self, task: Task, revision: Revision) -> Record:
        options, action = self._options, task.gate.action
        if options is None or not self._can_run(task.gate):
            record = load_record(task.record_path)
            if record is None:
                is_offline = options and not options.only_checks
                raise NotReady("it needs GitHub, and the run is offline" if is_offline else "not run yet")
            if task.has_newer_artifacts(record):
                return replace(record, waiting="a gate whose files it uses has run again")
            return record
        is_asked = task.gate.name in self._named and task.key not in self._touched
        again = is_asked and options.again and revision == self.subjects.release
        waiting = "waiting for another relbranch that is running it, or for a command that one left behind"
        with locked(task.folder.with_suffix(".lock"), lambda: task.report(waiting)) as lock:
            if is_asked and options.forget:
                write_atomically(task.forgotten_path, b"")
            is_step = revision not in (self.subjects.release, self.subjects.base)
            if (is_asked and options.forget) or (is_step and task.predates_forgetting):
                shutil.rmtree(task.folder, ignore_errors=True)
            task.folder.mkdir(exist_ok=True)
            record = load_record(task.record_path) or Record()
            if isinstance(action, Workflow):
                self.workflows.advance(task, action, record, again=again)
            elif isinstance(action, Checks):
                read_checks(
                    task, action, record, actions_of(self._workspace.github, task.subject.repo, task.gate)
                )
            elif again or not record.jobs or record.waiting or task.has_newer_artifacts(record):
                self.runs.add(task.built.tree)
                run_command(task, action, record, lock)
        self._touched.add(task.key)
        return record


def _for_base(gate: Gate) -> Gate:
    """The gate with its baseline's changes. It no longer needs a build whose outputs those replace."""
    baseline, action = gate.baseline, gate.action
    if not (baseline and isinstance(action, Workflow) and (baseline.ref or baseline.inputs)):
        return gate
    changed = replace(
        gate,
        action=replace(action, ref=baseline.ref or action.ref, inputs={**action.inputs, **baseline.inputs}),
    )
    used = set(map(needed_by, changed.placeholders))
    return replace(changed, needs=tuple(name for name in gate.needs if name in used))
