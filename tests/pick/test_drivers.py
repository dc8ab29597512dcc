"""A merge driver is the user's own config. Where git would run one, the file is a conflict to record."""

import json

import pytest

from tests.support.landing import squash
from tests.support.repos import numbered


def release(world, rule, ours):
    world.start({".gitattributes": f"{rule}\n", "deps/lock": numbered(), "f": numbered()})
    squash(world.repo, 5, {"deps/lock": numbered(l3="zlib 2"), "f": numbered(l3="fixed")})
    world.on_release("Freeze", ours)
    world.write_manifest(5)


@pytest.mark.parametrize(
    ("rule", "ours", "conflicts"),
    [
        ("lock merge=keep", {"deps/lock": numbered(l20="frozen")}, ["deps/lock"]),
        ("[attr]kept merge=ours\r\ndeps/* kept", {"deps/lock": numbered(l20="frozen")}, ["deps/lock"]),
        ("lock merge=keep", {"deps/lock": None, "new/lock": numbered(l20="frozen")}, ["new/lock"]),
        ("lock merge=keep", {"f": numbered(l20="frozen")}, []),
        ("lock merge=union", {"deps/lock": numbered(l20="frozen")}, []),
        ("* merge=keep\nlock merge=text", {"deps/lock": numbered(l20="frozen")}, []),
    ],
)
def test_only_a_file_that_git_would_give_to_a_driver_conflicts(world, rule, ours, conflicts):
    release(world, rule, ours)
    checked = world.json("check", code=len(conflicts))
    assert checked["entries"][0]["conflicts"] == conflicts
    assert all("merge driver" in each["hints"][0] for each in checked["findings"])


def test_a_lock_that_holds_the_merge_as_text_still_builds(world):
    release(world, "lock merge=keep", {"deps/lock": numbered(l20="frozen")})
    base = world.repo.rev("release")
    world.repo.switch("by-hand", base)
    tree = world.repo.tree(world.repo.pick("main"))
    entry = {"ref": "acme/lib#5", "status": "picked", "tree": tree}
    lock = {
        "schema": 1,
        "upstream": "acme/lib",
        "asked_base": "release",
        "base": base,
        "head": base,
        "tree": tree,
    }
    world.manifest.with_suffix(".lock").write_text(json.dumps(lock | {"entries": [entry]}))

    assert world.json("build")["tree"] == tree


@pytest.mark.parametrize(("changed", "code"), [("deps/lock", 1), ("f", 0)])
def test_a_driver_that_only_the_clone_names_is_a_finding(world, changed, code):
    release(world, "", {changed: numbered(l20="frozen")})
    world.clone.write({"info/attributes": "lock merge=ours\n"})
    problems = world.json("check", code=code)["entries"][0]["problems"]
    assert [(each["kind"], each["path"]) for each in problems] == [("local-driver", "deps/lock")] * code
