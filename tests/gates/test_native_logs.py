"""The parsers of googletest, doctest and ctest, on what the real programs print."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.gates.support import as_actions, gates_yaml, output_of, statuses

pytestmark = pytest.mark.runners

SOURCES = Path(__file__).parents[1] / "data/runners"
GOOGLE = {
    "Plain.Fails": "failed",
    "Plain.Skips": "skipped",
    "Plain.DISABLED_Off": "skipped",
    "Typed/0.IsWide": "failed",
    "Full/Valued.IsShort/1": "failed",
}
DOCTEST = {"conv fwd/update, x": "failed", "throws": "failed"}
CTEST = {
    "Full/A.B/( G:1 pad.z:1, 8)": "failed",
    "aborts": "crashed",
    "segfaults": "crashed",
    "hangs": "failed",
    "skips": "skipped",
    "disabled": "skipped",
    "unbuilt": "failed",
    "nested-google": "failed",
    "nested-doctest": "failed",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runners")
    subprocess.run(["cmake", "-S", SOURCES, "-B", folder], check=True, capture_output=True)
    subprocess.run(["cmake", "--build", folder], check=True, capture_output=True)
    return folder


@pytest.fixture
def log_of(built):
    return lambda *command, **variables: output_of(command, built, os.environ | variables)


def failures(tests):
    return {name: status for name, status in tests.items() if status != "skipped"}


@pytest.mark.parametrize("option", ["--gtest_color=yes", "--gtest_print_time=0", "--gtest_repeat=2"])
def test_googletest(triage, log_of, option):
    found = triage(as_actions(log_of("./google", option)))
    assert (statuses(found), found["counts"]["passed"], found["reasons"]) == (GOOGLE, 6, ["3 tests failed"])
    assert any("The difference between 0.08 and 0.0" in group["message"] for group in found["groups"])


def test_brief_googletest_counts_the_passes_that_it_does_not_name(triage, log_of):
    found = triage(log_of("./google", "--gtest_brief=1"), base=[log_of("./google")])
    assert (found["verdict"], found["counts"]["passed"], found["counts"]["pre-existing"]) == ("passed", 6, 3)


def test_a_googletest_crash_leaves_the_later_tests_missing(triage, log_of):
    found = statuses(triage(log_of("./google", ABORT="1"), base=[log_of("./google")]))
    assert (found["Last.AbortsWhenAsked"], found["Last.ComesAfter"]) == ("crashed", "missing")


@pytest.mark.parametrize("option", ["--force-colors", "--success", "--duration", "--no-intro"])
def test_doctest(triage, log_of, option):
    found = triage(log_of("./doctest", option))
    assert (statuses(found), found["counts"]["passed"], found["reasons"]) == (DOCTEST, 5, ["2 tests failed"])


def test_a_doctest_crash(triage, log_of):
    found = triage(log_of("./doctest", ABORT="1"))
    assert statuses(found) == DOCTEST | {"aborts when asked": "crashed"}
    assert "the cases after that one did not run" in found["reasons"][-1]


@pytest.mark.parametrize(
    ("options", "nested"),
    [("", {}), ("--output-on-failure", GOOGLE | DOCTEST), ("-V -j4", GOOGLE | DOCTEST)],
)
def test_ctest_and_the_runners_inside_it(triage, log_of, options, nested):
    found = triage(log_of("ctest", *options.split()))
    assert statuses(found) == CTEST | nested
    within = {test["id"]: test["within"] for test in found["tests"] if test["id"] in nested}
    assert within == {name: "nested-google" if name in GOOGLE else "nested-doctest" for name in nested}


def test_a_new_failure_inside_a_ctest_test_that_failed_before_is_new(triage, log_of):
    command = ("ctest", "--output-on-failure", "-R", "passes|nested-google")
    base = log_of(*command, GTEST_FILTER="Plain.*")
    found = statuses(triage(log_of(*command), base=[base]))
    assert (found["nested-google"], found["Plain.Fails"]) == ("pre-existing", "pre-existing")
    assert found["Typed/0.IsWide"] == "failed"


def test_tests_that_ctest_no_longer_prints_are_not_missing(triage, log_of):
    command = ("ctest", "--output-on-failure", "-R", "nested-google")
    found = triage(log_of(*command, GTEST_FILTER="Last.*"), base=[log_of(*command)])
    assert (found["verdict"], statuses(found)["nested-google"]) == ("passed", "fixed")


@pytest.mark.parametrize(
    "command", ["./google", "./doctest -tc=nothing", "ctest -R nothing", "ctest -V -R nested-google"]
)
def test_a_filter_that_matches_nothing_is_no_pass(triage, log_of, command):
    assert triage(log_of(*command.split(), GTEST_FILTER="nothing"))["reasons"] == ["no tests ran"]


@pytest.mark.parametrize(
    "command", ["./google --gtest_filter=Last.*", "./doctest -tc=passes", "ctest -R passes"]
)
def test_a_passing_log_that_lacks_its_summary_is_no_pass(triage, log_of, command):
    log = log_of(*command.split())
    summary = max(log.rfind(start) for start in ("[==========]", "[doctest] test cases", "100% tests"))
    assert (triage(log)["verdict"], triage(log[:summary])["verdict"]) == ("passed", "inconclusive")


def test_several_runners_in_one_log(triage, log_of):
    log = log_of("./doctest") + log_of("ctest", "-R", "passes|aborts") + log_of("./google")
    assert statuses(triage(log)) == DOCTEST | GOOGLE | {"aborts": "crashed"}


def test_the_junit_reports_of_all_three(triage, log_of, built):
    log_of("./google", "--gtest_output=xml:google.xml")
    log_of("ctest", "--output-junit", "ctest.xml")
    assert statuses(triage((built / "google.xml").read_bytes())) == GOOGLE
    # Its report tells no crash from a failure, and calls a missing program skipped.
    assert failures(statuses(triage((built / "ctest.xml").read_bytes()))) == dict.fromkeys(
        failures(CTEST), "failed"
    )
    report = log_of("./doctest", "--reporters=junit", "--test-case-exclude=may fail")
    assert statuses(triage(report)) == {"conv fwd/update, x/inner": "failed", "throws": "failed"}


@pytest.mark.parametrize("program", ["google", "ctest"])
def test_a_gate_reruns_each_failure_alone(world, built, program):
    run = (
        [str(built / "google")]
        if program == "google"
        else ["ctest", "--test-dir", str(built), "-R", "Full|passes"]
    )
    world.start({"README": ""})
    world.write_manifest(extra=gates_yaml(smoke={"run": run, "repeat": 3}))
    world.run("build")
    gate = world.json("gate", code=1)["gates"][0]
    assert {test["runs"] for test in gate["tests"] if test["failures"]} == {3}
    rerun = Path(gate["cells"][0]["logs"][0]).with_name("2.log").read_text()
    assert "Running 1 test from" in rerun or "failed out of 1\n" in rerun


@pytest.mark.parametrize("option", ["--gtest_brief=0", "--gtest_brief=1"])
@pytest.mark.parametrize("tests", ["*", "Last.*"])
def test_a_googletest_failure_outside_any_test_is_new(triage, log_of, option, tests):
    base = log_of("./google", option, GTEST_FILTER=tests)
    found = triage(log_of("./google", option, GTEST_FILTER=tests, FAIL_TEARDOWN="1"), base=[base])
    assert (triage(base, base=[base])["verdict"], statuses(found)["(unnamed failures)"]) == (
        "passed",
        "failed",
    )


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_crash_after_the_summary_is_no_pass(triage, log_of, shell):
    found = triage(log_of(shell, "-c", "./google; true", GTEST_FILTER="Last.*", ABORT_AT_EXIT="1"))
    assert (found["verdict"], "Aborted" in found["reasons"][0]) == ("inconclusive", True)


def test_a_new_subcase_of_an_old_failure_is_new(triage, log_of):
    base, head = log_of("./doctest"), log_of("./doctest", SUBCASE="1")
    assert statuses(triage(head, base=[base])) == {"conv fwd/update, x": "failed", "throws": "pre-existing"}
    assert triage(base, base=[head])["verdict"] == "passed"


def test_ctest_repeating_until_an_old_failure(triage, log_of):
    log = log_of("ctest", "--repeat", "until-fail:2", "-R", "passes|Full")
    assert triage(log, base=[log])["verdict"] == "passed"
