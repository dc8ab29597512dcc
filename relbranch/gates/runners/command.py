"""`run` gates: a command in a fresh checkout, and its failing tests again, each alone."""

from __future__ import annotations

import glob
import os
import re
import shutil
import signal
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from relbranch import environment
from relbranch.files import folder_name
from relbranch.gates.device import signs_in_environment
from relbranch.gates.locks import locked
from relbranch.gates.parsers.identity import add_reports, align
from relbranch.gates.parsers.log import ParsedLog, ReportOrigin, Suite, Tally, TestKey
from relbranch.gates.parsers.scanner import parse_log
from relbranch.gates.runners.processes import NoResult, run_limited
from relbranch.gates.runners.programs import program_digests
from relbranch.gates.store import Attempt, GateRecord
from relbranch.gates.task import Task
from relbranch.gates.verdict.comparison import passed_unnamed
from relbranch.manifest.gate_model import Command
from relbranch.manifest.placeholders import fill

MOST_TESTS_RERUN = 50
_PYTEST_FOUND_NO_TESTS = 5

# A hook or a `git rebase --exec` sets these, and they would point the gate's git at another repository.
_GIT_LOCATION = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)")


@dataclass
class CommandRun:
    """This works in a thread of its own, so it does not touch the repositories."""

    task: Task
    command: Command
    record: GateRecord
    checkout: Path
    stop: threading.Event
    locks: list[int] = field(default_factory=list)

    def run(self) -> None:
        """Adds a run to the record, which is saved as unfinished until the reruns are over."""
        task, record = self.task, self.record
        with ExitStack() as stack:
            if name := task.fill(self.command.lock or ""):
                path = (
                    Path(name)
                    if name.startswith("/")
                    else environment.state_home() / "locks" / folder_name(name, name)
                )
                lock = locked(path, lambda: task.report(f"waiting for the lock {name}"), self.stop)
                self.locks.append(stack.enter_context(lock))
            record.waiting = "its last run has not finished"
            record.artifacts_id, record.used_artifacts = uuid.uuid4().hex, task.needed_artifacts
            if record.jobs:
                task.save(record)
            shutil.rmtree(task.artifacts, ignore_errors=True)
            task.artifacts.mkdir(parents=True)
            arguments = list(map(task.fill, self.command.arguments))
            record.programs = program_digests(arguments, self._environment().get("PATH"))
            self._run_and_repeat(arguments)
            record.waiting = None
            task.save(record)

    def _run_and_repeat(self, arguments: Sequence[str]) -> None:
        repeat = self.task.gate.repeat
        self.task.report("running")
        first = self._keep(self._attempt(arguments))
        if first.parsed.has_runner and self.task.gate.tests is not False:
            self._rerun_failing_tests(first.parsed, arguments)
        elif first.conclusion == "failure" and not first.parsed.gaps:
            for number in range(2, repeat + 1):
                self.task.report(f"running again, {number} of {repeat}")
                self._keep(self._attempt(arguments))

    def _keep(self, attempt: Attempt) -> Attempt:
        self.record.jobs.setdefault(self.task.gate.name, []).append(attempt)
        self.record.commit = self.task.tested.commit
        self.task.save(self.record)
        return attempt

    def _rerun_failing_tests(self, first: ParsedLog, arguments: Sequence[str]) -> None:
        failing = {key: tally for key, tally in first.tests.items() if tally.failures}
        # A ctest test or Bazel target is run whole, which serves the tests inside it too.
        for asked in sorted(failing, key=lambda key: bool(key.within))[:MOST_TESTS_RERUN]:
            tally = failing[asked]
            commands = [self._alone(asked.id, tally.runner, arguments), (arguments, {})]
            while commands and asked in (due := self._due(failing)):
                self.task.report(f"running {asked.id} again, {tally.runs + 1} of {self.task.gate.repeat}")
                before = tally.runs
                try:
                    _count_rerun(first, due, asked, self._attempt(*commands[0]).parsed)
                except NoResult as reason:
                    self.task.report(str(reason))
                self.task.save(self.record)
                if tally.runs == before:
                    del commands[0]

    def _due(self, failing: Mapping[TestKey, Tally]) -> dict[TestKey, Tally]:
        # Once a target has passed, the same Bazel command only repeats that from its cache.
        cached = {
            key.id
            for key, tally in failing.items()
            if tally.runner == "Bazel" and tally.failures < tally.runs and not self.command.rerun
        }
        repeat = self.task.gate.repeat
        return {
            key: tally
            for key, tally in failing.items()
            if tally.runs < repeat and cached.isdisjoint((key.within, key.id))
        }

    def _alone(
        self, test: str, runner: str, arguments: Sequence[str]
    ) -> tuple[Sequence[str], dict[str, str]]:
        """Gives the command and the variables that run one test. Where we know of none, they run all."""
        variables = {"RELBRANCH_TEST": test}
        if self.command.rerun and not test.startswith(("-", "@")):
            values = self.task.values | {"test": test}
            return [fill(word, values.__getitem__) for word in self.command.rerun], variables
        if runner == "pytest":
            inherited = self._environment()
            for name, ours, separator in (
                ("PYTHONPATH", str(Path(__file__).with_name("pytest_plugin")), os.pathsep),
                ("PYTEST_PLUGINS", "relbranch_one_test", ","),
            ):
                variables[name] = separator.join(filter(None, (inherited.get(name), ours)))
        elif runner == "googletest":
            variables["GTEST_FILTER"] = test
        elif runner == "ctest" and os.path.basename(arguments[0]) == "ctest":
            return [*arguments, "-R", "^" + re.sub(r"[][^$.*+?()|\\]", r"\\\g<0>", test) + "$"], variables
        return arguments, variables

    def _environment(self) -> dict[str, str]:
        inherited = {
            name: value
            for name, value in environment.variables().items()
            if not _GIT_LOCATION.fullmatch(name)
        }
        own = {name: self.task.fill(value) for name, value in self.command.env.items()}
        # Unbuffered, a Python process that aborts has already said which test it was in.
        return {"PYTHONUNBUFFERED": "1", **inherited, "PWD": str(self.checkout), **own}

    def _attempt(self, arguments: Sequence[str], variables: Mapping[str, str] | None = None) -> Attempt:
        task, seconds = self.task, self.command.timeout
        log = task.folder / f"{len(list(task.folder.glob('*.log'))) + 1}.log"
        environment, stale = self._environment() | dict(variables or {}), self._reports()
        code = run_limited(arguments, self.checkout, environment, log, seconds, self.locks, self.stop)
        parsed = parse_log(log, task.patterns)
        self._add_reports(parsed, stale)
        # Each run has another checkout, whose path must not make its tests or failures differ.
        folder = f"{self.checkout}/"
        for tally in parsed.tests.values():
            tally.message = tally.message.replace(folder, "")
            if tally.failure_modes:
                tally.failure_modes = frozenset(mode.replace(folder, "") for mode in tally.failure_modes)
            if tally.origin:
                tally.origin = ReportOrigin(*(part.replace(folder, "") for part in tally.origin))
        if task.gate.device:
            declared = {name: environment[name] for name in self.command.env}
            parsed.matches |= signs_in_environment(task.gate.device, arguments, declared)
        detail = _in_words(code, seconds)
        if code is None or code < 0:
            parsed.add_gap(f"the command ended with {detail}")
        if code == _PYTEST_FOUND_NO_TESTS and Suite("", "pytest") in parsed.unnamed_passes:
            return Attempt(parsed, "unfinished", "pytest found no tests to run", str(log))
        return Attempt(parsed, "success" if code == 0 else "failure", detail, str(log), exit_code=code)

    def _reports(self) -> dict[tuple[str, Path], int]:
        """Gives each pattern's files, with the times when they were written."""
        return {
            (pattern, path): path.stat().st_mtime_ns
            for pattern in map(self.task.fill, self.command.reports)
            for name in sorted(glob.glob(pattern, root_dir=self.checkout, recursive=True))
            if (path := self.checkout / name).is_file()
        }

    def _add_reports(self, parsed: ParsedLog, stale: Mapping[tuple[str, Path], int]) -> None:
        fresh = [found for found, written in self._reports().items() if stale.get(found) != written]
        paths = dict.fromkeys(path for _, path in fresh)
        add_reports(parsed, {str(path.relative_to(self.checkout)): parse_log(path) for path in paths})
        for pattern in map(self.task.fill, self.command.reports):
            if all(pattern != matched for matched, _ in fresh):
                parsed.add_gap(f"the command wrote no report at {pattern}")


def _count_rerun(first: ParsedLog, due: Mapping[TestKey, Tally], asked: TestKey, rerun: ParsedLog) -> None:
    _, tests = align([first.tests, rerun.tests])
    for key, tally in due.items():
        if again := tests.get(key):
            tally.add(again)
        elif (key == asked or key.within == asked.id) and passed_unnamed(
            rerun, Suite(key.within, tally.runner)
        ):
            tally.runs += 1


def _in_words(code: int | None, seconds: float) -> str:
    if code is None:
        return f"a time-out after {seconds:g} s"
    return f"exit code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"
