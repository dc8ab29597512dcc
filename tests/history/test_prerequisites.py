import pytest

from relbranch.history import prerequisites
from tests.support.landing import backport, merge, open_pull, squash
from tests.support.repos import numbered


@pytest.fixture
def lib(world):
    world.start({"f": numbered(), "g": numbered()})
    return world


def needed(world, *picks):
    world.write_manifest(*picks)
    entry = next(each for each in world.json("check", code=1)["entries"] if each["status"] == "conflict")
    return next((each for each in entry["advice"] if each["kind"] == "prerequisite"), None)


def test_the_set_is_proven_transitive_and_minimal(lib):
    deep = squash(lib.repo, 1, {"g": numbered(l5="deep")})
    squash(lib.repo, 2, {"f": numbered(l25="same file, elsewhere")})
    direct = squash(
        lib.repo, 3, {"f": numbered(l25="same file, elsewhere", l5="direct"), "g": numbered(l5="deeper")}
    )
    squash(lib.repo, 4, {"f": "shifted\n" + numbered(l25="same file, elsewhere", l5="direct")})
    squash(lib.repo, 5, {"f": "shifted\n" + numbered(l25="same file, elsewhere", l5="the fix")})

    advice = needed(lib, 5)

    assert advice["commits"] == [deep, direct]
    assert "(2 files, +3/-3)" in advice["message"]
    assert advice["details"] == [
        "acme/lib#1 (A fix): 1 file, +1/-1",
        "acme/lib#3 (A fix): 2 files, +2/-2",
    ]
    assert "acme/lib#3 (A fix): 2 files" in lib.run("check", "--verbose", code=1).out
    lib.write_manifest(1, 3, 5)
    lib.run("check")


def test_a_deletion_a_new_file_and_a_merged_pull_request_are_found(lib):
    deletion = squash(lib.repo, 1, {"f": numbered().replace("line 6\n", "")})
    open_pull(lib.repo, 2, ("Add a file", {"new": numbered()}))
    creation = merge(lib.repo, 2)
    squash(lib.repo, 3, {"f": numbered(l5="fix").replace("line 6\n", ""), "new": numbered(l1="fix")})
    assert needed(lib, 3)["commits"] == [deletion, creation]


def test_what_the_branch_has_is_not_asked_for(lib):
    backport(lib, "-x", squash(lib.repo, 1, {"f": numbered(l5="one")}))
    second = squash(lib.repo, 2, {"f": numbered(l5="two")})
    squash(lib.repo, 3, {"f": numbered(l5="three")})
    assert needed(lib, 3)["commits"] == [second]


def test_a_conflict_with_the_branchs_own_edit_gets_no_guess(lib):
    lib.on_release("Ours", {"f": numbered(l5="ours")})
    squash(lib.repo, 1, {"f": numbered(l5="one")})
    squash(lib.repo, 2, {"f": numbered(l5="two")})
    assert needed(lib, 2) is None


def test_entries_in_the_wrong_order_are_recognised(lib):
    first = squash(lib.repo, 1, {"f": numbered(l5="one")})
    squash(lib.repo, 2, {"f": numbered(l5="two")})
    advice = needed(lib, 2, 1)
    assert advice["commits"] == [first] and "wrong order" in advice["message"]


def test_the_search_is_bounded(lib, monkeypatch):
    monkeypatch.setattr(prerequisites, "MOST_PREREQUISITES", 2)
    for number in range(1, 5):
        squash(lib.repo, number, {"f": numbered(l5=f"version {number}")})
    assert len(needed(lib, 3)["commits"]) == 2
    assert needed(lib, 4) is None


def test_a_backport_without_a_name_is_not_asked_for(lib):
    squash(lib.repo, 1, {"f": numbered(l5="one")})
    lib.on_release("By hand", {"f": numbered(l5="one")})
    second = squash(lib.repo, 2, {"f": numbered(l5="two")})
    squash(lib.repo, 3, {"f": numbered(l5="three")})
    assert needed(lib, 3)["commits"] == [second]


def test_a_search_is_not_made_twice(lib, monkeypatch):
    first = squash(lib.repo, 1, {"f": numbered(l5="one")})
    squash(lib.repo, 2, {"f": numbered(l5="two")})
    assert needed(lib, 2)["commits"] == [first]
    monkeypatch.delattr(prerequisites, "_Search")
    assert needed(lib, 2)["commits"] == [first]
