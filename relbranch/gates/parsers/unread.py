"""Failures that a log states in a form whose tests are not read. The tests that pass beside them must not hide them."""

from __future__ import annotations

import re

from relbranch.gates.parsers.base import Following, Parser
from relbranch.gates.parsers.log import ParsedLog

_OTHER_RUNNERS = (
    r"--- FAIL: ",  # go test
    r"FAIL\t",
    r"test result: FAILED",  # cargo test
    r"Test(?:s| Suites): +[1-9]\d* failed",  # Jest
    r"\[ERROR\] Tests run: ",  # Maven
    r"(?:Failed|Timed Out|Unresolved|Unexpectedly Passed) Tests \(\d+\):",  # lit
    r"not ok \d+(?![^\n]{0,300}# (?i:todo|skip))",  # TAP
    r"test cases: [^\n]{0,60}\| +[1-9]\d* failed(?! as expected)",  # Catch2
    r"FAIL Required test coverage",
)
# A failing test explains these, since they only pass on its exit code.
_WRAPPERS = (
    r"make(?:\[\d+\])?: \*\*\* ",
    r"ninja: build stopped",
    r"(?:ERROR|FAILED): Build did NOT complete",
    r"  evaluation failed :\(",
)
_WRAPPER = re.compile("|".join(_WRAPPERS))


class UnreadFailureParser(Parser):
    runner = "another runner"
    starts = "|".join((*_OTHER_RUNNERS, *_WRAPPERS)).encode()
    anywhere = (
        # pytest's summary behind a prefix, such as Docker's or mpirun's.
        rb"== (?:\d+ \w+, ){0,8}[1-9]\d* (?:failed|errors?)\b[^\n=]{0,200} in \d[^\n=]{0,40}==",
        rb"<(?:failure|error) (?:message|type)=",
    )

    def __init__(self, log: ParsedLog, within: str = "") -> None:
        super().__init__(log, within)
        self._wrapper = ""

    def feed(self, line: str, following: Following) -> None:
        # ctest or Bazel answers for what runs within it, and pytest's parser reads a summary with no prefix.
        if self.suite.within or line.startswith("="):
            return
        if not _WRAPPER.match(line):
            self.log.add_doubt("failure", line)
        elif self.log.has_runner:
            self._wrapper = line

    def finish(self) -> None:
        log = self.log
        if self._wrapper and not (log.has_failed_test or log.doubts or log.gaps or log.ci_error):
            log.add_doubt("failure", self._wrapper)
