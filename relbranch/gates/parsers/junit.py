"""JUnit XML. Each runner has a dialect of it; a test gets the id that it has in that runner's log."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from xml.parsers import expat

from relbranch.gates.parsers.reader import RAN_AGAIN
from relbranch.gates.parsers.reading import MAX_MESSAGE, Outcome, Reading, Suite, TestKey

_OPENING = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?(?:<[?!][^>]*>\s*)*<(?:testsuites?[\s>/]|!DOCTYPE testsuite)")
_EARLIER_FAILURES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")


def is_junit(head: bytes) -> bool:
    return bool(_OPENING.match(head[:4096]))


def read_junit(pieces: Iterable[bytes]) -> Reading:
    """Streamed, since a report can hold all the output of its tests."""
    report = _Report()
    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler, parser.EndElementHandler = report.start, report.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = report.text, _refuse_entity
    parser.buffer_text = True
    try:
        for number, piece in enumerate(pieces):
            parser.Parse(piece if number else piece.lstrip())
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        report.reading.add_gap(f"the JUnit report is cut short or malformed: {error}")
    report.reading.count_unnamed(
        Suite("", report.runner), failures=report.failed and not report.named_failure
    )
    return report.reading


def _refuse_entity(*declaration: object) -> None:
    raise expat.ExpatError("it declares an entity")


@dataclass
class _Case:
    id: str
    outcome: Outcome
    message: str = ""
    wants_text: bool = False
    failures: int = 0


class _Report:
    def __init__(self) -> None:
        self.reading = Reading()
        self.runner = "JUnit"
        self.failed = self.named_failure = False
        self._case: _Case | None = None
        self._bare: set[str] = set()
        """The suite's tests whose latest entry shows no failure."""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        case, message = self._case, attributes.get("message", "")
        if tag in ("testsuites", "testsuite"):
            self._start_suite(attributes)
        elif tag == "testcase":
            status = attributes.get("status")
            outcome: Outcome = "skipped" if status in ("notrun", "disabled", "skipped") else "passed"
            self._case = _Case(self._id(attributes), "failed" if status in ("fail", "failed") else outcome)
        elif tag in ("failure", "error"):
            self.named_failure = self.named_failure or case is not None
            self.failed = True
            # doctest reports a mere warning as a failure.
            if case and not attributes.get("type", "").startswith("WARN"):
                case.outcome = "crashed" if "crashed while running" in message else "failed"
                case.message = case.message or re.sub(r"^\S+:\d+\n", "", message)
                case.wants_text = not case.message
                case.failures += 1
        elif case and tag in _EARLIER_FAILURES:
            self.reading.record(Suite("", self.runner), case.id, "failed", message)
        elif case and tag == "skipped" and case.outcome in ("passed", "skipped"):
            # ctest's console calls these failures.
            is_unbuilt = message.startswith(
                ("Unable to find executable", "Required Files Missing", "Fixture dep")
            )
            case.outcome, case.message = "failed" if is_unbuilt else "skipped", message

    def text(self, text: str) -> None:
        if (case := self._case) and case.wants_text and len(case.message) < MAX_MESSAGE:
            case.message += text.lstrip()

    def end(self, tag: str) -> None:
        if case := self._case:
            case.wants_text = False
            if tag == "testcase":
                self._record(case)
                self.named_failure = self.named_failure or case.outcome == "failed"
                self._case = None

    def _record(self, case: _Case) -> None:
        ways: list[str] = []
        if self.runner == "pytest":
            if not case.id:
                return self.reading.add_gap("pytest was interrupted: its report has a test without a name")
            # pytest-rerunfailures writes a run that failed as a bare entry, before that of the next run.
            if case.id in self._bare and (earlier := self.reading.tests.get(TestKey("", case.id))):
                earlier.failures += 1
                earlier.message = case.message[:MAX_MESSAGE] or RAN_AGAIN
            (self._bare.add if case.outcome == "passed" else self._bare.discard)(case.id)
            # The report does not say which subtests failed.
            ways = [f"{number} failures" for number in range(2, case.failures + 1)]
        return self.reading.record(Suite("", self.runner), case.id, case.outcome, case.message, ways)

    def _start_suite(self, attributes: dict[str, str]) -> None:
        self._bare.clear()
        if "doctest_version" in attributes:
            self.runner = "doctest"
        elif attributes.get("name") == "pytest":
            self.runner = "pytest"
        elif attributes.get("name") == "AllTests":
            self.runner = "googletest"
        self.failed = self.failed or any(attributes.get(key, "").strip("0") for key in ("failures", "errors"))

    def _id(self, attributes: dict[str, str]) -> str:
        group, name = attributes.get("classname", ""), attributes.get("name", "")
        if self.runner == "doctest" or group in ("", name):
            return name
        if self.runner != "pytest":
            return f"{group}.{name}"
        # The dots stand for both slashes and `::`. By convention, the classes are those with a capital.
        parts = group.split(".")
        classes = len(parts)
        while classes > 1 and parts[classes - 1].lstrip("_")[:1].isupper():
            classes -= 1
        return "::".join(["/".join(parts[:classes]) + ".py", *parts[classes:], name])
