"""A second `backport` keeps what was added to its plan, and its hints work when pasted."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.clones import Project
from tests.support.landing import merge, open_pull, revert, squash
from tests.support.repos import COMMITTER, numbered


@pytest.fixture
def project(tmp_path, cli):
    return Project(tmp_path, cli, {"f": numbered(), "g": numbered()}, ("old", "new"))


def run(project, *options, code=0):
    return project.json("backport", "5", "--to", "old", *options, code=code)["branches"]["old"]


def hinted(branch, word):
    hints = [hint for finding in branch["findings"] for hint in finding["hints"] if word in hint]
    return shlex.split(re.search(r"relbranch (.*)", hints[0])[1])


def test_entries_keys_and_comments_last_while_the_branch_moves(project):
    needed = squash(project.repo, 4, {"f": numbered(l5="first")})
    squash(project.repo, 5, {"f": numbered(l5="second")})
    plan = Path(run(project, code=1)["manifest"])
    project.run("add", plan, "5", "--with-prerequisites")
    text = plan.read_text().replace("  title:", "  draft: true  # Until Friday.\n  title:")
    plan.write_text(f"{text}    note: Asked for.\n")
    moved = project.on("old", "Moves on", {"g": "moved\n"})

    built = run(project, "--message", "[{branch}] {title}")

    assert (built["base"], built["entries"][0]["sources"]) == (moved, [needed])
    assert project.clone.git("log", "-1", "--format=%s", built["branch"]) == "[old] A fix"
    assert "# Until Friday." in plan.read_text() and "note: Asked for." in plan.read_text()


def test_a_plan_that_cannot_be_read_is_left_as_it_is(project):
    squash(project.repo, 5, {"f": numbered(l5="fixed")})
    plan = Path(run(project)["manifest"])
    plan.write_text(broken := plan.read_text() + "  - comit: 1234567\n")

    built = project.json("backport", "5", "--to", "old", "new", code=2)["branches"]

    assert "comit" in built["old"]["error"]["message"] and plan.read_text() == broken
    assert built["new"]["ok"]


@pytest.mark.parametrize("has_own_plan", [False, True])
def test_the_hint_for_prerequisites_keeps_the_options_and_the_plan(project, has_own_plan):
    other = squash(project.repo, 3, {"g": numbered(l5="other")})
    squash(project.repo, 4, {"f": numbered(l5="first")})
    squash(project.repo, 5, {"f": numbered(l5="second")})
    options = ("--message", "[{branch}] it's {title}", "--upstream-branch", "main")
    if has_own_plan:
        project.run("add", run(project, code=1)["manifest"], other)

    pasted = project.cli(*hinted(run(project, *options, code=1), "to take what"), "--json").json

    built = run(project, *options) if has_own_plan else pasted["branches"]["old"]
    subjects = project.clone.git("log", "--format=%s", f"{built['base']}..{built['branch']}")
    assert subjects.split("\n") == ["[old] it's A fix"] * (2 + has_own_plan)


def looks_present(project, branch):
    """The branch has the part that counts for presence, so picking it again would change the rest."""
    (project.clone.path / ".relbranch.yaml").write_text("ignore: [g]\n")
    fix = squash(project.repo, 5, {"f": numbered(l5="fixed"), "g": numbered(l5="fixed")})
    project.on(branch, f"A fix\n\n(cherry picked from commit {fix})", {"f": numbered(l5="fixed")})
    return fix


def test_force_pick_leaves_alone_a_branch_that_has_the_change(project):
    revert(project.repo, looks_present(project, "new"))
    refused = project.json("backport", "5", "--to", "old", "new", code=1)["branches"]["old"]
    assert project.cli(*hinted(refused, "--force-pick"), "--json").json["ok"]

    built = project.json("backport", "5", "--to", "old", "new", "--force-pick", "Safe.")["branches"]

    assert [each["entries"][0]["status"] for each in (built["old"], built["new"])] == ["picked", "present"]


def test_a_force_lasts_until_its_backport_has_landed(project):
    fix = squash(project.repo, 5, {"f": numbered(l5="line 5\nfree(buffer)")})
    project.on("old", "Its own", {"f": numbered(l25="line 25\nfree(buffer)")})
    run(project, code=1)
    head = run(project, "--force-pick", "Both are needed.")["head"]
    assert run(project)["head"] == head

    project.pick("old", "-x", fix)
    project.on("old", "Move it", {"f": numbered(l15="line 15\nfree(buffer)", l25="line 25\nfree(buffer)")})

    assert run(project, "--force-pick", "Both are needed.", code=1)["entries"][0]["problems"]
    assert project.clone.rev("backport/5-to-old") == head


def test_force_pick_still_picks_what_only_looks_present(project):
    looks_present(project, "old")
    assert run(project)["entries"][0]["status"] == "present"
    assert run(project, "--force-pick", "It is needed here.")["entries"][0]["status"] == "picked"


def test_each_hinted_option_is_added_to_those_before_it(project):
    repo = project.repo
    repo.commit("Add a limit", {"limits.py": "DAYS = 7\n"})
    project.on("old", "Its own limits", {"limits.py": "WEEKS = 1\n"})
    open_pull(repo, 5, ("Use it", {"app.py": "from limits import DAYS\n"}))
    repo.git("merge", "-q", "--no-ff", "--no-commit", "refs/pull/5/head")
    repo.commit("Merge pull request #5 from someone/topic", {"g": "the merge's own\n"})
    built = run(project, "--signoff", code=1)

    for option, code in (("--as commits", 1), ("--allow-undefined", 0)):
        built = project.cli(*hinted(built, option), "--json", code=code).json["branches"]["old"]

    assert project.clone.git("log", "-1", "--format=%B", built["head"]).endswith(
        f"Signed-off-by: {COMMITTER}\n"
    )
    assert project.clone.show(built["head"], "g").decode() == numbered()
    assert run(project)["head"] == built["head"]


def test_the_project_can_turn_the_check_of_names_off(project):
    project.repo.commit("Add a limit", {"limits.py": "DAYS = 7\n"})
    squash(project.repo, 5, {"app.py": "from limits import DAYS\n"})
    project.on("old", "Its own limits", {"limits.py": "WEEKS = 1\n"})
    run(project, code=1)
    (project.clone.path / ".relbranch.yaml").write_text("check-names: false\n")
    run(project)


def test_nobody_signs_off_without_a_name(project):
    squash(project.repo, 5, {"f": numbered(l5="fixed")})
    project.clone.git("config", "--global", "--unset", "user.name")
    assert "user.name" in project.run("backport", "5", "--to", "old", "--signoff", code=2).text


def test_a_merge_request_keeps_its_name_and_can_be_forced(project):
    open_pull(project.repo, 5, ("Mend it", {"f": numbered(l5="fixed")}))
    message = "Merge branch 'topic' into 'main'\n\nMend it\n\nSee merge request acme/lib!5"
    revert(project.repo, merge(project.repo, 5, message))
    assert run(project, code=1)["findings"][0]["message"].startswith("!5: ")
    run(project, "--force-pick", "Safe here.")
