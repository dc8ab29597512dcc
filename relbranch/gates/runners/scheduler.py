"""Brings the record of each cell up to date. The forge is asked once a poll, and commands run in threads."""

from __future__ import annotations

import shutil
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from relbranch.files import write_atomically
from relbranch.forge.forges import Forges
from relbranch.gates.locks import CHECK_SECONDS, locked
from relbranch.gates.runners.checks import CheckReader
from relbranch.gates.runners.command import CommandRun
from relbranch.gates.runners.programs import changed_program
from relbranch.gates.runners.servers import CiServers
from relbranch.gates.runners.workflow import Workflows
from relbranch.gates.store import GateRecord, load_record
from relbranch.gates.task import Task
from relbranch.gates.tested_commits import NotReady
from relbranch.git.clone.built_tree import check_out
from relbranch.git.store.store import scratch_folder
from relbranch.manifest.gate_model import Checks, Command, Gate, Workflow

Observer = Callable[[str, str, str], None]
"""Is given a gate's name, a cell's label and what is happening there. It may be called from another thread."""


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
    jobs: int = 1
    """The most commands that run at a time."""


class Scheduler:
    def __init__(
        self, forges: Forges, options: Options | None, named: Collection[str], *, offline: bool
    ) -> None:
        """With no options it only loads what is stored."""
        self._is_read_only, self._options = options is None, options or Options()
        self._named, self._offline, servers = named, offline, CiServers(forges)
        self.workflows, self._checks = Workflows(servers, self._options.adopt), CheckReader(servers)
        self._records: dict[str, GateRecord] = {}
        self._forgotten: set[str] = set()
        self._renewed: set[str] = set()
        self._threads, self._stop = futures.ThreadPoolExecutor(self._options.jobs), threading.Event()
        self._commands: dict[str, futures.Future[GateRecord]] = {}
        self._running: dict[futures.Future[GateRecord], str] = {}
        """Each command that has not been seen to finish, with the name of its lock."""
        self.trees_run: set[str] = set()

    def close(self, *, interrupted: bool) -> None:
        """After an error the commands that are running may finish, since each can be worth hours."""
        try:
            while not interrupted and self.wait_for_command():
                pass
        finally:
            self._stop.set()
            self._threads.shutdown()

    def can_run(self, gate: Gate) -> bool:
        if self._is_read_only or (self._options.only_checks and not isinstance(gate.action, Checks)):
            return False
        return isinstance(gate.action, Command) or not self._offline

    def is_renewing(self, gate: Gate) -> bool:
        return gate.name in self._named and (self._options.again or self._options.forget)

    def start_poll(self) -> None:
        """Lets the cells that wait for CI ask it again."""
        self._records = {key: record for key, record in self._records.items() if not record.waiting}
        self._checks.start_poll()

    def wait_for_command(self) -> bool:
        """Waits until a command finishes. Gives False if none is running."""
        finished: set[futures.Future[GateRecord]] = set()
        while self._running and not finished:
            finished = futures.wait(self._running, 10 * CHECK_SECONDS, futures.FIRST_COMPLETED).done
        self._running = {future: lock for future, lock in self._running.items() if future not in finished}
        self._checks.start_poll()  # Hours may have passed.
        return bool(finished)

    def record(self, task: Task) -> GateRecord:
        """Raises NotReady while there is nothing to evaluate, as when its command is still running."""
        if task.key not in self._records:
            action = task.gate.action
            if not self.can_run(task.gate):
                self._records[task.key] = self._stored(task)
            elif isinstance(action, Command):
                self._records[task.key] = self._from_command(task, action)
            else:
                self._records[task.key] = self._from_ci(task, action)
        return self._records[task.key]

    def _stored(self, task: Task) -> GateRecord:
        if (record := load_record(task.record_path)) is None:
            is_offline = not (self._is_read_only or self._options.only_checks)
            raise NotReady("it needs the forge, and the run is offline" if is_offline else "not run yet")
        if program := changed_program(record.programs):
            raise NotReady(f"{program} has changed since it ran")
        if task.has_newer_artifacts(record):
            return replace(record, waiting="a gate whose files it uses has run again")
        return record

    def _from_ci(self, task: Task, action: Workflow | Checks) -> GateRecord:
        with self._opened(task) as (record, _):
            if isinstance(action, Workflow):
                self.workflows.advance(task, action, record, again=self._is_due_again(task))
            else:
                self._checks.advance(task, action, record)
        self._renewed.add(task.key)
        return record

    def _from_command(self, task: Task, command: Command) -> GateRecord:
        if (future := self._commands.get(task.key)) and future not in self._running:
            return future.result()
        if not future:
            record = None if self._is_to_forget(task) else load_record(task.record_path)
            if record and not self._needs_run(task, record):
                return record
            lock = task.fill(command.lock or "")
            if len(self._running) < self._options.jobs and not (lock and lock in self._running.values()):
                future = self._commands[task.key] = self._start(task, command)
                self._running[future] = lock
        raise NotReady("its command has not finished", in_progress=True)

    def _start(self, task: Task, command: Command) -> futures.Future[GateRecord]:
        task.report("checking out")
        scratch, project = scratch_folder(), task.tested.project
        try:
            project.shallow_boundary()
            check_out(project.store, task.tested.commit, scratch / "checkout")
        except BaseException:
            shutil.rmtree(scratch, ignore_errors=True)
            raise
        return self._threads.submit(self._run, task, command, scratch)

    def _run(self, task: Task, command: Command, scratch: Path) -> GateRecord:
        try:
            with self._opened(task) as (record, lock):
                # Another relbranch may have run it while this one waited.
                if self._needs_run(task, record):
                    if changed_program(record.programs):
                        record.jobs.clear()
                    self.trees_run.add(task.built.tree)
                    CommandRun(task, command, record, scratch / "checkout", self._stop, [lock]).run()
            return record
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    @contextmanager
    def _opened(self, task: Task) -> Iterator[tuple[GateRecord, int]]:
        """Gives a task's record, and the lock under which it may be changed."""
        waiting = "waiting for another relbranch that is running it, or for a command that one left behind"
        with locked(task.folder.with_suffix(".lock"), lambda: task.report(waiting), self._stop) as lock:
            if self._is_to_forget(task):
                if task.role != "step":
                    write_atomically(task.forgotten_path, b"")
                shutil.rmtree(task.folder, ignore_errors=True)
                self._forgotten.add(task.key)
            task.folder.mkdir(exist_ok=True)
            yield load_record(task.record_path) or GateRecord(), lock

    def _is_to_forget(self, task: Task) -> bool:
        is_asked = self._options.forget and task.gate.name in self._named and task.key not in self._forgotten
        return is_asked or (task.role == "step" and task.predates_forgetting)

    def _is_due_again(self, task: Task) -> bool:
        is_asked = self._options.again and task.gate.name in self._named
        return is_asked and task.role == "release" and task.key not in self._renewed

    def _needs_run(self, task: Task, record: GateRecord) -> bool:
        return (
            self._is_due_again(task)
            or bool(record.waiting)
            or not record.jobs
            or task.has_newer_artifacts(record)
            or bool(changed_program(record.programs))
        )
