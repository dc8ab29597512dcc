"""What the readers of the several runners have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import ClassVar

from relbranch.gates.parsers.reading import Outcome, Reading, Suite

NEVER_FINISHED = "it started and never finished: the process died, or the log ends here"
RAN_AGAIN = "it failed, and pytest ran it again"

Following = Callable[[], list[str]]
"""Gives the next few lines of the same output."""


class Reader(ABC):
    """Is fed only the lines that its patterns select: most of a log is never decoded."""

    runner: ClassVar[str]
    starts: ClassVar[bytes]
    """Choices for the start of a line, with no capturing group. `aa*` is passed over quicker than `a+`."""
    anywhere: ClassVar[tuple[bytes, ...]] = ()
    """Patterns for any place in a line. Each costs a pass, which is quick after `(?#needs WORDS)` that it must hold."""

    def __init__(self, reading: Reading, within: str = "") -> None:
        self.reading = reading
        self.suite = Suite(within, self.runner)

    @property
    def is_quoting(self) -> bool:
        """The lines are one test's own output, and that test's result says what came of them."""
        return False

    @abstractmethod
    def feed(self, line: str, following: Following) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """The output has ended."""

    def record(self, test: str, outcome: Outcome, message: str = "", ways: Collection[str] = ()) -> None:
        self.reading.record(self.suite, test, outcome, message, ways)

    def count_unnamed(self, passes: int = 0, failures: int = 0) -> None:
        self.reading.count_unnamed(self.suite, passes, failures)

    def gap(self, what: str) -> None:
        self.count_unnamed()
        self.reading.add_gap(f"{self.runner}{self.suite.within and ' in ' + self.suite.within} {what}")

    def cut_short(self) -> None:
        self.gap("never printed its summary: it died, or the log is cut short")
