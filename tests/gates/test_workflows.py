"""`workflow` gates against the fake GitHub."""

import json
import shlex
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest

from relbranch.gates.runners import jobs
from tests.gates.hosted import (
    DISPATCH,
    FAMILIES,
    WORK_BRANCH,
    HostedRelease,
    job_log,
    job_of,
    verdicts,
    wheels,
)
from tests.gates.support import WAIVER, statuses, verbose_log
from tests.gates.test_triage import JUNIT
from tests.support.github.actions import Job
from tests.support.github.description import ENTERPRISE, assert_conforms
from tests.support.github.state import TOKEN, USER


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 0)


def is_valid_dispatch(hosted, request):
    return request.method == "POST" and hosted.actions.is_enterprise != ("return_run_details" in request.json)


def dispatched(hosted):
    return sorted(run.inputs["family"] for run in hosted.actions.runs)


@pytest.mark.parametrize("is_enterprise", [False, True])
def test_nine_families_are_dispatched_once_each_through_a_kill_and_a_502(hosted, is_enterprise):
    hosted.actions.is_enterprise = is_enterprise
    hosted.set_gates(wheels=wheels(*FAMILIES))

    def dispatch_of(family):
        return lambda request: (
            is_valid_dispatch(hosted, request) and request.json["inputs"]["family"] == family
        )

    hosted.github.fail(dispatch_of(FAMILIES[3]), lambda request: process.kill() or "drop", after=True)
    hosted.github.fail(dispatch_of(FAMILIES[6]), 502, after=True)
    hosted.github.fail(r"/jobs$", 502)
    command = [sys.executable, "-m", "relbranch", "gate", hosted.world.manifest, "--poll=0", *hosted.options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        assert process.wait() == -9
    assert set(verdicts(hosted.gate()).values()) == {"passed"}
    hosted.gate()
    assert dispatched(hosted) == sorted(FAMILIES)
    assert {run.inputs["version"] for run in hosted.actions.runs} == {hosted.head}


def test_enterprise_server_is_asked_for_the_runs_id_only_once(hosted):
    hosted.actions.is_enterprise = True
    hosted.set_gates(wheels=wheels("gfx942", "gfx950"))
    assert hosted.gate()["verdict"] == "passed"
    assert [request.reply.status for request in hosted.github.sent(DISPATCH)] == [422, 204, 204]


def test_more_inputs_than_enterprise_server_takes_are_refused_in_its_words(world, github):
    inputs = {f"key{number}": "${{ commit }}" for number in range(11)}
    workflow = {"on": {"workflow_dispatch": {"inputs": {key: {} for key in inputs}}}}
    hosted = HostedRelease(world, github, {"test.yml": json.dumps(workflow)})
    hosted.actions.is_enterprise = True
    hosted.set_gates(wheels={"workflow": "ci/builder/test.yml", "inputs": inputs})
    assert "No more than 10 properties" in hosted.run(code=3).text
    assert hosted.gate("--offline", code=4)["cells"][0]["tree"] is None


def test_a_dispatch_that_never_arrived_is_sent_again_only_after_a_wait(hosted, monkeypatch):
    hosted.set_gates(wheels=wheels())
    hosted.github.fail(DISPATCH, 502)
    hosted.gate("--no-wait", code=4)
    hosted.gate("--no-wait", code=4)
    assert len(hosted.github.sent(DISPATCH)) == 1
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 0)
    hosted.gate()
    assert dispatched(hosted) == ["gfx942"]


def test_a_refused_dispatch_gives_its_reason_and_leaves_nothing_pending(hosted):
    hosted.set_gates(wheels=wheels())
    hosted.github.tokens[TOKEN] = (USER, ())
    assert "actions=write" in hosted.run(code=3).text
    hosted.github.tokens[TOKEN] = (USER, None)
    hosted.gate("--no-wait")


def test_waiting_is_resumed_and_outlasts_an_outage(hosted):
    hosted.set_gates(wheels=wheels())
    answers = [None, None]
    hosted.actions.jobs_of = lambda run: answers.pop() if answers else [job_of(run)]
    assert hosted.gate("--no-wait", code=4)["verdict"] == "pending"
    hosted.github.fail(lambda request: not answers, 503, times=7)
    assert hosted.gate()["cells"][0]["url"].endswith(f"/runs/{hosted.actions.runs[0].id}")
    assert dispatched(hosted) == ["gfx942"]


