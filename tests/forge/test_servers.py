"""Which forge an address is on, and whose token it gets."""

from pathlib import Path

import pytest

from relbranch.errors import UsageError
from relbranch.git.remotes.credentials import find_token
from relbranch.names import parse_change, parse_repo

pytestmark = pytest.mark.quick

OWN = {"GITLAB_URL": "https://git.example/lab/", "GITEA_URL": "tea.example"}


@pytest.fixture(autouse=True)
def servers(monkeypatch, sealed):
    for name, value in (OWN | {"GITLAB_TOKEN": "lab", "GITEA_TOKEN": "tea"}).items():
        monkeypatch.setenv(name, value)


def repo(text):
    return parse_repo(text, Path())


@pytest.mark.parametrize(
    ("url", "page", "token"),
    [
        ("https://git.example/lab/a/b/c.git", "https://git.example/lab/a/b/c/-/merge_requests/7", "lab"),
        ("ssh://git@git.example:2222/a/b/c", "https://git.example/lab/a/b/c/-/merge_requests/7", "lab"),
        ("git@tea.example:a/b.git", "https://tea.example/a/b/pulls/7", "tea"),
        ("https://gitlab.com/a/b", "https://gitlab.com/a/b/-/merge_requests/7", None),
        ("https://codeberg.org/a/b", "https://codeberg.org/a/b/pulls/7", None),
        ("https://git.example/laboratory/a/b", None, None),
        ("https://tea.example:8443/a/b", None, None),
        ("https://tea.example.org/a/b", None, None),
        ("https://git.example/lab/../a/b", None, None),
    ],
)
def test_an_address_chooses_the_forge_and_only_the_named_server_has_the_token(url, page, token):
    name = repo(url)
    pull = parse_change("7", name)
    found = name.server and find_token(name.server)
    assert (pull.web_url, found and found.secret) == (page, token)
    assert not page or parse_change(f"{page}/diffs", repo("acme/lib")) == pull


def test_a_pull_request_is_read_back_as_it_is_written():
    upstream, fork = repo("https://git.example/lab/a/b/c"), repo("https://tea.example/me/c")
    for text, expected in (("#7", "!7"), ("a/b/c!7", "!7"), ("x/y/z!7", "x/y/z!7"), ("me/c#7", "me/c#7")):
        pull = parse_change(text, upstream, fork)
        assert str(pull) == expected and parse_change(expected, upstream, fork) == pull
    assert parse_change("acme/lib#7", upstream).web_url == "https://github.com/acme/lib/pull/7"


def test_a_credential_in_a_servers_address_is_refused_and_not_shown(monkeypatch):
    monkeypatch.setenv("GITEA_URL", "https://me:sekrit@tea.example")
    with pytest.raises(UsageError, match="GITEA_URL") as caught:
        repo("https://tea.example/a/b")
    assert "sekrit" not in str((caught.value.message, caught.value.hints))
