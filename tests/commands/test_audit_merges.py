"""A branch may have some of a merge's commits. `audit` then judges the others one by one."""

import pytest

from tests.support.clones import Project
from tests.support.landing import gitlab_message, merge_topic, squash, topic
from tests.support.repos import numbered

MERGES = ["Merge pull request #2 from someone/topic", gitlab_message(2, "Two things"), "Merge branch 'topic'"]
TABLES = "Update the tables", {"b": numbered(l4="new tables")}


@pytest.fixture
def project(tmp_path, cli):
    """Both branches are cut after #1."""
    project = Project(tmp_path, cli, {name: numbered() for name in "abc"}, branches=[])
    cause = squash(project.repo, 1, {"a": numbered(l4="the size is cached")}, "Cache the size")
    project.fix = f"Drop it on a resize\n\nFixes: {cause[:12]}", {"a": numbered(l4="the size is fresh")}
    project.repo.branch("release-1")
    project.repo.branch("release-2")
    return project


def findings(project, glob):
    """Gives those of the last branch."""
    *_, last = project.json("audit", "--branches", glob, code=None)["branches"].values()
    return [(each["kind"], each["commits"][0]) for each in last["findings"]]


@pytest.mark.parametrize("message", MERGES)
@pytest.mark.parametrize("options", [("-x",), ()])
def test_the_fix_is_missing_where_only_the_rest_of_its_merge_was_taken(project, message, options):
    tables, fix = topic(project.repo, "main", TABLES, project.fix)
    merge_topic(project.repo, fix, message)
    project.pick("release-1", *options, tables)
    assert ("fix-missing", fix) in findings(project, "release-1")
    project.pick("release-1", *options, fix)
    assert "fix-missing" not in dict(findings(project, "release-1"))


@pytest.mark.parametrize("message", MERGES)
def test_a_backport_needs_the_later_commit_of_its_own_merge_that_mends_it(project, message):
    (tables,) = topic(project.repo, "main", TABLES)
    (fix,) = topic(project.repo, tables, (f"Sort them\n\nFixes: {tables[:12]}", {"b": numbered(l4="sorted")}))
    merge_topic(project.repo, fix, message)
    project.pick("release-1", "-x", tables)
    assert findings(project, "release-1") == [("fix-missing", fix)]
    assert findings(project, "release-2") == []


def test_a_merge_that_was_taken_as_one_commit_lacks_nothing(project):
    _, fix = topic(project.repo, "main", TABLES, project.fix)
    project.pick("release-1", "-x", "-m1", merge_topic(project.repo, fix, MERGES[0]))
    assert findings(project, "release-1") == []


def test_a_merge_that_upstream_reverted_has_no_fix_to_take(project):
    tables, fix = topic(project.repo, "main", TABLES, project.fix)
    project.repo.git("revert", "--no-edit", "-m1", merge_topic(project.repo, fix, MERGES[0]))
    project.pick("release-1", "-x", tables)
    assert ("fix-missing", fix) not in findings(project, "release-1")


def test_of_a_merged_line_of_history_only_the_fix_is_named(project):
    """The twin of NetworkManager's b2e0d47763, which has upstream's own history as its second parent."""
    repo = project.repo
    (own,) = topic(repo, "main", ("Bump the version", {"c": numbered(l1="1.1")}))
    _, fix = topic(repo, "main", TABLES, project.fix)
    line = merge_topic(repo, fix, MERGES[2])
    repo.git("reset", "-q", "--hard", own)
    merge_topic(repo, line, "Merge remote-tracking branch 'origin/main'")
    assert findings(project, "release-1") == [("fix-missing", fix)]


@pytest.mark.parametrize("message", MERGES[:2])
def test_a_later_branch_that_took_less_of_a_merge_has_a_regression(project, message):
    tables, index = topic(project.repo, "main", TABLES, ("Add an index", {"c": numbered(l4="an index")}))
    merge_topic(project.repo, index, message)
    project.pick("release-1", "-x", tables, index)
    project.pick("release-2", "-x", tables)
    assert findings(project, "release-*") == [("regression", index)]
    project.pick("release-2", "-x", index)
    assert findings(project, "release-*") == []


def test_a_fix_that_upstream_has_twice_is_one_finding(project):
    """Upstream merges a release branch that has backported it."""
    fix = project.repo.commit(*project.fix)
    merge_topic(project.repo, project.pick("release-2", "-x", fix), "Merge branch 'release-2'")
    assert findings(project, "release-1") == [("fix-missing", fix)]
