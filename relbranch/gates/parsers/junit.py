"""JUnit XML. Each runner has a dialect of it, and a test gets the id that it has in that runner's log."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from xml.parsers import expat

from relbranch.gates.parsers import junit_signs as signs
from relbranch.gates.parsers.base import RAN_AGAIN
from relbranch.gates.parsers.log import (
    MAX_MESSAGE,
    MAX_TESTS,
    SUITE_ERROR,
    TOO_MANY_TESTS,
    Outcome,
    ParsedLog,
    ReportOrigin,
    Suite,
    Tally,
)

SUITE_ELEMENTS = ("testsuites", "testsuite")
_RETRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_FAILURES = ("failure", "error", *_RETRIES)
_RUNNERS = {"pytest": "pytest", "AllTests": "googletest"}
_KNOWN_ELEMENTS = {
    *SUITE_ELEMENTS,
    *_FAILURES,
    "testcase",
    "skipped",
    "properties",
    "system-out",
    "system-err",
}
# Tools differ in what the total of a suite's failures counts.
_COUNTINGS = ("tests", "elements", "tests, flaky ones too", "elements, retries too", "totals")
_ONE_PASS = Counter(passed=1)
# ctest's report calls these skipped, and its console calls them failed.
_UNBUILT = ("Unable to find executable", "Required Files Missing", "Fixture dep")


def xml_root(head: bytes) -> str:
    """Gives the name of a file's first element. It is empty if the file is no report, and not well-formed either."""
    tags: list[str] = []

    def started(tag: str, attributes: object) -> None:
        tags.append(tag.rpartition(":")[2])
        parser.StartElementHandler = None

    parser = expat.ParserCreate("iso-8859-1")  # Any byte is valid in it.
    parser.StartElementHandler = started
    try:
        parser.Parse(head)
    except expat.ExpatError:
        return "".join(tag for tag in tags if tag in SUITE_ELEMENTS)
    return "".join(tags)


def parse_report(pieces: Iterable[bytes], encoding: str | None = None) -> ParsedLog:
    """Without an `encoding`, the report's declaration gives it."""
    return _Report(pieces, encoding).parsed_log()


@dataclass(slots=True)
class _Case:
    id: str
    runner: str
    origin: ReportOrigin
    suite: _Suite
    outcome: Outcome = "passed"
    message: str = ""
    failures: int = 0
    retries: list[str] = field(default_factory=list)
    """The messages of its other runs that failed."""
    attributes: dict[str, str] = field(default_factory=dict)
    unknown_elements: tuple[str, ...] = ()
    """This and `attributes` are kept only until the test's element ends."""

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "crashed")


@dataclass
class _Suite:
    runner: str = "JUnit"
    origin: ReportOrigin = field(default_factory=ReportOrigin)
    total: int | None = None
    """The failures and errors that its attributes count."""
    named: Counter[str] = field(default_factory=Counter)
    """The failures that stand in it, by each of the `_COUNTINGS`."""
    attributes: dict[str, str] = field(default_factory=dict)
    listed: Counter[str] = field(default_factory=Counter)
    """Counts the `tests` that stand in it, and the `passed` and `skipped` among them."""
    counts_tests: bool = True
    """The totals of pytest count subtests too, and those of doctest and Catch2 count assertions."""

    @property
    def title(self) -> str:
        return f"the suite {self.origin.suite}" if self.origin.suite else "the report"


