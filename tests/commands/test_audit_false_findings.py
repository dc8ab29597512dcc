"""Each kind of false finding that real histories gave, beside the true one that is most like it."""

import pytest

from tests.support.clones import Project
from tests.support.landing import merge_topic, revert, squash, topic
from tests.support.repos import lines, numbered

DAY_SECONDS = 24 * 3600


@pytest.fixture
def project(tmp_path, cli):
    """`release-1` is cut at the start, and `release-2` after #1."""
    project = Project(tmp_path, cli, {name: numbered() for name in "abcd"}, branches=["release-1"])
    project.cause = squash(project.repo, 1, {"a": numbered(l4="the size is cached")}, "Cache the size")
    project.repo.branch("release-2")
    return project


def findings(project, branch, *, code):
    return project.json("audit", "--branches", branch, code=code)["branches"][branch]["findings"]


def kinds(project, branch, *, code):
    return [each["kind"] for each in findings(project, branch, code=code)]


@pytest.mark.parametrize(
    ("message", "is_a_fix"),
    [
        ("Cache the name too (#2)\n\nIt uses the cache that was introduced in #1.", False),
        ("Fix a stale size (#2)\n\nThe cache was introduced in #1.", True),
        ("Don't use a variable for it (#2)\n\nThe variable was introduced in #1.", False),
        ("Cache the name too (#2)\n\nFollow-up to #1.", False),
        ("Fix a stale name (#2)\n\nA like fault was fixed in #1.", False),
        ("Drop the size on a resize (#2)\n\n#1 introduced a bug.", True),
    ],
)
def test_a_change_that_only_names_another_mends_nothing(project, message, is_a_fix):
    project.repo.commit(message, {"a": numbered(l4="the size is cached, with more")})
    assert kinds(project, "release-2", code=int(is_a_fix)) == ["fix-missing"] * is_a_fix


@pytest.mark.parametrize(
    ("days", "reason", "is_a_fix"),
    [(1, "", True), (1, "It is no longer needed.", False), (200, "", False), (200, "It crashes.", True)],
)
def test_a_revert_that_cleans_up_is_no_fix(project, days, reason, is_a_fix):
    repo = project.repo
    date = f"{int(repo.git('log', '-1', '--format=%ct')) + days * DAY_SECONDS} +0000"
    repo.git("revert", "--no-commit", project.cause)
    repo.git("commit", "-qm", f"Revert it\n\nReverts {project.cause}.\n\n{reason}", GIT_COMMITTER_DATE=date)
    assert kinds(project, "release-2", code=int(is_a_fix)) == ["fix-missing"] * is_a_fix


@pytest.mark.parametrize(("reason", "is_a_fix"), [("", False), ("It fails on Windows.", True)])
def test_a_revert_among_tests_must_tell_of_harm(project, reason, is_a_fix):
    cause = squash(project.repo, 2, {"tests/a": lines("the test is unstable")}, "Mark a test")
    project.repo.branch("marked")
    revert(project.repo, cause, f"Revert it\n\nReverts {cause}.\n\n{reason}")
    assert kinds(project, "marked", code=int(is_a_fix)) == ["fix-missing"] * is_a_fix


def test_a_reland_is_no_fix_and_its_rollback_is_one(project):
    """Copybara writes each of the three alike."""
    repo, last = project.repo, project.cause
    for branch in ("rolled-back", "relanded"):
        last = revert(repo, last, f"Reverts {last}")
        repo.branch(branch)
    assert kinds(project, "rolled-back", code=0) == []
    revert(repo, last, f"Reverts {last}")
    assert kinds(project, "relanded", code=1) == ["fix-missing"]


def test_a_second_attempt_is_no_fix_of_the_first(project):
    """The twin of XLA's #34572."""
    revert(project.repo, project.cause)
    project.repo.branch("rolled-back")
    message = "Cache the size again (#3)\n\nThe first attempt was reverted due to a crash: #1"
    project.repo.commit(message, {"a": numbered(l4="the size may be cached")})
    assert kinds(project, "rolled-back", code=0) == []


def test_another_projects_number_blames_nothing_inside_a_merge(project):
    """A subtree brings its own history, and the numbers in it."""
    (imported,) = topic(project.repo, "main", ("Add a licence\n\nFixes #1", {"d": numbered(l4="MIT")}))
    merge_topic(project.repo, imported, "Merge pull request #2 from someone/subtree")
    assert kinds(project, "release-2", code=0) == []


def test_the_evidence_names_the_one_commit_of_a_merge_that_mends(project):
    _, fix = topic(
        project.repo,
        "main",
        ("Update the tables", {"b": numbered(l4="new tables")}),
        (f"Drop it on a resize\n\nFixes: {project.cause}", {"a": numbered(l4="the size is fresh")}),
    )
    merge_topic(project.repo, fix, "Merge pull request #2 from someone/topic")
    (finding,) = findings(project, "release-2", code=1)
    assert finding["evidence"].startswith(f"its commit {fix[:10]} mends #1")


def test_a_backport_is_not_reverted_when_upstream_removes_the_whole_feature(project):
    source = squash(project.repo, 5, {"b": numbered(l4="warn of the old driver")})
    project.pick("release-1", "-x", source)
    squash(project.repo, 6, {"b": numbered(), "c": lines("no driver"), "d": None}, "Remove the old driver")
    assert kinds(project, "release-1", code=0) == []


