"""Branches on which a change only looks present."""

import pytest

from tests.history.asking import FIX, cut_release, on_release, picked, status, verdict
from tests.support.landing import backport, copybara, merge, open_pull, revert, squash
from tests.support.repos import Executable, lines, numbered

TESTS = lines(*(f"test {number}" for number in range(20)))
START = {"f": numbered(), "g": numbered(), "image": b"\0old"}
SHAPES = {
    "order": {"f": numbered(l10="line 11", l11="line 10")},
    "blank lines": {"f": numbered(l10="\nline 10")},
    "indentation": {"f": numbered(l10="    line 10")},
    "a line that the file has elsewhere": {"f": numbered(l10="line 10\nline 25")},
    "mode": {"f": Executable(numbered())},
    "name": {"f": None, "renamed": numbered()},
    "binary": {"image": b"\0new"},
    "deleted lines": {"f": numbered().replace("line 10\n", "")},
    "a deleted file": {"f": None},
}


@pytest.fixture
def lib(world):
    world.start(START)
    world.write_manifest()
    return world


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_change_is_followed_in_and_out(lib, shape):
    landed = squash(lib.repo, 7, SHAPES[shape])
    lib.on_release("We may revert #7", {"other": "x\n"})
    assert status(lib) == "absent"
    brought = backport(lib, landed)
    lib.on_release("We may still revert #7", {"other": "y\n"})
    assert status(lib) == "present"
    on_release(lib, lambda repo: revert(repo, brought, "Tidy"))
    assert status(lib) == "reverted"


@pytest.mark.parametrize("shape", ["order", "a line that the file has elsewhere", "mode", "deleted lines"])
def test_an_ancestor_whose_fix_the_branch_took_out_is_not_present_for_its_tests(lib, shape):
    squash(lib.repo, 7, {**SHAPES[shape], "tests": TESTS})
    cut_release(lib)
    undoer = lib.on_release("Tidy", {"f": numbered(), "g": "more\n"})
    assert status(lib) == "unknown" and undoer[:10] in verdict(lib)


IMPORT_AND_FIX = {"f": numbered(l1="line 1\nimport unused"), "g": FIX, "tests": TESTS}


def test_upstreams_own_trimming_leaves_an_ancestor_present(lib):
    squash(lib.repo, 7, IMPORT_AND_FIX)
    lib.repo.commit("Drop an unused import", {"f": numbered()})
    cut_release(lib)
    assert status(lib) == "present"


def test_the_branch_may_drop_only_what_upstream_drops_too(lib):
    squash(lib.repo, 7, IMPORT_AND_FIX)
    cut_release(lib)
    lib.on_release("Next step", {"f": numbered(), "tests": TESTS.replace("test 5\n", TESTS.upper())})
    assert status(lib) == "unknown"
    lib.repo.commit("Drop an unused import", {"f": numbered()})
    assert status(lib) == "present"


def test_a_fix_that_upstream_took_out_is_not_present_for_its_tests(lib):
    squash(lib.repo, 7, {"f": FIX, "tests": TESTS})
    lib.repo.commit("Remove the feature", {"f": numbered(), "g": "more\n"})
    cut_release(lib)
    assert status(lib) == "unknown"


def test_an_earlier_revision_is_completed_where_the_rest_applies(lib):
    (early,) = open_pull(lib.repo, 7, ("Guard the lock", {"tests": TESTS}))
    backport(lib, "-x", early)
    copybara(lib.repo, 7, {"tests": TESTS, "f": numbered(l5="the fix")}, title="Guard the lock")
    assert status(lib) == "unknown"


def test_a_title_counts_only_with_all_the_lines_in_place(lib):
    landed = lib.repo.commit("Guard the lock", {"f": numbered(l10="line 10\nlock\ncheck\nunlock")})
    for text, expected in [
        (numbered(l10="line 10\nlock"), "unknown"),
        (numbered(l10="line 10\nlock\ncheck\nunlock", l11="drift"), "present"),
        (numbered(l20="line 20\nlock\ncheck\nunlock"), "unknown"),
    ]:
        lib.repo.git("branch", "-f", "release", lib.base)
        lib.on_release("Guard the lock (#99)", {"f": text})
        assert status(lib, landed) == expected


def test_a_branch_from_before_a_reland_in_another_form_says_reverted(lib):
    revert(lib.repo, copybara(lib.repo, 7, {"f": FIX}))
    cut_release(lib)
    copybara(lib.repo, 7, {"g": numbered(l3="another way")})
    assert status(lib) == "reverted"


def test_lines_that_move_away_from_their_place_count_only_if_upstream_moved_them(lib):
    squash(lib.repo, 7, {"f": numbered(l5="line 5\nthe fix")})
    cut_release(lib)
    lib.on_release("Reorder", {"f": numbered(l25="line 25\nthe fix")})
    assert status(lib) == "unknown"
    lib.repo.commit("Reorder", {"f": numbered(l25="line 25\nthe fix")})
    cut_release(lib)
    assert status(lib) == "present"


