"""What GitHub Actions itself writes in a job's log."""

from __future__ import annotations

import re

from relbranch.gates.parsers.base import Following, Parser
from relbranch.gates.parsers.log import MAX_MESSAGE, ParsedLog
from relbranch.gates.parsers.pytest import PytestParser

# Not indented, so outside any condition or loop.
_PYTEST_COMMAND = re.compile(r"##\[script\](?:\w+=\S* )*(?:\S*python[\d.]*\"? -m )?pytest(?: |$)")


class ActionsParser(Parser):
    """The first command of a step that fails stops the rest, and their tests leave no trace."""

    runner = "the step"
    starts = rb"##\[(?:group\]Run |script\]|error\])"

    def __init__(self, log: ParsedLog, pytest: PytestParser) -> None:
        super().__init__(log)
        self._pytest = pytest
        self._commands = self._sessions_before = 0

    def feed(self, line: str, following: Following) -> None:
        if line.startswith("##[group]"):
            self._commands, self._sessions_before = 0, self._pytest.sessions
        elif line.startswith(("##[error]Process completed", "##[error]The ")):
            self.log.ci_error = line.removeprefix("##[error]")[:MAX_MESSAGE]
            self.finish()
        elif _PYTEST_COMMAND.match(line):
            self._commands += 1

    def finish(self) -> None:
        if 0 < (ran := self._pytest.sessions - self._sessions_before) < self._commands:
            self.log.add_gap(f"a step has {self._commands} pytest commands, and stopped after {ran}")
        self._commands = 0
