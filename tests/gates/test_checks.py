"""`checks` gates against the fake GitHub."""

import pytest

from relbranch.gates.runners import jobs
from tests.gates.hosted import WORK_BRANCH, verdicts
from tests.gates.support import WAIVER, statuses, verbose_log
from tests.support.github.actions import Job


def suite(name, **outcomes):
    log = verbose_log(fine="PASSED", **outcomes)
    return Job(name, log, "failure" if "FAILED" in log else "success")


def test_four_of_fourteen_pass_and_the_failures_are_sorted_by_gpu_model(hosted):
    hosted.github.largest_page = 5
    checks = [suite(f"[MI250] shard {number}", conv="FAILED no fp8") for number in range(10)]
    checks += [suite(f"[MI300] shard {number}", conv="PASSED") for number in range(4)]
    gate = {"checks": "[${{ matrix.gpu }}] *", "matrix": {"gpu": ["MI250", "MI300"]}}
    hosted.set_gates(ci=gate)
    hosted.checks(WORK_BRANCH, *checks, Job("docs", "", "failure"))
    result = hosted.gate(code=1)
    assert verdicts(result) == {"MI250": "failed", "MI300": "passed"}
    assert [len(group["tests"]) for group in result["cells"][0]["groups"]] == [10]
    waivers = [{"test": "*::conv", "cell": {"gpu": gpu}, **WAIVER} for gpu in ("MI250", "MI300")]
    hosted.set_gates(ci=gate | {"waivers": waivers})
    result = hosted.gate()
    assert (verdicts(result), len(result["unused_waivers"])) == ({"MI250": "waived", "MI300": "passed"}, 1)
    assert len(hosted.github.sent("^GET /blobs")) == 14


def test_a_failure_in_a_test_that_the_release_did_not_affect_is_pre_existing(hosted):
    hosted.set_gates(ci={"checks": "*"})
    hosted.checks("release", suite("mi250", old="FAILED"), suite("mi300", old="PASSED"))
    hosted.checks(WORK_BRANCH, suite("mi250", old="FAILED"), suite("mi300", old="PASSED"), Job("lint"))
    assert statuses(hosted.gate()) == {"t.py::old": "pre-existing"}


def test_a_failure_on_one_gpu_does_not_excuse_the_same_on_another(hosted):
    hosted.set_gates(ci={"checks": "*"})
    hosted.checks("release", suite("mi250", old="FAILED"), suite("mi300", old="PASSED"))
    hosted.checks(WORK_BRANCH, suite("mi250", old="FAILED"), suite("mi300", old="FAILED"))
    tests = {(test["job"], test["status"]) for test in hosted.gate(code=1)["tests"] if test["failures"]}
    assert tests == {("mi250", "pre-existing"), ("mi300", "failed")}


def test_a_check_without_tests_is_not_excused_by_the_base_but_can_be_waived(hosted):
    hosted.set_gates(ci={"checks": "*"})
    for ref in ("release", WORK_BRANCH):
        hosted.actions.set_status(hosted.fork, ref, "jenkins", "pending")
        hosted.actions.set_status(hosted.fork, ref, "jenkins", "error")
    assert statuses(hosted.gate(code=1)) == {"jenkins": "failed"}
    hosted.set_gates(ci={"checks": "*", "waivers": [{"test": "jenkins", **WAIVER}]})
    assert hosted.gate()["verdict"] == "waived"


def test_a_check_that_is_skipped_or_gone_is_no_pass(hosted):
    hosted.set_gates(ci={"checks": "*"})
    hosted.checks(WORK_BRANCH, Job("lint"), Job("gpu", "", "skipped"))
    assert hosted.gate(code=1)["reasons"] == ["gpu: it ended with the conclusion skipped"]
    hosted.checks("release", Job("lint"), Job("docs"))
    assert statuses(hosted.gate(code=1)) == {"docs": "missing"}


def test_two_checks_of_one_name_both_count_unless_one_was_superseded(hosted):
    hosted.set_gates(ci={"checks": "*"})
    hosted.checks(WORK_BRANCH, Job("build", "", "cancelled"))
    hosted.checks(WORK_BRANCH, Job("build"))
    hosted.gate()
    hosted.checks(WORK_BRANCH, Job("test", "", "failure"))
    hosted.checks(WORK_BRANCH, Job("test"))
    assert statuses(hosted.gate(code=1)) == {"test": "failed"}


def test_it_is_pending_until_published_and_until_every_job_of_the_workflow_exists(hosted):
    hosted.set_gates(publish=False, ci={"checks": "gpu*"})
    assert f"run `relbranch publish {hosted.world.manifest} --repo" in hosted.gate(code=4)["reasons"][0]
    hosted.set_gates(ci={"checks": "gpu*"})
    hosted.gate("--no-wait", code=4)
    run = hosted.actions.start(hosted.fork, "own.yml", WORK_BRANCH, event="push")
    run.add(Job("gpu build"))
    hosted.gate("--no-wait", code=4)
    run.finish(suite("gpu test", conv="FAILED"))
    assert statuses(hosted.gate(code=1)) == {"t.py::conv": "failed"}