@pytest.mark.parametrize(("path", "is_reverted"), [("version", False), ("tests/zlib", True)])
def test_a_backport_is_not_reverted_when_upstream_puts_something_in_its_place(project, path, is_reverted):
    """A package's patch goes with the bump that holds it. A test that comes with a revert takes no one's place."""
    source = squash(project.repo, 5, {"zlib.patch": lines(*(f"mend part {each}" for each in range(20)))})
    project.pick("release-1", "-x", source)
    squash(project.repo, 6, {"zlib.patch": None, path: lines("zlib 2")}, "Update zlib")
    assert kinds(project, "release-1", code=int(is_reverted)) == ["reverted"] * is_reverted


def test_a_backport_is_not_reverted_when_upstream_has_it_again_without_saying_so(project):
    files = {"b": numbered(l4="the lock is released")}
    source = squash(project.repo, 5, files)
    project.pick("release-1", "-x", source)
    revert(project.repo, source)
    squash(project.repo, 7, files, "Another try")
    assert kinds(project, "release-1", code=0) == []


@pytest.mark.parametrize(("title", "is_reverted"), [("Bump zlib", False), ("Revert the retry", True)])
def test_a_revert_that_is_an_aside_of_another_change_is_no_verdict(project, title, is_reverted):
    source = squash(project.repo, 5, {"b": numbered(l4="try it twice")})
    project.pick("release-1", "-x", source)
    files = {"b": numbered(), "d": numbered(l4="zlib 2")}
    project.repo.commit(f"{title}\n\nThis also reverts {source}.", files)
    assert kinds(project, "release-1", code=int(is_reverted)) == ["reverted"] * is_reverted


@pytest.mark.parametrize(("path", "is_missed"), [("CHANGELOG.md", False), ("guide.md", True)])
def test_the_notes_of_an_older_release_are_no_regression(project, path, is_missed):
    project.pick("release-1", "-x", squash(project.repo, 5, {path: lines("What is new in 1.1")}))
    branches = project.json("audit", "--branches", "release-*", code=int(is_missed))["branches"]
    assert [each["kind"] for each in branches["release-2"]["findings"]] == ["regression"] * is_missed


def test_an_edit_that_upstream_has_with_a_line_reworded_is_not_listed(project):
    steps = {f"l{number}": f"step {number}" for number in range(4, 9)}
    project.on("release-1", "Describe the steps", {"b": numbered(**steps)})
    project.repo.write({"b": numbered(**steps | {"l8": "the last step"})})
    project.repo.git("commit", "-qam", "Port it forward", "--author", "Another <another@example.com>")
    assert kinds(project, "release-1", code=0) == []


def test_what_fits_a_backport_to_the_branch_is_not_its_own_change(project):
    source = squash(project.repo, 5, {"b": numbered(l4="the lock is released")}, "Release the lock")
    files = {"b": numbered(l4="the lock is released", l20="import the lock")}
    project.on("release-1", f"Release the lock (#5)\n\n(cherry picked from commit {source})", files)
    assert kinds(project, "release-1", code=0) == []


def test_an_own_commit_among_merged_backports_is_named(project):
    source = squash(project.repo, 5, {"b": numbered(l4="the lock is released")})
    project.repo.switch("backports", "release-1")
    project.pick("backports", "-x", source)
    own = project.on("backports", "Skip a test", {"c": numbered(l4="skipped here")})
    merge = merge_topic(
        project.repo, "backports", "Merge pull request #50 from someone/backports", "release-1"
    )
    (finding,) = findings(project, "release-1", code=0)
    assert finding["commits"] == [merge, own]
    assert finding["evidence"] == f"upstream has a part of it, but lacks its edits to c (from {own[:10]})"


def test_an_edit_that_the_branch_has_replaced_is_not_listed(project):
    project.on("release-1", "Version 1.1", {"d": numbered(l4="version 1.1")})
    last = project.on("release-1", "Version 1.2", {"d": numbered(l4="version 1.2")})
    assert [each["ref"] for each in findings(project, "release-1", code=0)] == [last]


@pytest.mark.parametrize("path", ["d", "moved"])
def test_an_edit_that_upstream_had_and_moved_on_from_is_not_listed(project, path):
    project.repo.commit("Move it", {"d": None, path: numbered(l9="tidied")})
    for version in (2, 3):
        files = {path: numbered(l4=f"zlib {version}", l9="tidied"), "c": numbered(l4=f"lock {version}")}
        project.repo.commit(f"Bump zlib to {version}", files)
    project.repo.switch("release-1")
    project.repo.write({"d": numbered(l4="zlib 2")})
    project.repo.git("commit", "-qam", "Match main", "--author", "Another <another@example.com>")
    project.repo.switch("main")
    assert kinds(project, "release-1", code=0) == []


def test_what_upstream_got_by_merging_the_branch_is_not_listed(project):
    repo = project.repo
    project.on("release-1", "Check the header", {"b": numbered(l4="the header is checked")})
    version = project.on("release-1", "Version 1.1", {"d": numbered(l4="version 1.1")})
    repo.git("merge", "-q", "--no-commit", "release-1")
    repo.commit("Merge release-1", {"b": numbered(l4="each header is checked"), "d": numbered()})
    assert [each["ref"] for each in findings(project, "release-1", code=0)] == [version]


def test_a_change_that_upstream_landed_after_a_review_is_not_listed(project):
    title = "Make the test pass on ROCm"
    project.on("release-1", title, {"b": numbered(l4="skip on ROCm", l14="for now", l24="see the report")})
    project.repo.write({"b": numbered(l4="skip on ROCm", l18="until the driver is mended", l28="by design")})
    project.repo.git("commit", "-qam", f"{title} (#8)", "--author", "Another <another@example.com>")
    assert kinds(project, "release-1", code=0) == []