class TestTwoDispatchesInOneSecondAndTheOtherIsGreen:
    def start(self, hosted, actor, *, is_enterprise):
        actions = hosted.actions
        actions.is_enterprise, actions.jobs_of = is_enterprise, lambda run: [job_of(run, conv="FAILED")]
        hosted.set_gates(wheels=wheels())

        def rival(request):
            run = actions.start(
                hosted.builder, "test.yml", "main", {"family": "gfx942", "version": "1"}, actor=actor
            )
            run.finish(job_of(run))

        return rival

    @pytest.mark.parametrize(("actor", "is_enterprise"), [(USER, False), ("colleague", True)])
    def test_only_our_own_run_counts(self, hosted, actor, is_enterprise):
        hosted.github.fail(
            partial(is_valid_dispatch, hosted),
            self.start(hosted, actor, is_enterprise=is_enterprise),
            after=True,
        )
        assert statuses(hosted.gate(code=1)) == {"t.py::conv": "failed"}

    def test_two_that_fit_are_refused_until_one_is_adopted(self, hosted):
        hosted.github.fail(
            partial(is_valid_dispatch, hosted), self.start(hosted, USER, is_enterprise=True), after=True
        )
        gate, (ours, other) = hosted.gate(code=1), hosted.actions.runs
        assert gate["verdict"] == "inconclusive"
        assert f"{ours.id} and {other.id} all fit" in gate["reasons"][0]
        assert "no cell is in doubt" in hosted.run("--adopt=1", code=2).text
        pasted = shlex.split(gate["reasons"][0].split("`")[1])[1:]
        (adopted,) = hosted.world.cli(*pasted, "--json", code=1).json["gates"]
        assert statuses(adopted) == {"t.py::conv": "failed"}

    def test_it_is_not_taken_for_ours_when_ours_was_lost(self, hosted):
        rival = self.start(hosted, USER, is_enterprise=False)
        hosted.github.fail(DISPATCH, lambda request: rival(request) or 502)
        gate = hosted.gate(code=1)
        assert (gate["verdict"], gate["tests"]) == ("inconclusive", [])
        assert "shows no sign of our version" in gate["reasons"][0]
        assert statuses(hosted.gate("--again", code=1)) == {"t.py::conv": "failed"}


def test_a_wrong_input_is_refused_before_anything_is_dispatched(hosted):
    cases = [
        ({"inputs": {"version": "1", "pyhton": "3.12"}}, "did you mean `python`?"),
        ({"inputs": {}}, "requires the input 'version'"),
        ({"matrix": {"family": ["gfx942", "gfx9000"]}}, "'family' cannot be 'gfx9000'"),
        ({"matrix": {"famliy": ["gfx942"]}}, "did you mean `family`?"),
        ({"inputs": {"version": "1", "family": "gfx950"}}, "overrides the matrix"),
        ({"inputs": {"version": "1", "verbose": "maybe"}}, "write true or false"),
        ({"inputs": {"version": "1", "shards": "many"}}, "write a number"),
        ({"baseline": {"inputs": {"verison": "1"}}}, "did you mean `version`?"),
        ({"workflow": "ci/builder/push.yml"}, "has no workflow_dispatch trigger"),
        ({"workflow": "ci/builder/absent.yml"}, "there is no .github/workflows/absent.yml of ci/builder"),
    ]
    hosted.set_gates(first=wheels())
    for keys, said in cases:
        hosted.write_gates(first=wheels(), second=wheels(**keys))
        text = hosted.run(code=2).text
        assert said in text
        assert f"--> {hosted.world.manifest}:" in text
    assert not hosted.github.writes


def test_tests_that_passed_on_the_cpu_do_not_pass(hosted):
    logs = {
        "gfx942": {"platform": "rocm"},
        "gfx950": {"platform": None, "before": "INFO: No ROCm wheel installation found"},
        "gfx90a": {"platform": None, "before": "cpu\n[CpuDevice(id=0)]"},
    }
    hosted.actions.jobs_of = lambda run: [job_of(run, **logs[run.inputs["family"]])]
    hosted.set_gates(wheels=wheels(*logs))
    assert verdicts(hosted.gate(code=1)) == {"gfx942": "passed", "gfx950": "inconclusive", "gfx90a": "failed"}


def test_a_test_that_fails_three_runs_in_eight_is_flaky(hosted):
    def jobs_of(run):
        # Eight attempts are made only while it fails, so a second test keeps failing.
        conv = "FAILED max error 0.08" if run.attempt in (1, 4, 6) else "PASSED"
        return [job_of(run, conv=conv, old="FAILED"), *[Job("prepare")] * (run.attempt == 1)]

    hosted.actions.jobs_of = jobs_of
    hosted.set_gates(wheels=wheels(repeat=8, waivers=[{"test": "*::old", **WAIVER}]))
    hosted.github.fail("rerun-failed-jobs", 502, after=True)
    assert "t.py::conv (failed 3 of 8)" in hosted.run(code=1).text
    assert len(hosted.github.sent("rerun-failed-jobs")) == 7
    assert len(hosted.github.sent("^GET /blobs")) == 9


