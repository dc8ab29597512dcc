"""Gates as a table, and as a live board while they run."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.filesize import decimal

from relbranch.gates.results import GateResult
from relbranch.gates.summary import counts_in_words
from relbranch.render.terminal import console, new_table, plain, remark, say
from relbranch.render.triage import STYLES, print_tests
from relbranch.wording import counted, listed

if TYPE_CHECKING:
    from relbranch.commands.gates import GateReport
    from relbranch.gates.bisection import Bisection
    from relbranch.gates.runners.scheduler import Observer
    from relbranch.gates.store import Pruned


def print_report(report: GateReport) -> None:
    _print_gates(report.gates)
    if report.bisection:
        _print_bisection(report.bisection)


def print_pruned(pruned: Pruned) -> None:
    say(f"Deleted {counted(pruned.results, 'result')}, which freed {decimal(pruned.size)}.")


def _print_gates(results: Sequence[GateResult]) -> None:
    if not results:
        say("The manifest has no gates.")
        return
    has_cells = any(each.cell for result in results for each in result.cells)
    table = new_table("Gate", *["Cell"] * has_cells, "Verdict", "Tests")
    for result in results:
        for each in result.cells:
            verdict = each.evaluation.verdict
            where = [plain(result.gate.name), *[plain(result.gate.label(each.cell))] * has_cells]
            table.add_row(*where, plain(verdict, STYLES[verdict]), plain(counts_in_words(each.evaluation)))
    console().print(table)
    for result in results:
        _print_details(result)


def _print_details(result: GateResult) -> None:
    name = result.gate.name
    is_alike = all(each.evaluation == result.cells[0].evaluation for each in result.cells)
    for each in result.cells[:1] if is_alike else result.cells:
        evaluation = each.evaluation
        remarkable = evaluation.counts.keys() - {"passed", "skipped", "fixed"}
        if evaluation.reasons or evaluation.notes or evaluation.device or remarkable:
            console().print()
            title = name if is_alike else f"{name}, {result.gate.label(each.cell)}"
            console().print(
                plain(title, "bold").append(plain(f": {evaluation.verdict}", STYLES[evaluation.verdict]))
            )
            for reason in evaluation.reasons:
                say(f"  {reason}")
            print_tests(evaluation, indent="  ")
            if not evaluation.ok and (log := each.url or next(iter(evaluation.logs[-1:]), None)):
                remark("  log", log)
    for waiver in result.unused_waivers:
        remark(
            "unused waiver",
            f"no failure of {name} matches {waiver.test!r} ({waiver.place})",
            style="bold yellow",
        )


def _print_bisection(bisection: Bisection) -> None:
    console().print()
    for each in bisection.culprits:
        test = each.test.id + (f" ({each.gate.label(each.cell)})" if each.cell else "")
        refs = [f"{result.entry.ref} ({result.entry.place})" for result in each.entries]
        if each.why_not:
            remark("not bisected", f"{test}: {each.why_not}", style="bold yellow")
        elif len(refs) == 1:
            remark("culprit", f"{refs[0]} is the first to break {test}", style="bold red")
        else:
            remark(
                "culprit",
                f"one of {listed(refs)} breaks {test}; it has no result between them",
                style="bold red",
            )
    remark("bisect", counted(bisection.builds, "more build") if bisection.culprits else "no test to look for")


@contextmanager
def live_board() -> Iterator[Observer]:
    """Draws a table on standard error that follows the work. With no terminal it prints a line for each change."""
    from rich.live import Live

    rows: dict[tuple[str, str], tuple[str, float]] = {}

    def draw() -> RenderableType:
        table = new_table("Gate", "Cell", "State", "For")
        for (gate, cell), (state, since) in list(rows.items()):
            minutes, seconds = divmod(int(time.monotonic() - since), 60)
            elapsed = "" if state in (*STYLES, "done") else f"{minutes}:{seconds:02}"
            table.add_row(plain(gate), plain(cell), plain(state, STYLES.get(state, "")), elapsed)
        return table

    live = Live(console=console(stderr=True), get_renderable=draw, transient=True, refresh_per_second=2)

    def observe(gate: str, cell: str, state: str) -> None:
        if rows.get((gate, cell), ("",))[0] != state:
            rows[gate, cell] = state, time.monotonic()
            if sys.stderr.isatty():
                live.start(refresh=True)
            elif state not in (*STYLES, "done", "checking out"):
                remark(", ".join(filter(None, (gate, cell))), state, style="", stderr=True)

    try:
        yield observe
    finally:
        live.stop()
