"""`revert` entries, and a `skip` of something that the branch has."""

import pytest

from tests.support.landing import backport, merge, open_pull, revert, squash, squash_onto_release
from tests.support.repos import numbered


@pytest.fixture
def fix(world):
    world.start({"f": numbered(), "g": numbered()})
    return squash(world.repo, 1, {"f": numbered(l5="fix")})


def test_a_revert_gives_the_tree_and_message_of_git_revert_and_only_once(world, fix):
    picked = backport(world, "-x", fix)
    world.on_release("Later", {"f": numbered(l5="fix", l20="later")})
    world.write_manifest({"revert": 1})

    built = world.json("build")

    world.repo.switch("by-git", "release")
    by_git = revert(world.repo, picked)
    assert (built["entries"][0]["ref"], built["tree"]) == ("revert acme/lib#1", world.repo.tree(by_git))
    assert world.clone.git("log", "-1", "--format=%B", built["head"]) == world.repo.git(
        "log", "-1", "--format=%B", by_git
    )
    assert world.json("check", "--locked")["head"] == built["head"]
    squash_onto_release(world, built["branch"], "Back it out")
    assert world.json("build", "--update")["entries"][0]["commits"] == []


def test_an_adapted_backport_is_taken_out_whole(world, fix):
    world.on_release(
        f"A fix (#1)\n\n(cherry picked from commit {fix})", {"f": numbered(l5="fix"), "shim": "s\n"}
    )
    world.write_manifest({"revert": fix[:10]})
    assert world.json("check")["tree"] == world.repo.tree(world.base)


def test_only_its_own_part_of_a_squash_is_taken_out(world, fix):
    other = squash(world.repo, 2, {"g": numbered(l5="other")}, "Another")
    picks = (
        f"Picks\n\n* A fix\n(cherry picked from commit {fix})\n* Another\n(cherry picked from commit {other})"
    )
    world.on_release(picks, {"f": numbered(l5="fix"), "g": numbered(l5="other")})
    world.write_manifest({"revert": 1})
    head = world.json("build")["head"]
    assert [world.clone.show(head, name).decode() for name in "fg"] == [numbered(), numbered(l5="other")]


def test_a_merged_pull_request_of_the_base_is_reverted(world, fix):
    open_pull(world.repo, 2, ("One", {"one": "1\n"}), ("Two", {"two": "2\n"}))
    world.write_manifest({"revert": 2}, base=merge(world.repo, 2))
    assert world.json("check")["tree"] == world.repo.tree(fix)


def test_what_the_branch_lacks_is_not_reverted_and_says_so(world, fix):
    world.write_manifest({"revert": 1})
    (entry,) = world.json("check")["entries"]
    assert entry["status"] == "empty" and "nothing to revert" in entry["warnings"][0]


def test_a_revert_that_conflicts_is_a_conflict(world, fix):
    backport(world, "-x", fix)
    world.on_release("Rewritten", {"f": numbered(l5="fix, improved")})
    world.write_manifest({"revert": 1})
    assert world.json("check", code=1)["entries"][0]["conflicts"] == ["f"]


def test_a_skip_of_something_that_the_branch_has_says_so(world, fix):
    backport(world, "-x", fix)
    squash(world.repo, 2, {"g": "2\n"})
    world.write_manifest(*({"pr": number, "skip": "Risky"} for number in (1, 2, 404)))
    warnings = [each["warnings"] for each in world.json("check")["entries"]]
    assert "the branch has it" in warnings[0][0] and warnings[1:] == [[], []]
