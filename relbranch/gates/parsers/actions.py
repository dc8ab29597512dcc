"""What GitHub Actions itself writes in a job's log."""

from __future__ import annotations

import re

from relbranch.gates.parsers.pytest import PytestReader
from relbranch.gates.parsers.reader import Following, Reader
from relbranch.gates.parsers.reading import MAX_MESSAGE, Reading

# Not indented, so outside any condition or loop.
_PYTEST_COMMAND = re.compile(r"##\[script\](?:\w+=\S* )*(?:\S*python[\d.]*\"? -m )?pytest(?: |$)")


class ActionsReader(Reader):
    """The first command of a step that fails stops the rest, and their tests leave no trace."""

    runner = "the step"
    starts = rb"##\[(?:group\]Run |script\]|error\])"

    def __init__(self, reading: Reading, pytest: PytestReader) -> None:
        super().__init__(reading)
        self._pytest = pytest
        self._commands = self._sessions_before = 0

    def feed(self, line: str, following: Following) -> None:
        if line.startswith("##[group]"):
            self._commands, self._sessions_before = 0, self._pytest.sessions
        elif line.startswith(("##[error]Process completed", "##[error]The ")):
            self.reading.ci_error = line.removeprefix("##[error]")[:MAX_MESSAGE]
            self.finish()
        elif _PYTEST_COMMAND.match(line):
            self._commands += 1

    def finish(self) -> None:
        if 0 < (ran := self._pytest.sessions - self._sessions_before) < self._commands:
            self.reading.add_gap(f"a step has {self._commands} pytest commands, and stopped after {ran}")
        self._commands = 0
