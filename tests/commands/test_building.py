import itertools
import json
import os
import shutil

import pytest

from tests.support.landing import open_pull, squash
from tests.support.repos import Repo, numbered


@pytest.fixture
def three(world):
    world.start({"f": numbered()})
    world.fixes = [squash(world.repo, number, {f"fix{number}": f"{number}\n"}) for number in (1, 2, 3)]
    world.write_manifest(1, 2)
    world.lock = world.manifest.with_suffix(".lock")
    return world


def test_check_writes_nothing(three):
    before = sorted(three.folder.rglob("*"))
    assert three.json("check")["head"]
    assert sorted(three.folder.rglob("*")) == before


@pytest.mark.parametrize("base_is", ["older", "newer"])
def test_a_shallow_clone_that_lacks_the_base_stays_sound(three, base_is):
    for number in range(3):
        three.on_release(f"Release work {number}", {"work": f"{number}\n"})
    clone = three.repo.clone(three.folder / "shallow", "--depth=1", "--branch=release")
    base = (
        three.on_release("Later", {"work": "later\n"}) if base_is == "newer" else three.repo.rev("release~2")
    )
    three.write_manifest(1, 2, base=base)

    three.run("build", clone=clone)

    clone.git("fsck", "--connectivity-only")
    assert clone.git("rev-list", "--count", "picks/release") == ("4" if base_is == "newer" else "3")


def test_a_branch_in_the_way_of_the_work_branch_is_named(three):
    three.clone.git("branch", "picks", three.base)
    assert "rename that branch" in three.run("build", code=3).text
    assert not three.lock.exists()


def test_cut_history_is_not_copied_into_a_whole_clone(three):
    three.on_release("Release work", {"work": "1\n"})
    mirror = three.repo.clone(three.folder / "cut.git", "--bare", "--depth=1", "--no-single-branch")
    three.mirrors = dict.fromkeys(three.mirrors, mirror)
    three.write_manifest()
    clone = Repo.init(three.folder / "empty.git", "--bare")
    assert "is cut at" in three.run("build", clone=clone, code=3).text
    assert clone.refs() == ""


def test_the_clone_of_another_project_is_refused_and_an_empty_or_older_one_is_not(three):
    other = Repo.init(three.folder / "other")
    other.commit("Another project", {"x": "x\n"})
    before = other.git("count-objects", "-v"), other.refs()
    assert "shares no history with" in three.run("build", clone=other, code=2).text
    assert (other.git("count-objects", "-v"), other.refs()) == before
    assert not three.lock.exists()

    older = Repo.init(three.folder / "older.git", "--bare")
    older.git("fetch", "-q", str(three.repo), "release:old")
    three.on_release("Later", {"work": "later\n"})
    for clone in (older, Repo.init(three.folder / "empty.git", "--bare")):
        assert three.json("build", clone=clone)["head"] == clone.rev("picks/release")


def test_replacing_the_build_of_another_manifest_is_said(three):
    first = three.manifest
    three.run("build")
    three.manifest = first.with_name("second.yaml")
    three.write_manifest(3)
    (warning,) = three.json("build")["warnings"]
    assert f"held the build of {first}" in warning

    three.manifest.with_suffix(".lock").unlink()
    three.write_manifest(2)
    assert three.json("build")["warnings"] == []


def test_a_second_build_changes_nothing(three):
    first = three.json("build")
    stamp, reflog = three.lock.stat().st_mtime_ns, three.clone.git("reflog", "picks/release")

    second = three.json("build")

    assert (first["changed"], second["changed"], second["head"]) == (True, False, first["head"])
    assert (three.lock.stat().st_mtime_ns, three.clone.git("reflog", "picks/release")) == (stamp, reflog)


def test_another_person_builds_the_same_commits_and_appends_their_own(three, monkeypatch):
    first = three.json("build")
    monkeypatch.setenv("GIT_COMMITTER_NAME", "Second Engineer")
    other = three.fresh_clone("other.git")
    assert three.json("build", "--locked", clone=other)["head"] == first["head"]

    three.write_manifest(1, 2, 3)
    three.run("build", clone=other)

    assert other.rev("picks/release~1") == first["head"]
    assert other.git("log", "-2", "--format=%cn", "picks/release").split("\n") == [
        "Second Engineer",
        "Release Engineer",
    ]


