"""The two consoles, and text that is safe to put on them."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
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
_LABEL_STYLES = {
    "error": "bold red",
    "warning": "bold yellow",
    "advice": "bold cyan",
    "hint": "bold cyan",
    "would": "bold cyan",
    "done": "bold green",
}


def console(*, stderr: bool = False) -> Console:
    """Gives a console that takes no markup from the text it is given."""
    from rich.console import Console

    terminal = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not terminal.is_terminal and terminal.width == 80 and "COLUMNS" not in os.environ:
        terminal.width = _PIPED_WIDTH
    return terminal


def plain(text: object, style: str = "") -> Text:
    """Keeps text from a manifest, a commit or a log from being read as markup or as escape codes."""
    from rich.text import Text

    return Text(printable(str(text)), style)


def new_table(*headings: str) -> Table:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(plain(heading), overflow="fold")
    return table


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Text]]) -> None:
    """Only the first and the last column may wrap. Those between them hold single words."""
    table = new_table(*headings)
    for column in table.columns[1:-1]:
        column.no_wrap = True
    for row in rows:
        table.add_row(*row)
    console().print(table)


def with_details(title: str, *details: str) -> Text:
    """Gives a cell with a title, and dim lines under it."""
    lines = [plain(title), *(plain(detail, "dim") for detail in details)]
    return plain("\n").join(line for line in lines if line)


def say(message: object = "", *, stderr: bool = False) -> None:
    """Prints a line, and leaves it for the terminal to wrap so that paths and commands can be copied."""
    console(stderr=stderr).print(plain(message), soft_wrap=True)


def remark(label: str, message: object, *, style: str | None = None, stderr: bool = False) -> None:
    """Prints `label: message` as `say` does. A common label, such as `warning`, has its own style."""
    style = _LABEL_STYLES.get(label, "bold") if style is None else style
    console(stderr=stderr).print(
        plain("").append(plain(f"{label}: ", style)) + plain(message), soft_wrap=True
    )


def print_error(error: RelbranchError) -> None:
    for fault in error.faults:
        remark("error", fault.message, stderr=True)
        if fault.place:
            say(f"  --> {fault.place}", stderr=True)
        for hint in fault.hints:
            remark("hint", hint, stderr=True)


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
        remark("note", message, stderr=True)
