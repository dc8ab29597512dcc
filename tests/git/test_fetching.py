"""Reading repositories from a server, through the cache."""

import shutil
from contextlib import contextmanager

import pytest

from relbranch.environment import cache_home
from relbranch.errors import EnvironmentFault, MissingObject, OutOfReach, UsageError
from relbranch.git.clone.clone import Clone
from relbranch.git.remotes import fetch_cache
from relbranch.git.remotes.project import Access, RelatedRepositories
from relbranch.git.store.trees import read_file
from relbranch.names import parse_repo
from tests.support.damage import DAMAGES
from tests.support.github.server import Reply
from tests.support.github.state import TOKEN, FakeGitHub
from tests.support.repos import Repo


@pytest.fixture
def source(tmp_path):
    repo = Repo.init(tmp_path / "lib")
    for version in "123":
        repo.commit(f"Version {version}", {"src/a": version})
    return repo


@pytest.fixture
def lib(github, source):
    return github.create("acme/lib", source)


@contextmanager
def opened(text="acme/lib", clone=None, **access):
    name = parse_repo(text, cache_home())
    project = RelatedRepositories([name], clone and Clone(clone.path), Access(**access))
    try:
        yield project, project.source(name)
    finally:
        project.close()


def content(project, commit):
    return read_file(project.store, project.store.tree_of(commit), "src/a")


def clone_of(hosted, path, *options):
    hosted.git("clone", "-q", "--template=", *options, hosted.url, path)
    return Repo(path)


def test_blobs_come_only_when_read_and_are_then_there_offline(github, lib, source):
    with opened() as (project, server):
        assert server.default_branch() == "main"
        assert content(project, server.branch("main")) == b"3"
        assert server.branch("nowhere") is None
    github.requests.clear()
    with opened(offline=True) as (project, server):
        assert content(project, server.branch(server.default_branch())) == b"3"
        with pytest.raises(MissingObject):
            content(project, source.rev("main~1"))
    assert not github.requests


def test_a_deleted_cache_is_made_again(lib):
    for doomed in ("projects/*/fetched.git/objects", "projects/*/fetched.git/refs/*", "projects", ""):
        with opened() as (project, server):
            assert content(project, server.branch("main")) == b"3"
        for path in list(cache_home().glob(doomed)) if doomed else [cache_home()]:
            shutil.rmtree(path)
    with pytest.raises(OutOfReach), opened(offline=True):
        pass


def test_a_damaged_cache_is_fetched_again(lib):
    for name, damage in DAMAGES.items():
        with opened() as (project, server):
            assert content(project, server.branch("main")) == b"3", name
        damage(*cache_home().glob("projects/*/fetched.git"))
    with opened() as (project, server):
        assert content(project, server.branch("main")) == b"3"


def test_beside_a_whole_clone_only_what_it_lacks_is_fetched(lib, source, tmp_path):
    clone = clone_of(lib, tmp_path / "clone")
    lib.take(source, new := source.commit("Version 4", {"src/a": "4"}), "main")
    with opened(clone=clone) as (project, server):
        assert server.branch("main") == new and content(project, new) == b"4"
    indexes = cache_home().glob("projects/*/fetched*.git/objects/pack/*.idx")
    fetched = [
        row for index in indexes for row in clone.git("show-index", stdin=index.read_bytes()).split("\n")
    ]
    assert len(fetched) == len(source.git("rev-list", "--objects", "main~..main").split("\n"))
    with opened(offline=True) as (project, server):
        assert server.branch("main") == new

    # The cache outlives the clone, and another that has less history takes its place.
    shutil.rmtree(clone.path)
    lib.git("branch", "old", "main~3")
    clone = clone_of(lib, tmp_path / "clone", "--single-branch", "--branch=old")
    with opened(clone=clone) as (project, server):
        assert project.store.git.text("rev-list", "--count", server.branch("main")) == "4"
        assert content(project, source.rev("main~1")) == b"3"


def test_the_locks_of_a_killed_fetch_do_not_stop_the_next(lib, source):
    with opened() as (_, server):
        server.branch("main")
    (ref,) = cache_home().glob("projects/*/fetched.git/refs/*/heads/main")
    ref.with_suffix(".lock").touch()
    lib.take(source, source.commit("Version 4"), "main")
    with opened() as (_, server):
        assert server.branch("main") == source.rev("main")


def test_git_fetches_missing_blobs_into_the_cache_without_repacking_it(lib, source):
    with opened() as (project, server):
        server.branch("main")
        eager = project.store.git.with_(("gc.autoPackLimit", "1"), ("gc.autoDetach", "false"))
        for age, expected in enumerate([b"3", b"2", b"1"]):
            assert eager("cat-file", "blob", f"{source.rev(f'main~{age}')}:src/a") == expected
    with opened(offline=True) as (project, server):
        assert content(project, source.rev("main~2")) == b"1"


def test_commits_are_found_by_abbreviation_and_on_no_branch(lib, source):
    source.switch("side", "main")
    lib.take(source, side := source.commit("On a side branch"), "side")
    lib.git("update-ref", "refs/pull/1/head", loose := source.commit("On no branch"))
    with opened() as (project, _):
        assert project.find_commit(side[:8]) == side
        assert project.find_commit(loose) == loose
        with pytest.raises(UsageError, match="there is no commit"):
            project.find_commit("1" * 40)


