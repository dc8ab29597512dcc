"""`backport --publish`, and the labels and the comment that the action uses."""

import os
import re
import shlex
import shutil
import signal

import pytest

from tests.support.github.backports import BRANCHES, BackportSite
from tests.support.github.description import DOTCOM, ENTERPRISE, assert_conforms
from tests.support.repos import numbered

BY_LABEL = ("--label-prefix", "backport ", "--comment")


@pytest.fixture
def site(github, tmp_path, cli):
    return BackportSite(github, tmp_path, cli)


def steps(branches):
    return [[step["kind"] for step in each["publication"]["steps"]] for each in branches.values()]


def on_a_new_machine(site, home):
    for folder in ("cache", "state"):
        shutil.rmtree(home / folder)
    site.new_clone()
    site.github.requests.clear()


def test_three_pull_requests_open_once_through_a_kill_and_a_502(site, github, sealed):
    """The twin of openxla/xla#39925 on three of ROCm's branches."""
    github.fail("POST .*/pulls$", lambda _: os.killpg(process.pid, signal.SIGKILL) or "drop", after=True)
    process = site.start("--to", "release-*", "--publish")
    assert (process.finish()[0], len(site.opened)) == (-signal.SIGKILL, 1)

    github.fail("POST .*/pulls$", 502, after=True)
    github.fail("POST .*/pulls$", 502)
    rows = list(site.publish(code=3).values())
    assert [each["ok"] for each in rows] == [True, True, False] and "502" in rows[2]["error"]["message"]

    assert steps(site.publish()) == [["update"], ["update"], ["open"]]
    site.assert_three_linked_pulls()
    on_a_new_machine(site, sealed)
    assert steps(site.publish()) == [[]] * 3
    assert not github.writes


def test_a_rerun_leaves_alone_what_people_did_meanwhile(site, github, sealed):
    site.publish()
    merged, amended, closed = site.opened
    merged.merge("squash")
    site.push(amended.base, {"g": "moves on\n"})
    theirs = site.push(amended.branch, {"h": "a fix from review\n"})
    closed.close()
    on_a_new_machine(site, sealed)

    first, second, third = site.publish(code=1).values()

    assert first["publication"]["state"] == "empty"
    assert (second["publication"]["steps"], second["publication"]["warnings"]) == ([], [])
    assert "closed unmerged" in third["error"]["message"]
    assert not github.writes
    _, second, third = site.publish("--force", code=1).values()
    assert theirs[:10] in second["error"]["message"] and amended.head == theirs
    assert third["publication"]["pull_request"]["number"] == site.opened[3].number


def test_force_moves_a_pull_request_to_the_branchs_new_tip(site):
    site.publish(to=BRANCHES[0])
    tip = site.push(BRANCHES[0], {"g": "moves on\n"})
    assert steps(site.publish("--force", to=BRANCHES[0])) == [["rewrite", "update"]]
    assert site.lib.rev(f"{site.opened[0].head}^") == tip


def test_a_run_for_fewer_branches_keeps_the_links(site):
    site.publish(to="release-1.[12]")
    assert steps(site.publish(to=BRANCHES[0])) == [[]]


def test_with_a_personal_fork_as_origin_the_work_branch_goes_there(site, github):
    mine = github.create("me/lib", parent=site.lib)
    mine.git("branch", "-D", *BRANCHES)
    site.new_clone(mine)
    site.clone.git("remote", "add", "upstream", site.lib.url)
    site.publish(to=BRANCHES[0])
    (pull,) = site.opened
    assert (pull.head_repo, site.lib.tip(pull.branch)) == (mine, None)


def test_labels_choose_the_branches_and_the_source_is_told_how_to_go_on(site, github):
    site.source_pull.labels = ["bug", "backport 1.1", "Backport 1.2", "backport *"]
    site.push(BRANCHES[1], {"f": numbered(l5="in the way")})

    for _ in range(2):
        rows = site.publish(*BY_LABEL, to="release-{label}", code=2)

    assert {name: each["ok"] for name, each in rows.items()} == {
        "release-1.1": True,
        "release-1.2": False,
        "release-[*]": False,
    }
    (comment,) = site.source_pull.comments
    assert f"| `release-1.1` | See [pull request 6]({site.url(site.opened[0])}). |" in comment
    assert "| `release-1.2` | **Conflict** in `f`. |" in comment

    command = [*shlex.split(re.search("`relbranch (.*?)`", comment)[1]), "--repo", site.clone, *site.options]
    manifest = site.cli(*command, "--json", code=1).json["branches"]["release-1.2"]["manifest"]
    where = ["--repo", site.clone, *site.options]
    folder = site.cli("resolve", manifest, "--json", *where).json["worktree"]
    (site.folder / folder / "f").write_text(numbered(l5="both"))
    site.cli("resolve", manifest, "--continue", *where)
    assert "a person must merge it" in site.cli(*command, "--auto-merge").text
    assert [bool(pull.auto_merge) for pull in site.opened] == [False, False]
    assert [pull.base for pull in site.opened] == list(BRANCHES[:2])
    assert "**Resolved:** it conflicted in `f`" in site.opened[1].body


