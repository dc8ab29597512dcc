"""One rule for every format: add any failure to what passes, and it no longer passes."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relbranch.gates.parsers.identity import add_reports
from relbranch.gates.parsers.log import ParsedLog
from relbranch.gates.parsers.scanner import parse_pieces
from relbranch.gates.store import Attempt
from relbranch.gates.verdict.evaluation import evaluate
from relbranch.gates.verdict.policy import Policy
from tests.gates.support import WAIVER, evaluated, statuses
from tests.gates.test_triage import BAZEL, BAZEL_PASS
from tests.support.guides import GUIDES, blocks

# Each writer is given one run's tests as (name, fails), and a number of failures that only its totals count.


def pytest_run(tests, more):
    rows = [f"t.py::{name} {'FAILED' if fails else 'PASSED'}" for name, fails in tests]
    return [
        "=== test session starts ===",
        *rows,
        f"== {failed(tests) + more} failed, {passed(tests)} passed in 1s ==",
    ]


def googletest_run(tests, more):
    rows = [
        f"[ RUN      ] S.{name}\n[{'  FAILED  ' if fails else '       OK '}] S.{name} (0 ms)"
        for name, fails in tests
    ]
    totals = [f"[  FAILED  ] {total} tests, listed below:"] if (total := failed(tests) + more) else []
    return [
        "[==========] Running",
        *rows,
        "[==========] ran.",
        f"[  PASSED  ] {passed(tests)} tests.",
        *totals,
    ]


def absltest_run(tests, more):
    rows = [
        f"[ RUN      ] S.{name}\n[{'  FAILED  ' if fails else '       OK '}] S.{name}"
        for name, fails in tests
    ]
    total = failed(tests) + more
    return [
        *rows,
        f"Ran {len(tests) + more} tests in 1s",
        "",
        f"FAILED (failures={total})" if total else "OK",
    ]


def doctest_run(tests, more):
    rows = [
        f"TEST CASE:  {name}\nd.cc:4: ERROR: CHECK( x ) is NOT correct!" for name, fails in tests if fails
    ]
    return [
        *rows,
        f"[doctest] test cases: 9 | {passed(tests)} passed | {failed(tests) + more} failed | 0 skipped",
    ]


def ctest_run(tests, more):
    rows = [
        f"  Test #{n}: {name} ...{'***Failed' if fails else '   Passed'}"
        for n, (name, fails) in enumerate(tests)
    ]
    return [
        "Test project /b",
        *rows,
        f"9% tests passed, {failed(tests) + more} tests failed out of {len(tests) + more}",
    ]


def bazel_run(tests, more):
    rows = [f"//:{name}  {'FAILED' if fails else 'PASSED'} in 1.0s" for name, fails in tests]
    return [
        *rows,
        f"Executed 9 out of 9 tests: {passed(tests)} tests pass and {failed(tests) + more} fail locally.",
    ]


def junit_run(tests, more):
    rows = [f'<testcase name="{name}">{"<failure/>" * fails}</testcase>' for name, fails in tests]
    return [f'<testsuite name="s" failures="{failed(tests) + more}">', *rows, "</testsuite>"]


def failed(tests):
    return sum(fails for _, fails in tests)


def passed(tests):
    return len(tests) - failed(tests)


def written(writer, runs, more=()):
    text = "".join(f"{line}\n" for n, tests in enumerate(runs) for line in writer(tests, Counter(more)[n]))
    return f"<testsuites>{text}</testsuites>" if writer is junit_run else text


@pytest.mark.parametrize(
    "writer", [pytest_run, googletest_run, absltest_run, doctest_run, ctest_run, bazel_run, junit_run]
)
@settings(max_examples=30)
@given(st.lists(st.sets(st.sampled_from(["good", "old"])), min_size=1, max_size=3), st.data())
def test_what_passes_does_not_pass_with_one_more_failure(writer, names, data):
    runs = [[("fine", False), *((name, name != "good") for name in sorted(each))] for each in names]
    runs[0].append(("waived", True))
    base = written(writer, [[(name, name == "old") for name, _ in tests] for tests in runs])
    assert evaluated(written(writer, runs), base, waived=["*waived"])["ok"]

    at = data.draw(st.integers(0, len(runs) - 1))
    before, run, after = runs[:at], runs[at], runs[at + 1 :]
    worse = {
        "a new test fails": written(writer, [*before, [*run, ("new", True)], *after]),
        "a test that passed fails": written(writer, [*before, [("fine", True), *run[1:]], *after]),
        "a namesake of an old failure fails": written(writer, [*before, [("old", True)], run, *after]),
        "only the totals show it": written(writer, runs, [at]),
    }
    assert [change for change, log in worse.items() if evaluated(log, base, waived=["*waived"])["ok"]] == []


def test_an_old_failure_does_not_excuse_an_error_in_the_same_tests_teardown():
    def log(errors):
        rows = "t.py::a PASSED\nt.py::old FAILED\n" + "t.py::old ERROR\n" * errors
        return f"{rows}== 1 failed, 1 passed, {errors} errors in 1s ==\n"

    assert [statuses(evaluated(log(errors), log(0)))["t.py::old"] for errors in (0, 1)] == [
        "pre-existing",
        "failed",
    ]


@pytest.mark.parametrize(
    "line",
    [
        "--- FAIL: TestDot (0.00s)",
        "FAIL\texample.com/lib [build failed]",
        "test result: FAILED. 0 passed; 1 failed; 0 ignored",
        "Tests:       1 failed, 2 passed, 3 total",
        "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0",
        "Failed Tests (1):",
        "not ok 12 - dot",
        "test cases: 2 | 1 passed | 1 failed",
        "FAIL Required test coverage of 90% not reached. Total coverage: 50.00%",
        "#12 3.45 ===== 1 failed, 1 passed in 0.10s =====",
        "[1,0]<stdout>:===== 2 passed, 1 error in 70.00s (0:01:10) =====",
        '<testcase name="t"><failure message="x"/></testcase>',
    ],
)
def test_a_failure_that_no_parser_reads_is_no_pass_even_beside_an_old_one(line):
    old = written(pytest_run, [[("fine", False), ("old", True)]])
    assert evaluated(old, old)["ok"]
    for log in (f"{old}{line}\n", f"{line}\n{old}"):
        assert evaluated(log, old)["verdict"] == "inconclusive"
    assert evaluated(old.replace("== 1", f"=== FAILURES ===\n{line}\n== 1"), old)["ok"]


def test_each_failure_of_another_runner_needs_a_waiver_which_then_explains_the_exit_code(release):
    def waiving(*tests):
        waivers = [{"test": test, **WAIVER} for test in tests]
        return release.shell("cat log; false", baseline=False, waivers=waivers)

    log = written(pytest_run, [[("fine", False)]]) + "--- FAIL: TestDot (0.01s)\nFAIL\tx.org/lib\t0.1s\n"
    release.start({"log": log}, smoke=waiving("--- FAIL: TestDot *"))
    found = release.gate(code=1)
    assert found["verdict"] == "inconclusive"
    assert found["reasons"][0].endswith("that are read: FAIL x.org/lib 0.1s")
    assert any("can waive" in note for note in found["cells"][0]["notes"])
    release.set_gates(smoke=waiving("--- FAIL: TestDot *", "FAIL x.org/lib *"))
    assert (release.gate()["verdict"], release.runs) == ("waived", 1)


@pytest.mark.parametrize(("body", "verdict"), [("", "inconclusive"), ("<failure/>", "passed")])
def test_another_runners_failure_in_the_log_must_be_in_its_report(body, verdict):
    report = f'<testsuite><testcase name="a"/><testcase name="b">{body}</testcase></testsuite>'
    add_reports(log := parse_pieces([b"--- FAIL: b\n"]), {"r.xml": parse_pieces([report.encode()])})
    assert evaluate({"": [Attempt(log)]}, {"": [Attempt(log)]}, Policy()).verdict == verdict


@pytest.mark.parametrize(
    "line",
    [
        "make[1]: *** [Makefile:3: check] Error 1",
        "ninja: build stopped: subcommand failed.",
        "ERROR: Build did NOT complete successfully",
        "  evaluation failed :( (2.00 seconds)",
    ],
)
def test_only_a_failing_test_explains_the_failure_of_the_tool_that_ran_it(line):
    green, old = (written(pytest_run, [[("fine", False), ("old", fails)]]) for fails in (False, True))
    assert evaluated(f"{green}{line}\n")["verdict"] == "inconclusive"
    assert evaluated(f"{old}{line}\n", old)["ok"]
    ended = f"{green}{line}\n##[error]Process completed with exit code 2.\n"
    assert evaluated(ended, waived=["*"])["verdict"] == "waived"


def test_failures_that_another_runner_expects_do_not_count():
    lines = "not ok 12 - dot # TODO later\ntest cases: 2 | 1 passed | 1 failed as expected\n> == 1 xfailed in 1s ==\n"
    assert evaluated(written(pytest_run, [[("fine", False)]]) + lines)["ok"]


@pytest.mark.parametrize("word", ["interrupted", "cancelled", "TIMEDOUT", "crashed"])
def test_a_reported_test_that_did_not_finish_has_failed(word):
    report = f'<testsuite><testcase name="a"/><testcase name="b" status="run" result="{word}"/></testsuite>'
    assert statuses(evaluated(report)) == {"b": "failed"}


def test_bazels_other_errors_are_no_pass():
    assert not evaluated(BAZEL_PASS + "All tests passed but there were other errors during the build.\n")[
        "ok"
    ]


@pytest.mark.parametrize(("result", "status"), [("FAILED in 2", "waived"), ("TIMEOUT in 1", "failed")])
def test_a_waived_test_excuses_its_target_only_for_failing(result, status):
    found = evaluated(BAZEL.replace("FAILED in 1", result), waived=["Dot.F16"])
    assert statuses(found)["//gpu:dot_test"] == status


@pytest.mark.parametrize(
    "log",
    [
        "Jax plugin configuration error" * 30_000 + " cuda\n",
        "".join(f"t.py::a SUBFAILED({n})\n1 failed in 1s\n" for n in range(10_000)),
        "> == 1 failed " * 50_000 + "\n" + "not ok 1\n" * 10_000,
        "<testsuite>" + '<testsuite name="s"><testcase name="t"/>' * 5000,
    ],
    ids=["one long line", "many subtests", "many summaries", "deep namesakes"],
)
def test_a_log_that_would_take_quadratic_time_is_read(log):
    assert not evaluated(log, log, device="rocm")["ok"]


@pytest.mark.parametrize(
    ("end", "unnamed", "gaps"), [(["# failed 1"], 0, 0), (["# failed 3"], 2, 0), ([], 0, 1)]
)
def test_the_parser_that_the_docs_show_accounts_for_its_failures(end, unnamed, gaps):
    names, log = {}, ParsedLog()
    exec(blocks(GUIDES.parent / "internals/gates.md", "python")[0], names)
    parser = names["TapParser"](log)
    for line in ("ok a", "not ok b", *end):
        assert re.match(parser.starts, line.encode())
        parser.feed(line, list)
    parser.finish()
    assert [tally.failures for tally in log.tests.values()] == [0, 1]
    assert (log.unnamed_failures, len(log.gaps)) == (unnamed, gaps)
