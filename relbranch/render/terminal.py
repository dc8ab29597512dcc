"""The two consoles, and text that is safe to put on them."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from relbranch.errors import RelbranchError
from relbranch.progress import Advance, Progress
from relbranch.wording import printable

# Rich is imported where it is used, which spares a run with --json the time.
if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

_PIPED_WIDTH = 120
_QUIET_SECONDS = 0.4


def console(*, stderr: bool = False) -> Console:
    """A console that takes no markup from the text it is given."""
    from rich.console import Console

    terminal = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not terminal.is_terminal and terminal.width == 80 and "COLUMNS" not in os.environ:
        terminal.width = _PIPED_WIDTH
    return terminal


def plain(text: object, style: str = "") -> Text:
    """Text from a manifest, a commit or a log, which stays text."""
    from rich.text import Text

    return Text(printable(str(text)), style)


def new_table(*headings: str) -> Table:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(plain(heading), overflow="fold")
    return table


def say(label: str, style: str, message: object, *, stderr: bool = False) -> None:
    """One labelled line, left for the terminal to wrap so that paths and commands can be copied."""
    line = plain("").append(f"{label}: " if label else "", style).append(plain(message))
    console(stderr=stderr).print(line, soft_wrap=True)


def print_error(error: RelbranchError) -> None:
    for fault in error.faults:
        say("error", "bold red", fault.message, stderr=True)
        if fault.place:
            say("", "", f"  --> {fault.place}", stderr=True)
        for hint in fault.hints:
            say("hint", "bold cyan", hint, stderr=True)


def print_json(document: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(document, indent=2) + "\n")


class TerminalProgress(Progress):
    """Draws on standard error, if that is a terminal. Work that ends quickly shows nothing."""

    def __init__(self) -> None:
        self._busy = False

    @contextmanager
    def task(self, title: str, total: int | None = None, *, in_bytes: bool = False) -> Iterator[Advance]:
        if self._busy or not sys.stderr.isatty():
            yield lambda amount: None
            return
        from rich import progress

        amount = progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn()
        columns = [progress.BarColumn(), amount] if total or in_bytes else [progress.TimeElapsedColumn()]
        label = progress.TextColumn("{task.description}", markup=False)
        bar = progress.Progress(
            progress.SpinnerColumn(), label, *columns, console=console(stderr=True), transient=True
        )
        task, started = bar.add_task(printable(title), total=total), time.monotonic()

        def advance(amount: int) -> None:
            bar.advance(task, amount)
            if time.monotonic() - started > _QUIET_SECONDS:
                bar.start()

        self._busy = True
        try:
            if total is None:
                bar.start()
            yield advance
        finally:
            self._busy = False
            if bar.live.is_started:
                bar.stop()

    def note(self, message: str) -> None:
        say("note", "bold", message, stderr=True)
