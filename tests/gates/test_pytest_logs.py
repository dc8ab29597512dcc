"""The pytest parser, on what real pytest prints."""

import gzip

import pytest

from relbranch.gates.parsers.scanner import parse_pieces
from relbranch.gates.store import Attempt
from relbranch.gates.verdict.evaluation import evaluate
from relbranch.gates.verdict.policy import Policy
from tests.gates.support import as_actions, pytest_log, statuses

SUITE = """
    import logging, os, unittest
    import pytest

    def test_ok(): pass
    @pytest.mark.parametrize("x", ["a - b", "c::d]"])
    def test_p(x): fail()
    def fail():
        try: raise KeyError("the cause")
        except KeyError: raise RuntimeError("a long message " * 10 + "with an end")
    def test_logs(): logging.warning("FAILED")
    def test_prints(): print("a_test.py::fake"); print("no newline", end="")
    @pytest.fixture
    def bad():
        yield
        raise OSError("in teardown")
    def test_teardown(bad): pass
    @pytest.mark.skip(reason="no (gpu) here")
    def test_skip(): pass
    @pytest.mark.xfail
    def test_xfail(): assert 0
    class Unit(unittest.TestCase):
        def test_sub(self):
            for i in range(2):
                with self.subTest(i=i): self.assertEqual(i, 0)
    def test_abort():
        if os.environ.get("ABORT"): os.abort()
    def test_last(): pass
"""
FAILING = {
    f"a_test.py::{name}": "failed"
    for name in ("test_p[a - b]", "test_p[c::d]]", "test_teardown", "Unit::test_sub")
}
PASSING = "def test_a(): pass\ndef test_b(): pass\n"
NOT_FAILING = ("passed", "skipped")


@pytest.fixture(scope="module")
def verbose(tmp_path_factory):
    return pytest_log(tmp_path_factory.mktemp("suite"), SUITE, "-v", "--color=yes")


@pytest.mark.parametrize(
    "options", ["", "-q", "-v -s", "-q --log-cli-level=INFO", "-rA --tb=short", "-v -p xdist -n1"]
)
def test_every_failure_is_found_at_any_verbosity(triage, tmp_path, options):
    found = triage(pytest_log(tmp_path, SUITE, *options.split()))
    assert statuses(found, leave_out=NOT_FAILING) == FAILING
    assert found["reasons"] == ["4 tests failed"]


def test_failures_are_grouped_by_their_whole_message(triage, verbose):
    found = triage(verbose)
    assert found["counts"] == {"failed": 4, "passed": 5, "skipped": 2}
    group = found["groups"][0]
    assert (len(group["tests"]), group["message"][-11:]) == (2, "with an end")


def test_a_message_that_starts_on_its_second_line_is_kept(triage, tmp_path):
    found = triage(pytest_log(tmp_path, "def test_a(): raise AssertionError('\\nNot equal')\n"))
    assert found["groups"][0]["message"] == "AssertionError: Not equal"


def test_the_junit_report_gives_the_same_as_the_log(triage, tmp_path, verbose):
    pytest_log(tmp_path, SUITE, "--junitxml=report.xml")
    report = (tmp_path / "report.xml").read_bytes()
    assert statuses(triage(report), leave_out=()) == statuses(triage(verbose), leave_out=())
    assert "cut short" in triage(report[:300])["reasons"][-1]


def prefixed(prefix):
    return lambda text: "".join(f"{prefix}{line}\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "dress",
    [
        as_actions,
        lambda text: prefixed("Test | gfx942\tRun tests\t")(as_actions(text)),
        prefixed("[2026-06-24T14:26:02.123Z] "),
        prefixed("14:26:02 "),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: b"\xff\xfa\x00" + b"x" * 3_000_000 + b"\n" + text.encode(),
    ],
    ids=["actions", "gh run view", "jenkins", "jenkins web", "utf-16", "gzip", "after a huge binary line"],
)
def test_prefixes_and_encodings_change_nothing(triage, verbose, dress):
    assert triage(dress(verbose))["tests"] == triage(verbose)["tests"]


@pytest.mark.parametrize("options", ["-v", "-q", "-q --log-cli-level=INFO", "-v -p xdist -n1"])
def test_an_abort_is_a_crash_of_the_test_that_was_running(triage, tmp_path, options):
    found = triage(pytest_log(tmp_path, SUITE, *options.split(), "-k", "ok or abort", ABORT="1"))
    assert statuses(found) == {"a_test.py::test_abort": "crashed"}
    assert found["groups"][0]["message"].startswith("Fatal Python error")


