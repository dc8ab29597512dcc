"""`audit` finds what each release branch needs, with the command that mends it."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.support.clones import Project
from tests.support.landing import merge_topic, open_pull, revert, squash
from tests.support.repos import Repo, numbered

BRANCHES = ("--branches", "release-*")


@pytest.fixture
def project(tmp_path, cli):
    """`release-9` is cut at the start, and `release-10` after #1."""
    project = Project(tmp_path, cli, {name: numbered() for name in "abcd"}, branches=["release-9"])
    project.cause = squash(project.repo, 1, {"a": numbered(l4="the size is cached")}, "Cache the size")
    project.repo.branch("release-10")
    return project


def findings(project, *options, code=1):
    branches = project.json("audit", *BRANCHES, *options, code=code)["branches"]
    return {name: [(each["kind"], each["ref"]) for each in own["findings"]] for name, own in branches.items()}


def land_fix(project, title="Drop it on a resize"):
    files = {"a": numbered(l4="the size is cached until a resize")}
    return project.repo.commit(f"{title} (#2)\n\nFixes: {project.cause[:12]}", files)


def test_a_fix_is_missing_only_where_its_cause_is_and_the_hint_mends_it(project):
    fix = land_fix(project)

    branches = project.json("audit", *BRANCHES, code=1)["branches"]

    assert list(branches) == ["release-9", "release-10"] and branches["release-9"] == {"findings": []}
    (finding,) = branches["release-10"]["findings"]
    assert (finding["kind"], finding["ref"], finding["commits"]) == (
        "fix-missing",
        "#2",
        [fix, project.cause],
    )
    pasted = shlex.split(re.search("`relbranch (.*)`", finding["hints"][0])[1])
    assert project.cli(*pasted, "--json").json["branches"]["release-10"]["head"]
    project.pick("release-10", "-x", fix)
    assert findings(project, code=0) == {"release-9": [], "release-10": []}


def test_where_says_that_a_fix_is_not_needed_without_its_cause(project):
    land_fix(project)
    options = ("where", 2, *BRANCHES, "--branches", project.cause[:10])

    cells = project.json(*options)["changes"][0]["branches"]

    assert {name: "not needed" in each["evidence"] for name, each in cells.items()} == {
        "release-9": True,
        "release-10": False,
        project.cause[:10]: False,
    }
    assert project.run(*options).text.count("also lacks #1") == 1
    project.run("where", 2, "--branches", "0123456789", code=2)


@pytest.mark.parametrize("has_more", [False, True])
def test_a_revert_of_the_base_is_a_fix_unless_it_is_one_step_of_a_larger_change(project, has_more):
    repo = project.repo
    repo.switch("topic", "main")
    if has_more:
        repo.commit("Require a newer compiler", {"d": numbered(l4="C11")})
    revert(repo, project.cause)
    merge_topic(repo, "topic", "Merge pull request #2 from someone/topic")

    found = project.json("audit", *BRANCHES, code=int(not has_more))["branches"]["release-10"]["findings"]

    assert [each["evidence"].split(",")[0] for each in found] == ["it reverts #1"] * (not has_more)


def test_another_projects_number_blames_nothing(project):
    project.repo.commit("Bump zlib (#2)\n\nIts notes say that it fixes #1.", {"d": numbered(l4="zlib 2")})
    assert findings(project, code=0)["release-10"] == []


def test_a_fix_of_a_backport_is_missing_too(project):
    project.pick("release-9", "-x", project.cause)
    land_fix(project)
    assert findings(project)["release-9"] == [("fix-missing", "#2")]


@pytest.mark.parametrize(
    ("kept", "found"), [({"l4": "the size is cached"}, [("fix-missing", "#4")]), ({}, [])]
)
def test_the_lines_that_a_fix_mends_decide(project, kept, found):
    """The twin of ROCm/xla's #40419, which is mostly reverted on 0.10.0, where the bug that #44872 mends stands."""
    repo, large = project.repo, {f"l{number}": f"the new way, step {number}" for number in range(10, 25)}
    cause = squash(repo, 3, {"b": numbered(l4="the size is cached", **large)})
    repo.git("branch", "-f", "release-10")
    project.on("release-10", f"Revert it\n\nThis reverts commit {cause}.", {"b": numbered(**kept)})
    repo.commit(
        "Mend it (#4)\n\nThe bug was introduced by #3.", {"b": numbered(l4="the size is fresh", **large)}
    )

    kinds = findings(project, code=int(bool(found)))["release-10"]

    assert [each for each in kinds if each[0] != "not-upstream"] == found


@pytest.mark.parametrize("message", [None, "Tidy up (#6)"])
def test_a_backport_that_upstream_undid_is_found_whether_or_not_it_says_so(project, message):
    """The second is the twin of XLA's 7c98671889, which undoes b86a67bc5d."""
    source = squash(project.repo, 5, {"b": numbered(l4="algorithm three is disabled")})
    project.pick("release-9", "-x", source)
    undone = revert(project.repo, source, message)
    assert findings(project) == {"release-9": [("reverted", "#5")], "release-10": []}
    project.pick("release-9", "-x", undone)
    assert findings(project, code=0) == {"release-9": [], "release-10": []}


