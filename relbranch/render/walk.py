"""Asks the questions of `resolve` at a terminal. One key answers each."""

from __future__ import annotations

import os
import sys
import termios
import tty
from contextlib import suppress

from relbranch.commands.add import Added
from relbranch.commands.resolve.results import Clean, Recorded
from relbranch.commands.resolve.walk import Action, Question, Walked
from relbranch.errors import RelbranchError
from relbranch.manifest.model import Manifest
from relbranch.render.resolve import (
    diff_text,
    print_context,
    print_heading,
    print_opened,
    print_recorded,
    print_result,
    step_after_resolving,
)
from relbranch.render.terminal import console, new_table, plain, print_error, remark, say
from relbranch.wording import counted, listed

_KEYS: dict[Action, tuple[str, str]] = {
    "accept": ("a", "accept"),
    "next": ("n", "next"),
    "prerequisites": ("p", "prerequisites"),
    "edit": ("e", "edit"),
    "markers": ("c", "edit conflict"),
    "mergetool": ("m", "mergetool"),
    "skip": ("s", "skip"),
    "quit": ("q", "quit"),
}
_END_OF_INPUT = (b"", b"\x04")
_TWO_COLUMNS_WIDTH = 80


class TerminalPerson:
    def __init__(self) -> None:
        self._last = "", ""

    def ask(self, question: Question) -> Action:
        file = question.file
        if question.entry != self._last[0]:
            console().print()
            title = (
                f"{question.entry} {question.subject} ({counted(question.open_conflicts, 'conflict')} open)"
            )
            console().rule(plain(title, "bold"), align="left")
            print_context(question.prerequisites, question.obstacles)
        if (question.entry, file.path) != self._last:
            print_heading(file, f", file {question.file_number} of {question.file_count}")
        self._last = question.entry, file.path
        if file.proposals:
            _print_proposal(question)
        else:
            remark("note", "there is no proposal for this file")
        return _read_action(question.actions)

    def tell(self, news: Recorded | Added | RelbranchError) -> None:
        if isinstance(news, Recorded):
            print_recorded(news)
        elif isinstance(news, Added):
            refs = [*(each.entry.ref for each in news.entries), *news.moved]
            say(f"Listed {listed(refs) or 'nothing'} above it in {news.manifest}.")
        else:
            print_error(news)


def _print_proposal(question: Question) -> None:
    file, screen = question.file, console()
    shown = file.proposals[question.shown]
    title = f"Proposal {question.shown + 1} of {len(file.proposals)}"
    columns = {
        "The original change": diff_text(file.original, shown.diff),
        f"{title}, on the branch": diff_text(shown.diff, file.original, is_deleted=shown.content is None),
    }
    groups = [list(columns)] if screen.width >= _TWO_COLUMNS_WIDTH else [[heading] for heading in columns]
    for headings in groups:
        table = new_table(*headings)
        table.expand = True
        for column in table.columns:
            column.ratio = 1
        table.add_row(*(columns[heading] for heading in headings))
        screen.print("", table)
    screen.print()
    remark(title, shown.proposal.source)
    for warning in shown.proposal.warnings:
        remark("warning", f"it {warning}")


def _read_action(actions: tuple[Action, ...]) -> Action:
    by_key = {_KEYS[action][0].encode(): action for action in actions}
    prompt = plain("")
    for action in actions:
        prompt.append(f"[{_KEYS[action][0]}]", "bold cyan").append(f" {_KEYS[action][1]}  ")
    keyboard = sys.stdin.fileno()
    settings = termios.tcgetattr(keyboard)
    try:
        # This drops keys that were typed ahead, which would accept what nobody has seen.
        tty.setcbreak(keyboard, termios.TCSAFLUSH)
        console().print(prompt.append("?"), end=" ", soft_wrap=True)
        # An arrow key sends several bytes at once, and one of them is a letter.
        while (key := os.read(keyboard, 64)[:1]) not in (*by_key, *_END_OF_INPUT):
            pass
    finally:
        with suppress(termios.error):
            termios.tcsetattr(keyboard, termios.TCSADRAIN, settings)
    action = by_key.get(key, "quit")
    say(_KEYS[action][0])
    return action


def print_walked(manifest: Manifest, walked: Walked) -> None:
    say("")
    if walked.opened:
        print_opened(walked.opened)
    elif walked.still_open:
        say(f"Still in conflict: {listed(walked.still_open)}.")
        say(f"Next: {walked.command}")
    elif walked.recorded:
        say(f"No conflict is left.\nNext: {step_after_resolving(manifest, update=walked.is_update)}")
    else:
        print_result(manifest, Clean())