def test_branches_that_the_server_deleted_or_turned_into_folders_are_followed(lib):
    lib.git("branch", "picks", "main")
    lib.git("branch", "old", "main")
    with opened() as (_, server):
        assert set(server.branches("*")) == {"main", "picks", "old"}
    lib.git("branch", "-D", "picks", "old")
    lib.git("branch", "picks/1.0", "main")
    with opened() as (_, server):
        assert server.branch("picks/1.0") == lib.tip("main")
        assert server.branch("picks") is None
        server.branches("main")
    with opened(offline=True) as (_, server):
        assert set(server.branches("*")) == {"main", "picks/1.0"}


def test_tags_give_their_commits_online_offline_and_in_a_mirror(lib, source):
    lib.git("tag", "v1", "main~2")
    lib.git("tag", "-m", "Two", "v2", "main~1")
    lib.git("-c", "advice.nestedTag=false", "tag", "-m", "A tag of a tag", "v2.0", "v2")
    lib.git("tag", "-m", "No commit", "vkey", "main:src/a")
    lib.git("tag", "other", "main")
    expected = {"v1": source.rev("main~2"), "v2": source.rev("main~1"), "v2.0": source.rev("main~1")}
    for text, offline in (("acme/lib", False), ("acme/lib", True), (str(lib.path), True)):
        with opened(text, offline=offline) as (project, server):
            assert server.tags("v*") == expected
            assert all(map(project.store.has, expected.values()))
    with opened() as (project, server):
        assert server.branch_names() == ["main"] and not project.store.has(source.rev("main"))


def test_offline_takes_the_later_of_the_clone_and_the_cache(lib, source, tmp_path):
    clone = clone_of(lib, tmp_path / "clone")
    lib.take(source, source.commit("Seen by relbranch"), "main")
    with opened(clone=clone) as (_, server):
        server.branch("main")
    with opened(clone=clone, offline=True) as (_, server):
        assert server.branch("main") == server.branches("*")["main"] == source.rev("main")
    lib.take(source, source.commit("Seen by git fetch"), "main")
    clone.git("fetch", "-q")
    with opened(clone=clone, offline=True) as (_, server):
        assert server.branch("main") == source.rev("main")


def test_a_shallow_clones_history_is_completed_in_the_cache_and_the_clone_left_alone(lib, source, tmp_path):
    clone = clone_of(lib, tmp_path / "clone", "--depth=1")
    with opened(clone=clone, offline=True) as (project, _):
        assert project.shallow_boundary() == [source.rev("main")]
    with opened(clone=clone) as (project, _):
        assert project.shallow_boundary() == []
        assert project.store.git.text("rev-list", "--count", source.rev("main")) == "3"
    assert clone.git("rev-list", "--count", "main") == "1"


def test_a_sha256_server_is_recognised(github, tmp_path):
    source = Repo.init(tmp_path / "wide", "--object-format=sha256")
    tip = source.commit("Start", {"src/a": "1"})
    github.create("acme/lib", source)
    for offline in (False, True):
        with opened(offline=offline) as (project, server):
            assert server.branch("main") == tip
            assert content(project, tip) == b"1"


def test_a_private_repository_is_read_with_the_token_which_no_file_keeps(lib, sealed):
    lib.private = True
    lib.git("config", "--global", "credential.helper", "store")
    with opened() as (project, server):
        assert project.store.git("cat-file", "blob", f"{server.branch('main')}:src/a") == b"3"
        assert not [
            path for path in sealed.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()
        ]


@pytest.mark.parametrize("token", ["", "ghp_wrong"])
def test_a_private_repository_without_a_good_token_says_how_to_sign_in(lib, monkeypatch, token):
    lib.private = True
    monkeypatch.setenv("GH_TOKEN", token)
    monkeypatch.delenv("GIT_TERMINAL_PROMPT")
    with pytest.raises(EnvironmentFault, match="cannot read") as caught, opened():
        pass
    assert "GH_TOKEN" in caught.value.hints[0]


def test_git_gives_the_token_to_no_other_host(github, lib, source, tmp_path):
    other = FakeGitHub(tmp_path / "other")
    try:
        theirs = other.create("acme/lib", source, private=True)
        github.fail(
            "info/refs", Reply(301, None, {"Location": f"{theirs.url}/info/refs?service=git-upload-pack"})
        )
        for name in ("acme/lib", theirs.url):
            with pytest.raises(EnvironmentFault, match="needs credentials"), opened(name):
                pass
        assert {request.token for request in other.requests} == {None}
    finally:
        other.stop()


@pytest.mark.parametrize("how", [503, "drop", "hang"])
def test_a_failing_server_is_named_and_never_taken_for_a_missing_object(github, lib, monkeypatch, how):
    monkeypatch.setattr(fetch_cache, "STALLED_SECONDS", 1 if how == "hang" else 60)
    with opened() as (project, server):
        tip = server.branch("main")
        github.fail("", how, times=99)
        with pytest.raises(EnvironmentFault, match=f"cannot read {lib.url}"):
            content(project, tip)
        if how != "hang":
            with pytest.raises(EnvironmentFault, match=f"cannot read {lib.url}"):
                project.store.git("cat-file", "blob", f"{tip}:src/a")
