"""What a shell, a sanitizer or pytest-timeout says of a process that died, which no runner's summary counts."""

from __future__ import annotations

import re

from relbranch.gates.parsers.base import Following, Parser
from relbranch.gates.parsers.log import MAX_MESSAGE, ParsedLog, TestKey

_SIGNALS = "Killed|Aborted|Segmentation fault|Bus error|Illegal instruction|Floating point exception"
_DOTS = r"[.FEsxX][.FEsxX]*"
_TIMEOUT = r"\+\+{4,} Timeout \+"
_CAUSE = re.compile(rf"\b\w+Sanitizer|{_SIGNALS}|Timeout")
_SHELL_REPORT = re.compile(rf"(: line \d+: +\d+ (?:{_SIGNALS})).*")


def without_command(text: str) -> str:
    """A shell's report of a process that died ends with its command line, which may hold a secret."""
    return _SHELL_REPORT.sub(r"\1", text)


class CrashParser(Parser):
    runner = "a process"
    starts = "|".join(
        [
            # UBSan's reports do not stop the program.
            r"SUMMARY: (?!Undefined)\w+Sanitizer: ",
            *(rf"{signal}(?: \(core dumped\))?(?=\n)" for signal in _SIGNALS.split("|")),
            _TIMEOUT,
            rf"{_DOTS}(?:(?:{_SIGNALS})(?: \(core dumped\))?(?=\n)|{_TIMEOUT})",
        ]
    ).encode()
    anywhere = (rf": line \d+: +\d+ (?:{_SIGNALS})".encode(),)

    def __init__(self, log: ParsedLog, within: str = "") -> None:
        super().__init__(log, within)
        self._sanitizers: set[str] = set()

    def feed(self, line: str, following: Following) -> None:
        if not (cause := _CAUSE.search(line)):
            return
        is_after_dots = re.match(r"\.(?![./]*/)", line)
        if cause[0] == "Killed" and not (is_after_dots or "test" in line[cause.end() :]):
            return  # Scripts end their helpers so.
        if self.suite.within:
            # ctest or Bazel reports that crash, but as a plain failure if a sanitizer found it.
            if line.startswith("SUMMARY"):
                self._sanitizers.add(cause[0])
        # A build's probes may crash, so what comes before any test does not count.
        elif self.log.has_runner or is_after_dots:
            self.log.add_gap(f"a process died: {without_command(line).lstrip('.').strip('+ ')}"[:MAX_MESSAGE])

    def finish(self) -> None:
        if container := self.log.tests.get(TestKey("", self.suite.within)):
            container.failure_modes |= self._sanitizers
