"""What one log or report says, before any verdict."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MAX_TESTS = 1_000_000
MAX_MESSAGE = 300
MAX_GAPS = 20
_MAX_MODES = 1000
TOO_MANY_TESTS = f"the log names more tests than the limit of {MAX_TESTS:,}"
SUITE_ERROR = "JUnit suite"
"""Stands as the runner of a failure that a report gives to a suite, and to none of its tests."""
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")

Outcome = Literal["passed", "skipped", "failed", "crashed"]
Doubt = Literal["failure", "report"]
"""A failure of a tool whose tests are not read, or an odd sign in a JUnit report."""


class TestKey(NamedTuple):
    within: str
    """The ctest test or Bazel target whose output holds this test, if any."""
    id: str
    number: int = 0
    """Tells apart the tests that share an id."""


class Suite(NamedTuple):
    within: str
    runner: str


class ReportOrigin(NamedTuple):
    """Where a JUnit report has a test. Tests that share an id differ in this."""

    suite: str = ""
    test_class: str = ""
    file: str = ""
    host: str = ""
    report: str = ""
    position: str = ""
    """Counts from the second test that agrees in all of the above."""


class Upload(NamedTuple):
    """What a job's log says of a step that ran actions/upload-artifact."""

    name: str | None
    id: int | None = None
    """Version 3, which Enterprise Server uses, gives none."""
    found_files: bool = True


@dataclass(slots=True)
class Tally:
    """The runs of one test. A skipped test has none."""

    runner: str
    runs: int = 0
    failures: int = 0
    crashes: int = 0
    """These are among the failures too."""
    message: str = ""
    failure_modes: frozenset[str] = frozenset()
    """Its failing subtests, or how a program ended. The base excuses only the modes that it has too."""
    reported: int = 0
    """The most failures that one log reports for it, retries aside. The base excuses only as many as it has."""
    origin: ReportOrigin | None = None

    def add(self, other: Tally) -> None:
        self.runs += other.runs
        self.failures += other.failures
        self.crashes += other.crashes
        self.message = self.message or other.message
        self.reported = max(self.reported, other.reported)
        self.origin = self.origin or other.origin
        if other.failure_modes:
            self.failure_modes |= other.failure_modes

    def record(
        self, outcome: Outcome, message: str = "", modes: Collection[str] = (), reported: int = 1
    ) -> None:
        """Adds one run. A failure that was retried has `reported` 0."""
        self.runs += outcome != "skipped"
        if outcome in ("failed", "crashed"):
            self.failures += 1
            self.crashes += outcome == "crashed"
            self.reported += reported
            self.message = self.message or " ".join(message.split())[:MAX_MESSAGE]
            # Past the limit, `reported` still shows a new failure.
            if modes and len(self.failure_modes) < _MAX_MODES:
                self.failure_modes |= {_ADDRESS.sub("0x", mode)[:MAX_MESSAGE] for mode in modes}


@dataclass
class ParsedLog:
    tests: dict[TestKey, Tally] = field(default_factory=dict)
    unnamed_passes: dict[Suite, int] = field(default_factory=dict)
    """Has every runner that was seen, with the passes that it counted and did not name."""
    unnamed_failures: int = 0
    gaps: list[str] = field(default_factory=list)
    """Why tests may have failed, or not run, without the log showing it."""
    doubts: dict[str, Doubt] = field(default_factory=dict)
    """Each sign of a failure that is no test's. Unlike a gap, a person can look into one and waive it."""
    ci_error: str | None = None
    """What the CI system said in the log of a step that failed."""
    matches: dict[str, str] = field(default_factory=dict)
    """Has the group, or else the line, of each pattern that was looked for and found."""
    partly_shown: set[str] = field(default_factory=set)
    """The targets of which only some shards were printed."""
    uploads: list[Upload] = field(default_factory=list)

    @property
    def has_runner(self) -> bool:
        return bool(self.unnamed_passes)

    @property
    def ran_tests(self) -> bool:
        return any(self.unnamed_passes.values()) or any(tally.runs for tally in self.tests.values())

    @property
    def has_failed_test(self) -> bool:
        return bool(self.unnamed_failures) or any(tally.failures for tally in self.tests.values())

    def tally(self, suite: Suite, test: str, number: int = 0) -> Tally:
        """Gives a test's tally, which is new if the log has not named the test yet."""
        if (tally := self.tests.get(key := TestKey(suite.within, test, number))) is None:
            tally = Tally(suite.runner)
            self.unnamed_passes.setdefault(suite, 0)
            if len(self.tests) < MAX_TESTS:
                self.tests[key] = tally
            else:
                self.add_gap(TOO_MANY_TESTS)
        return tally

    def count_unnamed(self, suite: Suite, passes: int = 0, failures: int = 0) -> None:
        """Takes what a runner's totals count beyond the tests that it named. No base excuses such a failure."""
        self.unnamed_passes[suite] = self.unnamed_passes.get(suite, 0) + max(passes, 0)
        self.unnamed_failures += max(failures, 0)

    def add_doubt(self, kind: Doubt, sign: str) -> None:
        if len(self.doubts) < MAX_TESTS:
            self.doubts[" ".join(sign.split())[:MAX_MESSAGE]] = kind
        else:
            self.add_gap(TOO_MANY_TESTS)

    def add_gap(self, gap: str) -> None:
        if gap not in self.gaps and len(self.gaps) < MAX_GAPS:
            self.gaps.append(gap)