class _Report:
    """Streams the XML, since a report can hold all the output of its tests."""

    def __init__(self, pieces: Iterable[bytes], encoding: str | None) -> None:
        self.cases: list[_Case] = []
        self._log = ParsedLog()
        self._suites = [_Suite()]
        self._open: list[_Case] = []
        self._tags = [""]
        self._wants_text = False
        parser = expat.ParserCreate(encoding)
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.buffer_text = self._text, True
        parser.ExternalEntityRefHandler = parser.SkippedEntityHandler = _refuse_entity
        try:
            for piece in pieces:
                parser.Parse(piece)
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            self._log.add_gap(f"the JUnit report is cut short or malformed: {error}")
        except (LookupError, ValueError) as error:
            self._log.add_gap(f"the JUnit report cannot be read ({error}); have it written as UTF-8")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, suite, message = tag.rpartition(":")[2], self._suites[-1], attributes.get("message", "")
        parent = self._tags[-1]
        self._tags.append(tag)
        if tag not in _KNOWN_ELEMENTS:
            if parent == "testcase" and self._open:
                self._open[-1].unknown_elements += (tag,) * (tag not in self._open[-1].unknown_elements)
            elif parent in SUITE_ELEMENTS:
                self._doubt(suite.title, [_holds(tag)])
        elif tag in SUITE_ELEMENTS:
            self._suites.append(_suite(tag, attributes, suite))
            self._log.count_unnamed(Suite("", self._suites[-1].runner))
        elif tag == "testcase":
            self._open.append(_case(attributes, suite))
        elif tag in _FAILURES:
            if not self._open:
                name = f"{suite.origin.suite or 'the report'} (outside its tests)"
                self._open.append(_Case(name, SUITE_ERROR, suite.origin, suite))
            self._add_failure(self._open[-1], tag, message, attributes.get("type", ""))
        elif tag == "skipped" and self._open and not (case := self._open[-1]).has_failed:
            case.outcome, case.message = (
                ("failed", message) if message.startswith(_UNBUILT) else ("skipped", "")
            )

    def _add_failure(self, case: _Case, tag: str, message: str, kind: str) -> None:
        if tag in _RETRIES:
            case.retries.append(message[:MAX_MESSAGE])
        elif case.runner == "doctest" and kind.startswith("WARN"):
            # doctest reports a mere warning as a failure, and counts it in its total.
            case.suite.named["elements"] += 1
        else:
            case.outcome = "crashed" if "crashed while running" in message else "failed"
            case.message = case.message or re.sub(r"^\S+:\d+\n", "", message[: 4 * MAX_MESSAGE])
            case.failures += 1
            self._wants_text = not case.message

    def _text(self, text: str) -> None:
        if self._wants_text and len(self._open[-1].message) < MAX_MESSAGE:
            self._open[-1].message += text.lstrip()

    def _end(self, tag: str) -> None:
        tag, self._wants_text = self._tags.pop(), False
        if tag in SUITE_ELEMENTS:
            self._end_suite(self._suites.pop())
        elif self._open and (tag in _FAILURES if self._open[-1].runner == SUITE_ERROR else tag == "testcase"):
            self._end_case(self._open.pop())

    def _end_case(self, case: _Case) -> None:
        if case.has_failed or case.retries:
            elements = max(case.failures, case.has_failed)
            counts = (case.has_failed, elements, 1, elements + len(case.retries), case.has_failed)
            self._suites[-1].named.update(dict(zip(_COUNTINGS, counts, strict=True)))
        self._check_case(case)
        if case.runner == "pytest" and not case.id:
            self._log.add_gap("pytest was interrupted: its report has a test without a name")
        elif len(self.cases) < MAX_TESTS:
            self.cases.append(case)
        else:
            self._log.add_gap(TOO_MANY_TESTS)

    def _check_case(self, case: _Case) -> None:
        """A test passes by having no failure in it, so anything else in it must be understood."""
        listed = self._suites[-1].listed
        listed["tests"] += 1 + len(case.retries)
        listed["skipped"] += case.outcome == "skipped" or case.message.startswith(_UNBUILT)
        if case.outcome == "passed" and not case.retries:
            listed["passed"] += 1
            odd = [*signs.unexplained(case.attributes, _ONE_PASS), *map(_holds, case.unknown_elements)]
            if signs.stated_skips(case.attributes):
                odd.append("is skipped by its attributes, and has no <skipped>")
            self._doubt(f"the test {case.id}", odd)
            if "name" not in case.attributes and case.runner != "pytest":
                self._doubt(case.suite.title, ["has a test without a name"])
        elif case.outcome == "skipped":
            self._doubt(f"the test {case.id}", signs.unexplained(case.attributes, Counter()))
        case.attributes.clear()

    def _doubt(self, subject: str, remarks: Iterable[str]) -> None:
        for remark in remarks:
            self._log.add_doubt("report", f"{subject[-MAX_MESSAGE // 2 :]} {remark}")

    def _end_suite(self, suite: _Suite) -> None:
        """Takes the suite's total to be counted in the way that comes closest. What is left over is unnamed."""
        total = suite.total or 0
        unnamed = total - max(
            (suite.named[way] for way in _COUNTINGS if suite.named[way] <= total), default=total
        )
        self._log.count_unnamed(Suite("", suite.runner), failures=unnamed)
        suite.named.update(dict.fromkeys(_COUNTINGS, unnamed))
        if suite.total is not None:
            suite.named["totals"] = max(total, suite.named["tests"])
        self._suites[-1].named.update(suite.named)
        self._check_suite(suite, unnamed)

    def _check_suite(self, suite: _Suite, unnamed_failures: int) -> None:
        attributes, listed = suite.attributes, suite.listed
        listed["tests"] += unnamed_failures
        self._doubt(
            suite.title, signs.unexplained(attributes, listed | Counter(failed=max(suite.named.values())))
        )
        if suite.counts_tests:
            self._doubt(suite.title, signs.unlisted(attributes, listed))
        # The suite around it need only agree with these totals.
        stated = Counter(
            tests=signs.count_in(attributes.get("tests", "")), skipped=signs.stated_skips(attributes)
        )
        self._suites[-1].listed.update(listed | stated)

    def parsed_log(self) -> ParsedLog:
        """An entry that follows a failure of the same test is a retry. Any other is a test of its own."""
        log = self._log
        numbers: Counter[str] = Counter()
        latest: dict[tuple[str, ReportOrigin], tuple[_Case, Tally, int]] = {}
        # A skipped entry must not take the position of one that ran.
        for case in sorted(self.cases, key=lambda case: case.outcome == "skipped"):
            before, tally, position = latest.get((case.id, case.origin), (None, None, 0))
            is_rerun = before and case.runner == "pytest" and before.suite is case.suite
            if not (before and tally and (is_rerun or (before.has_failed and case.outcome != "skipped"))):
                position += 1
                tally = log.tally(Suite("", case.runner), case.id, numbers[case.id])
                tally.origin = case.origin._replace(position=str(position)) if before else case.origin
                numbers[case.id] += 1
            elif before.outcome == "passed":
                # pytest-rerunfailures writes a run that failed as a bare entry, before that of the next run.
                tally.failures += 1
                tally.message = case.message[:MAX_MESSAGE] or RAN_AGAIN
            latest[case.id, case.origin] = case, tally, position
            for message in case.retries:
                tally.record("failed", message, reported=0)
            # pytest's report does not say which subtests failed.
            modes = [
                f"{number} failures" for number in range(2, case.failures + 1) if case.runner == "pytest"
            ]
            tally.record(case.outcome, case.message, modes, max(case.failures, 1))
        return log