def test_a_fix_is_followed_into_the_file_that_its_code_moved_to(lib):
    squash(lib.repo, 7, {"f": FIX})
    cut_release(lib)
    top, _, rest = FIX.partition("line 16\n")
    lib.on_release("Split the file", {"f": rest, "g": numbered().upper() + top})
    assert status(lib) == "present"
    lib.on_release("Tidy", {"g": numbered().upper() + numbered(15)})
    assert status(lib) != "present"


@pytest.mark.parametrize("own", [{"other": "x\n"}, {"f": numbered(l10="the branch's own")}])
def test_an_ancestor_that_a_merge_dropped_is_not_present(lib, own):
    squash(lib.repo, 7, {"f": FIX})
    lib.on_release("Ours", own)
    on_release(lib, lambda repo: repo.git("merge", "-q", "-s", "ours", "main"))
    assert status(lib) == "unknown"


def test_a_revert_of_one_half_is_not_a_revert_of_all(lib):
    squash(lib.repo, 7, {"f": FIX, "g": FIX})
    cut_release(lib)
    lib.on_release("Revert half of #7", {"g": numbered()})
    assert status(lib) == "unknown" and "partly reverted" in verdict(lib)


def test_a_revert_that_leaves_a_little_says_where(lib):
    squash(lib.repo, 7, {"f": numbered() + numbered().upper(), "h": "a helper\n"})
    cut_release(lib)
    lib.on_release("Revert #7", {"f": numbered()})
    assert status(lib) == "reverted" and verdict(lib).endswith("left a little of it in h")
    lib.on_release("Revert the rest of #7", {"h": None})
    assert status(lib) == "reverted" and "left" not in verdict(lib)


def test_a_commit_goes_with_the_merge_that_brought_it(lib):
    own = open_pull(lib.repo, 7, ("One", {"f": FIX}), ("Two", {"f": FIX + TESTS}))
    revert(lib.repo, merge(lib.repo, 7))
    cut_release(lib)
    assert [status(lib, ref) for ref in (7, *own)] == ["reverted"] * 3


def test_a_pick_that_left_out_an_edit_is_not_an_adaptation(lib):
    landed = squash(lib.repo, 7, {"f": numbered(l3="the fix", l25="a note") + TESTS})
    lib.on_release(picked(landed), {"f": numbered(l25="another note") + TESTS})
    assert "lacks a part of it in f" in verdict(lib)


def test_a_pick_that_left_out_a_reordering_is_not_whole(lib):
    landed = squash(lib.repo, 7, {**SHAPES["order"], "tests": TESTS})
    lib.on_release(picked(landed), {"tests": TESTS})
    assert status(lib) == "unknown"


def test_some_of_an_imports_commits_are_not_the_import(lib):
    own = open_pull(
        lib.repo, 7, ("Draft", {"new": TESTS + "x < n\n"}), ("Repair", {"new": TESTS + "x <= n\n"})
    )
    copybara(
        lib.repo, 7, {"new": TESTS + "x <= n\n"}, listed=list(zip(own, ("Draft", "Repair"), strict=True))
    )
    backport(lib, "-x", own[0])
    assert status(lib) == "unknown"
    backport(lib, "-x", own[1])
    assert status(lib) == "present"


def test_a_change_id_does_not_vouch_for_another_revision(lib):
    lib.repo.commit("A fix (#7)\n\nChange-Id: I123\n", {"new": TESTS + "x <= n\n"})
    lib.on_release("A fix\n\nChange-Id: I123\n", {"new": TESTS + "x < n\n"})
    assert status(lib) == "unknown"


def test_a_copy_that_does_more_than_its_original_is_not_present_with_it(lib):
    landed = lib.repo.commit("A fix", {"f": FIX})
    cut_release(lib)
    lib.repo.switch("older", lib.base)
    copy = lib.repo.commit(picked(landed), {"f": FIX, "g": numbered(l5="and a repair")})
    lib.repo.switch("main")
    assert status(lib, copy) == "unknown"


@pytest.mark.parametrize("kept", ["blob:none", "tree:0"])
def test_a_partial_copy_gives_unknown_and_the_cause(lib, kept):
    squash(lib.repo, 7, {"f": FIX})
    lib.on_release("Drift", {"f": numbered() + "more\n"})
    lib.repo.git("config", "uploadpack.allowFilter", "true")
    partial = lib.repo.clone(lib.folder / "partial.git", "--bare", f"--filter={kept}")
    lib.mirrors = {"acme/lib": partial, "fork/lib": partial}

    found = lib.json("where", "7", clone=partial)["changes"][0]["branches"]["release"]

    assert found["status"] == "unknown" and "missing from every copy" in found["evidence"]
