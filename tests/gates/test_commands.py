"""`run` gates, through the command line."""

import sys
from pathlib import Path

import pytest

from tests.gates.support import PYTEST, QUICK, WAIVER, gates_yaml, statuses, verbose_log
from tests.pins.consumers import add_consumer, three_files
from tests.support.repos import Executable


def test_a_plain_command_passes_on_its_exit_code_in_a_checkout_of_the_built_commit(release):
    script = Executable(
        '#!/bin/sh\ntest -f new && test "$(git rev-parse HEAD)" = "$1" && git diff --quiet HEAD\n'
    )
    release.start({"build": script}, build={"run": ["./build", "${{ commit }}"]})
    gate = release.gate()
    assert (gate["name"], gate["verdict"], gate["tests"]) == ("build", "passed", [])


def test_a_plain_command_fails_on_its_exit_code_and_its_log_is_kept(release):
    release.start({}, build=release.shell("echo no compiler; exit 3"))
    gate = release.gate(code=1)
    assert (gate["verdict"], gate["reasons"]) == ("failed", ["it ended with exit code 3"])
    assert Path(gate["cells"][0]["logs"][0]).read_text() == "no compiler\n"


def test_a_result_is_kept_by_tree_and_definition(release):
    release.start({}, build=release.shell("true"))
    release.gate()
    # Other commits with the same tree, as after a squash.
    release.world.repo.switch("squashed", release.world.base)
    release.picks = [release.world.repo.commit("Squashed", {"new": "1"})]
    release.set_gates(build=release.shell("true", waivers=[{"test": "x", **WAIVER}]))
    assert release.gate()["unused_waivers"][0]["test"] == "x"
    assert release.runs == 1
    release.set_gates(build=release.shell("true; true"))
    release.gate()
    assert release.runs == 2
    release.picks.append(release.world.repo.commit("More", {"new": "2"}))
    release.set_gates(build=release.shell("true; true"))
    release.gate()
    assert release.runs == 3


def test_no_tests_or_a_cut_log_is_never_a_pass(release):
    cases = [
        ({"run": [*PYTEST, "-k", "nothing"], "env": QUICK}, "pytest found no tests"),
        ({"run": ["cat", "empty.log"]}, "no tests ran"),
        ({"run": ["head", "-n3", "whole.log"]}, "cut short"),
        ({"run": ["printf", "..s."]}, "cut short"),
        ({"run": ["true"], "tests": True}, "no output of pytest"),
        ({"run": ["sh", "-c", "true || pytest -q"]}, "no output of pytest"),
        ({"run": ["cat", "whole.log"], "reports": "out/*.xml"}, "wrote no report at out/*.xml"),
        ({"run": ["true"], "outputs": {"version": "version=(.*)"}}, "no output version"),
        ({"run": ["no-such-program"]}, "cannot start no-such-program"),
    ]
    stale = '<testsuite><testcase name="old"/></testsuite>'
    files = {
        "empty.log": verbose_log(),
        "whole.log": verbose_log(a="PASSED", b="PASSED"),
        "out/old.xml": stale,
    }
    release.start(files, **{f"case{n}": gate | {"baseline": False} for n, (gate, _) in enumerate(cases)})
    for result, (_, reason) in zip(release.world.json("gate", code=1)["gates"], cases, strict=True):
        assert (result["verdict"], reason in result["reasons"][0]) == ("inconclusive", True), result


@pytest.mark.parametrize(
    ("script", "reason"),
    [("cat passing.log; exit 7", "exit code 7, though no test failed"), ("cat failing.log", "1 test failed")],
)
def test_the_exit_code_and_the_log_must_both_say_passed(release, script, reason):
    files = {"passing.log": verbose_log(a="PASSED"), "failing.log": verbose_log(a="PASSED", b="FAILED")}
    release.start(files, smoke=release.shell(script, baseline=False))
    assert reason in release.gate(code=1)["reasons"][0]


def test_tests_are_triaged_against_the_base_which_runs_once(release):
    base = verbose_log(old="FAILED", mended="FAILED", broken="PASSED", dropped="PASSED", fine="PASSED")
    head = verbose_log(old="FAILED", mended="PASSED", broken="FAILED", fine="PASSED")
    release.start({"log": base}, {"log": head}, smoke=release.shell("cat log; exit 1"))
    assert statuses(release.gate(code=1)) == {
        "t.py::old": "pre-existing",
        "t.py::mended": "fixed",
        "t.py::broken": "failed",
        "t.py::dropped": "missing",
    }
    release.picks.append(release.world.repo.commit("Mend", {"log": base}))
    release.picks.append(release.world.repo.commit("Other", {"other": "1"}))
    release.set_gates(smoke=release.shell("cat log; exit 1"))
    assert statuses(release.gate()) == {"t.py::old": "pre-existing", "t.py::mended": "pre-existing"}
    assert release.runs == 3


