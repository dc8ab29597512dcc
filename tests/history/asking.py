"""Helpers for the tests of presence."""

from tests.support.repos import numbered

FIX = numbered(l10="check the bounds first\nthen take the lock\nand release it after")


def verdict(world, ref=7):
    """What `where` says, having checked that `check` acts on the same."""
    found = world.json("where", ref)["changes"][0]["branches"]["release"]
    world.write_manifest(ref)
    status = world.json("check", code=None)["entries"][0]["status"]
    assert (status == "present") == (found["status"] == "present")
    return f"{found['status']}: {found['evidence']}"


def status(world, ref=7):
    return verdict(world, ref).split(":")[0]


def cut_release(world):
    world.repo.git("branch", "-f", "release", "main")


def picked(commit):
    return f"A fix\n\n(cherry picked from commit {commit})"


def on_release(world, action):
    world.repo.switch("release")
    result = action(world.repo)
    world.repo.switch("main")
    return result
