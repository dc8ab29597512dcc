"""What holds on every forge."""

import pytest

from relbranch.errors import UsageError
from tests.forge.conftest import HOSTS
from tests.support.forges.flows import files_on, land, plain_clone, propose
from tests.support.landing import topic
from tests.support.repos import numbered


@pytest.mark.parametrize(
    ("host", "style"),
    [(name, style) for name, each in HOSTS.items() for style in each.styles],
    indirect=["host"],
)
def test_a_backport_takes_a_pull_request_whole_however_it_was_merged(host, style, cli, tmp_path, monkeypatch):
    if style != "fast-forward":
        host.push(host.source.commit("Unrelated", {"unrelated": "u\n"}), "main")
    number = land(host, "a", "b", "c", style=style)
    monkeypatch.chdir(plain_clone(host, tmp_path / "clone").path)
    host.make_private()

    for expected in (["push", "open"], []):
        done = cli("backport", number, "--to", "release", "--publish", "--comment", "--json").json
        assert [step["kind"] for step in done["branches"]["release"]["publication"]["steps"]] == expected

    assert files_on(host, f"backport/{number}-to-release") == ["a", "b", "c", "f"]
    opened, pages = host.pull(number + 1), f"{host.url.removesuffix('.git')}/{host.page}"
    assert (host.count_pulls(), opened.base) == (2, "release")
    assert f"{host.sign}{number}`]({pages}/{number})" in opened.body
    (comment,) = host.comments(number)
    assert f"[{host.noun} {opened.number}]({pages}/{opened.number})" in comment


def test_a_release_of_two_rounds(host, release):
    first, second, third = (land(host, name) for name in "abc")
    request = {
        "title": "Fixes",
        "labels": ["one", "three", "two"],
        "reviewers": ["ann", "stranger"],
        "draft": True,
    }
    release.build(first, pull_request=request)
    done = release("publish")
    number = done["pull_request"]["number"]
    assert done["steps"][1]["text"].startswith(f"open a draft {host.noun} ")
    assert "stranger was not asked" in done["warnings"][0]
    assert (host.pull(number).labels, host.pull(number).reviewers) == (request["labels"], ["ann"])

    host.set_labels(number)
    head = release.build(first, second, pull_request=request | {"title": "More fixes", "reviewers": ["ann"]})[
        "head"
    ]
    assert (release.steps(), release.steps()) == (["push", "update"], [])
    seen = host.pull(number)
    assert (seen.head, seen.title, seen.is_draft, seen.labels) == (head, "More fixes", True, [])
    assert release("status")["next"]["state"] == "waiting"

    request = {"branch": "picks/again", "supersedes": [number]}
    release.build(first, second, pull_request=request)
    assert release.steps("--close-superseded") == ["push", "open", "close"]
    assert (host.pull(number).state, len(host.comments(number))) == ("closed", 1)
    host.merge(number + 1, "squash")
    assert release("status")["done"]

    release.build(first, second, third)
    assert release.steps() == ["push", "open"]
    host.merge(number + 2, "merge")
    assert release("status")["done"] and files_on(host, "release") == ["a", "b", "c", "f"]


def test_the_work_branch_can_be_in_a_fork_and_the_repository_can_be_renamed(host, release):
    release.build(land(host, "a"))
    fork = host.fork()
    assert (release.steps("--fork", "ann"), release.steps("--fork", fork.full_name)) == (["push", "open"], [])
    assert files_on(fork, "picks/release") == ["a", "f"]

    host.rename("library")
    assert (release.steps(), release.steps()) == (["push", "open"], [])


def test_labels_choose_the_branches_and_each_pull_request_keeps_its_links(host, cli, tmp_path, monkeypatch):
    host.push("release", "older")
    number = land(host, "a")
    host.set_labels(number, "backport release", "backport older")
    monkeypatch.chdir(plain_clone(host, tmp_path / "clone").path)
    cli("backport", number, "--label-prefix", "backport ", "--publish")
    assert f"/{number + 2})" in host.pull(number + 1).body

    alone = cli("backport", number, "--to", host.pull(number + 1).base, "--publish", "--json").json
    assert [each["publication"]["steps"] for each in alone["branches"].values()] == [[]]


def test_on_request_a_backport_takes_labels_asks_the_author_and_merges_by_itself(
    host, cli, tmp_path, monkeypatch
):
    number = land(host, "a")
    host.set_labels(number, "bug", "needs-backport", "to release")
    host.hold_merges("release")
    monkeypatch.chdir(plain_clone(host, tmp_path / "clone").path)
    options = (
        "--label-prefix",
        "to ",
        "--publish",
        "--copy-labels",
        "--ask-author",
        "--auto-merge",
        "--json",
    )

    for expected in (["push", "open", "label", "request-review", "auto-merge"], []):
        done = cli("backport", number, *options).json["branches"]["release"]["publication"]
        assert ([step["kind"] for step in done["steps"]], done["warnings"]) == (expected, [])
    seen = host.pull(number + 1)
    assert (seen.state, seen.labels, seen.reviewers) == ("open", ["bug"], ["ann"]) and host.will_merge(
        number + 1
    )


def test_pull_requests_are_found_by_label_and_milestone(host, forge):
    numbers = [propose(host, name) for name in "abcd"]
    host.set_labels(numbers[0], "Bug", "gpu", "old", milestone="1.2")
    host.set_labels(numbers[1], "Bug", milestone="1.3")
    host.set_labels(numbers[2], "Bug", "gpu", milestone="1.3")
    assert forge.pulls_with(["bug"], None) == set(numbers[:3])
    assert forge.pulls_with(["Bug", "gpu"], "1.3") == {numbers[2]}
    assert forge.pulls_with(["old"], None) == forge.pulls_with([], "1.2") == {numbers[0]}
    for asked in ((["bugs"], None), ([], "1.4")):
        with pytest.raises(UsageError, match="has no"):
            forge.pulls_with(*asked)


def test_an_approval_is_of_one_head(host, forge):
    number = propose(host, "a")
    assert forge.facts(number + 1) is None and not forge.facts(number).approved
    host.approve(number)
    assert forge.facts(number).approved
    head = host.pull(number).head
    assert forge.open_heads("topic-a", "main") == [head]
    host.push(topic(host.source, head, ("Go on", {"f": numbered(l2="new")}))[0], "topic-a")
    assert not forge.facts(number).approved


def test_statuses_keep_each_finished_attempt(host, forge):
    commit = host.source.rev("main")
    for name, state in (("unit", "pending"), ("unit", "failure"), ("unit", "success"), ("lint", "pending")):
        host.set_status(commit, name, state)
    found = [(each.name, each.conclusion) for each in forge.statuses(commit)]
    assert found == [("unit", "failure"), ("unit", "success"), ("lint", None)]


def test_a_second_request_to_open_gives_the_first(host, forge):
    number = propose(host, "a")
    assert forge.open_pull(forge.repo, "topic-a", "main", "Again", "", draft=False).number == number


def test_a_release_is_found_once_it_is_drafted(host, forge):
    host.source.git("push", "-q", host.git_url, "main:refs/tags/v1/a")
    assert forge.release_url("v1/a") is None
    assert forge.draft_release("v1/a", "Notes") == forge.release_url("v1/a")
    assert host.releases() == [("v1/a", "Notes")]