def test_labels_of_an_unmerged_pull_request_are_not_followed_and_no_label_asks_nothing(site, github):
    assert site.publish(*BY_LABEL, to="release-{label}") == {}
    site.source_pull.labels, site.source_pull.merged_at = ["backport 1.1"], None
    command = site.command("--publish", *BY_LABEL)
    assert "is not merged" in site.cli(*command, code=1).text
    assert not github.writes


def test_a_failure_of_the_whole_run_is_told_to_the_source(site):
    site.source_pull.labels = ["backport release-1.1"]
    site.cli(*site.command("--publish", *BY_LABEL, "--message", "{titel}"), code=2)
    (comment,) = site.source_pull.comments
    assert comment.startswith("The backport failed:") and "titel" in comment


def test_a_label_does_not_bring_back_what_the_branch_reverted(site):
    site.source_pull.labels = ["backport release-1.1"]
    site.publish(*BY_LABEL, to="{label}")
    merged = site.opened[0].merge("squash", delete_branch=True)
    site.push(BRANCHES[0], {"f": numbered()}, f"Revert the fix\n\nThis reverts commit {merged}.")
    site.source_pull.labels.append("backport release-1.2")

    rows = site.publish(*BY_LABEL, to="{label}", code=1)
    assert "reverted it" in rows["release-1.1"]["error"]["message"]
    assert [pull.base for pull in site.opened] == list(BRANCHES[:2])
    site.publish(*BY_LABEL, "--force-pick", "It is safe now.", to="{label}")
    assert site.opened[2].base == BRANCHES[0]


def test_labels_of_a_pull_request_that_went_into_another_branch_are_not_followed(site):
    site.lib.branch("feature", site.fix)
    site.lib.branch("main", f"{site.fix}^")
    site.source_pull.base, site.source_pull.labels = "feature", ["backport release-1.1"]
    assert "merged into feature" in site.cli(*site.command("--publish", *BY_LABEL), code=1).text
    assert not site.opened


def test_auto_merge_that_is_not_allowed_is_a_warning(site):
    site.lib.allows_auto_merge = False
    (row,) = site.publish("--auto-merge", to=BRANCHES[0]).values()
    assert "not allowed" in row["publication"]["warnings"][0]


def test_a_locked_source_gets_no_comment_and_the_backport_stands(site):
    site.source_pull.locked = True
    (row,) = site.publish("--comment", to=BRANCHES[0]).values()
    assert "is locked" in row["publication"]["warnings"][0] and len(site.opened) == 1


def test_a_workflow_that_may_not_open_pull_requests_is_told_the_setting(site):
    site.lib.actions_may_open_pulls = False
    (row,) = site.publish(to=BRANCHES[0], code=3).values()
    assert "Settings, Actions, General" in row["error"]["hints"][0]


@pytest.mark.parametrize("fault", ["state folder", "checked out", "server's words"])
def test_the_comment_holds_nothing_of_this_machine(site, sealed, fault):
    site.source_pull.labels = ["backport release-1.1"]
    if fault == "state folder":
        (sealed / "state").write_text("")
    elif fault == "checked out":
        site.clone.git("checkout", "-q", "-b", "backport/5-to-release-1.1", "origin/release-1.1")
    else:
        site.lib.reject_pushes("the key sekrit is not allowed")
    outcome = site.cli(*site.command("--publish", *BY_LABEL), code=None)
    private = "sekrit" if fault == "server's words" else str(site.folder.parent)
    (comment,) = site.source_pull.comments
    assert outcome.code and private in outcome.text and private not in comment


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--comment"], 2, "add --publish"),
        (["--force"], 2, "--force-pick"),
        (["--label-prefix", "backport "], 2, "{label}"),
        (["6", "--publish", "--comment"], 2, "one pull request"),
        (["--publish", "--offline"], 3, "drop --offline"),
    ],
)
def test_options_that_do_not_fit_are_refused_before_anything_is_built(site, arguments, code, words):
    before = site.clone.refs()
    assert words in site.cli(*site.command(*arguments, "--to", "release-*"), code=code).text
    assert site.clone.refs() == before


def test_two_runs_at_once_open_each_pull_request_once(site):
    for process in [site.start("--to", "release-*", "--publish") for _ in range(2)]:
        code, output = process.finish()
        assert code in (0, 3), output
    site.publish()
    site.assert_three_linked_pulls()


@pytest.mark.github_spec
def test_every_exchange_fits_githubs_descriptions(site, github):
    site.source_pull.labels = ["backport 1.1", "backport 1.2"]
    site.publish(*BY_LABEL, to="release-{label}")
    assert len(assert_conforms(github, DOTCOM)) == len(assert_conforms(github, ENTERPRISE)) == 7


@pytest.mark.kills
@pytest.mark.parametrize("write", range(9))
def test_the_next_run_completes_one_that_was_stopped_at_any_write(site, github, write):
    """Three pushes, three PRs, two later links and the comment."""
    number = (signal.SIGKILL, signal.SIGINT)[write % 2]
    site.source_pull.labels = [f"backport {branch}" for branch in BRANCHES]
    github.fail(
        lambda _: len(github.writes) > write, lambda _: os.killpg(process.pid, number) or "drop", after=True
    )
    process = site.start("--publish", *BY_LABEL)
    code, output = process.finish()
    assert code in (130, -signal.SIGKILL) and "Traceback" not in output, output
    site.publish(*BY_LABEL, to="{label}")
    site.assert_three_linked_pulls()
    assert len(site.source_pull.comments) == 1
