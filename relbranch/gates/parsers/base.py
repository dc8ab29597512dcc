"""What the parsers of the several runners have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from relbranch.gates.parsers.log import ParsedLog, Suite, Tally

NEVER_FINISHED = "it started and never finished: the process died, or the log ends here"
RAN_AGAIN = "it failed, and pytest ran it again"

Following = Callable[[], list[str]]
"""Gives the next few lines of the same output."""


class Parser(ABC):
    """A parser is fed only the lines that its patterns select, so most of a log is never decoded."""

    runner: ClassVar[str]
    starts: ClassVar[bytes]
    """Choices for the start of a line, with no capturing group. `aa*` is passed over quicker than `a+`."""
    anywhere: ClassVar[tuple[bytes, ...]] = ()
    """Patterns for any place in a line. Each costs a pass over the log; see `Search` for how to make it quick."""

    def __init__(self, log: ParsedLog, within: str = "") -> None:
        self.log = log
        self.suite = Suite(within, self.runner)

    @property
    def is_quoting(self) -> bool:
        """Says whether the lines are one test's own output, for which that test's result answers."""
        return False

    @abstractmethod
    def feed(self, line: str, following: Following) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Is called when the output has ended."""

    def test(self, test: str) -> Tally:
        return self.log.tally(self.suite, test)

    def count_unnamed(self, passes: int = 0, failures: int = 0) -> None:
        self.log.count_unnamed(self.suite, passes, failures)

    def gap(self, what: str) -> None:
        self.count_unnamed()
        self.log.add_gap(f"{self.runner}{self.suite.within and ' in ' + self.suite.within} {what}")

    def cut_short(self) -> None:
        self.gap("never printed its summary: it died, or the log is cut short")
