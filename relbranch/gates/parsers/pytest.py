"""pytest's terminal output, at any verbosity, with or without xdist."""

from __future__ import annotations

import ast
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from relbranch.gates.parsers.base import NEVER_FINISHED, RAN_AGAIN, Following, Parser
from relbranch.gates.parsers.log import MAX_MESSAGE, MAX_TESTS, Outcome, ParsedLog

_OUTCOMES: dict[str, Outcome] = {
    "PASSED": "passed",
    "XPASS": "passed",
    "SKIPPED": "skipped",
    "XFAIL": "skipped",
    "FAILED": "failed",
    "ERROR": "failed",
    "SUBFAILED": "failed",
    "SUBFAIL": "failed",
}
_WORDS = "|".join([*_OUTCOMES, "RERUN", "RETRY"])
# PyTorch's tests print the duration after the word.
_WORD = (
    rf"(?P<word>{_WORDS})(?:(?:(?<=SUBFAILED)|(?<=SUBFAIL)) ?(?P<subtest>[\[(].*?[\])]))?(?: \[[\d.]+s\])?"
)
_ID = r"(?P<id>[^\s:]+\.\w+::[^\s\[]+(?:\[.*?\])?)"
_PROGRESS = r"\[ *\d+(?:%|/\d+)\]"
_PROGRESS_AT_END = re.compile(rf" (?:{_PROGRESS}|[\d.]+[mu]?s)$")
_REASON = r"(?P<reason> \(.*)?"
_RESULT = re.compile(rf"{_ID}(?: <- \S+)? {_WORD}{_REASON}")
_STARTED = re.compile(rf"{_ID} ")
_BARE_RESULT = re.compile(_WORD + _REASON)
_WORKER_RESULT = re.compile(rf"\[(?P<worker>gw\d+)\] (?:{_PROGRESS} )?{_WORD} (?P<id>\S+?::.*?)(?: <- \S+)?")
_LISTED = re.compile(rf"{_WORD} (?P<rest>[^\s\[].*)")
_DOTS = re.compile(rf"[.FEsxXRuy,-]+ +{_PROGRESS}")
_SUMMARY = re.compile(
    r"(?:=+ )?(?P<counts>no tests ran"
    r"|\d+ (?:failed|passed|skipped|deselected|xfailed|xpassed|warnings?|errors?)"
    r"(?:, \d+ [a-z ]+)*) in [\d.]+(?:s| seconds)(?: \(.*\))?(?: =+)? *"
)
_ONLY_COLLECTED = re.compile(r"=+ [\d/]+ tests? collected(?: \(\d+ deselected\))? in [\d.]+s.*")
_FAULT = re.compile(
    r"INTERNALERROR> |ImportError while loading conftest |ERROR: file or directory not found: "
    r"|ERROR: not found: \S+::|pytest: error: "
)
_RETRIED_BY_FLAKY = re.compile(r"test\w*(?:\[.*\])? failed \(\d+ runs remaining")
_ALL_DONE = re.compile(r"\[(?:100%|(\d+)/\1)\]")
_WORKER_DOWN = re.compile(r"\[(?P<worker>gw\d+)\] node down: ")
_WORKER_CRASH = re.compile(r"worker '(?P<worker>gw\d+)' cra(?:shed while running (?P<id>'.*'|\".*\")$)?")
_COLLECTED = re.compile(r"(?:collected |workers? \[)(\d{1,9}) items?(?:.* (\d{1,9}) selected)?")
_FRAME = re.compile(r' +File "(?P<file>[^"]+)", line \d+ in (?P<function>test\w*)')
_REPORT_HEADINGS = ("FAILURES", "ERRORS", "PASSES", "XFAILURES", "XPASSES", "short test summary info")
_KEPT_ERROR_LINES = 10
_SEVERITY = ("passed", "skipped", "failed", "crashed")


