import io
import os
import time
from pathlib import Path

import pytest

from relbranch.errors import EnvironmentFault, OutOfReach
from relbranch.forge import transport
from relbranch.forge.failures import RateLimited, Refused, Unanswered, find
from relbranch.forge.github.client import GitHub, api_url
from relbranch.forge.github.forge import GitHubForge
from relbranch.git.remotes.project import Access
from relbranch.names import parse_repo
from relbranch.progress import Progress
from tests.support.github.server import Refusal, Reply
from tests.support.github.state import TOKEN, FakeGitHub
from tests.support.repos import Repo

LIB = parse_repo("acme/lib", Path(os.devnull))
PULLS = "/repos/acme/lib/pulls"
CUT = Reply(200, b"[", {"Content-Length": 9})
NEW_PULL = {"title": "Fix", "head": "fix", "base": "main"}


@pytest.fixture
def lib(github, tmp_path):
    source = Repo.init(tmp_path / "lib")
    source.commit("Start", {"a": "1"})
    source.switch("fix", "main")
    source.commit("Fix", {"a": "2"})
    return github.create("acme/lib", source)


@pytest.fixture
def api(lib):
    connection = GitHub(Access())
    yield connection
    connection.close()


@pytest.fixture
def elsewhere(tmp_path):
    other = FakeGitHub(tmp_path / "elsewhere")
    yield other
    other.stop()


def pulls(api, state="open"):
    return list(api.repository(LIB).get_pulls(state))


def words(caught):
    return " ".join([caught.value.message, *caught.value.hints])


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        ("https://github.com", "https://api.github.com"),
        ("https://git.example.com/", "https://git.example.com/api/v3"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
    ],
)
def test_the_api_is_found_from_the_server(monkeypatch, server, expected):
    monkeypatch.setenv("GITHUB_SERVER_URL", server)
    assert api_url() == expected


def test_lists_are_followed_to_their_last_page(github, lib, api):
    github.largest_page = 2
    for _ in range(5):
        lib.open_pull("fix")
    assert [pull.number for pull in pulls(api)] == [5, 4, 3, 2, 1]
    assert {request.headers["X-GitHub-Api-Version"] for request in github.requests} == {"2022-11-28"}


@pytest.mark.parametrize("how", [502, "drop", CUT, Reply(429, None, {"Retry-After": "0"})])
def test_a_read_outlasts_a_passing_failure(github, api, how):
    github.fail("GET", how, times=2)
    assert api.repository(LIB).default_branch == "main"
    assert api.requests_sent == len(github.requests) == 3


@pytest.mark.parametrize("how", [502, "drop", CUT])
def test_a_download_outlasts_a_passing_failure_and_reports_a_lasting_one(github, how):
    def fetch():
        transport.download(f"{github.url}/file", saved := io.BytesIO(), Progress(), name="it", limit=99)
        return saved.getvalue()

    github.fail("GET", how, times=2)
    github.fail("GET", Reply(200, b"whole"))
    assert fetch() == b"whole"
    github.fail("GET", how, times=3)
    with pytest.raises(Unanswered, match="cannot download it"):
        fetch()


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        (502, "status 502"),
        ("drop", "did not answer"),
        (CUT, "was cut"),
        ("hang", "timed out"),
        (Reply(200, b"<p>"), "not JSON"),
    ],
)
def test_a_write_is_sent_once(github, lib, api, monkeypatch, how, cause):
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 1 if how == "hang" else 20)
    github.fail("POST", how, times=20)
    with pytest.raises(Unanswered, match=cause):
        api.repository(LIB).create_pull(**NEW_PULL)
    assert len(github.writes) == 1


def test_a_refusal_gives_githubs_reason(api):
    api.post(PULLS, NEW_PULL)
    with pytest.raises(Refused, match="A pull request already exists") as caught:
        api.post(PULLS, NEW_PULL)
    assert caught.value.status == 422


def test_a_missing_permission_is_named(github, api):
    github.tokens[TOKEN] = ("engineer", {"contents"})
    with pytest.raises(Refused) as caught:
        api.post(PULLS, NEW_PULL)
    assert "pull_requests=write" in words(caught)


def test_a_spent_rate_limit_says_when_it_lifts_and_is_not_waited_for(github, api):
    github.calls_left = 0
    with pytest.raises(RateLimited) as caught:
        pulls(api)
    assert time.strftime("after %H:%M:%S UTC", time.gmtime(github.limit_lifts_at + 1)) in words(caught)
    assert 3000 < caught.value.seconds <= 3601
    assert len(github.requests) == 1


