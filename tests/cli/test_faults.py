"""Kills, a full disk, races and lost caches: nothing is lost, and the next run just works."""

import os
import shutil

import pytest

from tests.pins.consumers import three_files
from tests.support.damage import DAMAGES
from tests.support.landing import squash
from tests.support.processes import signalled_runs, start
from tests.support.repos import Executable, Repo, numbered


@pytest.fixture
def lib(world):
    world.start({"f": numbered()})
    world.on_release("Ours", {"f": numbered(l1="ours")})
    squash(world.repo, 1, {"one": "1\n"})
    squash(world.repo, 2, {"f": numbered(l30="theirs")})
    squash(world.repo, 3, {"f": numbered(l1="theirs", l30="theirs")})
    world.lock = world.manifest.with_suffix(".lock")
    return world


@pytest.mark.kills
def test_a_killed_build_leaves_the_old_or_the_new_and_the_next_run_works(lib):
    lib.write_manifest(1)
    old = lib.json("build")["head"]
    old_lock = lib.lock.read_bytes()
    lib.write_manifest(1, 2)
    new = lib.json("check")["head"]

    for _ in signalled_runs(lib, ["build"], step=1, first=8):
        assert (lib.clone.rev("picks/release"), lib.lock.read_bytes() == old_lock) in {
            (old, True),
            (new, True),
            (new, False),
        }
        assert lib.json("build")["head"] == new == lib.clone.rev("picks/release")
        assert sorted(lib.manifest.parent.iterdir()) == [lib.lock, lib.manifest]
        lib.clone.git("update-ref", "refs/heads/picks/release", old)
        lib.lock.write_bytes(old_lock)


@pytest.mark.kills
def test_a_killed_resolve_loses_no_hand_work(lib):
    lib.write_manifest(3)
    for _ in signalled_runs(lib, ["resolve"], step=5):
        assert "no resolution is open" in lib.run("resolve", "--abort", code=2).text
    lib.run("resolve", "--abort")
    bench = Repo(lib.json("resolve")["worktree"])
    bench.write({"f": numbered(l1="both")})

    for _ in signalled_runs(lib, ["resolve", "--continue"], step=5):
        assert (bench.path / "f").read_text() == numbered(l1="both")
    lib.run("build")
    assert lib.clone.show("picks/release", "f").decode() == numbered(l1="both")


@pytest.mark.kills
def test_a_killed_pin_writes_all_or_nothing(lib):
    app = Repo.init(lib.folder / "app")
    app.commit("Start", three_files())
    lib.mirrors["fork/app"] = app
    lib.write_manifest(consumers={"app": {"repo": "fork/app", "branch": "main", "dependency": "lib"}})
    arguments = ["pin", "--commit", lib.repo.rev("release"), "--consumer-repo", str(app)]
    pinned = lib.json(*arguments)["consumers"][0]
    app.git("branch", "-D", pinned["branch"])

    for _ in signalled_runs(lib, arguments, step=3):
        assert app.git("branch", "--list", "--format=%(objectname)", pinned["branch"]) in ("", pinned["head"])
        assert lib.json(*arguments)["consumers"][0]["head"] == pinned["head"] == app.rev(pinned["branch"])
        app.git("branch", "-D", pinned["branch"])


@pytest.mark.parametrize("room", [0, 150, 400, 20_000])
def test_a_full_disk_is_named_and_changes_nothing(lib, room):
    lib.write_manifest(1, 2)
    code, output = start(lib, "build", room=room).finish()

    assert code == 3 and output.startswith("error: "), output
    assert (lib.clone.refs(), list(lib.manifest.parent.iterdir())) == ("", [lib.manifest])
    lib.run("build")


def test_several_runs_at_once_agree(lib):
    lib.write_manifest(1, 2)
    processes = [start(lib, "build") for _ in range(4)]
    codes, outputs = zip(*(process.finish() for process in processes), strict=True)
    assert codes == (0,) * 4, outputs
    assert lib.json("check", "--locked")["head"] == lib.clone.rev("picks/release")


def test_pruning_and_a_deleted_cache_change_nothing(lib, sealed):
    own = lib.repo.clone(lib.folder / "own")
    lib.write_manifest(1, 2)
    head = lib.json("build", clone=own)["head"]
    own.git("gc", "-q", "--prune=now")
    lib.repo.git("gc", "-q", "--prune=now")
    assert lib.json("build", "--locked", clone=own)["changed"] is False
    shutil.rmtree(sealed / "cache")
    assert lib.json("build", "--locked", clone=own)["head"] == head
    assert own.git("fsck", "--no-dangling") == ""


def test_a_damaged_clone_in_the_cache_is_made_again(lib, sealed):
    lib.write_manifest(1, 2)
    arguments = ("build", lib.manifest, *lib.options()[2:], "--json")
    head = lib.cli(*arguments).json["head"]
    (work,) = sealed.glob("cache/relbranch/projects/*/work.git")
    for name, damage in DAMAGES.items():
        damage(work)
        assert lib.cli(*arguments).json["head"] == head == Repo(work).rev("picks/release"), name
        assert Repo(work).show(head, "one") == b"1\n"


def test_another_users_clone_is_refused_until_git_trusts_it(lib, monkeypatch):
    lib.write_manifest(1)
    if os.geteuid() == 0:
        os.chown(lib.clone.path, 12345, 12345)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert "safe.directory" in lib.run("check", code=3).text
    lib.repo.run("config", "--file", os.path.expanduser("~/.gitconfig"), "safe.directory", lib.clone.path)
    lib.run("check")


def test_no_hook_of_the_clone_runs(lib):
    """Git reads hooks from its config from 2.54 on."""
    (lib.clone.path / "hooks").mkdir()
    lib.clone.write({"hooks/reference-transaction": Executable("#!/bin/sh\nexit 1\n")})
    lib.clone.git("config", "hook.Guard.1.command", "false")
    lib.clone.git("config", "hook.Guard.1.event", "reference-transaction")
    lib.write_manifest(1)
    assert lib.json("build")["head"] == lib.clone.rev("picks/release")
