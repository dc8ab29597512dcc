"""`run` gates: a command in a fresh checkout, and its failing tests again, each alone."""

from __future__ import annotations

import glob
import os
import re
import shutil
import signal
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from relbranch import environment
from relbranch.environment import state_home
from relbranch.files import folder_name
from relbranch.gates.comparison import passed_unnamed
from relbranch.gates.device import sightings_in_environment
from relbranch.gates.parsers.reading import Reading, Suite, Tally, TestKey
from relbranch.gates.parsers.scanning import read_log
from relbranch.gates.processes import locked, run_limited
from relbranch.gates.records import Attempt, Record
from relbranch.gates.task import Task
from relbranch.git.store import scratch_folder
from relbranch.git.unpacking import check_out
from relbranch.manifest.gate_model import Command
from relbranch.manifest.placeholders import fill

MOST_TESTS_RERUN = 50
_PYTEST_FOUND_NO_TESTS = 5

# A hook or a `git rebase --exec` sets these, and they would point the gate's git at another repository.
_GIT_LOCATION = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)")
_TEST_RUNNER = re.compile(r"(?:^|[\s/;&|])(?:pytest|ctest|bazel(?:isk)? (?:-\S+ )*test)(?:\s|$)")


class CannotStart(Exception):
    """This says something of the machine, so it is not stored with the tree."""


def is_test_runner(command: Command) -> bool:
    """Whether the command must show tests, though the manifest does not say."""
    steps = re.split(r"[;&|\n]+", " ".join(command.arguments))
    return bool(command.reports) or any(map(_runs_tests, steps))


def has_steps_after_tests(command: Command) -> bool:
    """Whether it is a shell line that goes on after a test runner, so that one exit code stands for several steps."""
    steps = [step.strip() for step in re.split(r"&&|;|\n", " ".join(command.arguments))]
    steps = [step for step in steps if step and not re.match(r"(exit|fi|done)\b", step)]
    return any(map(_runs_tests, steps[:-1]))


def _runs_tests(step: str) -> bool:
    return bool(_TEST_RUNNER.search(step)) and " install " not in step


def run_command(task: Task, command: Command, record: Record, own_lock: int) -> None:
    """Adds a run to the record, which is saved as unfinished until the reruns are over."""
    with ExitStack() as stack:
        scratch = scratch_folder()
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        task.report("checking out")
        task.subject.project.shallow_boundary()
        check_out(task.subject.project.store, task.subject.commit, scratch / "checkout")
        locks = [own_lock]
        if command.lock:
            name = task.fill(command.lock)
            path = Path(name) if name.startswith("/") else state_home() / "locks" / folder_name(name, name)
            locks.append(
                stack.enter_context(locked(path, lambda: task.report(f"waiting for the lock {name}")))
            )
        record.waiting = "its last run has not finished"
        record.artifacts_id, record.used_artifacts = uuid.uuid4().hex, task.needed_artifacts
        if record.jobs:
            task.save(record)
        shutil.rmtree(task.artifacts, ignore_errors=True)
        task.artifacts.mkdir(parents=True)
        _Runner(task, command, record, scratch / "checkout", locks).run()
        record.waiting = None
        task.save(record)


