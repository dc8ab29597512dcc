"""When the base's results, and those of earlier attempts, may be believed."""

import pytest

from tests.gates.hosted import WORK_BRANCH, job_of, wheels
from tests.gates.support import statuses, verbose_log
from tests.support.github.actions import Job

ON_GPU = "[RocmDevice(id=0)]"


@pytest.mark.parametrize(
    ("printed", "status"), [(ON_GPU, "pre-existing"), ("", "failed"), ("[CpuDevice(id=0)]", "failed")]
)
def test_only_a_base_on_the_device_excuses_a_failure(release, triage, printed, status):
    base = verbose_log(before=printed, dot="FAILED no GPU", fine="PASSED")
    head = verbose_log(before=ON_GPU, dot="FAILED wrong numbers", fine="PASSED")
    release.start({"log": base}, {"log": head}, smoke=release.shell("cat log", device="rocm"))
    assert statuses(release.gate(code=status == "failed")) == {"t.py::dot": status}
    assert statuses(triage(head, base=[base], options=["--device=rocm"])) == {"t.py::dot": status}


def test_a_base_on_the_cpu_cannot_show_what_is_missing(triage):
    base, head = (verbose_log(before=printed, a="PASSED") for printed in ("[CpuDevice(id=0)]", ON_GPU))
    result = triage(head, base=[base], options=["--device=rocm"])
    assert result["verdict"] == "inconclusive"
    assert result["reasons"][0].startswith("the baseline is of no use: a sign of CPU fallback")


@pytest.mark.parametrize(
    ("text", "cause"), [("<html>Sign in</html>\n", "not recognised"), (None, "cannot read")]
)
def test_a_saved_baseline_that_cannot_be_read_is_inconclusive(release, text, cause):
    if text:
        (release.world.manifest.parent / "old.log").write_text(text)
    release.start(
        {"log": verbose_log(a="PASSED")}, smoke=release.shell("cat log", baseline={"logs": "old.log"})
    )
    gate = release.gate(code=1)
    assert (gate["verdict"], cause in gate["reasons"][0]) == ("inconclusive", True)


def test_an_expired_log_of_the_base_is_inconclusive(hosted):
    hosted.set_gates(ci={"checks": "gpu"})
    hosted.checks("release", Job("gpu", None))
    hosted.checks(WORK_BRANCH, Job("gpu", verbose_log(a="PASSED")))
    text = hosted.run(code=1).text
    assert "the baseline is of no use: its log has expired" in text
    assert "`baseline: false`" in text
    hosted.set_gates(ci={"checks": "gpu", "baseline": False})
    assert hosted.gate()["verdict"] == "passed"


def test_a_release_may_cure_a_crash_of_the_base_and_the_reviewer_is_told(release):
    base, head = "t.py::a Fatal Python error: Aborted\n", verbose_log(a="PASSED", b="PASSED")
    release.start({"log": base}, {"log": head}, smoke=release.shell("cat log"))
    assert statuses(release.gate()) == {"t.py::a": "fixed"}
    assert "note: the base's results are not whole" in release.world.run("describe").out


@pytest.mark.parametrize("uses_files", [False, True])
@pytest.mark.parametrize("outcome", ["FAILED", "PASSED"])
def test_failing_tests_of_a_needed_gate_on_the_base(release, uses_files, outcome):
    base = {"unit": verbose_log(old="FAILED", fine="PASSED"), "log": verbose_log(a="PASSED", b="PASSED")}
    head = {"unit": verbose_log(old=outcome, fine="PASSED"), "log": verbose_log(a="PASSED")}
    script = "cat log" + " # ${{ needs.unit.artifacts }}" * uses_files
    release.start(
        base, head, unit=release.shell("cat unit"), gpu=release.shell(script, needs="unit", baseline=True)
    )
    gate = release.gate(code=1)
    if uses_files and outcome == "PASSED":
        assert gate["reasons"] == ["there is no baseline: not run: it needs unit, whose verdict is failed"]
    else:
        assert statuses(gate) == {"t.py::b": "missing"}


def test_a_pass_on_the_cpu_does_not_stand_in_for_a_test_that_the_gpu_skips(hosted):
    (hosted.world.manifest.parent / "old.log").write_text(verbose_log(fine="PASSED", conv="PASSED"))
    hosted.actions.jobs_of = lambda run: [job_of(run, platform="cpu", conv="PASSED")]
    hosted.set_gates(wheels=wheels(baseline={"logs": "old.log"}))
    hosted.gate(code=1)
    hosted.actions.jobs_of = lambda run: [job_of(run, conv="SKIPPED")]
    assert statuses(hosted.gate("--again", code=1)) == {"t.py::conv": "missing"}
    hosted.actions.jobs_of = lambda run: [job_of(run)]
    assert statuses(hosted.gate("--again", code=1)) == {"t.py::conv": "missing"}


def test_an_expired_log_of_a_job_without_tests_is_only_noted(hosted):
    hosted.set_gates(ci={"checks": "*"})
    hosted.checks("release", Job("lint", None))
    hosted.checks(WORK_BRANCH, Job("lint"))
    assert "expired" in hosted.gate()["cells"][0]["notes"][0]


def test_a_subtest_is_the_same_in_another_checkout(release):
    log = "t.py::fine PASSED\nt.py::a SUBFAILED(path='%s/x')\n1 failed, 1 passed in 1s\n"
    release.start({}, smoke=release.shell(f'printf "{log}" "$PWD"'))
    assert statuses(release.gate()) == {"t.py::a": "pre-existing"}
