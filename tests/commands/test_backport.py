"""`backport`: one command, many branches, no manifest."""

import shlex
from pathlib import Path

import pytest

from tests.support.clones import Project
from tests.support.landing import revert, squash
from tests.support.repos import numbered

pytestmark = pytest.mark.quick

BRANCHES = ("release/1.9", "release/1.10", "release/2.0")


@pytest.fixture
def project(tmp_path, cli):
    return Project(tmp_path, cli, {"f": numbered(), "g": numbered()}, BRANCHES)


def statuses(document):
    return {name: each["entries"][0]["status"] for name, each in document["branches"].items()}


def test_each_branch_gets_the_tree_and_message_of_git_cherry_pick(project):
    """The twin of openxla/xla#39925 on three of ROCm's branches."""
    for number, branch in enumerate(BRANCHES):
        project.on(branch, "Its own", {"f": numbered(l20=str(number))})
    fix = squash(project.repo, 5, {"f": numbered(l5="fixed")})

    built = project.json("backport", "5", "--to", "release/*")

    assert list(built["branches"]) == list(BRANCHES)
    for branch, each in built["branches"].items():
        by_git = project.pick(branch, "-x", fix)
        assert project.clone.tree(each["branch"]) == each["tree"] == project.repo.tree(by_git)
        message = ("log", "-1", "--format=%an%B")
        assert project.clone.git(*message, each["head"]) == project.repo.git(*message, by_git)


def test_a_branch_that_has_it_is_left_alone_and_a_conflict_stops_no_other(project):
    fix = squash(project.repo, 5, {"f": numbered(l5="fixed")})
    project.on(BRANCHES[0], "In the way", {"f": numbered(l5="other")})
    project.pick(BRANCHES[1], fix)

    built = project.json("backport", "5", "--to", *BRANCHES, code=1)

    assert list(statuses(built).values()) == ["conflict", "present", "picked"]
    assert project.clone.git("branch", "--list", "backport/*").split() == ["backport/5-to-release/2.0"]
    again = project.json("backport", "5", "--to", "release/*", code=1)
    assert [each["changed"] for each in again["branches"].values()] == [False] * 3


def test_one_resolution_serves_the_branches_where_it_holds_exactly(project):
    squash(project.repo, 5, {"f": numbered(l5="fixed")})
    for branch, line in zip(BRANCHES, ("same", "same", "different"), strict=True):
        project.on(branch, "In the way", {"f": numbered(l5=line, l25=branch)})
    manifest = project.json("backport", "5", "--to", "release/*", code=1)["branches"][BRANCHES[0]]["manifest"]
    folder = Path(project.json("resolve", manifest)["worktree"])
    (folder / "f").write_text(numbered(l5="by hand", l25=BRANCHES[0]))
    said = project.run("resolve", manifest, "--continue").text
    assert "relbranch backport" in said and "commit it" not in said

    built = project.json("backport", "5", "--to", "release/*", code=1)

    assert list(statuses(built).values()) == ["resolved", "resolved", "conflict"]
    second = built["branches"][BRANCHES[1]]["branch"]
    assert project.clone.show(second, "f").decode() == numbered(l5="by hand", l25=BRANCHES[1])
    assert "[Adapted for this branch in f]" in project.clone.git("log", "-1", "--format=%b", second)


def test_the_hinted_command_takes_what_a_conflict_needs(project):
    for number in (3, 4, 5):
        squash(project.repo, number, {"f": numbered(l5=f"version {number}")}, f"Step {number}")
    command = ("backport", "5", "4", "--to", BRANCHES[0])
    assert "\n  #3 (Step 3" in project.run(*command, "--verbose", code=1).out

    hints = project.json(*command, code=1)["branches"][BRANCHES[0]]["findings"][0]["hints"]
    built = project.json(*shlex.split(hints[1].partition("relbranch ")[2]))["branches"][BRANCHES[0]]

    assert [each["status"] for each in built["entries"]] == ["picked"] * 3


def test_the_projects_defaults_give_the_branches_and_the_subject(project):
    fix = squash(project.repo, 5, {"f": numbered(l5="fixed")}, "Fix {branch} %s")
    project.clone.write({".relbranch.yaml": "branches: release/2.*\nmessage: '[{branch}] {title} ({pr})'\n"})

    (built,) = project.json("backport", fix[:8])["branches"].values()

    message = project.clone.git("log", "-1", "--format=%B", built["head"])
    assert message == f"[release/2.0] Fix {{branch}} %s (#5)\n\n(cherry picked from commit {fix})\n"


def test_what_upstream_reverted_is_refused_unless_forced(project):
    revert(project.repo, squash(project.repo, 5, {"f": numbered(l5="fixed")}))
    project.clone.git("fetch", "-q")
    refused = project.json("backport", "5", "--to", BRANCHES[0], code=1)["branches"][BRANCHES[0]]
    assert (refused["changed"], refused["entries"][0]["advice"][0]["kind"]) == (False, "reverted")
    assert "--force-pick" in refused["findings"][0]["hints"][0]
    assert project.json("backport", f"{project.base}..origin/main", "--to", BRANCHES[1])["ok"]
    assert project.json("backport", "5", "--to", BRANCHES[0], "--force-pick", "It is safe here.")["ok"]


def test_a_checked_out_work_branch_stops_only_its_own_row(project):
    squash(project.repo, 5, {"f": numbered(l5="fixed")})
    project.run("backport", "5", "--to", "release/*")
    project.clone.switch("backport/5-to-release/1.9")
    for branch in BRANCHES:
        project.on(branch, "Moves on", {"g": "new\n"})

    rows = project.json("backport", "5", "--to", "release/*", code=3)["branches"].values()

    assert [each["ok"] for each in rows] == [False, True, True]


def test_with_a_personal_fork_as_origin_the_branches_are_upstreams(project, cli):
    squash(project.repo, 5, {"f": numbered(l5="fixed")})
    fork = project.repo.clone(project.folder / "fork.git", "--bare", "--single-branch")
    project.clone = fork.clone(project.folder / "mine")
    project.clone.git("remote", "add", "upstream", project.repo)

    assert statuses(project.json("backport", "5", "--to", "release/2.0")) == {"release/2.0": "picked"}
    assert project.clone.show("backport/5-to-release/2.0", "f").decode() == numbered(l5="fixed")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["5", "--to", "release-2.0"], "the nearest is release/2.0"),
        (["5", "--to", "a-remote-with-a-long-name/release/2.0"], "the nearest is release/2.0"),
        (["5", "404", "--to", "release/*"], "cannot find #404"),
        (["5"], "give --to"),
        (["5", "--to", "release/*", "--message", "{titel}"], "no placeholder {titel}"),
    ],
)
def test_bad_input_writes_nothing(project, sealed, arguments, words):
    squash(project.repo, 5, {"f": numbered(l5="fixed")})
    before = project.clone.refs()
    assert words in project.run("backport", *arguments, code=2).text
    assert project.clone.refs() == before and not (sealed / "state").exists()
