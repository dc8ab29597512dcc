"""The JUnit reports in a workflow run's artifacts."""

import pytest

from relbranch.gates.runners import jobs
from tests.gates.hosted import wheels
from tests.gates.support import statuses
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
        (b"<html>", "cannot unpack the artifact junit"),
        ({"a.xml": suite("s", OK + " " * 2**21)}, "larger than the limit of 1 MiB"),
    ],
)
def test_a_report_that_cannot_be_had_is_inconclusive(hosted, monkeypatch, files, reason):
    monkeypatch.setattr(jobs, "MAX_ARTIFACT_BYTES", 2**20)
    hosted.actions.jobs_of = lambda run: [Job("test", artifacts={"junit": files, "more": PASSING})]
    hosted.set_gates(wheels=gate(reports=["junit", "more"]))
    found = hosted.gate(code=1)
    assert (found["verdict"], reason in found["reasons"][0]) == ("inconclusive", True)
