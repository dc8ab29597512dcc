"""What one log or report says. Nothing is judged here."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MAX_TESTS = 1_000_000
MAX_MESSAGE = 300
MAX_GAPS = 20
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")

Outcome = Literal["passed", "skipped", "failed", "crashed"]


class TestKey(NamedTuple):
    within: str
    """The ctest test or Bazel target whose output holds this test, if any."""
    id: str


class Suite(NamedTuple):
    within: str
    runner: str


@dataclass(slots=True)
class Tally:
    """The runs of one test. A skipped test has none."""

    runner: str
    runs: int = 0
    failures: int = 0
    crashes: int = 0
    """Counted among the failures too."""
    message: str = ""
    ways: frozenset[str] = frozenset()
    """Its failing subtests, or how a program ended. The base excuses only the ways in which it fails too."""

    def add(self, other: Tally) -> None:
        self.runs += other.runs
        self.failures += other.failures
        self.crashes += other.crashes
        self.message = self.message or other.message
        if other.ways:
            self.ways |= other.ways


@dataclass
class Reading:
    tests: dict[TestKey, Tally] = field(default_factory=dict)
    unnamed_passes: dict[Suite, int] = field(default_factory=dict)
    """Has every runner that was seen, with the passes that it counted and did not name."""
    unnamed_failures: int = 0
    gaps: list[str] = field(default_factory=list)
    """Why tests may have failed, or not run, without the log showing it."""
    ci_error: str | None = None
    """What the CI system said in the log of a step that failed."""
    sightings: dict[str, str] = field(default_factory=dict)
    """For each pattern that was watched for and seen, its group or else its line."""
    partly_shown: list[str] = field(default_factory=list)
    """The targets of which only some shards were printed."""

    @property
    def has_runner(self) -> bool:
        return bool(self.unnamed_passes)

    @property
    def ran_tests(self) -> bool:
        return any(self.unnamed_passes.values()) or any(tally.runs for tally in self.tests.values())

    @property
    def has_failed_test(self) -> bool:
        return bool(self.unnamed_failures) or any(tally.failures for tally in self.tests.values())

    def record(
        self, suite: Suite, test: str, outcome: Outcome, message: str = "", ways: Collection[str] = ()
    ) -> None:
        key = TestKey(suite.within, test)
        if (tally := self.tests.get(key)) is None:
            if len(self.tests) >= MAX_TESTS:
                return self.add_gap(f"the log names more tests than the limit of {MAX_TESTS:,}")
            tally = self.tests[key] = Tally(suite.runner)
            self.unnamed_passes.setdefault(suite, 0)
        tally.runs += outcome != "skipped"
        if outcome in ("failed", "crashed"):
            tally.failures += 1
            tally.crashes += outcome == "crashed"
            tally.message = tally.message or " ".join(message.split())[:MAX_MESSAGE]
            if ways:
                tally.ways = tally.ways.union(_ADDRESS.sub("0x", way)[:MAX_MESSAGE] for way in ways)
        return None

    def count_unnamed(self, suite: Suite, passes: int = 0, failures: int = 0) -> None:
        self.unnamed_passes[suite] = self.unnamed_passes.get(suite, 0) + max(passes, 0)
        self.unnamed_failures += max(failures, 0)

    def add_gap(self, gap: str) -> None:
        if gap not in self.gaps and len(self.gaps) < MAX_GAPS:
            self.gaps.append(gap)

    def absorb_reports(self, reports: Reading) -> None:
        """Adds the reports of the very run that this log shows. Where they differ, the worse one counts."""
        # A report does not say in whose output a test stood.
        logged = {key.id: key for key in self.tests}
        for key, tally in reports.tests.items():
            key = logged.get(key.id, key)
            own = self.tests.setdefault(key, tally)
            own.ways = tally.ways = own.ways or tally.ways
            if tally.failures > own.failures:
                self.tests[key] = tally
            elif own.failures:
                own.message = max(own.message, tally.message, key=len)
            if key.id not in logged:
                suite = Suite(key.within, tally.runner)
                self.unnamed_passes[suite] = max(
                    self.unnamed_passes.get(suite, 0) - (tally.runs - tally.failures), 0
                )
                self.unnamed_failures = max(self.unnamed_failures - tally.failures, 0)
        for suite in reports.unnamed_passes:
            self.count_unnamed(suite)
        self.unnamed_failures += reports.unnamed_failures
        for gap in reports.gaps:
            self.add_gap(gap)
