import sqlite3

import pytest

from tests.history.asking import FIX, on_release, verdict
from tests.support.landing import backport, copybara, merge, open_pull, revert, squash, squash_onto_release
from tests.support.repos import lines, numbered

pytestmark = pytest.mark.quick


@pytest.fixture
def lib(world):
    world.start({"f": numbered(), "g": numbered()})
    world.write_manifest()
    return world


def test_absent_then_an_ancestor(lib):
    landed = squash(lib.repo, 7, {"f": FIX})
    assert verdict(lib).startswith("absent")
    lib.repo.git("branch", "-f", "release", "main")
    assert verdict(lib) == f"present: {landed[:10]} is an ancestor"


def test_either_of_two_chained_lines_identifies_it(lib):
    landed = squash(lib.repo, 7, {"f": FIX})
    lib.repo.switch("older", lib.base)
    lib.repo.commit("Drift", {"g": "older\n"})
    middle = lib.repo.pick("-x", landed)
    last = backport(lib, "-x", middle)
    lib.on_release("Rewritten since", {"f": FIX.replace("check the bounds", "check all bounds")})

    assert verdict(lib) == f"present: {last[:10]} was picked from {landed[:10]}"
    assert verdict(lib, middle) == f"present: {last[:10]} was picked from {middle[:10]}"


def test_copybaras_id_and_the_commits_that_it_lists(lib):
    (own,) = open_pull(lib.repo, 7, ("The fix", {"f": FIX}))
    copybara(lib.repo, 7, {"f": FIX}, listed=[(own, "The fix")])
    second = copybara(lib.repo, 8, {"g": FIX})
    backport(lib, "-x", own)
    backport(lib, second)

    assert f"was picked from the PR's own {own[:10]}" in verdict(lib)
    assert "has its PiperOrigin-RevId" in verdict(lib, 8)


def test_a_merged_pull_request_picked_commit_by_commit(lib):
    own = open_pull(lib.repo, 7, ("One", {"f": FIX}), ("Two", {"g": FIX}))
    merge(lib.repo, 7)
    backport(lib, "-x", own[0])
    assert verdict(lib).startswith("unknown")
    backport(lib, "-x", own[1])
    assert verdict(lib).startswith("present")


def test_an_open_pull_request_that_arrived_as_one_commit(lib):
    open_pull(lib.repo, 7, ("Draft", {"f": numbered(l10="draft")}), ("Final", {"f": FIX}))
    lib.on_release("Both at once", {"f": FIX})
    assert verdict(lib).startswith("present")


def test_content_at_the_commit_that_brought_it(lib):
    squash(lib.repo, 7, {"f": FIX})
    brought = lib.on_release("By hand, with more", {"f": FIX, "g": "more\n"})
    lib.on_release("Rewritten since", {"f": FIX.replace("the lock", "both locks")})
    assert verdict(lib) == f"present: {brought[:10]} brought the same content"


def test_an_earlier_revision_is_reported_as_such(lib):
    (early,) = open_pull(lib.repo, 7, ("Guard the lock", {"f": FIX}))
    backport(lib, "-x", early)
    final = FIX.replace("release it after", "release it at once")
    copybara(lib.repo, 7, {"f": final}, title="Guard the lock", listed=[("ab" * 20, "Guard the lock")])

    assert verdict(lib).startswith("present") and "an earlier revision of the PR" in verdict(lib)
    assert lib.json("check")["entries"][0]["advice"][0]["kind"] == "moved"


def test_an_earlier_revision_does_not_stand_for_a_hunk_that_it_lacks(lib):
    (early,) = open_pull(lib.repo, 7, ("Guard the lock", {"f": FIX, "new": numbered()}))
    backport(lib, "-x", early)
    final = {
        "f": FIX.replace("it after", "it at once"),
        "new": numbered(),
        "g": numbered(l5="from the review"),
    }
    copybara(lib.repo, 7, final, title="Guard the lock", listed=[("ab" * 20, "Guard the lock")])
    assert verdict(lib).startswith("unknown: it has an earlier revision of the PR")


NOT_PROOF = {
    "the title alone": ("A fix (#7)", {"f": numbered(l10="something else")}),
    "the title and most lines": ("A fix (#7)", {"f": FIX.replace("first", "last")}),
    "other indentation": ("A fix (#7)", {"f": FIX.replace("then", "    then"), "g": FIX}),
    "a line that names it falsely": ("Other\n\n(cherry picked from commit {landed})", {"other": "x\n"}),
    "a pick of one file in two": ("A fix\n\n(cherry picked from commit {landed})", {"f": FIX}),
    "a mention": ("Prepare for {landed}, #7", {"other": "x\n"}),
}


