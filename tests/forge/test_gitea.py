"""What only a real server can show."""

import hashlib
import os
import shutil

import pytest

from relbranch.forge.gitea.forge import GiteaForge
from tests.support.forges.flows import files_on, land, plain_clone
from tests.support.forges.gitea import PROGRAMS
from tests.support.landing import topic
from tests.support.repos import Repo

pytestmark = pytest.mark.parametrize("host", ["gitea"], indirect=True)


def test_the_next_run_finishes_what_a_killed_server_left(host, cli, tmp_path, monkeypatch):
    def open_and_kill(*arguments, **options):
        real(*arguments, **options)
        host.server.kill()
        return real(*arguments, **options)

    host.push("release", "release-2")
    number, real = land(host, "a"), GiteaForge._open_pull
    monkeypatch.chdir(plain_clone(host, tmp_path / "clone").path)
    command = ("backport", number, "--to", "release*", "--publish", "--comment")
    with monkeypatch.context() as patch:
        patch.setattr(GiteaForge, "_open_pull", open_and_kill)
        said = cli(*command, code=3).text
    host.server.start()
    assert "did not answer" in said and "run the command again" in said and host.token not in said

    cli(*command)
    assert (host.count_pulls(), len(host.comments(number))) == (3, 1)


def test_a_rebase_that_dropped_a_commit_is_told_from_its_neighbours(host, cli, tmp_path, monkeypatch):
    own = topic(host.source, "main", *((f"Add {name}", {name: "x\n"}) for name in "abc"))
    host.push(own[-1], "topic")
    number = host.propose("topic", "Add three")
    host.source.commit("Add a ahead of the PR", {"a": "x\n"})
    host.push(host.source.commit("Unrelated", {"unrelated": "u\n"}), "main")
    host.merge(number, "rebase")
    clone = plain_clone(host, tmp_path / "clone")

    (change,) = cli("where", number, "--branches", "release", "--repo", clone, "--json").json["changes"]
    assert change["sources"] == clone.git("rev-list", "--reverse", "main~2..main").split()


def test_a_copied_title_closes_no_issue(host, cli, tmp_path, monkeypatch):
    issue = host.server("POST", f"/repos/{host.full_name}/issues", title="Still open on main")["number"]
    commit = host.source.commit(f"Guard a read, fixes #{issue}", {"a": "a\n"})
    host.push(commit, "aside")
    monkeypatch.chdir(plain_clone(host, tmp_path / "clone").path)
    cli("backport", commit, "--to", "release", "--publish")
    events = host.server("GET", f"/repos/{host.full_name}/issues/{issue}/timeline")
    assert "pull_ref" not in [each["type"] for each in events or ()]


def test_a_fork_gets_the_lfs_object_that_only_upstream_has(host, release, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(PROGRAMS / "git-lfs", tmp_path / "bin")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    vendor, content = type(host)(host.server, host.source), b"weights\n" * 100
    oid = hashlib.sha256(content).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
    host.push(host.source.commit("Add weights (#1)", {"weights.bin": pointer}), "main")
    release.build(1, repo=vendor.url, upstream=host.url)
    assert "no copy or server has it" in release("publish", code=1)["error"]["message"]

    host.source.git("lfs", "clean", stdin=content)
    host.source.git("lfs", "push", "--object-id", host.git_url, oid)
    release("publish")
    assert "weights.bin" in files_on(vendor, "picks/release")
    served = host.server.request("GET", f"/repos/{vendor.full_name}/media/weights.bin?ref=picks/release")
    assert served.content == content


def test_a_release_ends_in_the_pin_of_a_private_archive(host, release, tmp_path):
    name, old = host.full_name.partition("/")[2], host.source.rev("release")
    rule = f"""load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
http_archive(
    name = "lib",
    urls = ["{host.url.removesuffix(".git")}/archive/{old}.tar.gz"],
    strip_prefix = "{name}",
    sha256 = "{"0" * 64}",
)
"""
    source = Repo.init(tmp_path / "app")
    source.commit("Start", {"WORKSPACE": rule})
    app = type(host)(host.server, source, "app")
    host.make_private()
    release.build(
        land(host, "a"), consumers={"app": {"repo": app.url, "branch": "main", "dependency": "lib"}}
    )
    release("release", code=4)
    host.merge(2, "squash")
    release("release", code=4)
    app.merge(1, "merge")
    assert release("release")["done"]

    host.source.git("fetch", "-q", host.git_url, "release")
    new = host.source.rev("FETCH_HEAD^{}")
    digest = hashlib.sha256(
        host.server.request("GET", f"/repos/{host.full_name}/archive/{new}.tar.gz").content
    )
    source.git("pull", "-q", app.git_url, "main")
    assert source.show("main", "WORKSPACE").decode() == rule.replace(old, new).replace(
        "0" * 64, digest.hexdigest()
    )