def test_an_old_failure_does_not_excuse_a_step_that_fails_only_here(release):
    log = verbose_log(old="FAILED", fine="PASSED")
    release.start({"log": log, "code": "0"}, {"code": "1"}, smoke=release.shell("cat log; exit $(cat code)"))
    assert release.gate(code=1)["reasons"] == ["it ended with exit code 1, and on the base with success"]


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("./pytest && ./smoke", "inconclusive"),
        ("./pytest; false", "inconclusive"),
        ("true && ./pytest 2>&1; exit $?", "passed"),
    ],
)
def test_an_old_failure_proves_no_step_after_it(release, script, verdict):
    files = {"log": verbose_log(old="FAILED", fine="PASSED"), "pytest": Executable("cat log; exit 1")}
    release.start(files, {"other": "1"}, smoke=release.shell(script))
    gate = release.gate(code=int(verdict != "passed"))
    assert gate["verdict"] == verdict
    assert "unproved" in str(gate["reasons"] or gate["cells"][0]["notes"])


def test_a_script_that_stops_running_tests_is_caught_by_the_bases_stored_result(release):
    release.start({"log": verbose_log(a="PASSED")}, smoke=release.shell("cat log"))
    release.gate()
    release.picks.append(release.world.repo.commit("Run nothing", {"log": "Nothing to do.\n"}))
    release.set_gates(smoke=release.shell("cat log"))
    assert statuses(release.gate(code=1)) == {"t.py::a": "missing"}


def test_a_script_that_the_base_lacks_leaves_no_baseline_and_nothing_pending(release):
    files = {"log": verbose_log(a="PASSED"), "test": Executable("#!/bin/sh\ncat log\n")}
    release.start({}, files, smoke={"run": ["./test"]})
    assert "there is no baseline: cannot start ./test" in release.gate()["cells"][0]["notes"][0]
    assert "| `smoke` | passed (1 passed) |" in release.world.run("describe").out


def test_a_gate_runs_on_the_consumers_pin(release):
    world = release.world
    world.start({"README": "A library.\n"})
    pick = world.repo.commit("Fix", {"fix": "1"})
    add_consumer(world, three_files(), pick)
    check = (
        "grep ${{ commit }} third_party/lib/revision.bzl && test $(git rev-parse HEAD) = ${{ pin.commit }}"
    )
    with world.manifest.open("a") as manifest:
        manifest.write(gates_yaml(app=release.shell(check, consumer="app")))
    world.run("build")
    assert f"run `relbranch pin {release.world.manifest} --repo" in release.gate(code=4)["reasons"][0]
    world.run("pin")
    assert release.gate()["verdict"] == "passed"


def test_the_test_plan_has_a_table_and_every_waiver_and_flake(release):
    failing, passing = (verbose_log(**{"conv[a|b]": word, "fine": "PASSED"}) for word in ("FAILED", "PASSED"))
    script = f"echo '[RocmDevice(id=0)]'; test $(wc -l < '{release.diary}') = 1 && cat failing || cat passing"
    waivers = [{"test": "*conv*", "reason": "Fixes #12, says @someone.", "link": WAIVER["link"]}]
    smoke = release.shell(script, matrix={"gpu": ["mi250", "mi300"]}, device="rocm", repeat=2, baseline=False)
    release.start(
        {"failing": failing, "passing": passing}, smoke=smoke | {"waivers": waivers}, later={"run": "true"}
    )
    release.gate("smoke")
    assert release.world.run("describe").out.partition("## Test Plan\n\n")[2].splitlines() == [
        "| Gate | `mi250` | `mi300` | Result |",
        "| --- | --- | --- | --- |",
        "| `smoke` | waived (1 waived, 1 passed) | passed (2 passed) |  |",
        "| `later` |  |  | pending |",
        "",
        "- `smoke` showed its device in 2 of 2 cells: `[RocmDevice(id=0)]`.",
        "- `smoke` on `mi250`, waived ([tracking issue](https://example.com/issues/1)): "
        "`t.py::conv[a|b]` (failed 1 of 2). Fixes `#12`, says `@someone`.",
    ]
    assert release.runs == 3


def test_an_old_failure_does_not_excuse_another_exit_code(release):
    files = {"log": verbose_log(old="FAILED", fine="PASSED"), "code": "1"}
    release.start(files, {"code": "139"}, smoke=release.shell("cat log; exit $(cat code)"))
    assert "exit code 139, and on the base with exit code 1" in release.gate(code=1)["reasons"][0]


def test_a_release_with_no_changes_is_not_its_own_baseline(release):
    release.start({"log": verbose_log(a="FAILED", b="PASSED")}, {}, smoke=release.shell("cat log; exit 1"))
    assert statuses(release.gate(code=1)) == {"t.py::a": "failed"}