def test_an_empty_clone_gets_all_that_the_branch_needs(three):
    empty = Repo.init(three.folder / "empty.git", "--bare")
    three.run("build", clone=empty)
    assert empty.git("fsck", "--connectivity-only") == ""
    assert empty.show("picks/release", "f").decode() == numbered()


def test_the_default_clone_is_the_current_one_or_one_in_the_cache(three, cli, monkeypatch):
    options = three.options()[2:]
    in_cache = cli("build", three.manifest, *options, "--json").json
    assert Repo(in_cache["clone"]).rev("picks/release") == in_cache["head"]
    assert in_cache["clone"].startswith(os.environ["XDG_CACHE_HOME"])

    own = three.repo.clone(three.folder / "own")
    own.git("remote", "set-url", "origin", "git@github.com:Fork/lib.git")
    monkeypatch.chdir(own.path)
    cli("build", three.manifest, *options)
    assert own.rev("picks/release") == in_cache["head"]


def test_the_lock_freezes_the_base_until_update(three):
    first = three.json("build")
    moved = three.on_release("Moved on", {"other": "x\n"})

    assert three.json("build", "--locked")["head"] == first["head"]
    assert three.json("build", "--update")["base"] == moved


@pytest.mark.parametrize(
    ("picks", "difference"),
    [
        ((1, 2, 3), "acme/lib#3 is not in the lock"),
        ((1,), "acme/lib#2 is no longer listed"),
        ((2, 1), "another order"),
        ((1, {"pr": 2, "skip": "Later."}), "acme/lib#2 was picked and is now skipped"),
    ],
)
def test_locked_fails_on_a_stale_lock(three, picks, difference):
    three.run("build")
    lock, refs = three.lock.read_bytes(), three.clone.refs()
    three.write_manifest(*picks)

    assert difference in three.run("check", "--locked", code=1).text
    three.run("build", "--locked", code=1)
    assert (three.lock.read_bytes(), three.clone.refs()) == (lock, refs)


def test_locked_needs_a_lock_and_ignores_wording(three):
    assert "the lock is missing" in three.run("check", "--locked", code=1).text
    three.run("build")
    three.write_manifest({"group": "New", "picks": [{"pr": 1, "note": "A note."}]}, 2)
    three.lock.write_bytes(b"\xef\xbb\xbf" + three.lock.read_bytes().replace(b"\n", b"\r\n"))
    three.run("check", "--locked")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:90], "the lock is damaged"),
        (lambda text: "[]", "the lock is damaged"),
        (lambda text: text.replace('"base": "', '"base": "--upload-pack='), "base cannot be"),
        (lambda text: text.replace('"schema": 1', '"schema": 3'), "upgrade relbranch"),
    ],
)
def test_a_damaged_lock_is_named(three, damage, cause):
    three.run("build")
    three.lock.write_text(damage(three.lock.read_text()))
    assert cause in three.run("build", code=2).text


def test_a_lock_that_swaps_a_source_is_pointed_out(three):
    three.run("build")
    three.lock.write_text(three.lock.read_text().replace(three.fixes[1], three.fixes[2]))
    checked = three.json("check", "--locked", code=1)
    assert [(each["kind"], each["commits"]) for each in checked["entries"][1]["advice"]] == [
        ("moved", [three.fixes[1]])
    ]


def test_check_goes_on_past_a_conflict_and_build_writes_nothing(three):
    three.run("build")
    lock, refs = three.lock.read_bytes(), three.clone.refs()
    three.repo.commit("Not picked", {"f": numbered(l5="first")})
    squash(three.repo, 4, {"f": numbered(l5="second")})
    three.write_manifest(1, 4, 2)

    checked = three.json("check", code=1)
    failed = three.run("build", code=1)

    rows = [(entry["status"], entry["provisional"], entry["conflicts"]) for entry in checked["entries"]]
    assert rows == [("picked", False, []), ("conflict", False, ["f"]), ("picked", False, [])]
    assert (checked["ok"], checked["head"], checked["tree"]) == (False, None, None)
    assert f"error: acme/lib#4 conflicts in f\n  --> {three.manifest}:8\n" in failed.err
    assert (three.lock.read_bytes(), three.clone.refs()) == (lock, refs)