def test_a_failure_that_somebody_reran_until_green_is_flaky(hosted):
    hosted.actions.jobs_of = lambda run: [job_of(run, conv="FAILED" if run.attempt == 1 else "PASSED")]
    hosted.set_gates(wheels=wheels())
    hosted.gate(code=1)
    hosted.actions.runs[0].rerun_failed()
    assert statuses(hosted.gate(code=1)) == {"t.py::conv": "flaky"}


def test_a_failure_before_any_test_is_cured_by_a_rerun(hosted):
    hosted.actions.jobs_of = lambda run: [
        Job("test", "DNS failed", "failure") if run.attempt == 1 else job_of(run)
    ]
    hosted.set_gates(wheels=wheels())
    hosted.gate(code=1)
    hosted.actions.runs[0].rerun_failed()
    assert "before any test" in hosted.gate()["cells"][0]["notes"][0]


def test_an_abort_that_left_no_report_is_a_crash_and_the_rest_is_missing(hosted):
    def jobs_of(run):
        if run.inputs["version"] == "released":
            return [job_of(run, conv="PASSED", later="PASSED")]
        text = "t.py::fine PASSED [ 33%]\nt.py::conv Fatal Python error: Aborted\n"
        return [Job("test", job_log(run.inputs, text), "failure")]

    hosted.actions.jobs_of = jobs_of
    hosted.set_gates(wheels=wheels(baseline={"inputs": {"version": "released"}}))
    assert statuses(hosted.gate(code=1)) == {"t.py::conv": "crashed", "t.py::later": "missing"}


def test_a_failure_that_the_base_has_in_the_same_cell_is_not_the_releases(hosted):
    def jobs_of(run):
        fails = run.inputs["family"] == "gfx942" or run.inputs["version"] == hosted.head
        return [job_of(run, f"test {run.inputs['version']}", old="FAILED" if fails else "PASSED")]

    hosted.actions.jobs_of = jobs_of
    hosted.set_gates(wheels=wheels("gfx942", "gfx950", baseline=True))
    assert verdicts(hosted.gate(code=1)) == {"gfx942": "passed", "gfx950": "failed"}
    assert {run.inputs["version"] for run in hosted.actions.runs} == {hosted.head, hosted.world.base}


def test_saved_logs_serve_as_the_baseline(hosted):
    saved = verbose_log(before="[RocmDevice(id=0)]", fine="PASSED", old="FAILED")
    (hosted.world.manifest.parent / "gfx942.log").write_text(saved)
    hosted.actions.jobs_of = lambda run: [job_of(run, old="FAILED")]
    hosted.set_gates(wheels=wheels(baseline={"logs": "${{ matrix.family }}.log"}))
    assert statuses(hosted.gate()) == {"t.py::old": "pre-existing"}


def test_a_log_that_proves_nothing_is_inconclusive_with_the_cause(hosted):
    cases = [
        (Job("test", None), "its log has expired"),
        (Job("test", "All good!\n"), "no output of pytest"),
        (Job("test", verbose_log()), "no tests ran"),
        (Job("test", "", "cancelled"), "conclusion cancelled"),
        (Job("test", "", "skipped"), "no output of pytest"),
        (
            Job(
                "test", verbose_log(a="FAILED"), "failure", {"Unit tests": "failure", "GPU tests": "skipped"}
            ),
            "the step 'GPU tests' did not run",
        ),
    ]
    hosted.actions.jobs_of = lambda run: [cases[FAMILIES.index(run.inputs["family"])][0]]
    hosted.set_gates(wheels=wheels(*FAMILIES[: len(cases)], waivers=[{"test": "t.py::a", **WAIVER}]))
    for cell, (_, reason) in zip(hosted.gate(code=1)["cells"], cases, strict=True):
        assert (cell["verdict"], reason in " ".join(cell["reasons"])) == ("inconclusive", True), cell


def test_a_waived_failure_that_kept_a_test_job_from_running_is_inconclusive(hosted):
    hosted.actions.jobs_of = lambda run: [job_of(run, old="FAILED"), Job("GPU tests", "", "skipped")]
    hosted.set_gates(wheels=wheels(waivers=[{"test": "*::old", **WAIVER}]))
    assert hosted.gate(code=1)["reasons"] == ["1 failure waived", "GPU tests did not run"]


def test_a_skipped_test_job_of_a_green_run_is_noted(hosted):
    hosted.actions.jobs_of = lambda run: [
        job_of(run),
        Job("GPU tests", "", "skipped"),
        Job("upload", "", "skipped"),
    ]
    hosted.set_gates(wheels=wheels())
    assert hosted.gate()["cells"][0]["notes"] == ["the job GPU tests was skipped"]


def test_a_result_on_github_is_not_renewed_offline(hosted):
    hosted.set_gates(wheels=wheels())
    hosted.gate()
    for option in ("--forget", "--again"):
        assert "cannot be renewed offline" in hosted.run(option, "--offline", code=3).text