def test_a_flaky_test_is_rerun_alone_and_is_never_a_pass(release):
    suite = (
        f"def note(name):\n    with open({str(release.diary)!r}, 'a+') as file:\n"
        "        file.write(name + '\\n'); file.seek(0); return file.read().count(name)\n"
        "def test_conv(): assert note('first') not in (1, 3), 'max error 0.08'\n"
        "def test_conv_other(): note('second')\n"
    )
    gate = {"run": [*PYTEST, "-q", "tests"], "env": QUICK, "repeat": 3, "baseline": False}
    release.start({"tests/a_test.py": suite}, smoke=gate)
    (test,) = release.gate(code=1)["tests"]
    assert (test["id"], test["status"]) == ("tests/a_test.py::test_conv", "flaky")
    assert release.diary.read_text().count("second") == 1
    assert "tests/a_test.py::test_conv (failed 2 of 3)" in release.world.run("gate", code=1).text
    release.set_gates(smoke=gate | {"waivers": [{"test": "*::test_conv", **WAIVER}]})
    assert release.gate()["verdict"] == "waived"
    assert release.runs == 4


def test_a_rerun_command_gets_the_test_as_one_argument(release):
    log = verbose_log(**{"t[a; $(false)]": "FAILED", "fine": "PASSED"})
    rerun = ["sh", "-c", f"echo \"$1\" >> '{release.diary}'; cat log", "-", "${{ test }}"]
    release.start({"log": log}, smoke={"run": ["cat", "log"], "rerun": rerun, "repeat": 3, "baseline": False})
    test = release.gate(code=1)["tests"][0]
    assert (test["status"], test["failures"], test["runs"]) == ("failed", 3, 3)
    assert release.diary.read_text() == "t.py::t[a; $(false)]\n" * 2


def test_a_pass_from_bazels_cache_is_not_counted_as_another_run(release):
    result = "//gpu:conv  {} in 1.0s\\nExecuted 1 out of 1 test: {}.\\n"
    failed, passed = result.format("FAILED", "1 fails locally"), result.format("PASSED", "1 test passes")
    script = f"test $(wc -l < '{release.diary}') = 1 && printf '{failed}' || printf '{passed}'"
    release.start({}, smoke=release.shell(script, repeat=8, baseline=False))
    (test,) = release.gate(code=1)["tests"]
    assert (test["status"], test["failures"], test["runs"]) == ("flaky", 1, 2)


def test_running_again_does_not_hide_a_failure_unless_it_is_forgotten(release):
    release.start({}, build=release.shell(f"test $(wc -l < '{release.diary}') -gt 1"))
    release.gate(code=1)
    assert statuses(release.gate("--again", code=1)) == {"build": "flaky"}
    assert release.gate("--forget")["verdict"] == "passed"
    assert release.runs == 3


def test_reports_name_the_tests_that_a_quiet_log_does_not(release):
    suite = "class TestConv:\n    def test_a(self): pass\n    def test_b(self): assert 0\n"
    gate = {
        "run": [*PYTEST, "-q", "--junitxml=out/r.xml"],
        "env": QUICK,
        "reports": "**/*.xml",
        "baseline": False,
    }
    release.start({"tests/a_test.py": suite}, smoke=gate)
    result = release.gate(code=1)
    expected = {"tests/a_test.py::TestConv::test_a": "passed", "tests/a_test.py::TestConv::test_b": "failed"}
    assert statuses(result, leave_out=()) == expected
    assert result["cells"][0]["counts"] == {"failed": 1, "passed": 1}


def test_a_gate_gets_the_outputs_and_files_of_the_cell_that_it_needs(release):
    matrix = {"gpu": ["mi300", "mi350"]}
    build = 'echo "version=1.0+${{ matrix.gpu }}"; cp new "${{ artifacts }}/wheel"'
    check = 'test "$V" = "1.0+${{ matrix.gpu }}" && test -f "${{ needs.build.artifacts }}/wheel"'
    release.start(
        {},
        smoke=release.shell(check, needs="build", matrix=matrix, env={"V": "${{ needs.build.version }}"}),
        build=release.shell(build, matrix=matrix, outputs={"version": r"^version=(\S+)"}),
        other=release.shell("false"),
    )
    assert [gate["name"] for gate in release.world.json("gate", "smoke")["gates"]] == ["build", "smoke"]
    assert release.runs == 4
    assert "did you mean `smoke`" in release.world.run("gate", "smok", code=2).text


def test_a_gate_is_not_run_after_one_it_needs_has_failed(release):
    release.start({}, build=release.shell("false"), smoke=release.shell("true", needs="build"))
    assert release.gate(code=1)["reasons"] == ["not run: it needs build, whose verdict is failed"]
    assert release.runs == 1


