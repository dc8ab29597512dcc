"""Asks the questions of `resolve` at a terminal. One key answers each."""

from __future__ import annotations

from math import ceil

from relbranch.commands.add import Added
from relbranch.commands.resolve.questions import Action, KeySet, NamesQuestion, Question
from relbranch.commands.resolve.results import Clean, Recorded
from relbranch.commands.resolve.walk import Walked
from relbranch.errors import RelbranchError
from relbranch.manifest.model import Manifest
from relbranch.render.keys import read_key
from relbranch.render.resolve import (
    diff_text,
    print_context,
    print_heading,
    print_opened,
    print_problems,
    print_recorded,
    print_result,
    step_after_resolving,
)
from relbranch.render.terminal import console, new_table, plain, print_error, remark, say
from relbranch.wording import counted, listed

_KEYS: dict[Action, tuple[str, str]] = {
    "accept": ("a", "accept"),
    "next": ("n", "next"),
    "upstream": ("u", "upstream's file"),
    "prerequisites": ("p", "prerequisites"),
    "edit": ("e", "edit"),
    "markers": ("c", "edit conflict"),
    "mergetool": ("m", "mergetool"),
    "allow": ("w", "waive"),
    "leave out": ("x", "leave this pick out"),
    "skip": ("s", "skip"),
    "quit": ("q", "quit"),
}
_TWO_COLUMNS_WIDTH = 80
_FIXED_ROWS = 7
_LABEL_WIDTH = 30
_MOST_NAMES = 12


class TerminalPrompter:
    def ask(self, question: Question | NamesQuestion) -> Action:
        if isinstance(question, NamesQuestion):
            _print_names(question)
            return _read_action(question.actions)
        _print_header(question)
        # Long diffs push the header off the screen, so it then stands below them too.
        if _print_diffs(question) + _other_rows(question) > console().height:
            _print_header(question)
        _print_verdict(question)
        return _read_action(question.actions)

    def tell(self, news: Recorded | Added | KeySet | RelbranchError) -> None:
        if isinstance(news, Recorded):
            print_recorded(news)
        elif isinstance(news, Added):
            refs = [*(each.entry.ref for each in news.entries), *news.moved]
            say(f"Listed {listed(refs) or 'nothing'} above it in {news.manifest}.")
        elif isinstance(news, KeySet):
            say(f"Set `{news.key}` on {news.entry} in {news.manifest}.")
        else:
            print_error(news)


def _other_rows(question: Question) -> int:
    """Gives the most rows that all but the diffs can take."""
    notes = [*question.refusals, *question.file.causes, question.file.path]
    notes += [question.prerequisites.message] if question.prerequisites else []
    for shown in question.file.proposals[question.shown : question.shown + 1]:
        notes += [shown.proposal.source, *shown.proposal.all_warnings]
    return _FIXED_ROWS + sum(ceil((len(note) + _LABEL_WIDTH) / console().width) for note in notes)


def _print_title(title: str) -> None:
    console().print()
    console().rule(plain(title, "bold"), align="left")


def _print_names(question: NamesQuestion) -> None:
    _print_title(f"{question.entry} {question.subject}")
    for each in question.undefined[:_MOST_NAMES]:
        remark("problem", each.message, style="red")
    if len(question.undefined) > _MOST_NAMES:
        say(f"and {len(question.undefined) - _MOST_NAMES} more")
    for supplier in question.suppliers:
        remark("note", f"it needs {supplier}")


def _print_header(question: Question) -> None:
    _print_title(f"{question.entry} {question.subject} ({counted(question.open_conflicts, 'conflict')} open)")
    print_context(question.prerequisites, question.refusals)
    print_heading(question.file, f", file {question.file_number} of {question.file_count}")


def _print_diffs(question: Question) -> int:
    """Gives how many rows they take."""
    file, screen, rows = question.file, console(), 0
    if not file.proposals:
        return 0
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
        rows += 1 + len(screen.render_lines(table))
    return rows


def _print_verdict(question: Question) -> None:
    proposals = question.file.proposals
    console().print()
    if proposals:
        remark(
            f"Proposal {question.shown + 1} of {len(proposals)}", proposals[question.shown].proposal.source
        )
        print_problems(proposals[question.shown].proposal)
    else:
        remark("note", "there is no proposal for this file")


def _read_action(actions: tuple[Action, ...]) -> Action:
    by_key = {_KEYS[action][0]: action for action in actions}
    return by_key.get(read_key(dict(_KEYS[action] for action in actions)), "quit")


def print_walked(manifest: Manifest, walked: Walked) -> None:
    say("")
    if walked.opened:
        print_opened(walked.opened)
    elif walked.still_open or walked.still_undefined:
        for what, refs in (
            ("in conflict", walked.still_open),
            ("with undefined names", walked.still_undefined),
        ):
            if refs:
                say(f"Still {what}: {listed(refs)}.")
        say(f"Next: {walked.command}")
    elif walked.recorded or walked.is_manifest_edited:
        say(f"No conflict is left.\nNext: {step_after_resolving(manifest, update=walked.is_update)}")
    else:
        print_result(manifest, Clean())
