"""The console output of doctest, the C++ framework. It names only the cases that have something to say."""

from __future__ import annotations

import itertools
import re

from relbranch.gates.parsers.base import Following, Parser
from relbranch.gates.parsers.log import Outcome, ParsedLog

_ERROR = re.compile(r"(?::\d+:|\(\d+\):) (?:FATAL )?ERROR: (.*)")
_TOTALS = re.compile(r"\[doctest\] test cases: *\d+ \| *(\d{1,9}) passed \| *(\d{1,9}) failed")
_EXCUSES = ("Allowed to fail so", "Failed as expected so", "Failed exactly ")
_REBUKES = ("Should have failed but", "Didn't fail exactly", "Test case exceeded time limit")


class DoctestParser(Parser):
    runner = "doctest"
    starts = (
        rb"\[doctest\] |TEST CASE:  |TEST SUITE: |  Scenario: |%s" % "|".join((*_EXCUSES, *_REBUKES)).encode()
    )
    anywhere = (rb"(?#needs ERROR: ): (?:FATAL )?ERROR: ",)

    def __init__(self, log: ParsedLog, within: str = "") -> None:
        super().__init__(log, within)
        self._open = False
        self._case: str | None = None
        self._failures: dict[str, tuple[Outcome, str]] = {}
        self._modes: dict[str, set[str]] = {}
        self._group = self._place = ""
        """The suite that the next case is in, and the suite and subcases of this one."""

    def feed(self, line: str, following: Following) -> None:
        if line.startswith("[doctest] doctest version"):
            self.finish()
            self._open = True
        elif totals := _TOTALS.match(line):
            self.count_unnamed(int(totals[1]), int(totals[2]) - len(self._failures))
            self._close()
        elif line.startswith("TEST SUITE: "):
            self._group = line.removeprefix("TEST SUITE: ")
        elif line.startswith("TEST CASE:  ") or (self._open and line.startswith("  Scenario: ")):
            self._case = line.removeprefix("TEST CASE:").strip()
            subcases = itertools.takewhile(lambda text: text.startswith("  "), following())
            self._place = "/".join(filter(None, map(str.strip, (self._group, *subcases))))
            self._open, self._group = True, ""
        elif self._case is None:
            pass
        elif line.startswith(_EXCUSES):
            self._failures.pop(self._case, None)
        elif line.startswith(_REBUKES):
            self._failures.setdefault(self._case, ("failed", line))
        elif error := _ERROR.search(line):
            if error[1].startswith("test case CRASHED"):
                self._failures[self._case] = ("crashed", error[1])
                self.gap("crashed, so the cases after that one did not run")
            self._failures.setdefault(self._case, ("failed", error[1]))
            if self._place:
                self._modes.setdefault(self._case, set()).add(self._place)

    def finish(self) -> None:
        if self._open:
            self.cut_short()
        self._close()

    def _close(self) -> None:
        for case, (outcome, message) in self._failures.items():
            self.test(case).record(outcome, message, self._modes.get(case, ()))
        self._open, self._case, self._failures, self._modes = False, None, {}, {}
