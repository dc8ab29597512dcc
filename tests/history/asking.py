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


def on_release(world, action):
    world.repo.switch("release")
    result = action(world.repo)
    world.repo.switch("main")
    return result