@dataclass
class _Session:
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    errors: dict[str, list[str]] = field(default_factory=dict)
    """The first `E` lines under each title of the report."""
    failures: Counter[str] = field(default_factory=Counter)
    """How many failures each section named. One test can fail twice, in its call and its teardown."""
    subtests: dict[str, set[str]] = field(default_factory=dict)
    failed_in: dict[str, set[str]] = field(default_factory=dict)
    """Has FAILED for a test's call, and ERROR for its set-up or teardown."""
    passes: set[str] = field(default_factory=set)
    shown_passes: int = 0
    """Those that were named as they ran."""
    section: str = ""
    title: str = ""
    latest: str | None = None
    running: bool = False
    has_workers: bool = False
    dead_workers: dict[str, str] = field(default_factory=dict)
    """The test that each was running, or "" until the log says."""
    reached_end: bool = False
    selected: int = 0
    reruns: int = 0
    fatal: str = ""
    running_at_crash: str | None = None
    """The test that was running at the fatal error, until another starts."""
    retried: set[str] = field(default_factory=set)
    """The names that the flaky plugin ran again."""


class PytestParser(Parser):
    runner = "pytest"
    starts = (
        rb"==* \w|__* \S|E  |!!* \w|\[gw\d|worker 'gw|collect(?:ed|ing) |%s|%s|%s|no tests ran"
        rb"|[0-9][0-9]* (?:[a-z]+(?:,| in \d)|workers? \[)|[.FEsxXRuy,-][.FEsxXRuy,-]* *\["
        % (_WORDS.encode(), _FAULT.pattern.encode(), _RETRIED_BY_FLAKY.pattern.encode())
    )
    anywhere = (
        rb"Fatal Python error: ",
        rb"\.(?:py|pyi|ipynb|txt|rst|md|ya?ml|test)::",
    )

    def __init__(self, log: ParsedLog, within: str = "") -> None:
        super().__init__(log, within)
        self.sessions = 0
        self._open: _Session | None = None
        self._nested = 0

    @property
    def _session(self) -> _Session:
        """Gives the open session, or a new one: `-q` prints no heading, so any of pytest's lines may start one."""
        if self._open is None:
            self._open = _Session()
            self.sessions += 1
        return self._open

    @property
    def is_quoting(self) -> bool:
        return bool(self._open and self._open.section)

    def feed(self, line: str, following: Following) -> None:
        if line.startswith("=") and " test session starts " in line:
            if self.is_quoting:
                # This is the captured output of a test that runs pytest.
                self._nested += 1
            else:
                self.finish()
                self._session.section = ""
        elif summary := _SUMMARY.fullmatch(line):
            if self._nested:
                self._nested -= 1
            else:
                self._close(summary["counts"])
        elif not self._nested:
            self._feed_own(line, following)

    def _feed_own(self, line: str, following: Following) -> None:
        session = self._open
        if line.startswith("=") and _ONLY_COLLECTED.fullmatch(line):
            self._open = None
        elif _RETRIED_BY_FLAKY.match(line):
            self._session.retried.add(line.rpartition(" failed (")[0])
        elif _FAULT.match(line) and not self.is_quoting:
            # Every line of an internal error's traceback starts so, and one gap is enough.
            cause = "INTERNALERROR" if line.startswith("INT") else line
            self.gap(f"could not run its tests: {cause}"[:MAX_MESSAGE])
        elif line.startswith("!") and re.search("Exit|Interrupt|stopping after", line):
            # This can come after the summary.
            self.gap(f"stopped early: {line.strip('! ')}")
        elif session and line.startswith("=") and (heading := line.strip("= ")) in _REPORT_HEADINGS:
            session.section, session.running = heading, False
        elif session and session.section:
            self._feed_report(session, line)
        elif "short test summary info" in line:
            self._session.section = "short test summary info"
        else:
            self._feed_progress(line, following)

    def feed_last(self, line: str, is_unfinished: bool) -> None:
        """A bare row of dots is too common to select, but as a log's last line it is a run cut short."""
        if (self.sessions or (is_unfinished and "." in line)) and re.fullmatch(r"[.FEsxX]+", line):
            self._session.section = ""

    def finish(self) -> None:
        if session := self._open:
            if session.latest and session.running and not session.has_workers:
                session.outcomes[session.latest] = "crashed"
                session.messages[session.latest] = session.fatal or NEVER_FINISHED
            self._record(session)
            self.cut_short()

    def _feed_progress(self, line: str, following: Following) -> None:
        if result := _result_in(line, _RESULT):
            self._note(result["id"], result)
        elif result := _WORKER_RESULT.fullmatch(line.rstrip()):
            self._session.has_workers = True
            self._note(result["id"], result)
            if result["worker"] in self._session.dead_workers:
                self._session.dead_workers[result["worker"]] = result["id"]
        elif down := _WORKER_DOWN.search(line):
            self._session.dead_workers[down["worker"]] = ""
        elif (started := _STARTED.match(line)) and (self._open or ".py::" in line):
            self._session.latest, self._session.running = started["id"], True
            self._session.running_at_crash = None
        elif self._open and self._open.latest and (result := _result_in(line, _BARE_RESULT)):
            if self._open.running_at_crash == self._open.latest:
                self._open.fatal = ""  # The test went on, so it was a child of it that died.
            self._note(self._open.latest, result)
        elif self._open and (collected := _COLLECTED.search(line)):
            self._open.selected = int(collected[2] or collected[1])
            self._open.has_workers = "worker" in line
        elif _DOTS.fullmatch(line):
            self._session.running = False
            self._session.reached_end = bool(_ALL_DONE.search(line))
        if (at := line.find("Fatal Python error: ")) >= 0:
            self._note_crash(line[at:], following())

    def _note_crash(self, message: str, traceback: list[str]) -> None:
        frame = next(filter(None, map(_FRAME.fullmatch, traceback)), None)
        if not (self._open or frame or any("_pytest" in line for line in traceback)):
            self.log.add_gap(f"a process died: {message}")
            return
        session = self._session
        session.fatal, session.running_at_crash = message, session.latest if session.running else None
        if frame and not session.running:
            # Without -v, only the traceback says which test it was.
            session.latest = f"{frame['file'].rpartition('/')[2]}::{frame['function']}"
            session.running = True

    def _feed_report(self, session: _Session, line: str) -> None:
        if line.startswith("_") and line.strip("_ "):
            session.title = re.sub(r"^ERROR (?:at \w+ of|collecting) ", "", line.strip("_ "))
        elif line.startswith("E  "):
            if len(errors := session.errors.setdefault(session.title, [])) < _KEPT_ERROR_LINES:
                errors.append(line[1:].strip()[:MAX_MESSAGE])
        elif (crash := _WORKER_CRASH.match(line)) and crash["id"]:
            with suppress(SyntaxError, ValueError):
                session.dead_workers[crash["worker"]] = str(ast.literal_eval(crash["id"]))
        elif session.section.startswith("short") and (listed := _LISTED.fullmatch(line)):
            test, message = _split_message(listed["rest"], session)
            if "::" in test or re.fullmatch(r"[^\s:]+", test):
                self._note(test, listed)
                session.messages.setdefault(test, message)
                if crash := _WORKER_CRASH.match(message):
                    session.dead_workers[crash["worker"]] = test

    def _note(self, test: str, result: re.Match[str]) -> None:
        session, word = self._session, result["word"]
        session.latest, session.running = test, word.startswith("SUB") and not session.section
        if word in ("RERUN", "RETRY"):
            if not session.section:
                session.reruns += 1
                self.test(test).record("failed", RAN_AGAIN, reported=0)
            return
        outcome = _OUTCOMES[word]
        if len(session.outcomes) <= MAX_TESTS:
            earlier = session.outcomes.setdefault(test, outcome)
            if earlier != outcome:
                session.outcomes[test] = max(earlier, outcome, key=_SEVERITY.index)
        if outcome == "failed":
            session.failures[session.section] += 1
            session.failed_in.setdefault(test, set()).add("ERROR" if word == "ERROR" else "FAILED")
            if result["subtest"]:
                session.subtests.setdefault(test, set()).add(result["subtest"])
        elif outcome == "passed" and len(session.passes) <= MAX_TESTS:
            session.passes.add(test)
            if not session.section:
                session.shown_passes = len(session.passes)

    def _close(self, summary: str) -> None:
        session = self._session
        counts = Counter({word: int(number) for number, word in re.findall(r"(\d{1,9}) ([a-z ]+)", summary)})
        failures = counts["failed"] + counts["error"] + counts["errors"] + counts["subtests failed"]
        passes = counts["passed"] + counts["xpassed"]
        self.count_unnamed(passes - len(session.passes), failures - max(session.failures.values(), default=0))
        self.count_unnamed(failures=counts["rerun"] + counts["retried"] - session.reruns)
        failed = {
            test.rpartition("::")[2] for test, outcome in session.outcomes.items() if outcome == "failed"
        }
        self.count_unnamed(failures=len(session.retried - failed))
        # With -q no heading parts a session that died from the next one, whose summary this is.
        if session.fatal and not (session.has_workers or session.dead_workers):
            self.gap(f"had a process die: {session.fatal}")
        elif session.shown_passes > passes:
            self.gap("named more passes than its summary counts: an earlier session may have died")
        ran = passes + failures + counts["skipped"] + counts["xfailed"]
        if ran < session.selected:
            self.gap(f"ran only {ran} of the {session.selected} tests that it collected")
        elif not all(session.dead_workers.values()):
            self.gap("lost an xdist worker, and does not say in which test")
        elif session.dead_workers and not (session.selected or session.reached_end):
            # With -q, xdist does not say when it gives up replacing workers.
            self.gap("lost an xdist worker, and does not show that the other tests ran")
        self._record(session)

    def _record(self, session: _Session) -> None:
        crashed = set(session.dead_workers.values())
        for test, outcome in session.outcomes.items():
            message = session.messages.get(test, "").rstrip()
            if outcome == "failed" and test in crashed:
                outcome, message = "crashed", session.fatal or "its xdist worker crashed"
            elif outcome == "failed" and (not message or message.endswith(("...", ":"))):
                # The closing list is cut to the terminal's width.
                name, bracket, parameters = (test.partition("::")[2] or test).partition("[")
                errors = session.errors.get(name.replace("::", ".") + bracket + parameters, [])
                start = message.removesuffix("...")
                message = next((error for error in errors if error.startswith(start)), message)
                if message.endswith(":") and message in errors:
                    # NumPy's assertions say what is wrong on the lines below.
                    message = " ".join(errors[errors.index(message) :])
            reported = len(session.failed_in.get(test, ())) or 1
            self.test(test).record(outcome, message, session.subtests.get(test, ()), reported)
        self._open, self._nested = None, 0


def _result_in(line: str, pattern: re.Pattern[str]) -> re.Match[str] | None:
    """Takes the progress off first. A pattern that covers the whole line backtracks too much."""
    line = line.rstrip()
    if progress := _PROGRESS_AT_END.search(line, max(len(line) - 40, 0)):
        line = line[: progress.start()].rstrip()
    result = pattern.fullmatch(line)
    return result if result and (not result["reason"] or line.endswith(")")) else None


def _split_message(text: str, session: _Session) -> tuple[str, str]:
    """` - ` ends the id, but may stand in its parameters too."""
    ends = [*(dash.start() for dash in re.finditer(" - ", text)), len(text)]
    known = (end for end in ends if text[:end] in session.outcomes)
    closed = (end for end in ends if "[" not in text[:end] or text[end - 1] == "]")
    end = next(known, None) or next(closed, len(text))
    return text[:end], text[end + 3 :]
