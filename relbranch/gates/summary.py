"""Gate results in words, and as the Test Plan of a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from relbranch import markdown
from relbranch.gates.reasons import ReasonKind
from relbranch.gates.redaction import Redactor
from relbranch.gates.results import BLOCKING, CellResult, Evaluation, GateResult, TestResult
from relbranch.markdown import code, link, prose
from relbranch.wording import counted, listed

_LISTED_IN_PLAN = 30
_WIDEST_PLAN = 4
_DEVICE = re.compile(r"\[?\w{1,20}\(id=\d{1,4}\)(?:, \w{1,20}\(id=\d{1,4}\))*\]?")


def counts_in_words(evaluation: Evaluation) -> str:
    return ", ".join(f"{number:,} {status}" for status, number in evaluation.counts.items())


def test_remarks(test: TestResult, *, with_job: bool) -> list[str]:
    remarks = [f"in {place}" for place in (test.within, test.job * with_job) if place and place != test.id]
    if test.failures and test.runs > 1:
        remarks.append(f"failed {test.failures} of {test.runs}")
    if 0 < test.base_failures < test.base_runs:
        remarks.append(f"{test.base_failures} of {test.base_runs} on the base")
    return remarks


def spans_jobs(evaluation: Evaluation) -> bool:
    return len({test.job for test in evaluation.tests}) > 1


def test_plan(results: Sequence[GateResult]) -> str:
    """Gives a table of gates by cell, then all that a reviewer should not take for a plain pass."""
    if not results:
        return ""
    cells = [{result.gate.label(each.cell): _plan_cell(each) for each in result.cells} for result in results]
    labels = list(dict.fromkeys(label for row in cells for label in row))
    rows = [["Gate", *(code(label) if label else "Result" for label in labels)]]
    for result, row in zip(results, cells, strict=True):
        rows.append([code(result.gate.name), *(row.get(label, "") for label in labels)])
    if len(labels) > max(len(results), _WIDEST_PLAN):
        rows[0][0] = "Cell"
        rows = list(map(list, zip(*rows, strict=True)))
    table = markdown.table(rows[0], rows[1:])
    remarks = [f"- {remark}" for result in results for remark in _plan_remarks(result)]
    return "\n\n".join(filter(None, (table, "\n".join(remarks))))


def _plan_cell(result: CellResult) -> str:
    verdict, counts = result.evaluation.verdict, counts_in_words(result.evaluation)
    word = f"**{verdict}**" if verdict in ("failed", "inconclusive") else verdict
    return link(word, result.url) + (f" ({counts})" if counts else "")


def _plan_remarks(result: GateResult) -> Iterator[str]:
    gate, redact = code(result.gate.name), Redactor(result.gate)
    if result.gate.untied:
        yield f"{gate} is not tied to the built code: {prose(result.gate.untied)}"
    if shown := [each.evaluation.device for each in result.cells if each.evaluation.device]:
        where = f" in {len(shown)} of {counted(len(result.cells), 'cell')}" * (len(result.cells) > 1)
        # The rest of a line may be a command, or a variable's value.
        devices = dict.fromkeys(code(found[0]) for found in map(_DEVICE.search, shown) if found)
        yield f"{gate} showed its device{where}{': ' * bool(devices)}{listed(devices)}."
    for each in result.cells:
        evaluation = each.evaluation
        where = gate + (f" on {code(result.gate.label(each.cell))}" if each.cell else "")
        if evaluation.verdict in ("failed", "inconclusive"):
            reasons = "; ".join(reason.posted_text for reason in evaluation.causes)
            yield f"{where}, {evaluation.verdict}: {prose(redact(reasons))}."
        for note in evaluation.remarks:
            if note.kind is not ReasonKind.HOW_TO_WAIVE:
                yield f"{where}, note: {prose(redact(note.posted_text))}."
        with_job = spans_jobs(evaluation)
        for waiver in result.gate.waivers:
            if tests := [test for test in evaluation.tests if test.waiver is waiver]:
                tracking = link("tracking issue", waiver.link)
                yield f"{where}, waived ({tracking}): {_plan_tests(tests, with_job, redact)}. {prose(waiver.reason)}"
        for status in (*BLOCKING, "pre-existing"):
            if tests := [test for test in evaluation.tests if test.status == status and not test.is_job]:
                yield f"{where}, {status}: {_plan_tests(tests, with_job, redact)}."


def _plan_tests(tests: Sequence[TestResult], with_job: bool, redact: Redactor) -> str:
    def named(test: TestResult) -> str:
        remarks = test_remarks(test, with_job=with_job)
        name = test.waiver.test if test.is_quote and test.waiver else test.id
        return code(redact(name)) + (f" ({prose(redact('; '.join(remarks)))})" if remarks else "")

    flakes = sum(test.is_flaky for test in tests)
    return listed(
        map(named, sorted(tests, key=lambda test: not test.is_flaky)), most=flakes + _LISTED_IN_PLAN
    )