@pytest.mark.parametrize("case", NOT_PROOF)
def test_weak_evidence_is_never_present(lib, case):
    landed = squash(lib.repo, 7, {"f": FIX, "g": FIX})
    message, files = NOT_PROOF[case]
    lib.on_release(message.format(landed=landed), files)
    assert verdict(lib).split(":")[0] in ("absent", "unknown")


def test_half_a_pick_is_unknown_and_the_rest_is_picked_with_a_warning(lib):
    landed = squash(lib.repo, 7, {"f": numbered(l3="first half", l25="second half")})
    lib.on_release(f"A fix\n\n(cherry picked from commit {landed})", {"f": numbered(l3="first half")})

    assert verdict(lib).startswith("unknown")
    (entry,) = lib.json("check")["entries"]
    assert (entry["status"], entry["fidelity"]) == ("picked", "partial")
    assert entry["warnings"][0].startswith("it may be there already")


def test_a_squash_is_not_present_because_one_of_its_picks_is(lib):
    first, second = squash(lib.repo, 7, {"f": FIX}), squash(lib.repo, 8, {"g": FIX}, "Another")
    lib.repo.switch("older", lib.base)
    message = (
        f"A fix (#7) and more\n\n* Another (#8)\n\n(cherry picked from commit {second})\n\n* A fix (#7)\n\n"
    )
    both = lib.repo.commit(f"{message}(cherry picked from commit {first})", {"f": FIX, "g": FIX})
    backport(lib, "-x", first)
    assert not verdict(lib, both).startswith("present")


@pytest.mark.parametrize("message", [None, "Back to how it was"])
def test_a_pick_that_the_branch_reverted_is_not_present(lib, message):
    picked = backport(lib, "-x", squash(lib.repo, 7, {"f": FIX}))
    reverted = on_release(lib, lambda repo: revert(repo, picked, message))
    assert verdict(lib).startswith("reverted") and reverted[:10] in verdict(lib)
    assert lib.json("check")["entries"][0]["status"] == "picked"

    on_release(lib, lambda repo: revert(repo, reverted))
    assert verdict(lib).startswith("present")


def test_a_pick_and_its_revert_in_one_squash(lib):
    landed = squash(lib.repo, 7, {"f": FIX})
    message = f'Fixes\n\n* A fix\n\n(cherry picked from commit {landed})\n\n* Revert "A fix"\n'
    lib.on_release(message, {"g": "other\n"})
    assert not verdict(lib).startswith("present")


def test_branches_cut_before_between_and_after_a_revert_and_reland(lib):
    cuts = [lib.base, copybara(lib.repo, 7, {"f": FIX})]
    for _ in range(2):
        cuts.append(revert(lib.repo, cuts[-1], f"Reverts {cuts[-1]}\n"))
    for number, cut in zip((8, 9, 10, 11), cuts, strict=True):
        lib.repo.git("branch", f"v0.{number}", cut)

    branches = lib.json("where", "7", "--branches", "v0.*")["changes"][0]["branches"]

    assert [(name, each["status"]) for name, each in branches.items()] == [
        ("v0.8", "absent"),
        ("v0.9", "present"),
        ("v0.10", "reverted"),
        ("v0.11", "present"),
    ]


@pytest.mark.parametrize("later", [{"new": None, "moved/new": FIX}, {"new": "rewritten\n"}])
def test_code_that_moved_or_was_rewritten_is_still_present(lib, later):
    squash(lib.repo, 7, {"new": FIX})
    lib.repo.commit("Later", later)
    lib.repo.git("branch", "-f", "release", "main")
    assert verdict(lib).startswith("present")


@pytest.mark.parametrize("keeps_messages", [True, False])
def test_two_picks_of_one_line_in_one_squash(lib, keeps_messages):
    squash(lib.repo, 7, {"f": numbered(l10="version 2")})
    squash(lib.repo, 8, {"f": numbered(l10="version 3")})
    lib.write_manifest(7, 8)
    lib.run("build")
    log = (
        lib.clone.git("log", "--reverse", "--format=* %B", f"{lib.base}..picks/release")
        if keeps_messages
        else ""
    )
    squashed = squash_onto_release(lib, "picks/release", f"Release\n\n{log}")

    again = lib.json("build", "--update")

    assert ([entry["status"] for entry in again["entries"]], again["head"]) == (
        ["present", "present"],
        squashed,
    )
    assert lib.json("where", 7)["changes"][0]["branches"]["release"]["status"] == "present"
    if keeps_messages:
        lib.write_manifest()
        assert verdict(lib).startswith("present")