@dataclass
class _Runner:
    task: Task
    command: Command
    record: Record
    checkout: Path
    locks: Sequence[int]

    def run(self) -> None:
        arguments, repeat = list(map(self.task.fill, self.command.arguments)), self.task.gate.repeat
        self.task.report("running")
        first = self._keep(self._attempt(arguments))
        if first.reading.has_runner and self.task.gate.tests is not False:
            self._rerun_failing_tests(first.reading, arguments)
        elif first.ending == "failure" and not first.reading.gaps:
            for number in range(2, repeat + 1):
                self.task.report(f"running again, {number} of {repeat}")
                self._keep(self._attempt(arguments))

    def _keep(self, attempt: Attempt) -> Attempt:
        self.record.jobs.setdefault(self.task.gate.name, []).append(attempt)
        self.record.commit = self.task.subject.commit
        self.task.save(self.record)
        return attempt

    def _rerun_failing_tests(self, first: Reading, arguments: Sequence[str]) -> None:
        failing = {key: tally for key, tally in first.tests.items() if tally.failures}
        # A ctest test or Bazel target is run whole, which serves the tests inside it too.
        for asked in sorted(failing, key=lambda key: bool(key.within))[:MOST_TESTS_RERUN]:
            tally = failing[asked]
            commands = [self._alone(asked.id, tally.runner, arguments), (arguments, {})]
            while commands and asked in (due := self._due(failing)):
                self.task.report(f"running {asked.id} again, {tally.runs + 1} of {self.task.gate.repeat}")
                before = tally.runs
                try:
                    _count_rerun(due, asked, self._attempt(*commands[0]).reading)
                except CannotStart as reason:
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
            key: tally for key, tally in failing.items() if tally.runs < repeat and cached.isdisjoint(key)
        }

    def _alone(
        self, test: str, runner: str, arguments: Sequence[str]
    ) -> tuple[Sequence[str], dict[str, str]]:
        """The command and the variables that run one test. Where we know of none, they run all."""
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
        try:
            code = run_limited(arguments, self.checkout, environment, log, seconds, self.locks)
        except (OSError, ValueError) as error:
            log.unlink(missing_ok=True)
            raise CannotStart(f"cannot start {arguments[0]}: {getattr(error, 'strerror', error)}") from None
        reading = read_log(log, task.watches)
        self._absorb_reports(reading, stale)
        for tally in reading.tests.values():
            tally.message = tally.message.replace(f"{self.checkout}/", "")
            if tally.ways:
                tally.ways = frozenset(way.replace(f"{self.checkout}/", "") for way in tally.ways)
        if task.gate.device:
            declared = {name: environment[name] for name in self.command.env}
            reading.sightings |= sightings_in_environment(task.gate.device, arguments, declared)
        detail = _in_words(code, seconds)
        if code is None or code < 0:
            reading.add_gap(f"the command ended with {detail}")
        if code == _PYTEST_FOUND_NO_TESTS and Suite("", "pytest") in reading.unnamed_passes:
            return Attempt(reading, "unfinished", "pytest found no tests to run", str(log))
        return Attempt(reading, "success" if code == 0 else "failure", detail, str(log))

    def _reports(self) -> dict[tuple[str, Path], int]:
        """Each pattern's files, with the times when they were written."""
        return {
            (pattern, path): path.stat().st_mtime_ns
            for pattern in map(self.task.fill, self.command.reports)
            for name in sorted(glob.glob(pattern, root_dir=self.checkout, recursive=True))
            if (path := self.checkout / name).is_file()
        }

    def _absorb_reports(self, reading: Reading, stale: Mapping[tuple[str, Path], int]) -> None:
        fresh = [found for found, written in self._reports().items() if stale.get(found) != written]
        for path in dict.fromkeys(path for _, path in fresh):
            report = read_log(path)
            if not report.has_runner:
                report.add_gap(f"{path.relative_to(self.checkout)} is not a JUnit report")
            reading.absorb_reports(report)
        for pattern in map(self.task.fill, self.command.reports):
            if all(pattern != matched for matched, _ in fresh):
                reading.add_gap(f"the command wrote no report at {pattern}")


def _count_rerun(due: Mapping[TestKey, Tally], asked: TestKey, rerun: Reading) -> None:
    for key, tally in due.items():
        if again := rerun.tests.get(key):
            tally.add(again)
        elif (key == asked or key.within == asked.id) and passed_unnamed(
            rerun, Suite(key.within, tally.runner)
        ):
            tally.runs += 1


def _in_words(code: int | None, seconds: float) -> str:
    if code is None:
        return f"a time-out after {seconds:g} s"
    return f"exit code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"
