"""The JUnit reports in a workflow run's artifacts."""

import pytest

from relbranch.gates.runners import jobs
from tests.gates.hosted import wheels
from tests.gates.support import statuses, verbose_log
from tests.gates.test_junit import FAILS, OK, PASSES, suite
from tests.support.github.actions import Job

PASSING = {"out/a.xml": suite("s", OK)}


def gate(**keys):
    return {key: value for key, value in wheels(**keys).items() if key != "device"}


def test_each_job_gets_the_reports_that_it_uploaded(hosted):
    def jobs_of(run):
        is_release = run.inputs["version"] == hosted.head
        for name, fails in (("mi250", True), ("mi300", is_release)):
            files = {"out/a.xml": suite("s", OK + (FAILS if fails else PASSES)), "out/a.log": "text"}
            yield Job(
                name,
                "No runner's output.\n",
                "failure" if fails else "success",
                artifacts={f"junit-{name}": files},
            )
        yield Job("build", artifacts={"wheels": {"pom.xml": ""}})

    hosted.actions.jobs_of = jobs_of
    hosted.set_gates(wheels=gate(reports="junit-*/**/*.xml", baseline=True))
    tests = {
        (test["job"], test["id"], test["status"]) for test in hosted.gate(code=1)["tests"] if test["failures"]
    }
    assert tests == {("mi250", "c.t", "pre-existing"), ("mi300", "c.t", "failed")}
    hosted.gate(code=1)
    assert len(hosted.github.sent("^GET /blobs/artifacts")) == 4


def test_the_report_of_each_attempt_counts(hosted):
    def jobs_of(run):
        test, conclusion = (FAILS, "failure") if run.attempt == 1 else (PASSES, "success")
        return [Job("test", "", conclusion, artifacts={"junit": {"a.xml": suite("s", OK + test)}})]

    hosted.actions.jobs_of = jobs_of
    hosted.set_gates(wheels=gate(reports="junit", repeat=2))
    assert statuses(hosted.gate(code=1)) == {"c.t": "flaky"}


@pytest.mark.parametrize(("others", "job"), [([], "test"), ([Job("lint")], "artifact junit")])
def test_a_report_that_no_log_claims_counts_too(hosted, others, job):
    upload = Job("test", artifacts={"junit": {"a.xml": suite("s", FAILS)}}, names_artifacts=False)
    hosted.actions.jobs_of = lambda run: [upload, *others]
    hosted.set_gates(wheels=gate(reports="junit"))
    assert [(test["job"], test["status"]) for test in hosted.gate(code=1)["tests"]] == [(job, "failed")]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a.txt": ""}, "the run uploaded no report at junit"),
        ({"a.xml": "<html/>"}, "junit/a.xml is not a JUnit report"),
        (None, "the artifact junit has expired"),
        (b"PK\x03\x04", "cannot unpack the artifact junit"),
        (b"<html>", "junit is not a JUnit report"),
        ({"a.xml": suite("s", OK + " " * 2**21)}, "larger than the limit of 1 MiB"),
    ],
)
def test_a_report_that_cannot_be_had_is_inconclusive(hosted, monkeypatch, files, reason):
    monkeypatch.setattr(jobs, "MAX_ARTIFACT_BYTES", 2**20)
    hosted.actions.jobs_of = lambda run: [Job("test", artifacts={"junit": files, "more": PASSING})]
    hosted.set_gates(wheels=gate(reports=["junit", "more"]))
    found = hosted.gate(code=1)
    assert (found["verdict"], reason in found["reasons"][0]) == ("inconclusive", True)


FAILING = {"a.xml": suite("s", OK + FAILS)}


@pytest.mark.parametrize("loss", ["expired", "deleted", "overwritten", "its log", "on Enterprise Server"])
@pytest.mark.parametrize("first", ["failure", "success"])
def test_a_later_attempt_does_not_make_up_for_a_lost_report(hosted, first, loss):
    hosted.actions.is_enterprise = loss == "on Enterprise Server"

    def jobs_of(run):
        run.add(
            Job(
                "test",
                f"{hosted.head} gfx942\n",
                first,
                artifacts={"junit": None if loss == "expired" else FAILING},
            )
        )
        if loss == "deleted":
            run.delete_artifacts("junit")
        elif loss == "its log":
            run.jobs[0].log = None
        run.attempt += 1
        return [Job("test", artifacts={"junit": PASSING}, overwrites=loss == "overwritten")]

    hosted.actions.jobs_of = jobs_of
    hosted.set_gates(wheels=gate(reports="junit"))
    found = hosted.gate(code=1)
    assert found["verdict"] == ("failed" if first == "failure" else "inconclusive")
    assert "in an earlier attempt" in found["reasons"][-1]


def test_a_shard_whose_report_is_no_longer_listed_is_inconclusive(hosted):
    def jobs_of(run):
        run.add(Job("unit", artifacts={"junit-1": PASSING}), Job("gpu", artifacts={"junit-2": FAILING}))
        run.delete_artifacts("junit-2")
        return []

    hosted.actions.jobs_of = jobs_of
    hosted.set_gates(wheels=gate(reports="junit-*"))
    assert hosted.gate(code=1)["reasons"] == [
        "gpu: the artifact junit-2 has expired, or was deleted or replaced"
    ]


STEPS = {"Test": "success", "Upload the report": "success"}


@pytest.mark.parametrize(
    ("other", "passes"),
    [
        (Job("gpu", artifacts={"junit-2": {}}), False),
        (Job("gpu", "##[warning]No files were found with the provided path: out.\n"), False),
        (Job("test (2, linux)"), False),
        (Job("on Windows", steps=STEPS), False),
        (Job("test (docs)", steps=dict.fromkeys(STEPS, "skipped")), True),
        (Job("test (2)", verbose_log(fine="PASSED")), True),
        (Job("build", artifacts={"crash-dumps": {}}), True),
    ],
)
def test_a_green_job_that_should_have_reported_is_inconclusive(hosted, other, passes):
    hosted.actions.jobs_of = lambda run: [Job("test (1)", steps=STEPS, artifacts={"junit-1": PASSING}), other]
    hosted.set_gates(wheels=gate(reports="junit-*"))
    reasons = hosted.gate(code=0 if passes else 1)["reasons"]
    assert reasons == ([] if passes else [f"{other.name} showed no test and uploaded no report"])


def test_an_artifact_that_is_no_archive_is_one_report(hosted):
    files = {"junit-1.xml": FAILING["a.xml"].encode(), "junit-1.log": b"text"}
    hosted.actions.jobs_of = lambda run: [Job("test", artifacts=files)]
    hosted.set_gates(wheels=gate(reports="junit-*"))
    found = hosted.gate(code=1)
    assert (statuses(found), found["reasons"]) == ({"c.t": "failed"}, ["1 test failed"])


@pytest.mark.parametrize(("step", "verdict"), [("Run the tests", "failed"), ("Download", "passed")])
def test_a_runner_that_died_before_its_report_is_no_failure_of_the_set_up(hosted, step, verdict):
    def jobs_of(run):
        run.add(Job("test", "", "failure", {step: "failure"}, artifacts={"junit": {}}))
        run.attempt += 1
        return [Job("test", artifacts={"junit": PASSING})]

    hosted.actions.jobs_of = jobs_of
    hosted.set_gates(wheels=gate(reports="junit"))
    assert hosted.gate(code=None)["verdict"] == verdict
