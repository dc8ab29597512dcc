"""JUnit reports as other people's tools write them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.gates.support import PYTEST, QUICK, WAIVER, evaluated, statuses

pytestmark = pytest.mark.quick

OK = '<testcase classname="d" name="ok"/>'


def case(body="", name="t", attributes=""):
    return f'<testcase classname="c" name="{name}" {attributes}>{body}</testcase>'


FAILS, PASSES = case('<failure message="x"/>'), case()


def suite(name, body, attributes=""):
    return f'<testsuite name="{name}" {attributes}>{body}</testsuite>'


def compared(head, base=None, **keys):
    head, base = (side and f"<testsuites>{side}</testsuites>" for side in (head, base))
    return evaluated(head, base, **keys)


@pytest.mark.parametrize(
    "failing",
    [
        case('<failure type="WARNING"/>'),
        case("<error/><skipped/>"),
        case("<skipped/><failure/>"),
        case(attributes='status="ERROR"'),
        case(attributes='result="failed"'),
        '<j:testcase name="t"><j:failure/></j:testcase>',
    ],
)
def test_a_failure_of_any_type_fails(failing):
    assert compared(suite("A", OK + failing))["counts"] == {"failed": 1, "passed": 1}


def test_only_doctests_warnings_are_no_failures():
    assert compared(suite("A", case('<failure type="WARN_EQ"/>'), 'failures="1" doctest_version="2.4.9"'))[
        "ok"
    ]


def test_an_error_of_a_suite_is_not_excused_by_an_old_failure_and_is_never_missing():
    old, error = suite("A", FAILS), '<error message="teardown crashed"/>'
    broken, whole = old + suite("B", OK + error, 'errors="1"'), old + suite("B", OK)
    found = compared(broken, whole)
    assert statuses(found) == {"c.t": "pre-existing", "B (outside its tests)": "failed"}
    assert found["groups"][0]["message"] == "teardown crashed"
    assert compared(whole, broken)["ok"]


@pytest.mark.parametrize("outer", [False, True])
def test_totals_above_the_named_failures_fail_once(outer):
    inner = suite("A", FAILS + OK, "" if outer else 'tests="5" failures="3"')
    found = compared(suite("all", inner, 'failures="3"'), suite("all", suite("A", FAILS + OK)))
    assert statuses(found) == {"c.t": "pre-existing", "(unnamed failures)": "failed"}
    assert "2 failures" in found["groups"][0]["message"]


@pytest.mark.parametrize(
    ("body", "attributes", "sign"),
    [
        (PASSES, 'failed="2"', 'the suite A has failed="2"'),
        (PASSES, 'numFailedTests="2"', "numFailedTests"),
        (PASSES, 'Errors="2"', "Errors"),
        (PASSES, 'status="interrupted"', "interrupted"),
        (PASSES, 'passed="0"', 'passed="0"'),
        (PASSES, 'tests="4"', 'has tests="4", and lists 3'),
        (PASSES, 'tests="5" skipped="1"', 'has tests="5", and lists 3'),
        (PASSES, 'tests="3" skipped="1"', "counts 1 test as skipped, and marks 0"),
        (suite("B", PASSES, 'result="failed"'), "", "the suite A > B has"),
        (suite("B", PASSES, 'success="false"'), "", "success"),
        (suite("B", "", 'tests="1"'), 'tests="3"', 'the suite A > B has tests="1", and lists 0'),
        (PASSES + '<test result="failure"/>', "", "<test>"),
        ("<testcase/>", "", "without a name"),
        (case(attributes='failed="1"'), "", 'the test c.t has failed="1"'),
        (case(attributes='failures="1"'), "", "failures"),
        (case(attributes='error="true"'), "", "error"),
        (case(attributes='success="False"'), "", "success"),
        (case(attributes='outcome="Failed"'), "", "outcome"),
        (case(attributes='status="panicked"'), "", "panicked"),
        (case(attributes='status="aborted"'), "", "aborted"),
        (case(attributes='skipped="true"'), "", "is skipped"),
        (case("<skipped/>", attributes='failed="1"'), "", "failed"),
        (case("<Failure/>"), "", "<Failure>"),
    ],
)
def test_an_odd_sign_is_named_and_only_a_waiver_excuses_it(body, attributes, sign):
    report = suite("A", OK + case("<failure/>", "old") + body, attributes)
    found = compared(report, report)
    assert (found["verdict"], len(found["reasons"])) == ("inconclusive", 1)
    assert sign in found["reasons"][0]
    assert compared(report, report, waived=[found["reasons"][0].partition(": ")[2]])["verdict"] == "waived"


@pytest.mark.parametrize(
    "report",
    [
        suite(
            "A", OK + FAILS, 'tests="2" failures="1" failed="1" passed="1" status="failed" success="false"'
        ),
        suite("A", OK, 'tests="3" skipped="1" disabled="1" failed="0" aborted="false" timeout="300"'),
        suite("A", case("<properties><x/></properties>", attributes='status="run" max_error="0.1"')),
        suite("pytest", OK, 'tests="9" skipped="2"'),
        f"""<testsuites name="pytest tests">{suite("renamed", OK, 'tests="9"')}</testsuites>""",
        suite("asserts", OK, 'tests="9" doctest_version="2.4.9"'),
        suite("catch2", OK, 'tests="9" hostname="tbd"'),
    ],
)
def test_the_ways_in_which_real_runners_count_are_not_odd(report):
    assert evaluated(report, report)["verdict"] == "passed"


def test_an_odd_report_stays_in_a_gates_record_and_its_waiver_explains_no_exit_code(release):
    gate = release.shell("cp in r.xml; false", reports="r.xml", baseline=False)
    release.start({"in": suite("s", OK, 'tests="2"')}, smoke=gate)
    assert "may hide a failure" in release.gate(code=1)["reasons"][-1]
    release.set_gates(smoke=gate | {"waivers": [{"test": "the suite s has tests=*", **WAIVER}]})
    assert sorted(statuses(release.gate(code=1)).values()) == ["failed", "waived"]
    assert release.runs == 1


@pytest.mark.parametrize("total", [1, 2, 6])
def test_surefires_totals_for_retries_give_no_phantom_failure(total):
    tests = case("<flakyFailure/>" * 3, "sometimes") + case("<failure/>" + "<rerunError/>" * 2, "always")
    found = compared(
        suite("A", OK + tests, f'failures="{total}"'), suite("A", OK + case("<failure/>", "always"))
    )
    assert statuses(found) == {"c.sometimes": "flaky", "c.always": "pre-existing"}


@pytest.mark.parametrize(
    ("place", "first", "second"),
    [
        (lambda name, test: suite(name, test), "A", "B"),
        (lambda name, test: suite(name, suite("inner", test)), "A > inner", "B > inner"),
        (lambda name, test: suite("s", test, f'hostname="{name}"'), "A", "B"),
        (lambda name, test: suite("s", test, f'file="{name}"'), "A", "B"),
        (lambda name, test: suite("s", test.replace(" name=", f' file="{name}" name=')), "A", "B"),
        (lambda name, test: suite("s", test.replace(" name=", f' class="{name}" name=')), "A", "B"),
    ],
    ids=["suite", "outer suite", "host", "suite's file", "file", "class"],
)
def test_tests_that_share_a_name_are_different_tests(place, first, second):
    first, second, other = f"c.t ({first})", f"c.t ({second})", suite("other", OK)
    old = other + place("A", FAILS)
    assert statuses(compared(place("B", FAILS) + old, old)) == {first: "pre-existing", second: "failed"}
    moved = compared(place("A", PASSES) + place("B", FAILS), place("A", FAILS) + place("B", PASSES))
    assert statuses(moved) == {first: "fixed", second: "failed"}
    assert statuses(compared(place("B", PASSES), place("A", PASSES) + place("B", PASSES))) == {
        first: "missing"
    }


def test_a_failure_is_not_excused_by_its_namesake_in_a_suite_that_is_gone():
    found = compared(suite("B", FAILS), suite("A", FAILS))
    assert statuses(found) == {"c.t (B)": "failed", "c.t (A)": "missing"}


@pytest.mark.parametrize(
    ("now", "before"),
    [
        ('name="s" hostname="runner-a"', 'name="s" hostname="runner-b"'),
        ('name="Chrome 121.0.1 (Linux)"', 'name="Chrome 120.0.6 (Linux)"'),
        ('name="TestConv-20260624142602"', 'name="TestConv-20260623090000"'),
        ('name="/work/a/conv.test.js"', 'name="/home/b/c/conv.test.js"'),
    ],
)
def test_what_changes_from_run_to_run_does_not_make_another_test(now, before):
    head, base = (f"<testsuite {attributes}>{OK}{FAILS}</testsuite>" for attributes in (now, before))
    assert statuses(compared(head, base)) == {"c.t": "pre-existing"}


def test_within_a_suite_only_an_entry_after_a_failure_is_a_retry():
    assert statuses(compared(suite("A", FAILS + PASSES))) == {"c.t": "flaky"}
    assert statuses(compared(suite("A", PASSES + FAILS)), leave_out=()) == {
        "c.t": "passed",
        "c.t (2)": "failed",
    }
    assert compared(suite("A", PASSES), suite("A", case("<skipped/>") + PASSES))["ok"]


def test_a_waiver_covers_one_of_the_tests_that_share_a_name():
    found = compared(suite("A", FAILS + OK) + suite("B", FAILS), waived=["c.t (A)"])
    assert statuses(found) == {"c.t (A)": "waived", "c.t (B)": "failed"}


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n'


@pytest.mark.parametrize(
    ("prologue", "name", "encoding"),
    [
        ("<!-- a > b -->", "café", "utf-8"),
        (f"<!-- {'long ' * 100_000}--><?style a>b?>", "café", "utf-8"),
        ('<!DOCTYPE testsuite [<!ENTITY e "é">]>', "caf&e;", "utf-8"),
        ('<!DOCTYPE testsuite SYSTEM "junit.dtd">', "café", "utf-8"),
        (declared("ISO-8859-1"), "café", "latin-1"),
        (declared("windows-1252"), "café", "cp1252"),
        (declared("UTF-16"), "café", "utf-16-le"),
        *((f"\ufeff\n {declared('UTF-8')}", "café", each) for each in ("utf-8", "utf-16-be", "utf-32-le")),
        ("\ufeff" + declared("ISO-8859-1"), "café", "utf-8"),
    ],
    ids=lambda value: value[:45],
)
def test_any_prologue_and_encoding_is_read(triage, prologue, name, encoding):
    found = triage((prologue + suite("A", case(name=name))).encode(encoding))
    assert (found["verdict"], found["tests"][0]["id"]) == ("passed", "c.café")


@pytest.mark.parametrize("encoding", ["UTF-16", "US-ASCII", "GBK", "x", "hex", "rot13", "utf-32", "idna"])
def test_a_declaration_that_is_false_or_not_known_is_a_gap(encoding):
    found = evaluated(declared(encoding) + suite("A", OK + case(name="é")))
    assert (found["verdict"], "the JUnit report" in found["reasons"][0]) == ("inconclusive", True)


def test_entities_that_multiply_are_refused():
    entities = "".join(f'<!ENTITY e{number + 1} "{f"&e{number};" * 10}">' for number in range(10))
    found = evaluated(
        f'<!DOCTYPE testsuite [<!ENTITY e0 "{"x" * 999}">{entities}]>' + suite("A", OK + "&e10;")
    )
    assert found["verdict"] == "inconclusive"


def test_xml_of_another_format_does_not_pass_on_the_output_that_it_quotes():
    output = "\n[       OK ] A.B (1 ms)\n[  PASSED  ] 1 test.\n"
    assert (
        evaluated(f'<Site><Test Status="notrun"/><Test>{output}</Test></Site>')["verdict"] == "inconclusive"
    )
    assert evaluated(f"<settings/>{output}")["ok"]


@settings(max_examples=40)
@given(
    st.permutations(
        [suite(name, body) for name, body in zip("ABC", (FAILS, PASSES + OK, FAILS), strict=True)]
    )
)
def test_the_order_of_suites_changes_nothing(suites):
    found = compared("".join(suites), "".join(sorted(suites)))
    assert statuses(found) == {"c.t (A)": "pre-existing", "c.t (C)": "pre-existing"}


def test_a_gate_keeps_apart_the_tests_of_two_reports_when_it_runs_them_again_and_bisects(release):
    base = {"a.in": suite("s", FAILS + OK)}
    gate = release.shell("for f in *.in; do cp $f ${f%.in}.xml; done; false", reports="*.xml", repeat=2)
    release.start(base, {"other": "1"}, {"b.in": suite("s", FAILS)}, smoke=gate)
    found = release.world.json("gate", "--bisect", code=1)
    assert statuses(found["gates"][0]) == {"c.t (a.xml)": "pre-existing", "c.t (b.xml)": "failed"}
    assert {test["runs"] for test in found["gates"][0]["tests"] if test["failures"]} == {2}
    assert found["bisect"]["culprits"][0]["entries"] == [release.picks[1]]
    release.set_gates(smoke=gate | {"waivers": [{"test": "* (b.xml)", **WAIVER}]})
    assert release.gate()["verdict"] == "waived"


@pytest.mark.parametrize(
    ("folder", "options", "path"),
    [(".", "-q --rootdir=sub", "tests/a_test.py"), ("sub/tests", "-v --rootdir=..", "tests/a_test.py")],
)
def test_pytests_rootdir_does_not_double_the_tests(release, folder, options, path):
    script = f'cd {folder}; "$@" {options} --junitxml=r.xml'
    gate = {"run": ["sh", "-c", script, "-", *PYTEST], "env": QUICK, "reports": "**/r.xml", "baseline": False}
    release.start({"sub/tests/a_test.py": "def test_a(): pass\ndef test_b(): assert 0\n"}, smoke=gate)
    found = release.gate(code=1)
    assert statuses(found, leave_out=()) == {f"{path}::test_a": "passed", f"{path}::test_b": "failed"}
    assert found["cells"][0]["counts"] == {"failed": 1, "passed": 1}


@pytest.mark.parametrize(("second", "status"), [(PASSES, "failed"), (FAILS, "pre-existing")])
def test_a_log_that_cannot_tell_namesakes_apart_is_compared_with_all_of_them(second, status):
    log = "[       OK ] d.ok (0 ms)\n" + "[  FAILED  ] c.t (0 ms)\n" * 2 + "[  PASSED  ] 1 test.\n"
    base = f"<testsuites>{suite('A', OK + FAILS)}{suite('B', second)}</testsuites>"
    assert statuses(evaluated(log, base)) == {"c.t": status}
