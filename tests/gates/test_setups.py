"""A set-up that failed on the base, and is mended, has lost no test."""

import pytest

from tests.gates.support import evaluated, pytest_log, statuses


def report(*tests):
    """The suite app/db with these tests, each a class, a name and whether it fails, beside a sound suite."""
    cases = "".join(
        f"<testcase classname='{group}' name='{name}'>{'<failure/>' * fails}</testcase>"
        for group, name, fails in tests
    )
    sound = "<testsuite name='web'><testcase classname='web' name='TestGet'/></testsuite>"
    return f"<testsuites>{sound}<testsuite name='app/db'>{cases}</testsuite></testsuites>"


@pytest.mark.parametrize(
    ("group", "name"),
    [
        ("", "TestMain"),
        ("app/db", "TestMain"),
        ("app/db", "[build failed]"),
        ("app/db", "initializationError"),
        ("app/db", "app/db"),
        ("app/db", ""),
        ("", 'db "before all" hook for "opens"'),
    ],
)
def test_it_is_fixed_only_if_the_tests_behind_it_run(group, name):
    broken, sound = report((group, name, True)), report(("app/db", "TestOpen", False))
    mended = evaluated(sound, broken)
    assert (mended["verdict"], list(statuses(mended).values())) == ("passed", ["fixed"])
    assert evaluated(broken, sound)["verdict"] == "failed"
    assert list(statuses(evaluated(report(), broken)).values()) == ["missing"]


def test_a_failing_test_that_was_deleted_is_still_missing():
    kept = ("db", "TestOpen", False)
    found = evaluated(report(kept), report(kept, ("db", "TestMainLoop", True)))
    assert statuses(found) == {"db.TestMainLoop": "missing"}


@pytest.mark.parametrize("reading", ["log", "report"])
def test_a_module_that_pytest_can_import_again(tmp_path, reading):
    (tmp_path / "b_test.py").write_text("def test_b(): pass\n")

    def run(source):
        log = pytest_log(tmp_path, source, "-v", "--continue-on-collection-errors", "--junit-xml=r.xml")
        return log if reading == "log" else (tmp_path / "r.xml").read_text()

    broken = run("import nothing_of_that_name")
    assert evaluated(run("def test_a(): pass"), broken)["verdict"] == "passed"
    assert evaluated(run(""), broken)["verdict"] == "failed"