def test_a_linked_worktree_builds_and_a_checked_out_branch_is_left_alone(three):
    own = three.repo.clone(three.folder / "own")
    own.git("worktree", "add", "-q", "--detach", three.folder / "linked")
    linked = Repo(three.folder / "linked")
    head = three.json("build", clone=linked)["head"]
    linked.switch("picks/release")
    three.write_manifest(1, 2, 3)
    lock = three.lock.read_bytes()

    assert f"is checked out in {linked}" in three.run("build", clone=own, code=3).text
    assert (own.rev("picks/release"), linked.git("status", "--porcelain"), three.lock.read_bytes()) == (
        head,
        "",
        lock,
    )


@pytest.mark.parametrize("how", [["-m", "My own fix"], ["--amend", "--no-edit"]])
def test_commits_of_others_are_never_overwritten(three, how):
    own = three.repo.clone(three.folder / "own")
    three.run("build", clone=own)
    own.switch("picks/release")
    own.write({"mine": "hand work\n"})
    own.git("add", "mine")
    own.git("commit", "-q", *how)
    theirs = own.rev("HEAD")
    own.switch("main")

    assert theirs[:10] in three.run("build", clone=own, code=1).text
    assert own.rev("picks/release") == theirs

    three.write_manifest(1, 2, {"commit": theirs, "force": "Kept."})
    three.run("build", clone=own)
    assert own.show("picks/release", "mine") == b"hand work\n"


def test_its_own_earlier_work_is_replaced_even_without_the_lock(three):
    three.run("build")
    three.lock.unlink()
    three.write_manifest(3)
    assert three.json("build")["head"] == three.clone.rev("picks/release")


def test_an_edit_that_both_branches_have_is_left_out(three):
    three.on_release("The same, by hand", {"fix1": "1\n"})
    three.write_manifest(1)

    outcome = three.run("build")

    assert "present" in outcome.text and "brought the same content" in outcome.text
    assert "nothing to publish" in outcome.text
    assert three.clone.rev("picks/release") == three.repo.rev("release")


def test_a_range_and_a_commit_within_it(three):
    three.write_manifest(
        f"{three.base[:8]}..{three.fixes[2][:8]}", three.fixes[1], three.repo.commit("Nothing")
    )
    whole, again, nothing = three.json("build")["entries"]
    assert (whole["sources"], len(whole["commits"])) == (three.fixes, 3)
    assert (again["status"], nothing["status"]) == ("present", "empty")


def test_a_fix_that_an_entry_above_reverts_is_picked_again(three):
    three.repo.git("branch", "-f", "release", three.fixes[0])
    three.repo.switch("side", "release")
    undoing = three.repo.commit("Take it out", {"fix1": None})
    three.write_manifest(undoing, 1)
    assert [entry["status"] for entry in three.json("check")["entries"]] == ["picked", "picked"]


def test_a_force_pushed_pull_request_builds_as_locked(three):
    (first,) = open_pull(three.repo, 9, ("Open work", {"open": "first\n"}))
    three.write_manifest(9)
    head = three.json("build")["head"]
    (second,) = open_pull(three.repo, 9, ("Open work", {"open": "second\n"}))

    again = three.json("build", "--locked")

    (advice,) = again["entries"][0]["advice"]
    assert (again["head"], again["entries"][0]["sources"]) == (head, [first])
    assert (advice["kind"], advice["commits"]) == ("moved", [second])
    assert {"-+first", "++second"} <= set(advice["details"])
    assert three.json("build", "--update")["entries"][0]["sources"] == [second]


def test_unknown_names_are_all_reported_with_their_lines(three):
    three.write_manifest(77, "abcdef1234", f"{three.fixes[2]}..{three.fixes[0]}")
    error = three.json("check", code=2)["error"]
    assert [fault["line"] for fault in error["faults"]] == [7, 8, 9]
    for cause in ("cannot find acme/lib#77", "there is no commit abcdef1234", "holds no commit"):
        assert cause in error["message"]


def test_an_ambiguous_id_names_its_candidates(three):
    stream = "".join(f"commit refs/heads/many\ncommitter A <a@b> {n} +0000\ndata 0\n" for n in range(900))
    three.repo.git("fast-import", "--quiet", stdin=stream.encode())
    ids = sorted(three.repo.git("rev-list", "many").split())
    one, other = next(pair for pair in itertools.pairwise(ids) if pair[0][:4] == pair[1][:4])
    three.write_manifest(one[:4])

    text = three.run("check", code=2).text

    assert "is ambiguous" in text and one[:10] in text and other[:10] in text