LONG_NAME = "test_whose_name_leaves_no_room_for_a_message_in_the_closing_list"
LOSING_A_WORKER = f"""
    import os, pytest
    def test_first(): pass
    @pytest.mark.parametrize("x", ["it's - long"])
    def {LONG_NAME}(x):
        if os.environ.get("EXIT"): os._exit(3)
        assert 0
    def test_last(): pass
"""


def with_a_worker(tmp_path, options, **environment):
    return pytest_log(tmp_path, LOSING_A_WORKER, "-p", "xdist", "-n1", *options.split(), **environment)


@pytest.mark.parametrize("options", ["-q", "-v --tb=no"])
def test_an_old_failure_does_not_excuse_the_crash_of_a_worker(triage, tmp_path, options):
    log = with_a_worker(tmp_path, options, EXIT="1")
    found = triage(log, base=[with_a_worker(tmp_path, options)])
    assert statuses(found) == {f"a_test.py::{LONG_NAME}[it's - long]": "crashed"}
    assert triage(log, base=[log])["verdict"] == "passed"


@pytest.mark.parametrize(
    ("options", "verdict", "reason"),
    [
        ("-q --tb=no", "inconclusive", "in which test"),
        ("-q --max-worker-restart=0", "failed", "that the other tests ran"),
    ],
)
def test_a_quiet_log_that_hides_what_a_worker_lost_is_no_pass(triage, tmp_path, options, verdict, reason):
    log = with_a_worker(tmp_path, options, EXIT="1")
    found = triage(log, base=[log])
    assert (found["verdict"], reason in " ".join(found["reasons"])) == (verdict, True)


def test_a_crash_is_no_pass_although_the_base_has_it_too(triage, tmp_path):
    log = pytest_log(tmp_path, SUITE, "-v", "-k", "ok or abort or last", ABORT="1")
    assert triage(log, base=[log])["verdict"] == "failed"


@pytest.mark.parametrize(
    ("source", "options", "verdict", "reason"),
    [
        (SUITE, "-q -rN", "failed", "1 test failed"),
        (SUITE, "-k skip", "inconclusive", "no tests ran"),
        (SUITE, "-k nothing", "inconclusive", "no tests ran"),
        (SUITE, "-v -x", "inconclusive", "stopping after 1 failures"),
        (PASSING + "import absent\n", "", "inconclusive", "1 error during collection"),
        (PASSING + "def test_c(): import pytest; pytest.exit('enough', 0)\n", "-q", "inconclusive", "enough"),
    ],
    ids=["unnamed", "all skipped", "deselected", "stopped", "not collected", "exited"],
)
def test_what_hides_tests_is_no_pass_although_the_base_does_the_same(
    triage, tmp_path, source, options, verdict, reason
):
    log = pytest_log(tmp_path, source, *options.split())
    found = triage(log, base=[log])
    assert found["verdict"] == verdict
    assert reason in found["reasons"][0]


def test_a_quiet_log_shows_a_fix_and_that_a_test_has_gone(triage, tmp_path):
    base = pytest_log(tmp_path / "base", PASSING + "def test_c(): assert 0\n", "-q")
    mended = triage(pytest_log(tmp_path / "mended", PASSING + "def test_c(): pass\n", "-q"), base=[base])
    assert (mended["verdict"], mended["counts"]) == ("passed", {"fixed": 1, "passed": 2})
    gone = triage(pytest_log(tmp_path / "gone", PASSING, "-q"), base=[base])
    assert statuses(gone) == {"(unnamed pytest tests)": "missing"}


def test_a_log_cut_anywhere_is_never_a_pass(tmp_path):
    log = pytest_log(tmp_path, PASSING, "-v").encode()
    verdicts = [
        evaluate({"": [Attempt(parse_pieces([log[:end]]))]}, {}, Policy()).verdict for end in range(len(log))
    ]
    assert verdicts.index("passed") > log.rindex(b"2 passed in ")


def test_the_output_of_a_pytest_that_a_test_runs_is_not_taken_for_its_own(triage, tmp_path):
    inner = pytest_log(tmp_path / "inner", "def test_inner(): assert 0\n", "-v")
    found = triage(pytest_log(tmp_path / "outer", f"def test_outer(): print({inner!r})\n", "-rA"))
    assert (found["verdict"], found["counts"]) == ("passed", {"passed": 1})


def test_a_step_whose_first_command_failed_did_not_run_the_rest(triage, tmp_path):
    script = "".join(f"\x1b[36;1mpytest tests/{name}_test.py -q\x1b[0m\n" for name in "abcd")
    output = pytest_log(tmp_path, PASSING + "def test_old(): assert 0\n", "-q")
    log = as_actions(
        f"##[group]Run pytest tests/a_test.py -q\n{script}##[endgroup]\n{output}"
        "##[error]Process completed with exit code 1.\n"
    )
    assert triage(log, base=[log])["reasons"] == ["a step has 4 pytest commands, and stopped after 1"]


