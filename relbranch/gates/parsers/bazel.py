"""The summary of `bazel test`, in which a test is a target."""

from __future__ import annotations

import re

from relbranch.gates.parsers.base import Following, Parser
from relbranch.gates.parsers.log import ParsedLog, Tally

FAILING_SHARDS = "failing shards or runs"
_MOST_SHARDS = 50
_LABEL = r"(?:@[\w.~+@-]*)?//\S*"
_RESULT = re.compile(
    rf"(?P<label>{_LABEL})(?: \([0-9a-f]+\)| \(\w+-[\w-]+\))? +(?:\((?:\d+/\d+ )?cached\) )?"
    r"(?P<status>PASSED|FLAKY|FAILED TO BUILD|FAILED|TIMEOUT|NO STATUS|INCOMPLETE|SKIPPED|REMOTE_FAILURE)"
    r"(?:(?:, failed)? in (?P<failures>\d{1,4}) out of (?P<runs>\d{1,4}))?(?: in [\d.]+s)? *"
)
_OUTPUT = re.compile(rf"=+ Test output for ({_LABEL}?)(?: \(.*\))?: *")
_SHARD = re.compile(r"\(shard (\d+) of (\d{1,9})\b")


class BazelParser(Parser):
    runner = "Bazel"
    starts = (
        rb"//|@[\w.~+@-]*//|=={19} Test output for |=={79}(?=\n)|Executed \d+ out of \d+ test"
        rb"|INFO: Found (?:\d+ targets? and )?\d+ test target|ERROR: No test targets|All tests passed but "
    )

    def __init__(self, log: ParsedLog, within: str = "") -> None:
        super().__init__(log, within)
        self.showing = ""
        """The target whose output is being printed."""
        self._open = False
        self._passes = self._failures = 0
        self._shards: dict[tuple[str, int], set[str]] = {}
        """For a target and its number of shards, those that were printed."""

    def feed(self, line: str, following: Following) -> None:
        if line.startswith("="):
            output = _OUTPUT.fullmatch(line)
            self.showing = output[1] if output else ""
            self._open = self._open or bool(output)
            if output and (shard := _SHARD.search(line)):
                self._shards.setdefault((self.showing, int(shard[2])), set()).add(shard[1])
        elif result := _RESULT.fullmatch(line):
            self._open, self.showing = True, ""
            self._feed_result(result)
        elif line.startswith("All tests passed but"):
            self.gap("passed its tests, but had other errors in its build")
        elif line.startswith("INFO: Found"):
            # Bazel says this after the tests' output and before their results.
            self._open = self._open or " 0 test" not in line
        elif line.startswith(("Executed ", "ERROR: No test targets")):
            passes = sum(map(int, re.findall(r"(\d{1,9}) tests? pass", line)))
            failures = sum(map(int, re.findall(r"(\d{1,9}) fails? ", line)))
            self.count_unnamed(passes - self._passes, failures - self._failures)
            self._open, self._passes, self._failures = False, 0, 0

    def finish(self) -> None:
        self.log.partly_shown.update(
            label for (label, total), shown in self._shards.items() if len(shown) < total
        )
        if self._open:
            self.cut_short()

    def _feed_result(self, result: re.Match[str]) -> None:
        label, status = result["label"], result["status"]
        if status == "PASSED":
            self._passes += 1
            self.test(label).record("passed")
        elif status == "FLAKY":
            self._passes += 1
            failures = max(int(result["failures"] or 0), 1)
            runs = max(int(result["runs"] or 0), failures + 1)
            self.test(label).add(Tally(self.runner, runs, failures, message=status))
        elif status in ("SKIPPED", "NO STATUS", "INCOMPLETE"):
            self.test(label).record("skipped")
            if status != "SKIPPED":
                self.gap("stopped before every test had a result")
        else:
            # In "FAILED in 1 out of 50", those may be shards: it is no sign of a flake.
            self._failures += 1
            failures = int(result["failures"] or 1)
            modes = [f"{number} {FAILING_SHARDS}" for number in range(2, min(failures, _MOST_SHARDS) + 1)]
            self.test(label).record("failed", status, modes + [status] * (status != "FAILED"), failures)
