"""googletest's output, and absltest's and unittest's, which borrow its brackets or share their summary."""

from __future__ import annotations

import itertools
import re

from relbranch.gates.parsers.base import NEVER_FINISHED, Following, Parser
from relbranch.gates.parsers.log import Outcome, ParsedLog

_TAGS = r" RUN      |       OK |  FAILED  |  SKIPPED |  PASSED  | DISABLED |=========="
_LINE = re.compile(rf".*\[({_TAGS})\] (.*)")
_OUTCOMES: dict[str, Outcome] = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
_TIME = re.compile(r" \(\d+ ms\) *$")
_COUNT = re.compile(r"(\d{1,9}) tests?\b")
_ASSERTION = re.compile(r"(?::\d+|unknown file): Failure$")
_SUBTEST = re.compile(
    r"(?:FAIL|ERROR): (?P<name>\S+) \((?:\w+\.)*?(?P<group>\w+)(?:\.(?P=name))?\) (?P<label>.+)"
)


class GoogletestParser(Parser):
    runner = "googletest"
    starts = rb"Ran \d+ tests? in |FAIL: \S+ \(|ERROR: \S+ \([\w.]+\) "
    anywhere = (rb"\[(?:%s)\] " % _TAGS.encode(), rb"(?#needs Failure): Failure\n")

    def __init__(self, log: ParsedLog, within: str = "") -> None:
        super().__init__(log, within)
        self._open = False
        self._running: str | None = None
        self._message = ""
        self._passes = 0
        self._failed: set[str] = set()
        self._abandoned: list[tuple[str, str]] = []
        self._subtests: dict[str, list[str]] = {}
        """absltest prints no result for a test whose subtest failed, and names that at the end."""
        self._total_failed: int | None = None
        self._is_unclaimed = False
        """An assertion failed while no test was seen to run. The next result may yet claim it."""
        self._failed_outside = False
        """No result claimed such an assertion."""
        self._has_ended = False

    @property
    def is_quoting(self) -> bool:
        return self._running is not None

    def feed(self, line: str, following: Following) -> None:
        if match := _LINE.match(line):
            self._feed_tagged(match[1].strip(), match[2])
        elif line.endswith(": Failure"):
            lines = itertools.takewhile(lambda text: text and not _LINE.match(text), following()[:5])
            self._message = self._message or " ".join(lines)
            self._is_unclaimed = not self._running and bool(_ASSERTION.search(line))
        elif subtest := _SUBTEST.fullmatch(line):
            self._subtests.setdefault(f"{subtest['group']}.{subtest['name']}", []).append(subtest["label"])
        elif total := re.match(r"Ran (\d{1,9}) ", line):
            self._feed_unittest_summary(int(total[1]), following()[:3])

    def finish(self) -> None:
        self._abandon_running()
        if self._open:
            self.cut_short()
        self._start_afresh()

    def _feed_tagged(self, tag: str, text: str) -> None:
        test, count = _TIME.sub("", text).partition(", where ")[0].strip(), _COUNT.match(text)
        # With --gtest_brief no test is seen to start, and only its result claims an assertion.
        if self._is_unclaimed:
            self._is_unclaimed, self._failed_outside = False, self._failed_outside or tag != "FAILED"
        if tag == "RUN":
            self._abandon_running()
            self._open, self._running, self._message = True, test, ""
        elif tag == "DISABLED":
            self.test(test).record("skipped")
        elif tag.startswith("="):
            if text.startswith("Running"):
                self.finish()
            self._abandon_running()
            self._open = text.startswith("Running")
            self._has_ended = not self._open
            self.count_unnamed()
        elif count and tag == "PASSED":
            self.count_unnamed(passes=int(count[1]) - self._passes)
            self._open, self._passes = False, 0
        elif count:
            self._total_failed = int(count[1]) if tag == "FAILED" else self._total_failed
        elif tag == "SKIPPED" and self._running and test.startswith(f"{self._running} - "):
            self._end(self._running, "skipped")  # absltest adds the reason.
        elif tag in _OUTCOMES and (test == self._running or _TIME.search(text)):
            self._end(test, _OUTCOMES[tag])
            self._open = True
        elif tag == "FAILED" and test not in self._failed:
            self._end(test, "failed")

    def _end(self, test: str, outcome: Outcome) -> None:
        self.test(test).record(outcome, self._message)
        self._passes += outcome == "passed"
        if outcome == "failed":
            self._failed.add(test)
        self._running, self._message = None, ""

    def _feed_unittest_summary(self, total: int, lines: list[str]) -> None:
        verdict = next((line for line in lines if line.startswith(("OK", "FAILED", "NO TESTS"))), None)
        if verdict is None:
            self._open = True
            return
        counts = {word: int(number) for word, number in re.findall(r"[(,] ?([a-z ]+)=(\d{1,9})", verdict)}
        failures = sum(counts.get(word, 0) for word in ("failures", "errors", "unexpected successes"))
        if self._running in self._subtests:
            self._abandon_running()
        named = len(self._failed) + sum(len(self._subtests.get(test, ())) for test, _ in self._abandoned)
        self.count_unnamed(total - sum(counts.values()) - self._passes, failures - named)
        self._start_afresh()

    def _abandon_running(self) -> None:
        if self._running:
            self._abandoned.append((self._running, self._message))
            self._running = None

    def _start_afresh(self) -> None:
        for test, message in self._abandoned:
            if labels := self._subtests.pop(test, None):
                self.test(test).record("failed", f"its subtest {labels[0]} failed", labels)
            else:
                self.test(test).record("crashed", message or NEVER_FINISHED)
        # It says that 0 tests failed when the set-up that they share did.
        failed_outside = (self._failed_outside and self._has_ended) or self._total_failed == 0
        if failed_outside and not any("SetUpTestSuite" in test for test in self._failed):
            self.count_unnamed(failures=1)
        if self._total_failed:
            self.count_unnamed(failures=self._total_failed - len(self._failed) - len(self._abandoned))
        self._abandoned, self._subtests, self._total_failed = [], {}, None
        self._failed_outside = self._has_ended = False
        self._open, self._running, self._passes, self._failed = False, None, 0, set()