def test_a_waiver_covers_only_its_cell(release):
    waivers = [{"test": "t.py::conv[*]", "cell": {"gpu": "mi2*"}, **WAIVER}]
    gate = release.shell(
        "cat log; exit 1", matrix={"gpu": ["mi250", "mi300"]}, waivers=waivers, baseline=False
    )
    release.start({"log": verbose_log(**{"conv[f16]": "FAILED", "fine": "PASSED"})}, smoke=gate)
    assert [cell["verdict"] for cell in release.gate(code=1)["cells"]] == ["waived", "failed"]


def test_a_declared_device_needs_evidence(release):
    cases = [
        ("[RocmDevice(id=0)]", {}, "passed"),
        ("", {}, "inconclusive"),
        ("[CpuDevice(id=0)]", {}, "failed"),
        ("", {"env": {"JAX_PLATFORMS": "rocm"}}, "passed"),
        ("", {"env": {"JAX_PLATFORMS": "cpu"}}, "failed"),
        ("", {"env": {"JAX_PLATFORMS": "rocm"}, "run": ["env", "-i", "cat", "log"]}, "inconclusive"),
        (
            "",
            {"env": {"JAX_PLATFORMS": "rocm"}, "run": [sys.executable, "-S", "in_docker.py"]},
            "inconclusive",
        ),
        ("Name: gfx942", {"device": {"evidence": "Name: +${{ matrix.gpu }}"}}, "passed"),
        ("Name: gfx90a", {"device": {"evidence": "Name: +${{ matrix.gpu }}"}}, "inconclusive"),
    ]
    gate = {"run": [sys.executable, "-S", "-X", "utf8", "gpu_test.py"], "device": "rocm", "baseline": False}
    gates = {
        f"case{number}": gate
        | keys
        | {"matrix": {"gpu": "gfx942"}, "env": keys.get("env", {}) | {"SHOWN": printed}}
        for number, (printed, keys, _) in enumerate(cases)
    }
    script = "import os; print(os.environ['SHOWN']); print(open('log').read())"
    release.start({"log": verbose_log(a="PASSED"), "gpu_test.py": script, "in_docker.py": script}, **gates)
    found = release.world.json("gate", code=1)["gates"]
    assert [each["verdict"] for each in found] == [verdict for _, _, verdict in cases]


def test_a_pause_that_cannot_be_slept_is_refused(release):
    release.start({})
    assert "--poll cannot be inf" in release.world.run("gate", "--poll=inf", code=2).text


def test_the_whole_command_serves_where_the_rerun_cannot_start(release):
    gate = release.shell("cat log", rerun=["./absent", "${{ test }}"], repeat=2, baseline=False)
    release.start({"log": verbose_log(a="FAILED")}, smoke=gate)
    assert "cannot start ./absent" in release.world.run("gate", code=1).text
    assert (release.gate(code=1)["tests"][0]["failures"], release.runs) == (2, 2)


def test_a_pass_does_not_outlive_the_files_that_it_tested(release):
    (source := release.world.folder / "source").write_text("good")
    release.start(
        {},
        build={"run": ["cp", str(source), "${{ artifacts }}/wheel"]},
        smoke=release.shell('grep good "${{ needs.build.artifacts }}/wheel"', needs="build"),
    )
    release.gate()
    release.gate()
    assert release.runs == 1
    source.write_text("bad")
    release.gate("build", "--forget")
    assert "| `smoke` | pending |" in release.world.run("describe").out
    assert release.gate(code=1)["verdict"] == "failed"
    release.gate("build", "--forget")
    assert "| `smoke` | **failed**" in release.world.run("describe").out


@pytest.mark.parametrize(("code", "verdict"), [(1, "waived"), (139, "failed")])
def test_a_waiver_excuses_only_an_exit_code_that_its_test_can_cause(release, code, verdict):
    gate = release.shell(f"cat log; exit {code}", waivers=[{"test": "*::fp8", **WAIVER}], baseline=False)
    release.start({"log": verbose_log(fp8="FAILED", fine="PASSED")}, smoke=gate)
    assert release.gate(code=verdict == "failed")["verdict"] == verdict
    said = "any step after them is unproved" if code == 1 else "139, which failing tests do not explain"
    assert said in release.world.run("describe").out


def test_a_gate_that_reads_no_tests_does_not_say_that_none_failed(release):
    release.start({"log": verbose_log(a="FAILED")}, build=release.shell("cat log; exit 1", tests=False))
    assert release.gate(code=1)["reasons"] == ["it ended with exit code 1"]


def test_gates_on_github_are_pending_offline_while_the_others_run(release):
    release.start({}, ci={"checks": "*"}, wheels={"workflow": "a/b/test.yml"}, build=release.shell("true"))
    gates = release.world.json("gate", code=4)["gates"]
    assert [gate["verdict"] for gate in gates] == ["pending", "pending", "passed"]
