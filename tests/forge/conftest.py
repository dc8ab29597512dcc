import os
from contextlib import closing
from pathlib import Path

import pytest

from relbranch.forge import transport
from relbranch.forge.forges import Forges
from relbranch.git.remotes.project import Access
from relbranch.names import parse_repo
from tests.support.forges.flows import Release
from tests.support.forges.gitea import PROGRAMS, Gitea
from tests.support.forges.gitlab import FakeGitLab
from tests.support.forges.hosts import OnGitea, OnGitHub, OnGitLab
from tests.support.github.state import TOKEN
from tests.support.repos import Repo, numbered


@pytest.fixture(scope="session")
def gitea_server():
    if not (PROGRAMS / "gitea").exists():
        (pytest.fail if os.environ.get("REQUIRE_GITEA") else pytest.skip)(
            "no Gitea: .ci/gitea.sh installs it"
        )
    server = Gitea()
    yield server
    server.remove()


@pytest.fixture
def gitea(gitea_server, monkeypatch, sealed):
    monkeypatch.setenv("GITEA_URL", gitea_server.url)
    monkeypatch.setenv("GITEA_TOKEN", gitea_server.tokens["engineer"])
    monkeypatch.setattr(transport, "BACKOFF_SECONDS", 0)
    return gitea_server


@pytest.fixture
def gitlab(tmp_path, monkeypatch, sealed):
    fake = FakeGitLab(tmp_path / "gitlab")
    monkeypatch.setenv("GITLAB_URL", fake.url)
    monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
    monkeypatch.setattr(transport, "BACKOFF_SECONDS", 0)
    yield fake
    fake.stop()
    assert not fake.crashes, fake.crashes[0]


HOSTS = {"github": OnGitHub, "gitlab": OnGitLab, "gitea": OnGitea}


@pytest.fixture(params=HOSTS)
def host(request, tmp_path):
    """A repository with the branches main and release, on each forge in turn."""
    server = request.getfixturevalue(request.param)
    source = Repo.init(tmp_path / "source")
    source.commit("Start", {"f": numbered()})
    source.branch("release")
    return HOSTS[request.param](server, source)


@pytest.fixture
def release(host, cli, tmp_path):
    return Release(host, cli, tmp_path)


@pytest.fixture
def forge(host):
    with closing(Forges(Access())) as forges:
        yield forges.of(parse_repo(host.url, Path()))