def test_a_pattern_that_matches_no_check_is_inconclusive(hosted, monkeypatch):
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 0)
    hosted.set_gates(ci={"checks": ["lint", "*AMD*"]})
    hosted.checks(WORK_BRANCH, Job("lint"), Job("NVIDIA"))
    gate = hosted.gate(code=1)
    assert gate["verdict"] == "inconclusive"
    assert "matches *AMD*; it has lint and NVIDIA" in gate["reasons"][0]


def test_the_checks_of_a_pull_request_from_a_fork_are_found_by_their_tree(hosted):
    hosted.set_gates(publish=False, ci={"checks": "*"})
    own = hosted.github.create("engineer/lib", parent=hosted.fork)
    # Another commit with the built tree, as signing makes.
    own.take(hosted.world.repo, "main", WORK_BRANCH)
    pull = hosted.fork.open_pull(WORK_BRANCH, "release", head_repo=own)
    hosted.checks(pull.head, suite("gpu"))
    assert hosted.gate()["verdict"] == "passed"


def test_a_result_carries_over_a_squash_merge_and_not_over_a_new_pick(hosted):
    hosted.set_gates(ci={"checks": "*"})
    hosted.checks(WORK_BRANCH, suite("gpu"))
    hosted.gate()
    hosted.fork.open_pull(WORK_BRANCH, "release").merge("squash", delete_branch=True)
    assert hosted.gate()["verdict"] == "passed"
    hosted.picks.append(hosted.world.repo.commit("More", {"fix": "2\n"}))
    hosted.set_gates(ci={"checks": "*"})
    assert hosted.gate("--no-wait", code=4)["verdict"] == "pending"


def test_a_wildcard_waits_for_a_workflow_that_has_no_matching_check_yet(hosted, monkeypatch):
    hosted.actions.jobs_of = None
    hosted.set_gates(exact={"checks": "GPU quick"}, ci={"checks": "GPU *"})
    hosted.checks(WORK_BRANCH, suite("GPU quick"))
    slow = hosted.actions.start(hosted.fork, "slow.yml", WORK_BRANCH, event="push")
    assert hosted.gate("exact")["verdict"] == "passed"
    assert "slow.yml, which may add checks" in hosted.gate("--no-wait", code=4)["reasons"][0]
    monkeypatch.setenv("GITHUB_RUN_ID", str(slow.id))
    assert hosted.gate("--no-wait")["verdict"] == "passed"


@pytest.mark.parametrize(("command", "code"), [("status", 0), ("release", 1)])
def test_a_check_that_fails_after_the_gate_passed_blocks_the_release(hosted, command, code):
    hosted.set_gates(ci={"checks": "GPU *"})
    hosted.checks(WORK_BRANCH, suite("GPU quick"))
    hosted.gate()
    hosted.checks(WORK_BRANCH, suite("GPU full", conv="FAILED"))
    stages = hosted.world.cli(command, hosted.world.manifest, "--json", *hosted.options, code=code).json[
        "stages"
    ]
    assert [stage["detail"] for stage in stages if stage["name"] == "gated"] == ["ci failed"]


def test_a_cancelled_check_is_not_superseded_by_another_workflow(hosted):
    hosted.set_gates(ci={"checks": "test"})
    hosted.actions.start(hosted.fork, "rocm.yml", WORK_BRANCH, event="push").finish(
        Job("test", "", "cancelled")
    )
    hosted.checks(WORK_BRANCH, suite("test"))
    assert hosted.gate(code=1)["verdict"] == "inconclusive"


def test_status_follows_a_later_workflow_to_its_end_and_outlasts_a_refusal(hosted):
    def status():
        found = hosted.world.cli("status", hosted.world.manifest, "--json", *hosted.options).json
        return next(stage["detail"] for stage in found["stages"] if stage["name"] == "gated"), found[
            "warnings"
        ]

    hosted.actions.jobs_of = None
    hosted.set_gates(ci={"checks": "GPU *"})
    hosted.checks("release", suite("GPU quick"))
    hosted.actions.start(hosted.fork, "nightly.yml", "release", event="schedule")
    hosted.checks(WORK_BRANCH, suite("GPU quick"))
    hosted.gate("--no-wait")
    later = hosted.actions.start(hosted.fork, "label.yml", WORK_BRANCH, event="push")
    assert status()[0] == "ci pending"
    later.finish(Job("label"))
    assert status()[0] == "ci passed"
    hosted.github.fail("check-runs", 403)
    assert "shown as last read" in status()[1][0]


def test_a_fine_grained_token_is_told_what_can_read_checks(hosted, monkeypatch):
    hosted.set_gates(ci={"checks": "*"})
    hosted.fork.private, hosted.github.tokens["github_pat_1"] = True, ("engineer", None)
    monkeypatch.setenv("GH_TOKEN", "github_pat_1")
    text = hosted.run(code=3).text
    assert ("use a classic one" in text, "checks=read" in text) == (True, False)
