"""What GitHub Actions itself writes in a job's log."""

from __future__ import annotations

import itertools
import re

from relbranch.gates.parsers.base import Following, Parser
from relbranch.gates.parsers.log import MAX_MESSAGE, ParsedLog, Upload
from relbranch.gates.parsers.pytest import PytestParser

# Not indented, so outside any condition or loop.
_PYTEST_COMMAND = re.compile(r"##\[script\](?:\w+=\S* )*(?:\S*python[\d.]*\"? -m )?pytest(?: |$)")
_UPLOADED = re.compile(r"Artifact (.+) has been successfully uploaded!(?:.{0,60} ID is (\d{1,20}))?")
_NO_FILES = "No files were found with the provided path"
_MOST_UPLOADS = 1000
"""GitHub takes 500 from a job."""


class ActionsParser(Parser):
    """The first command of a step that fails stops the rest, and their tests leave no trace."""

    runner = "the step"
    starts = rb"##\[(?:group\]Run |script\]|error\])|Artifact |(?:##\[warning\])?" + _NO_FILES.encode()

    def __init__(self, log: ParsedLog, pytest: PytestParser) -> None:
        super().__init__(log)
        self._pytest = pytest
        self._commands = self._sessions_before = 0
        self._artifact_name: str | None = None

    def feed(self, line: str, following: Following) -> None:
        if line.startswith("##[group]"):
            self._commands, self._sessions_before = 0, self._pytest.sessions
            self._artifact_name = _name_input(following()) if "upload-artifact@" in line else None
        elif uploaded := _UPLOADED.match(line):
            self._add(Upload(uploaded[1], int(uploaded[2]) if uploaded[2] else None))
        elif re.sub(r"^##\[(?:warning|error)\]", "", line).startswith(_NO_FILES):
            self._add(Upload(self._artifact_name, found_files=False))
        elif line.startswith(("##[error]Process completed", "##[error]The ")):
            self.log.ci_error = line.removeprefix("##[error]")[:MAX_MESSAGE]
            self.finish()
        elif _PYTEST_COMMAND.match(line):
            self._commands += 1

    def _add(self, upload: Upload) -> None:
        if len(self.log.uploads) < _MOST_UPLOADS:
            self.log.uploads.append(upload)
        else:
            self.log.add_gap(f"the log names more artifacts than the limit of {_MOST_UPLOADS:,}")

    def finish(self) -> None:
        if 0 < (ran := self._pytest.sessions - self._sessions_before) < self._commands:
            self.log.add_gap(f"a step has {self._commands} pytest commands, and stopped after {ran}")
        self._commands = 0


def _name_input(lines: list[str]) -> str | None:
    """Actions prints a step's inputs under its heading."""
    inputs = itertools.takewhile(lambda line: line.startswith(("with:", "  ")), lines)
    return next((line.removeprefix("  name: ") for line in inputs if line.startswith("  name: ")), None)
