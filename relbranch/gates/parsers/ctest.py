"""ctest's console output."""

from __future__ import annotations

import re

from relbranch.gates.parsers.base import Following, Parser
from relbranch.gates.parsers.log import Outcome, ParsedLog

_START = re.compile(r" +Start +(\d+): (.*)")
_RESULT = re.compile(
    r" *(?:\d+/(?P<total>\d{1,9}) )?Test +#(?P<number>\d+): (?P<name>.*?) \.*"
    r"(?P<status>   Passed|(?:[A-Z][\w ]{0,40})?\*\*\*.*)"
)
_TIME = re.compile(r" [\d.]+ sec$")
_SUMMARY = re.compile(r"\d+% tests passed(?:, (\d{1,9}) tests? failed)? out of (\d{1,9})")


class CtestParser(Parser):
    runner = "ctest"
    starts = (
        rb"  *(?:Start +\d+: |Test +#\d|\d+/\d+ Test )|[0-9][0-9/]*(?: Test +#|% tests passed)|Test project "
        rb"|No tests were found|Total Tests: "
    )

    def __init__(self, log: ParsedLog, within: str = "") -> None:
        super().__init__(log, within)
        self.names: dict[str, str] = {}
        """By number, which `-V` puts before each line of a test's output."""
        self.showing = ""
        """The test whose output `--output-on-failure` prints next."""
        self._open = False
        self._total = 0
        self._ended: set[str] = set()
        self._named: set[str] = set()
        self._failed: set[str] = set()

    def feed(self, line: str, following: Following) -> None:
        self.showing = ""
        if start := _START.fullmatch(line):
            self._open, self.names[start[1]] = True, start[2].strip()
        elif result := _RESULT.fullmatch(_TIME.sub("", line.rstrip()).rstrip()):
            self._feed_result(result)
        elif line.startswith("Test project "):
            self.finish()
            self._open = True
        elif summary := _SUMMARY.match(line):
            failures = int(summary[1] or 0) - len(self._failed)
            self.count_unnamed(int(summary[2]) - len(self._named) - max(failures, 0), failures)
            if (unfinished := self._total - len(self._ended)) > 0:
                self.gap(f"stopped with {unfinished} of its tests still to run")
            self._close()
        elif line.startswith(("No tests were found", "Total Tests: ")):
            self.count_unnamed()
            self._close()

    def finish(self) -> None:
        if self._open:
            self.cut_short()
        self._close()

    def _feed_result(self, result: re.Match[str]) -> None:
        name, status = result["name"].strip(), result["status"].replace("***", " ").strip(": ")
        outcome: Outcome = "failed"
        if status == "Passed":
            outcome = "passed"
        elif status in ("Skipped", "Not Run (Disabled)"):
            outcome = "skipped"
        else:
            outcome = "crashed" if "Exception" in status else "failed"
            self.showing = name
            self._failed.add(name)
        self.test(name).record(outcome, status, [status] if status.startswith(("Timeout", "Not Run")) else ())
        self._open = True
        if "Disabled" not in status:
            self._named.add(name)
        self._total = int(result["total"] or self._total)
        self._ended.add(result["number"])

    def _close(self) -> None:
        self._open, self._total = False, 0
        self._ended, self._named, self._failed = set(), set(), set()
