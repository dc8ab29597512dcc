"""What is particular to GitLab, and the transport that it shares with Gitea."""

import pytest

from relbranch.errors import EnvironmentFault
from relbranch.forge import transport
from relbranch.forge.failures import RateLimited, Unanswered
from tests.support.forges.flows import land, plain_clone, propose
from tests.support.forges.gitlab import JOB_TOKEN, FakeGitLab
from tests.support.github.server import Reply
from tests.support.github.state import TOKEN

pytestmark = pytest.mark.parametrize("host", ["gitlab"], indirect=True)


@pytest.fixture
def elsewhere(tmp_path):
    other = FakeGitLab(tmp_path / "elsewhere")
    yield other
    other.stop()


def test_copied_text_runs_no_quick_action_and_refers_to_nothing(host, release, forge):
    number = land(host, "a", title="/close as @ann asks, and closes !7 and a/b/c#8")
    text = {
        "title": "Closes #3 and app#4 for @ann",
        "motivation": "/merge\n\n/label ~x",
        "notes": "/close",
        "markdown": True,
    }
    release.build(number, pull_request=text)
    assert (release.steps(), release.steps()) == (["push", "open"], [])
    forge.comment_once(number, "Done.\n/approve")
    forge.comment_once(number, "Done.\n/approve")

    seen = host.pull(number + 1)
    assert seen.title == "Closes `#3` and `app#4` for `@ann`"
    assert not host.server.quick_actions and "/close" in seen.body and len(host.comments(number)) == 1


def test_a_write_whose_answer_is_lost_is_not_sent_again(host, release):
    release.build(land(host, "a"))
    host.server.fail("POST .*/merge_requests$", "drop", after=True)
    assert release.steps() == ["push", "open"]
    assert len(host.server.sent("POST .*/merge_requests$")) == 1


def test_a_comment_whose_answer_is_lost_is_found_on_a_later_page(host, forge):
    number, host.server.largest_page = propose(host, "a"), 1
    host.server.fail("POST .*/notes", 502, after=True)
    with pytest.raises(Unanswered, match="GitLab failed"):
        forge.comment_once(number, "First")
    for text in ("Second", "Third", "First"):
        forge.comment_once(number, text)
    assert host.comments(number) == ["First", "Second", "Third"]


def test_a_short_rate_limit_is_waited_for_and_a_long_one_is_reported(host, forge, monkeypatch):
    monkeypatch.setattr(transport, "LONGEST_WAIT_SECONDS", 5)
    number = propose(host, "a")
    host.server.fail("GET", Reply(429, b"Retry later", {"Retry-After": 0}))
    assert forge.pull(number).is_open
    host.server.fail("GET", Reply(429, b"Retry later", {"Retry-After": 600}))
    with pytest.raises(RateLimited, match="GitLab's rate limit") as caught:
        forge.pull(number)
    assert caught.value.seconds == 600


def test_the_token_follows_no_redirect_and_is_not_shown(host, forge, elsewhere):
    host.server.fail("GET", Reply(302, None, {"Location": f"{elsewhere.url}/api/v4/projects/1"}))
    with pytest.raises(EnvironmentFault, match="not followed"):
        forge.pull(1)
    host.server.fail("GET", Reply(401, {"message": [f"{TOKEN} has expired"]}))
    with pytest.raises(EnvironmentFault, match=r"\*\*\* has expired"):
        forge.pull(1)
    assert not elsewhere.requests


def test_a_manifest_cannot_send_the_token_to_another_server(host, release, elsewhere):
    elsewhere.create(host.full_name, host.source, private=True)
    release.keys["repo"] = f"{elsewhere.url}/{host.full_name}.git"
    release.path.write_text(f"schema: 1\nrepo: {release.keys['repo']}\nbranch: release\npicks: [{{pr: 1}}]\n")
    release("check", code=3)
    assert elsewhere.requests and not any(
        TOKEN in str(each.headers) or each.token for each in elsewhere.requests
    )


@pytest.mark.parametrize("answer", [b"<html>", {"name": "another program"}])
def test_another_program_at_that_address_is_named(host, forge, answer):
    host.server.fail("GET", Reply(200, answer))
    with pytest.raises(EnvironmentFault) as caught:
        forge.pull(1)
    assert "check that" in caught.value.hints[0]


def test_a_pipeline_reads_with_its_own_token_and_publishing_names_the_one_that_it_needs(
    host, cli, tmp_path, monkeypatch
):
    number = land(host, "a", "b")
    monkeypatch.chdir(plain_clone(host, tmp_path / "clone").path)
    host.make_private()
    monkeypatch.delenv("GITLAB_URL")
    monkeypatch.delenv("GITLAB_TOKEN")
    monkeypatch.setenv("CI_SERVER_URL", host.server.url)
    monkeypatch.setenv("CI_JOB_TOKEN", JOB_TOKEN)
    cli("backport", f"{host.full_name}!{number}", "--to", "release")
    assert "GITLAB_TOKEN" in cli("backport", number, "--to", "release", "--publish", code=3).text


def test_a_locked_merge_request_gets_no_comment(host, cli, tmp_path, monkeypatch):
    host.repo.pulls[number := land(host, "a")].locked = True
    monkeypatch.chdir(plain_clone(host, tmp_path / "clone").path)
    assert "is locked" in cli("backport", f"!{number}", "--to", "release", "--publish", "--comment").text