def test_a_fix_ported_to_another_place_is_flagged_as_doubled(lib):
    method = lines("def release_the_lock():", "    return lock.release()")
    squash(lib.repo, 7, {"f": numbered() + method})
    lib.on_release("Ported by hand", {"f": method + numbered()})

    assert verdict(lib).startswith("unknown")
    (finding,) = lib.json("check", code=1)["findings"]
    assert "added already" in finding["message"]


@pytest.mark.parametrize("first", ["a side branch", "a later commit"])
def test_what_an_entry_above_brought_is_not_doubled_in_silence(lib, first):
    method = lines("def check_the_bounds():", "    return take_the_lock()")
    landed = squash(lib.repo, 7, {"f": numbered() + method})
    if first == "a side branch":
        (other,) = open_pull(lib.repo, 8, ("Ported", {"f": method + numbered()}), start=lib.base)
    else:
        lib.repo.commit("Take it out", {"f": numbered()})
        other = lib.repo.commit("Put it on top", {"f": method + numbered()})
    lib.write_manifest(other, landed)
    assert "def check_the_bounds" in lib.json("check", code=1)["findings"][0]["message"]


def test_a_remembered_verdict_gives_way_when_a_missing_file_arrives(lib):
    squash(lib.repo, 7, {"f": FIX})
    blob = lib.repo.rev(lib.on_release("Drift", {"f": numbered(l30="drift")}) + ":f")
    loose = lib.repo.path / ".git/objects" / blob[:2] / blob[2:]
    hidden = loose.rename(lib.folder / "hidden")

    def status():
        return lib.json("where", 7)["changes"][0]["branches"]["release"]["status"]

    assert [status(), status()] == ["unknown", "unknown"]
    hidden.rename(loose)
    assert [status(), status()] == ["absent", "absent"]


def test_cut_history_is_never_absent(lib):
    landed = squash(lib.repo, 7, {"f": FIX})
    lib.repo.commit("Later", {"g": "later\n"})
    for drift in ("one", "two"):
        lib.on_release("Drift", {"other": drift})
    shallow = lib.repo.clone(lib.folder / "shallow.git", "--bare", "--depth=1", "--no-single-branch")
    lib.mirrors = {"acme/lib": shallow, "fork/lib": shallow}

    assert "cut short" in lib.run("where", "7", clone=shallow, code=3).text
    assert "history is cut at" in lib.run("where", shallow.rev("main"), clone=shallow, code=3).text
    shallow.git("fetch", "-q", "--depth=3", "origin", "main:main")
    found = lib.json("where", landed, clone=shallow)["changes"][0]["branches"]["release"]
    assert found["status"] == "unknown"


@pytest.mark.parametrize("damage", ["garbage", "truncated", "other tables", "garbled answers"])
def test_a_damaged_index_is_rebuilt(lib, sealed, damage):
    backport(lib, "-x", squash(lib.repo, 7, {"f": FIX}))
    expected = verdict(lib)
    (index,) = sealed.glob("cache/relbranch/projects/*/history-*.sqlite")
    if damage == "other tables":
        with sqlite3.connect(index) as database:
            database.execute("DROP TABLE diffs")
            database.execute("CREATE TABLE diffs (other)")
            database.execute("DELETE FROM answers")
    elif damage == "garbled answers":
        with sqlite3.connect(index) as database:
            database.execute("UPDATE answers SET answer = '['")
    else:
        index.write_bytes(b"garbage" * 999 if damage == "garbage" else index.read_bytes()[:5000])
    assert verdict(lib) == expected


def test_where_as_a_table_and_as_markdown(lib):
    backport(lib, "-x", squash(lib.repo, 7, {"f": FIX}, "[bold]A | fix"))
    lib.repo.git("branch", "rel|2", lib.base)

    assert "[bold]A | fix" in lib.run("where", "7", "--branches=rel*").out
    rows = lib.run("where", "7", "--branches=rel*", "--markdown").out.splitlines()
    assert rows[2].startswith("| `release` | **present**: ") and rows[3] == "| `rel\\|2` | absent |"
    assert "no branch of fork/lib matches 'relase'" in lib.run("where", "7", "--branches=relase", code=2).text
