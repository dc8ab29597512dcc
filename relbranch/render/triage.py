"""The tests behind one verdict."""

from __future__ import annotations

from collections.abc import Mapping

from rich.text import Text

from relbranch.gates.results import Evaluation, by_message
from relbranch.gates.summary import counts_in_words, spans_jobs, test_remarks
from relbranch.render.terminal import console, plain, remark, say

STYLES: Mapping[str, str] = {
    "passed": "green",
    "fixed": "green",
    "waived": "cyan",
    "pre-existing": "cyan",
    "pending": "blue",
    "inconclusive": "yellow",
    "flaky": "yellow",
    "missing": "yellow",
    "failed": "red",
    "crashed": "red",
}
_SHOWN_GROUPS = 25
_SHOWN_TESTS = 8


def print_tests(evaluation: Evaluation, indent: str = "") -> None:
    """Prints whatever did not simply pass, grouped by message."""
    out, with_job = console(), spans_jobs(evaluation)
    # The reasons already say why a job failed.
    groups = by_message(test for test in evaluation.tests if not (test.is_job and test.status == "failed"))
    for group in groups[:_SHOWN_GROUPS]:
        status, message = group[0].status, group[0].message or "(no message)"
        heading = Text.assemble(indent, (f"{status}: ", f"bold {STYLES[status]}"), plain(message))
        out.print(heading, soft_wrap=True)
        for test in group[:_SHOWN_TESTS]:
            remarks = test_remarks(test, with_job=with_job) + ([test.waiver.link] if test.waiver else [])
            aside = plain(f"  ({'; '.join(remarks)})" if remarks else "", "dim")
            out.print(Text.assemble(indent, "  ", plain(test.id), aside), soft_wrap=True)
        if len(group) > _SHOWN_TESTS:
            out.print(f"{indent}  and {len(group) - _SHOWN_TESTS:,} more")
    if len(groups) > _SHOWN_GROUPS:
        out.print(f"{indent}and {len(groups) - _SHOWN_GROUPS:,} more messages; --json lists every test")
    if evaluation.device:
        remark(f"{indent}device", evaluation.device)
    for note in evaluation.notes:
        remark(f"{indent}note", note)


def print_triage(evaluation: Evaluation) -> None:
    print_tests(evaluation)
    if counts := counts_in_words(evaluation):
        remark("tests", counts)
    remark("verdict", evaluation.verdict, style=f"bold {STYLES[evaluation.verdict]}")
    for reason in evaluation.reasons:
        say(f"  {reason}")