@pytest.mark.parametrize("is_primary", [True, False])
def test_a_read_sleeps_through_a_short_limit_and_a_write_does_not(github, api, monkeypatch, is_primary):
    def sleep(seconds):
        slept.append(seconds)
        github.calls_left = 5000

    slept = []
    monkeypatch.setattr(transport, "LONGEST_WAIT_SECONDS", 61)
    monkeypatch.setattr(time, "sleep", sleep)
    if is_primary:
        github.calls_left, github.limit_lifts_at = 0, int(time.time()) + 59
    else:
        limit = Refusal(403, "You have exceeded a secondary rate limit.", headers={"Retry-After": 60})
        github.fail("", limit.reply, times=2)
    with pytest.raises(RateLimited):
        api.post(PULLS, NEW_PULL)
    assert pulls(api) == []
    assert len(slept) == 1 and 30 < slept[0] <= 60
    assert len(github.requests) == 3


def test_without_a_token_public_reads_work_and_the_rest_says_how_to_sign_in(github, lib, api, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    assert pulls(api) == []
    with pytest.raises(EnvironmentFault, match="needs a GitHub token"):
        api.post(PULLS, NEW_PULL)
    lib.private = True
    assert find(lambda: pulls(api)) is None
    with pytest.raises(Refused) as caught:
        pulls(api)
    assert "gh auth login" in words(caught)


def test_the_token_can_come_from_gh(github, lib, api, monkeypatch, tmp_path):
    monkeypatch.delenv("GH_TOKEN")
    host = github.url.removeprefix("http://")
    (tmp_path / "gh").write_text(f'#!/bin/sh\ntest "$*" = "auth token --hostname {host}" && echo {TOKEN}\n')
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    lib.private = True
    assert pulls(api) == []


@pytest.mark.parametrize("token", ["ghp_wrong", "ghp_two\nlines"])
def test_a_bad_token_is_not_shown(github, api, monkeypatch, token):
    monkeypatch.setenv("GH_TOKEN", token)
    github.fail("GET", Refusal(401, f"Bad credentials: {token}").reply)
    with pytest.raises(EnvironmentFault) as caught:
        pulls(api)
    assert "ghp_" not in words(caught)


def test_a_renamed_repository_is_followed(github, lib, api):
    github.rename(lib, "acme/library")
    api.post(PULLS, NEW_PULL)
    lib.pulls[1].close()
    assert [pull.title for pull in pulls(api, "all")] == ["Fix"]
    assert [pull.is_open for pull in GitHubForge(api, LIB).pulls_from(LIB, "fix", "main")] == [False]


def test_the_token_goes_to_no_other_host(github, api, elsewhere):
    other = elsewhere.url.replace("127.0.0.1", "localhost")
    for reply, call in [
        (Reply(301, None, {"Location": f"{other}/x"}), lambda: pulls(api)),
        (Reply(307, None, {"Location": f"{other}/x"}), lambda: api.post(PULLS, NEW_PULL)),
        (Reply(200, [{}], {"Link": f'<{other}/x>; rel="next"'}), lambda: pulls(api)),
    ]:
        github.fail("", reply)
        with pytest.raises(EnvironmentFault, match="outside the API"):
            call()
    assert not elsewhere.requests

    github.fail("", Reply(302, None, {"Location": f"{other}/log"}))
    elsewhere.fail("", Reply(200, b"a log"))
    api.download("/repos/acme/lib/actions/jobs/1/logs", saved := io.BytesIO())
    assert saved.getvalue() == b"a log"
    assert [request.token for request in elsewhere.requests] == [None]


def test_a_link_under_another_name_of_the_server_is_followed_at_the_name_that_was_given(
    github, lib, api, elsewhere
):
    lib.open_pull("fix")
    github.fail("", Reply(200, [{"number": 7}], {"Link": f'<{elsewhere.url}{PULLS}?page=1>; rel="next"'}))
    assert [pull.number for pull in pulls(api)] == [7, 1]
    assert not elsewhere.requests


def test_offline_nothing_is_sent(github):
    with pytest.raises(OutOfReach):
        pulls(GitHub(Access(offline=True)))
    assert not github.requests
