"""The tests behind one verdict, for a terminal and as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rich.text import Text

from relbranch.gates.results import Judgement, TestResult, by_message
from relbranch.gates.summary import counts_in_words, spans_jobs, test_remarks
from relbranch.manifest.gate_model import Waiver
from relbranch.render.terminal import console, plain, say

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


def print_tests(judgement: Judgement, indent: str = "") -> None:
    """Whatever did not simply pass, grouped by message."""
    out, with_job = console(), spans_jobs(judgement)
    # The reasons already say why a job failed.
    groups = by_message(test for test in judgement.tests if not (test.is_job and test.status == "failed"))
    for group in groups[:_SHOWN_GROUPS]:
        status, message = group[0].status, group[0].message or "(no message)"
        heading = Text.assemble(indent, (f"{status}: ", f"bold {STYLES[status]}"), plain(message))
        out.print(heading, soft_wrap=True)
        for test in group[:_SHOWN_TESTS]:
            remarks = test_remarks(test, with_job=with_job) + ([test.waiver.link] if test.waiver else [])
            remark = plain(f"  ({'; '.join(remarks)})" if remarks else "", "dim")
            out.print(Text.assemble(indent, "  ", plain(test.id), remark), soft_wrap=True)
        if len(group) > _SHOWN_TESTS:
            out.print(f"{indent}  and {len(group) - _SHOWN_TESTS:,} more")
    if len(groups) > _SHOWN_GROUPS:
        out.print(f"{indent}and {len(groups) - _SHOWN_GROUPS:,} more messages; --json lists every test")
    if judgement.device:
        say(f"{indent}device", "bold", judgement.device)
    for note in judgement.notes:
        say(f"{indent}note", "bold", note)


def print_triage(judgement: Judgement) -> None:
    print_tests(judgement)
    if counts := counts_in_words(judgement):
        say("tests", "bold", counts)
    say("verdict", f"bold {STYLES[judgement.verdict]}", judgement.verdict)
    for reason in judgement.reasons:
        say("", "", f"  {reason}")


def waiver_json(waiver: Waiver) -> dict[str, Any]:
    return {"test": waiver.test, "reason": waiver.reason, "link": waiver.link, "line": waiver.place.line}


def test_json(test: TestResult) -> dict[str, Any]:
    base = {"runs": test.base_runs, "failures": test.base_failures, "message": test.base_message or None}
    return {
        "id": test.id,
        "status": test.status,
        "runs": test.runs,
        "failures": test.failures,
        "message": test.message or None,
        "within": test.within or None,
        "job": test.job or None,
        "base": base if test.base_runs else None,
        "waiver": test.waiver and waiver_json(test.waiver) | {"status": test.waived_status},
    }


def judgement_json(judgement: Judgement, *, with_tests: bool = True) -> dict[str, Any]:
    groups = [
        {"status": group[0].status, "message": group[0].message or None, "tests": [test.id for test in group]}
        for group in by_message(judgement.tests)
    ]
    return {
        "verdict": judgement.verdict,
        "reasons": list(judgement.reasons),
        "notes": list(judgement.notes),
        "counts": judgement.counts,
        "device": judgement.device,
        "logs": list(judgement.logs),
        "groups": groups,
        **({"tests": list(map(test_json, judgement.tests))} if with_tests else {}),
    }
