"""The release's tag."""

import pytest

from tests.commands.test_publish import Signer, needs_ssh
from tests.support.forges.flows import land
from tests.support.github.description import assert_conforms
from tests.support.github.site import Site


@pytest.fixture
def site(github, tmp_path, cli, monkeypatch):
    site = Site(github, tmp_path, cli)
    for number in (1, 2):
        site.land(number)
    monkeypatch.setenv("RELBRANCH_MIRRORS", f"acme/lib={site.upstream} fork/lib={site.fork}")
    site.build(1, tag="v1.0")
    return site


def state(site):
    return {stage["name"]: stage["state"] for stage in site.json("status")["stages"]}["tagged"]


def test_the_merge_is_tagged_once_and_its_release_is_drafted(host, release):
    release.build(land(host, "a", title="Mend the reader"), tag="v1.0")
    opened = release("publish", "--draft-release")
    assert opened["tag"] is None
    host.merge(opened["pull_request"]["number"], "merge")
    assert release("status")["next"]["name"] == "tagged"

    assert release.steps("--draft-release", "--dry-run") == ["tag", "draft-release"]
    assert release("release", "--draft-release")["done"]
    assert release.steps("--draft-release") == []
    host.source.git("fetch", "-q", "--tags", host.git_url, "+release:tagged")
    assert host.source.rev("v1.0^{}") == host.source.rev("tagged")
    ((_, notes),) = host.releases()
    assert "## Changes since" in notes and "Mend the reader" in notes
    assert host.source.git("tag", "-l", "--format=%(contents)", "v1.0").strip() == f"v1.0\n\n{notes}".strip()


def test_a_second_round_needs_another_tag_and_has_the_notes_since_the_first(site):
    assert site.steps("--direct") == ["push", "tag"]
    first = site.fork.rev("v1.0")
    site.write(1, 2)
    site.run("build", "--update")
    assert "never moved" in site.run("publish", "--direct", code=1).text
    assert (site.fork.rev("v1.0"), state(site)) == (first, "blocked")

    site.write(1, 2, tag="v1.1")
    assert site.steps() == ["tag"]
    message = site.fork.git("tag", "-l", "--format=%(contents)", "v1.1")
    assert "since `v1.0`" in message and "Fix 2" in message and "Fix 1" not in message


def test_a_merge_with_another_tree_is_left_to_a_person(site):
    site.run("publish")
    site.colleague_pushes("release")
    merged = site.pull.merge("squash")
    assert "does not have the built tree" in site.run("release", code=1).text
    assert not site.fork.git("tag")
    site.fork.git("tag", "v1.0", merged)
    assert state(site) == "done"


def test_a_tag_that_arrives_meanwhile_stays(site, github):
    site.run("publish")
    site.pull.merge("squash")
    github.fail(
        lambda request: "receive-pack" in str(request.query),
        lambda _: site.fork.set_ref("refs/tags/v1.0", site.base),
    )
    site.run("publish", code=3)
    assert site.fork.rev("refs/tags/v1.0") == site.base


@pytest.mark.parametrize("write", ["git-receive-pack$", "POST .*/releases$"])
def test_the_next_run_finishes_after_a_lost_answer(site, github, write):
    site.run("publish")
    site.pull.merge("squash")
    github.fail(write, 502, after=True)
    site.run("publish", "--draft-release", code=3)
    site.run("publish", "--draft-release")
    assert (site.fork.git("tag"), len(site.fork.releases)) == ("v1.0", 1)


@needs_ssh
def test_the_tag_is_signed_if_git_signs(site, tmp_path):
    Signer(tmp_path).start()
    site.run("publish", "--direct")
    site.fork.git("verify-tag", "v1.0")


def test_a_release_cannot_be_drafted_without_a_tag(site, github):
    del site.keys["tag"]
    site.write(1)
    assert "`tag: NAME`" in site.run("publish", "--draft-release", code=2).text
    assert not github.writes


@pytest.mark.github_spec
def test_a_drafted_release_fits_githubs_description(site, github):
    for _ in range(2):
        site.run("publish", "--direct", "--draft-release")
    assert len([each for each in assert_conforms(github) if "releases" in each]) == 2


def test_a_direct_push_that_would_be_tagged_waits_for_its_gates(site):
    site.build(1, tag="v1.0", gates={"tests": {"run": ["true"]}})
    before = site.fork.rev("release")
    assert "a tag is never moved" in site.run("publish", "--direct", code=1).text
    assert (site.fork.rev("release"), site.fork.git("tag")) == (before, "")
    site.run("gate")
    assert site.steps("--direct") == ["push", "tag"]