def test_a_run_that_could_not_start_is_inconclusive(hosted):
    hosted.actions.jobs_of = lambda run: None
    hosted.set_gates(wheels=wheels())
    hosted.gate("--no-wait", code=4)
    hosted.actions.runs[0].finish(conclusion="startup_failure")
    assert hosted.gate(code=1)["reasons"] == ["the run ended with the conclusion startup_failure"]


def test_a_log_that_could_not_be_downloaded_is_asked_for_again(hosted):
    hosted.set_gates(wheels=wheels())
    hosted.github.fail("^GET /blobs", 500, times=3)
    assert "cannot download" in hosted.gate(code=1)["reasons"][0]
    hosted.github.faults.clear()
    hosted.gate()
    assert dispatched(hosted) == ["gfx942"]


def test_a_gate_that_nothing_ties_to_the_build_is_called_out(hosted):
    hosted.set_gates(wheels=wheels(inputs={"version": "nightly"}))
    outcome = hosted.run("--json", code=1)
    assert "wheels cannot pass: nothing ties this gate" in outcome.err
    assert outcome.json["gates"][0]["verdict"] == "inconclusive"
    hosted.set_gates(
        wheels=wheels(inputs={"version": "nightly"}, untied="The nightly was built from it by hand.")
    )
    assert hosted.gate()["verdict"] == "waived"


def test_a_build_gate_ties_the_test_gate_to_the_code(hosted):
    def jobs_of(run):
        return [Job("build", "OUTPUT version=1.0+abc\n") if run.file == "build.yml" else job_of(run)]

    hosted.actions.jobs_of = jobs_of
    build = {"workflow": "ci/builder/build.yml", "inputs": {"source": "${{ branch }}"}, "tests": False}
    hosted.set_gates(
        build=build | {"outputs": {"version": "^OUTPUT version=(.*)"}},
        wheels=wheels(needs="build", inputs={"version": "${{ needs.build.version }}", "verbose": "True"}),
    )
    assert hosted.gate()["verdict"] == "passed"
    built, tested = (run.inputs for run in hosted.actions.runs)
    assert (built["source"], tested["version"], tested["verbose"]) == (WORK_BRANCH, "1.0+abc", "true")


def test_a_branch_that_moved_during_the_run_proves_nothing(hosted):
    def jobs_of(run):
        hosted.fork.git("update-ref", f"refs/heads/{WORK_BRANCH}", hosted.world.base)
        return [job_of(run)]

    hosted.actions.jobs_of = jobs_of
    hosted.set_gates(wheels=wheels(inputs={"version": "${{ branch }}"}))
    assert "moved after the dispatch" in hosted.gate(code=1)["reasons"][0]
    assert "moved after the dispatch" in hosted.gate(code=1)["reasons"][0]


def test_the_repositorys_own_workflow_runs_on_the_published_branch(hosted):
    hosted.set_gates(publish=False, own={"workflow": "own.yml"})
    assert f"run `relbranch publish {hosted.world.manifest} --repo" in hosted.gate(code=4)["reasons"][0]
    hosted.set_gates(own={"workflow": "own.yml"})
    hosted.gate()
    assert [(run.ref, run.commit) for run in hosted.actions.runs] == [(WORK_BRANCH, hosted.head)]


def test_a_result_outlives_its_run_and_serves_offline(hosted, impatient):
    hosted.set_gates(wheels=wheels())
    hosted.gate()
    hosted.actions.runs.clear()
    hosted.gate()
    hosted.gate("--offline")
    assert len(hosted.github.sent(DISPATCH)) == 1


@pytest.mark.github_spec
def test_the_requests_and_the_fake_conform_to_githubs_description(hosted):
    hosted.actions.jobs_of = lambda run: [
        replace(job_of(run, conv="FAILED"), artifacts={"junit": {"a.xml": JUNIT}})
    ]
    hosted.set_gates(wheels=wheels("gfx942", "gfx950", repeat=2, reports="junit"), ci={"checks": "*"})
    hosted.github.fail(DISPATCH, 502, after=True)
    hosted.checks(WORK_BRANCH, Job("lint", "", "failure"))
    hosted.actions.set_status(hosted.fork, WORK_BRANCH, "jenkins", "success")
    hosted.gate(code=1)
    assert len(assert_conforms(hosted.github)) >= 17


@pytest.mark.github_spec
def test_the_second_request_for_a_dispatch_conforms_to_enterprise_servers_description(hosted):
    hosted.actions.is_enterprise = True
    hosted.set_gates(wheels=wheels())
    hosted.gate()
    hosted.github.requests.remove(hosted.github.sent(DISPATCH)[0])
    assert any("dispatches" in operation for operation in assert_conforms(hosted.github, ENTERPRISE))