@pytest.mark.parametrize(
    ("crash", "options", "reason"),
    [
        ("os.abort()", "-q", "Fatal Python error"),
        ("os.abort()", "-q --log-cli-level=INFO", "Fatal Python error"),
        ("os._exit(1)", "-q --log-cli-level=INFO", "an earlier session may have died"),
    ],
)
def test_a_quiet_session_that_died_does_not_borrow_the_next_ones_summary(
    triage, tmp_path, crash, options, reason
):
    first = f"import os\ndef test_first(): pass\ndef test_dies(): {crash}\n"
    log = "\n".join(
        pytest_log(tmp_path / name, source, *options.split())
        for name, source in (("a", first), ("b", PASSING))
    )
    found = triage(log)
    assert (found["verdict"], reason in found["reasons"][0]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("conftest", "options", "reason"),
    [
        ("import absent", "", "while loading conftest"),
        ("", "gone_test.py", "file or directory not found"),
        ("def pytest_runtest_logstart(nodeid): assert 'test_a' in nodeid", "-q", "INTERNALERROR"),
    ],
)
def test_a_session_that_pytest_could_not_run_is_no_pass(triage, tmp_path, conftest, options, reason):
    good = pytest_log(tmp_path, PASSING)
    (tmp_path / "conftest.py").write_text(conftest)
    found = triage(good + pytest_log(tmp_path, PASSING, *options.split()))
    assert (found["verdict"], reason in found["reasons"][0]) == ("inconclusive", True)


def test_what_a_passing_test_printed_is_no_crash_and_collecting_is_no_run(triage, tmp_path):
    source = "def test_a(): print('sh: line 1: 12 Killed server\\nINTERNALERROR> quoted')\n"
    log = pytest_log(tmp_path, source, "--collect-only") + pytest_log(tmp_path, source, "-rA")
    assert triage(log)["verdict"] == "passed"


def test_a_new_subtest_of_an_old_failure_is_new(triage, release, tmp_path):
    def run(name, failing):
        source = SUITE.replace("range(2)", f"range({failing + 1})")
        log = pytest_log(tmp_path / name, source, "-k", "ok or sub", "--junitxml=report.xml")
        return log, (tmp_path / name / "report.xml").read_bytes()

    (base, base_report), (head, head_report) = run("base", 1), run("head", 2)
    new = {"a_test.py::Unit::test_sub": "failed"}
    assert statuses(triage(head_report, base=[base_report])) == new
    assert triage(base, base=[head])["verdict"] == "passed"
    release.start({"log": base}, {"log": head}, smoke=release.shell("cat log"))
    release.gate(code=1)
    stored = release.gate(code=1)
    assert statuses(stored) == new
    assert stored["cells"][0]["groups"][0]["message"] == "it fails on the base too, but not with (i=2)"


def test_the_report_of_an_interrupted_run_is_no_pass(triage, tmp_path):
    pytest_log(tmp_path, PASSING + "def test_c(): raise KeyboardInterrupt\n", "--junitxml=report.xml")
    assert "was interrupted" in triage((tmp_path / "report.xml").read_bytes())["reasons"][0]


def test_words_that_carry_their_duration_as_in_pytorch(triage, tmp_path):
    (tmp_path / "conftest.py").write_text(
        "def pytest_report_teststatus(report):\n"
        "    if report.when == 'call':\n"
        "        return report.outcome, '.', f'{report.outcome.upper()} [{report.duration:.4f}s]'\n"
    )
    log = pytest_log(tmp_path, PASSING + "def test_old(): assert 0\n", "-v")
    assert triage(log, base=[log])["counts"] == {"pre-existing": 1, "passed": 2}


@pytest.mark.parametrize("options", ["-v", "--junitxml=report.xml"])
def test_a_failure_that_pytest_ran_again_is_flaky(triage, tmp_path, options):
    source = "runs = []\ndef test_flaky(): runs.append(1); assert len(runs) > 1\ndef test_old(): assert 0\n"
    log = pytest_log(tmp_path, source, "-p", "rerunfailures", "--reruns=2", *options.split())
    log = (tmp_path / "report.xml").read_bytes() if "junit" in options else log
    assert statuses(triage(log, base=[log])) == {
        "a_test.py::test_flaky": "flaky",
        "a_test.py::test_old": "pre-existing",
    }


def test_a_test_may_outlive_its_child(triage, tmp_path):
    source = "import os\ndef test_a():\n    os.fork() or os.abort()\n    os.wait()\n"
    log = pytest_log(tmp_path, source, "-v")
    assert ("Fatal Python error" in log, triage(log)["verdict"]) == (True, "passed")