def test_a_missing_blob_is_named_only_where_it_is_needed(three):
    three.on_release("Drift", {"f": numbered(l1="ours")})
    squash(three.repo, 4, {"f": numbered(l30="theirs")})
    blob = three.repo.rev("main:f")
    (three.repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    three.run("build")

    three.write_manifest(4)
    error = three.json("check", code=3)["error"]
    assert blob in error["message"] and error["kind"] == "environment"


def test_too_old_a_git_is_named(three, tmp_path, monkeypatch):
    # The real git, but for the version that it reports.
    wrapper = tmp_path / "bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\n[ "$1" = version ] && exec echo git version 2.34.1\nexec {shutil.which("git")} "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    assert "git version 2.34.1 is too old" in three.run("check", code=3).text


def test_patches_apply_as_git_am_does(three):
    three.repo.switch("local", "release")
    three.repo.commit(
        "[ROCm] Local café\n\n# Why\nBecause.\n", {"f": numbered(l9="local"), "crlf": "a\r\n", "bin": b"\0\1"}
    )
    three.repo.commit("Second", {"f": numbered(l9="local", l20="second")})
    patch = three.repo.run("format-patch", "-2", "--stdout").stdout
    (three.manifest.parent / "local.patch").write_bytes(patch)
    three.on_release("Drift in the context", {"f": numbered(l7="drift")})
    three.write_manifest({"patch": "local.patch"})

    (entry,) = three.json("build")["entries"]

    three.repo.switch("oracle", "release")
    three.repo.git("am", "--3way", "--keep-non-patch", "--keep-cr", stdin=patch)
    log = ("log", "-2", "--format=%T %an %ae %ad %B")
    assert three.clone.git(*log, "picks/release") == three.repo.git(*log)
    assert (entry["status"], entry["sources"]) == ("picked", [])

    three.repo.git("branch", "-f", "release", "oracle")
    assert three.json("build", "--update")["entries"][0]["status"] == "present"


def test_a_patch_survives_autocrlf_and_a_bad_one_is_named(three):
    file = three.manifest.parent / "local.patch"
    patch = three.repo.run("format-patch", "-1", "--stdout").stdout
    three.write_manifest({"patch": "local.patch"})
    file.write_bytes(patch)
    three.run("build")
    file.write_bytes(patch.replace(b"\n", b"\r\n"))
    three.run("check", "--locked")

    file.write_bytes(patch.replace(b"@@ -0,0 +1 @@", b"@@ -0,0 +1,9 @@"))
    assert "the patch's diff cannot be read" in three.run("check", code=2).text


def test_the_lock_reads_as_json_with_sources_and_trees(three):
    built = three.json("build")
    lock = json.loads(three.lock.read_text())
    assert [entry["sources"] for entry in lock["entries"]] == [[fix] for fix in three.fixes[:2]]
    assert [entry["tree"] for entry in lock["entries"]] == [
        three.clone.tree("picks/release~1"),
        built["tree"],
    ]
    assert str(three.folder) not in three.lock.read_text()


def test_a_patch_that_matches_elsewhere_is_not_taken_for_present(world):
    def twins(first, second):
        return "top\n" + "".join(
            f"{name}\n" + numbered(9, l5=word) for name, word in (("a", first), ("b", second))
        )

    world.start({"f": twins("bug", "fixed")})
    world.repo.commit("Fix the first too", {"f": twins("fixed", "fixed")})
    (world.manifest.parent / "p.patch").write_bytes(world.repo.run("format-patch", "-1", "--stdout").stdout)
    world.on_release("Drift", {"f": twins("bug", "fixed").replace("line 3", "drift", 1)})
    world.write_manifest({"patch": "p.patch"})

    assert world.json("build")["entries"][0]["status"] == "picked"
    assert b"bug" not in world.clone.show("picks/release", "f")


def test_a_change_that_upstream_undid_without_saying_so_gets_advice(world):
    world.start({"f": numbered()})
    world.write_manifest(world.repo.commit("Raise the limit", {"f": numbered(l5="the limit is raised")}))
    undoing = world.repo.commit("Mend the nightly job", {"f": numbered()})
    (advice,) = world.json("check")["entries"][0]["advice"]
    assert (advice["kind"], advice["commits"]) == ("follow-up", [undoing])