@pytest.mark.parametrize(("undone", "is_found"), [("b", False), ("c", False), ("bc", True)])
def test_a_backport_is_reverted_only_if_all_its_files_are_put_back(project, undone, is_found):
    """The change only deletes, so no line of it shows at the tip that it still stands."""
    source = squash(project.repo, 5, dict.fromkeys("bc", numbered().replace("line 4\n", "")))
    project.pick("release-9", "-x", source)
    project.repo.commit("Roll back (#6)", dict.fromkeys(undone, numbered()))
    assert (("reverted", "#5") in findings(project, code=None)["release-9"]) == is_found


def test_what_an_older_branch_took_in_a_squash_is_a_regression_on_a_later_one(project):
    source = squash(project.repo, 5, {"b": numbered(l4="the lock is released")})
    files = {"b": numbered(l4="the lock is released"), "c": numbered(l4="our mirror")}
    project.on(
        "release-9", f"Fixes (#50)\n\n* A fix (#5)\n(cherry picked from commit {source})\n\n* Ours", files
    )
    assert findings(project) == {"release-9": [("not-upstream", "#50")], "release-10": [("regression", "#5")]}


def test_a_change_of_its_own_is_listed_and_is_no_failure(project):
    own = project.on("release-9", "Our mirror", {"c": numbered(l4="our mirror")})
    assert findings(project, code=0)["release-9"] == [("not-upstream", own)]


@pytest.mark.parametrize("by_id", [False, True])
def test_a_dismissed_change_is_no_finding(project, by_id):
    fix = land_fix(project)
    project.clone.write({".relbranch.yaml": f"dismiss: {{'{fix[:12] if by_id else 2}': We never resize}}\n"})
    assert project.json("audit", *BRANCHES)["dismissed"] == 1


def test_a_consumers_pin_that_is_behind_is_found(project, tmp_path):
    pinned = project.on("release-9", "One", {"c": numbered(l4="one")})
    tip = project.on("release-9", "Two", {"d": numbered(l4="two")})
    app = Repo.init(tmp_path / "app")
    app.commit("Start", {"project.commit": f"{pinned}\n"})
    options = ("--consumer", app, "--file", "project.commit")
    assert ("pin-behind", tip) in findings(project, *options)["release-9"]
    app.commit("Bump", {"project.commit": f"{tip}\n"})
    findings(project, *options, code=0)


def test_the_tracking_issue_keeps_text_as_text_and_holds_no_path(project):
    land_fix(project, "Closes #9 for @someone <b>")
    text = project.run("audit", *BRANCHES, "--markdown", code=1).out
    assert "- [ ] **fix-missing** `#2` Closes `#9` for `@someone` \\<b\\>" in text
    assert "`relbranch backport 2 --to release-10`" in text and str(project.folder) not in text


@pytest.mark.parametrize(
    ("options", "words"), [([], "which branches"), (["--branches", "main"], "only upstream's own branch")]
)
def test_bad_input_is_refused(project, options, words):
    assert words in project.run("audit", *options, code=2).text


@pytest.mark.browser
def test_the_page_filters_its_rows_and_keeps_text_as_text(project, tmp_path):
    land_fix(project, "</script><img src=x onerror=alert(1)>")
    project.on("release-9", "Our mirror", {"c": numbered(l4="our mirror")})
    page = tmp_path / "audit.html"
    project.run("audit", *BRANCHES, "--html", page, code=1)
    steps = """<script>
    const shown = () => [...document.querySelectorAll("tbody tr")].filter(row => !row.hidden).map(
      row => [...row.querySelectorAll("summary")].map(cell => cell.textContent).join());
    const seen = [shown()];
    document.querySelector("[value=not-upstream]").click();
    seen.push(shown());
    form.words.value = "MIRROR";
    form.dispatchEvent(new Event("input"));
    document.title = JSON.stringify([...seen, shown(), document.images.length]);
    </script>"""
    page.write_text(page.read_text() + steps)
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    quiet += ["--disable-component-update", "--disable-sync", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = [
        shutil.which("chromium") or "chromium",
        "--headless",
        *quiet,
        f"--user-data-dir={tmp_path}/profile",
    ]

    dom = subprocess.run(
        [*command, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout

    fix, own = "absent,fix-missing", "not-upstream,absent"
    assert json.loads(re.search("<title>(.*)</title>", dom)[1]) == [[fix], [own, fix], [own], 0]


def test_an_adapted_backport_is_a_copy_of_the_squash_and_not_of_its_pull_requests_commits(project):
    repo, edits = project.repo, {"b": numbered(l4="flush first"), "c": numbered(l4="size_t written")}
    repo.commit("Rename it", {"c": numbered(l4="int count")})
    open_pull(repo, 2, ("Flush", edits))
    landed = squash(repo, 2, edits, "Flush before closing")
    repo.switch("release-10")
    message = f"Flush before closing (#2)\n\n(cherry picked from commit {landed})"
    repo.commit(message, edits)
    repo.switch("main")
    revert(repo, landed)

    assert findings(project)["release-10"] == [("reverted", "#2")]