def _holds(tag: str) -> str:
    return f"holds an element <{tag}>, whose meaning is not known"


def _refuse_entity(*entity: object) -> int:
    raise expat.ExpatError("it uses an entity that stands in another file")


def _suite(tag: str, attributes: dict[str, str], parent: _Suite) -> _Suite:
    name, origin = attributes.get("name", ""), parent.origin
    runner = "doctest" if "doctest_version" in attributes else _RUNNERS.get(name, parent.runner)
    path = " > ".join(filter(None, (origin.suite, name * (tag == "testsuite"))))[-MAX_MESSAGE:]
    file, host = attributes.get("file", origin.file), attributes.get("hostname", origin.host)
    origin = ReportOrigin(path, "", file[-MAX_MESSAGE:], host[-MAX_MESSAGE:])
    counts = [signs.count_in(attributes[key]) for key in ("failures", "errors") if key in attributes]
    # pytest names the root so, whatever the suite is called. Catch2 has no mark but this host.
    counts_others = runner in ("pytest", "doctest") or name == "pytest tests" or host == "tbd"
    counts_tests = parent.counts_tests and not counts_others
    return _Suite(
        runner, origin, sum(counts) if counts else None, attributes=attributes, counts_tests=counts_tests
    )


def _case(attributes: dict[str, str], suite: _Suite) -> _Case:
    group, name, origin = attributes.get("classname", ""), attributes.get("name", ""), suite.origin
    # doctest has the file where others have the class.
    file = group if suite.runner == "doctest" else attributes.get("file", origin.file)
    if file != origin.file or "class" in attributes:
        origin = origin._replace(test_class=attributes.get("class", ""), file=file)
    words = {attributes.get("status", "").lower(), attributes.get("result", "").lower()}
    outcome: Outcome = (
        "failed" if words & signs.FAILING else "skipped" if words & signs.SKIPPING else "passed"
    )
    if suite.runner != "doctest" and group not in ("", name):
        name = _node_id(group, name) if suite.runner == "pytest" else f"{group}.{name}"
    return _Case(name, suite.runner, origin, suite, outcome, attributes=attributes)


def _node_id(group: str, name: str) -> str:
    """pytest writes dots for both slashes and `::`. By convention, the classes are the parts with a capital."""
    parts = group.split(".")
    classes = len(parts)
    while classes > 1 and parts[classes - 1].lstrip("_")[:1].isupper():
        classes -= 1
    return "::".join(["/".join(parts[:classes]) + ".py", *parts[classes:], name])
