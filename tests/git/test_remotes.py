"""Which repository a remote stands for, whose copy of a branch is used, and what a push takes along."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

from relbranch.git.clone.clone import Clone
from relbranch.git.remotes.credentials import find_token
from relbranch.servers import github_server
from tests.support.clones import Project
from tests.support.github.site import WORK, Site
from tests.support.repos import Repo, numbered


@pytest.mark.parametrize(
    ("url", "slug"),
    [
        ("ssh://git@ssh.github.com:443/o/n.git", "o/n"),
        ("ssh://git@github.com:22/o/n.git", "o/n"),
        ("https://github.com:443/o/n", "o/n"),
        ("gh:o/n", "o/n"),
        ("gh:mine/n", "me/n"),
        pytest.param(
            "git@work:o/n.git", "o/n", marks=pytest.mark.skipif(not shutil.which("ssh"), reason="no ssh")
        ),
        ("git@elsewhere.example:o/n.git", None),
        ("https://github.com:8443/o/n", None),
        ("https://github.com.example/o/n", None),
    ],
)
def test_a_remote_is_known_as_githubs_however_it_is_spelled(tmp_path, monkeypatch, url, slug):
    (tmp_path / "ssh").write_text("Host work\nHostName github.com\n")
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh -F {tmp_path / 'ssh'}")
    repo = Repo.init(tmp_path / "clone")
    repo.git("config", "url.git@github.com:.insteadOf", "gh:")
    repo.git("config", "url.https://github.com/me/.insteadOf", "gh:mine/")
    repo.git("remote", "add", "origin", url)

    origin = Clone(repo.path).remotes["origin"]
    assert (origin.slug, origin.location) == (slug, url)


@pytest.mark.parametrize(
    ("server", "variables", "expected"),
    [
        ("github.com", "GH_TOKEN GH_ENTERPRISE_TOKEN", "GH_TOKEN"),
        ("github.com", "GH_ENTERPRISE_TOKEN", "from-gh"),
        ("acme.ghe.com", "GITHUB_TOKEN GH_ENTERPRISE_TOKEN", "GITHUB_TOKEN"),
        ("git.example", "GH_TOKEN GITHUB_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
        ("git.example", "GH_TOKEN", "from-gh"),
        ("git.example", "GH_TOKEN GITHUB_RUN_ID", "GH_TOKEN"),
    ],
)
def test_an_enterprise_server_gets_its_own_token(tmp_path, monkeypatch, server, variables, expected):
    (tmp_path / "gh").write_text("#!/bin/sh\necho from-gh\n")
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("GITHUB_SERVER_URL", f"https://{server}")
    for name in variables.split():
        monkeypatch.setenv(name, name)
    assert find_token(github_server()).secret == expected


def test_a_clone_that_this_git_cannot_read_says_why(tmp_path, cli, monkeypatch):
    repo = Repo.init(tmp_path / "clone")
    (repo.git_dir / "config").write_text("[core]\nrepositoryformatversion = 1\n[extensions]\nfuture = yes\n")
    monkeypatch.chdir(repo.path)
    said = cli("where", "1", "--branches", "*", "--offline", code=3).text
    assert "extension found: future" in said and "newer git" in said


@pytest.fixture
def forked(tmp_path, cli):
    """A clone whose origin is a fork, made before upstream's release branch moved on."""
    project = Project(tmp_path, cli, {"f": numbered()})
    project.repo.commit("Fix a crash (#1)", {"f": numbered(l5="fixed")})
    project.fork = project.repo.clone(tmp_path / "fork.git", "--bare")
    project.moved = project.on("release", "Close a hole", {"hole": "closed\n"})
    project.clone.git("remote", "set-url", "origin", project.fork)
    project.clone.git("remote", "add", "upstream", project.repo)
    return project


def base_of(project, *options):
    return project.json("backport", 1, "--to", "release", *options)["branches"]["release"]["base"]


def add_to_fork(project, start):
    project.fork.git("fetch", "-q", project.repo, "release")
    commit = project.fork.git("commit-tree", "-m", "The fork's own", "-p", start, f"{start}^{{tree}}")
    project.fork.branch("release", commit)
    return commit


def test_the_copy_of_a_branch_that_is_ahead_is_built_on(forked):
    assert base_of(forked) == forked.moved
    assert base_of(forked, "--repository", forked.fork) == forked.base
    own = add_to_fork(forked, forked.moved)
    assert base_of(forked) == own


def test_copies_that_have_diverged_stop_until_one_is_named(forked):
    own = add_to_fork(forked, forked.base)
    for command in (["backport", 1, "--to"], ["missing", "--to"], ["where", 1, "--branches"]):
        error = forked.json(*command, "release", code=1)["error"]
    assert "diverged" in error["message"]
    assert [base_of(forked, *hint.split()[-2:]) for hint in error["hints"]] == [own, forked.moved]


def test_a_remote_of_another_name_that_is_ahead_stops_until_it_is_explained(forked):
    forked.clone.git("remote", "rename", "upstream", "acme")
    forked.clone.git("fetch", "-q", "acme")
    hints = forked.json("backport", 1, "--to", "release", code=1)["error"]["hints"]
    assert [base_of(forked, *hint.split()[-2:]) for hint in hints] == [forked.moved, forked.base]


def test_a_forks_main_is_not_replaced_by_upstreams(forked):
    forked.repo.commit("Another fix (#2)", {"g": "g\n"})
    assert [each["subject"] for each in forked.json("missing", "--to", "main")["changes"]] == [
        "Another fix (#2)"
    ]


CONTENT = b"weights\n" * 100
OID = hashlib.sha256(CONTENT).hexdigest()
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{OID}\nsize {len(CONTENT)}\n"
STORED = Path("lfs/objects", OID[:2], OID[2:4], OID)


@pytest.mark.parametrize("shape", ["picked", "removed again", "in the base"])
def test_a_pointer_is_pushed_only_with_its_object(world, shape):
    world.start({".gitattributes": "*.bin filter=lfs\n"})
    fork = world.repo.clone(world.folder / "fork.git", "--bare")
    added = world.repo.commit("Add weights (#1)", {"a/weights.bin": POINTER})
    world.repo.commit("Change (#2)", {"a/weights.bin": None} if shape == "removed again" else {"b": "b\n"})
    picks, keys = ([2], {"branch": "next", "base": added}) if shape == "in the base" else ([1, 2], {})
    world.write_manifest(*picks, repo=str(fork), **keys)
    world.run("build")
    before = fork.refs()

    assert "a/weights.bin is in Git LFS" in world.run("publish", code=1).text
    assert fork.refs() == before

    (world.repo.git_dir / STORED).parent.mkdir(parents=True)
    (world.repo.git_dir / STORED).write_bytes(CONTENT)
    world.run("publish")
    assert (fork.git_dir / STORED).read_bytes() == CONTENT and fork.refs() != before


def test_a_pointer_is_not_pushed_to_a_server_that_gets_no_object(github, tmp_path, cli):
    site = Site(github, tmp_path, cli)
    site.land(1, files={"weights.bin": POINTER})
    site.build(1)
    assert "weights.bin is in Git LFS" in site.run("publish", code=1).text
    assert site.fork.tip(WORK) is None


def test_a_push_that_is_refused_for_a_workflow_names_the_token_that_it_needs(github, tmp_path, cli):
    site = Site(github, tmp_path, cli)
    site.land(1, files={".github/workflows/ci.yml": "on: push\n"})
    site.build(1)
    site.fork.refuse_workflows()
    assert "Workflows permission" in site.run("publish", code=3).text
