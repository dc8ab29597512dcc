import shutil
from collections import ChainMap
from pathlib import Path

import pytest

from tests.conflicts.support import RESOLVED, built_file, built_files, opened, record, submodule_conflict
from tests.support.landing import squash
from tests.support.repos import Executable, Link, lines, numbered


def test_a_resolution_is_recorded_and_replays_in_a_fresh_clone(clash):
    folder = opened(clash)
    assert sorted(path.name for path in folder.path.iterdir()) == [".git", "f"]
    marked = lines(
        "<<<<<<< branch, conflict 1", "ours", "||||||| before the pick", "line 10", "=======", "theirs"
    )
    assert marked in (folder.path / "f").read_text()
    folder.write({"f": RESOLVED})

    path = Path(clash.json("resolve", "--continue")["record"])

    assert not folder.path.exists() and clash.clone.refs() == ""
    assert path.parent == clash.manifest.with_suffix(".resolutions")
    assert "\n+ ours and theirs\n" in path.read_text() and len(path.read_text()) < 500
    assert built_file(clash, "f") == RESOLVED
    assert clash.json("resolve")["state"] == "clean"


def test_ignored_files_are_set_aside_and_named(clash):
    clash.on_release("Ignore logs", {".gitignore": "*.log\n"})
    opened(clash).write({"f": RESOLVED, "notes.log": "mine\n", "f.orig": "old\n", "USE_LOCAL_COPY": "yes\n"})

    done = clash.json("resolve", "--continue")

    assert done["other_edits"] == ["USE_LOCAL_COPY"]
    kept = [Path(word.rstrip(",")) for word in done["warnings"][0].split() if word.startswith("/")]
    assert [path.read_text() for path in kept] == ["old\n", "mine\n"]


def test_a_file_that_was_not_checked_out_is_replaced_only_if_that_is_meant(clash):
    folder = opened(clash)
    folder.write({"f": RESOLVED, "other": "one more line\n"})
    assert "would replace the branch's 30 lines" in clash.run("resolve", "--continue", code=1).text
    folder.git("add", "other")
    clash.run("resolve", "--continue")
    assert built_file(clash, "other") == "one more line\n"


def test_the_branch_may_move_while_a_resolution_is_open(clash):
    opened(clash).write({"f": RESOLVED})
    clash.on_release("Meanwhile", {"f": numbered(l10="ours", l25="later")})
    clash.run("resolve", "--continue")
    assert built_file(clash, "f") == numbered(l10="ours and theirs", l25="later")


def test_a_conflict_that_only_an_update_has_can_be_resolved(clash):
    record(clash, {"f": RESOLVED})
    clash.run("build")
    clash.on_release("Ours again", {"f": numbered(l10="ours again")})
    assert "release.yaml --update" in clash.run("build", "--update", code=1).text

    opened(clash, "--update").write({"f": numbered(l10="all three")})

    assert "release.yaml --update" in clash.run("resolve", "--continue").text
    assert built_file(clash, "f", "--update") == numbered(l10="all three")


def test_the_other_edits_of_a_stale_record_are_not_lost_in_silence(clash):
    record(clash, {"f": RESOLVED, "other": numbered(l20="adapted")}, "--path", "other")
    clash.on_release("Beside the edit", {"other": numbered(l21="moved on")})
    folder = opened(clash)
    assert (folder.path / "other").exists()
    folder.write({"f": RESOLVED})
    assert "also edited other" in clash.json("resolve", "--continue")["warnings"][0]


def test_a_patch_says_when_it_depends_on_files_that_others_may_lack(clash):
    private = clash.repo.clone(clash.folder / "private")
    private.commit("Unshared", {"other": numbered(l18="unshared")})
    private.commit("Local", {"other": numbered(l18="unshared", l20="local")})
    clash.manifest.with_name("a.patch").write_text(private.git("format-patch", "-1", "--stdout") + "\n")
    clash.write_manifest({"patch": "a.patch"})

    assert "had to be merged" in clash.json("check", clone=private)["entries"][0]["warnings"][0]
    assert "relbranch resolve" not in clash.run("check", code=1).text
    assert "git format-patch" in clash.run("resolve", code=1).text


def test_the_users_merge_tool_works_there(clash):
    clash.clone.git("config", "merge.tool", "theirs")
    clash.clone.git("config", "mergetool.theirs.cmd", 'cat "$REMOTE" > "$MERGED"')
    clash.clone.git("config", "mergetool.theirs.trustExitCode", "true")
    opened(clash).git("mergetool", "--no-prompt")
    clash.run("resolve", "--continue")
    assert built_file(clash, "f") == numbered(l10="theirs")


def test_it_replays_after_the_base_moves_and_entries_are_added(clash):
    record(clash, {"f": RESOLVED, "other": numbered(l20="adapted")}, "--path", "other")
    clash.on_release(
        "Near, but not in it", {"f": "top\n" + numbered(l10="ours", l12="near"), "other": numbered(l1="x")}
    )
    squash(clash.repo, 2, {"new": "new\n"})
    clash.write_manifest(2, 1)

    assert built_files(clash, "f", "other") == [
        "top\n" + numbered(l10="ours and theirs", l12="near"),
        numbered(l1="x", l20="adapted"),
    ]


def test_a_changed_conflict_makes_the_record_stale(clash):
    record(clash, {"f": RESOLVED, "other": numbered(l20="adapted")}, "--full")
    for drift, shown in [
        ({"f": numbered(l10="ours, changed")}, "-ours +ours, changed"),
        ({"other": numbered(l21="drift")}, "other has these lines no more"),
        ({"other": numbered() * 2}, "other has these lines more than once"),
        ({"other": None}, "other, which the record edits, is gone"),
    ]:
        clash.on_release("Drift", {"f": numbered(l10="ours"), "other": numbered()} | drift)
        said = clash.run("build", code=1).text
        assert "is stale" in said and shown in said


def test_a_record_is_unused_once_the_prerequisite_is_listed(world):
    world.start({"f": numbered()})
    squash(world.repo, 1, {"f": numbered(l10="first")})
    squash(world.repo, 2, {"f": numbered(l10="second")})
    world.write_manifest(2)
    path = record(world, {"f": numbered(l10="by hand")})
    world.write_manifest(1, 2)

    built = world.json("build")

    assert [entry["status"] for entry in built["entries"]] == ["picked", "picked"]
    assert built["unused_records"] == [str(path)]
    assert world.clone.show("picks/release", "f").decode() == numbered(l10="second")


def text(name, first="first"):
    """Each file has lines of its own, so that git takes none for a renamed other."""
    return lines(first, *(f"{name} {number}" for number in range(30)))


# The base, the branch's edits, the pick's, and the resolution.
KINDS = {
    "add/add": ({}, {"new": "ours\n"}, {"new": "theirs\n"}, {"new": "both\n"}),
    "modify/delete": (
        {"a": text("a")},
        {"a": None},
        {"a": text("a", "theirs")},
        {"a": None, "a2": "moved here\n"},
    ),
    "delete/modify": ({"b": text("b")}, {"b": text("b", "ours")}, {"b": None}, {"b": text("b", "kept")}),
    "rename/rename": (
        {"c": text("c")},
        {"c": None, "c2": text("c")},
        {"c": None, "c3": text("c")},
        {"c2": None, "c3": None, "c4": text("c")},
    ),
    "rename/content": (
        {"d": text("d")},
        {"d": None, "x": text("d", "ours")},
        {"d": text("d", "theirs")},
        {"x": text("d", "both")},
    ),
    "mode": ({}, {"run": "same\n"}, {"run": Executable("same\n")}, {"run": Executable("same\n")}),
    "binary": ({"bin": b"\0base"}, {"bin": b"\0ours"}, {"bin": b"\0theirs"}, {"bin": b"\0both\r\n\xff"}),
    "symlink": tuple({"link": Link(target)} for target in ("base", "ours", "theirs", "both")),
    "file/folder": ({}, {"e": "a file\n"}, {"e/inner": "inside\n"}, {"e~branch": None, "e/ours": "a file\n"}),
    "odd bytes": (
        {"odd": text("odd")},
        {"odd": b"ours\r\n\xe9"},
        {"odd": b"theirs\r\n\xe9"},
        {"odd": b'both \r\n\t\n"x"\n\n+ y\n\xe9\x0c'},
    ),
}


def test_every_kind_of_conflict_is_recorded_byte_for_byte(world):
    base, ours, theirs, resolution = (dict(ChainMap(*parts)) for parts in zip(*KINDS.values(), strict=True))
    world.start(base | {".gitattributes": "x text eol=crlf\n"})
    world.on_release("Ours", ours)
    world.write_manifest(world.repo.commit("Theirs", theirs))
    world.clone.git("config", "--global", "core.autocrlf", "true")
    folder = opened(world, "--full")
    folder.write(resolution)
    folder.git("add", "-A")
    expected = folder.git("write-tree")

    done = world.json("resolve", "--continue")
    assert done["conflicts"] == ["a", "b", "bin", "c", "c2", "c3", "e", "link", "new", "odd", "run", "x"]
    path = Path(done["record"])
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))

    assert world.json("build", clone=world.fresh_clone("fresh.git"))["tree"] == expected


def test_a_submodule_conflict_is_recorded(world):
    submodule_conflict(world)
    folder = opened(world)
    assert "is not decided" in world.run("resolve", "--continue", code=1).text
    folder.git("update-index", "--cacheinfo", f"160000,{'4' * 40},sub")
    world.run("resolve", "--continue")

    world.run("build")
    assert world.clone.rev("picks/release:sub") == "4" * 40


def test_a_binary_conflict_goes_stale_when_a_side_changes(world):
    world.start({"bin": b"\0base"})
    world.on_release("Ours", {"bin": b"\0ours"})
    world.write_manifest(world.repo.commit("Theirs", {"bin": b"\0theirs"}))
    record(world, {"bin": b"\0theirs"})
    world.on_release("Ours again", {"bin": b"\0newer"})
    assert "in bin, the branch's side was" in world.run("check", code=1).text


def test_equal_conflicts_in_one_file_keep_their_own_resolutions(world):
    def twice(word):
        return numbered(8, l4=word) * 2

    world.start({"f": twice("base")})
    world.on_release("Ours", {"f": twice("ours")})
    world.write_manifest(world.repo.commit("Theirs", {"f": twice("theirs")}))
    record(world, {"f": numbered(8, l4="one") + numbered(8, l4="two")})
    assert built_file(world, "f") == numbered(8, l4="one") + numbered(8, l4="two")


def test_a_clean_pick_can_be_adapted_and_adapted_again(clash):
    squash(clash.repo, 2, {"other": numbered(l5="new api")})
    clash.write_manifest(2)
    opened(clash, "--edit", "2")
    assert "nothing to record" in clash.run("resolve", "--continue", code=2).text
    clash.run("resolve", "--abort")
    record(clash, {"other": numbered(l5="old api")}, "--edit", "2")

    folder = opened(clash, "--edit", "acme/lib#2")
    assert (folder.path / "other").read_text() == numbered(l5="old api")
    folder.write({"shim.h": "shim\n"})
    clash.run("resolve", "--continue")

    (entry,) = clash.json("build")["entries"]
    assert (entry["status"], entry["fidelity"]) == ("resolved", "adapted")
    assert built_files(clash, "other", "shim.h") == [numbered(l5="old api"), "shim\n"]


def test_leftover_markers_are_refused_unless_the_inputs_hold_them(world):
    sample = lines("<<<<<<< example", "=======", ">>>>>>> example")
    world.start({"f": sample + numbered()})
    world.on_release("Ours", {"f": sample + numbered(l10="ours")})
    world.write_manifest(world.repo.commit("Theirs", {"f": sample + numbered(l10="theirs")}))
    folder = opened(world)
    folder.git("add", "f")

    assert (
        f"f still has a conflict marker --> {folder}/f:13" in world.run("resolve", "--continue", code=1).text
    )
    folder.write({"f": sample + numbered(l10="ours\n=======\ntheirs")})
    world.run("resolve", "--continue", code=1)
    folder.write({"f": sample + RESOLVED})
    world.run("resolve", "--continue")


def test_author_date_and_message_survive_a_conflict(clash):
    message = "#123 starts the subject\n\n# Heading\n\nCo-authored-by: Second Author <second@example.com>\n"
    source = clash.repo.commit(
        message, {"f": numbered(l10="again")}, author="First Author <first@example.com>"
    )
    clash.write_manifest(source)
    record(clash, {"f": RESOLVED})
    clash.run("build")

    log = ("log", "-1", "--format=%an %ae %ad")
    assert clash.clone.git(*log, "picks/release") == clash.repo.git(*log, source)
    assert (
        clash.clone.git("log", "-1", "--format=%B", "picks/release")
        == f"{message}(cherry picked from commit {source})\n"
    )


def test_hand_work_is_never_discarded_unasked(clash, sealed):
    assert "no resolution is open" in clash.run("resolve", "--continue", code=2).text
    folder = opened(clash)
    folder.write({"f": RESOLVED})

    assert f"already open, in {folder}" in clash.run("resolve", code=2).text
    clash.write_manifest()
    assert "your work is kept" in clash.run("resolve", "--continue", code=1).text
    clash.write_manifest(1)
    shutil.rmtree(sealed / "cache")
    clash.clone.git("gc", "-q", "--prune=now")

    clash.run("resolve", "--continue")
    assert built_file(clash, "f") == RESOLVED


def test_abort_leaves_nothing(clash):
    folder = opened(clash)
    clash.run("resolve", "--abort")
    assert list(folder.path.parent.iterdir()) == []
    assert list(clash.manifest.parent.iterdir()) == [clash.manifest]


def test_a_damaged_record_is_named(clash):
    path = record(clash, {"f": RESOLVED})
    whole = path.read_text()
    for damaged, cause in [
        (whole[:-40], "checksum does not match"),
        (whole.replace("+ ours and", "+ ours or"), "checksum does not match"),
        ("", "is damaged"),
        (whole.replace("resolution: 1", "resolution: 2"), "upgrade relbranch"),
    ]:
        path.write_text(damaged)
        said = clash.run("build", code=2).text
        assert cause in said and str(path) in said


def test_a_resolution_is_imported_from_an_earlier_backport(clash):
    clash.repo.switch("older", "release")
    clash.repo.commit(
        "Its own drift", {"f": numbered(l10="ours", l11="line 11", l25="drift"), "far": "older\n"}
    )
    files = {"f": numbered(l10="ours and theirs", l25="drift"), "extra": "needed too\n"}
    earlier = clash.repo.commit(f"A fix (#1)\n\n(cherry picked from commit {clash.source})", files)
    unrelated = clash.repo.commit("Something else", {"far": "else\n"})

    assert "is not a backport of acme/lib#1" in clash.run("resolve", "--from", unrelated, code=2).text
    refusal = clash.run("resolve", "--from", earlier, "--verify", "test ! -f extra", code=1)
    assert "does not pass" in refusal.text and not clash.manifest.with_suffix(".resolutions").exists()
    assert clash.json("resolve", "--from", earlier)["other_edits"] == ["extra"]
    assert built_files(clash, "f", "extra", "far") == [RESOLVED, "needed too\n", "far\n"]


@pytest.mark.parametrize("option", [["--open"], ["--full"], ["--path", "other"]])
def test_an_earlier_backport_can_be_opened_and_edited_before_it_is_recorded(clash, option):
    clash.repo.switch("older", "release")
    files = {"f": RESOLVED, "extra": "needed too\n", "far": None}
    clash.repo.commit(f"A fix (#1)\n\n(cherry picked from commit {clash.source})", files)

    folder = opened(clash, "--from", "older", *option)

    assert (folder.path / "f").read_text() == RESOLVED and not folder.git("ls-files", "--unmerged")
    assert not clash.manifest.with_suffix(".resolutions").exists()
    folder.write({"extra": "adapted\n"})
    assert clash.json("resolve", "--continue")["other_edits"] == ["extra", "far"]
    assert built_files(clash, "f", "extra") == [RESOLVED, "adapted\n"]


def test_a_backport_of_another_conflict_is_not_imported(clash):
    clash.repo.switch("older", clash.base)
    clash.repo.commit("Its own drift", {"f": numbered(l10="older")})
    clash.repo.commit(
        f"A fix (#1)\n\n(cherry picked from commit {clash.source})", {"f": numbered(l10="older, fixed")}
    )
    assert "resolved another conflict" in clash.run("resolve", "--from", "older", code=1).text


def test_a_conflicting_patch_is_resolved_like_a_pick(clash):
    (clash.manifest.parent / "p.patch").write_bytes(clash.repo.run("format-patch", "-1", "--stdout").stdout)
    clash.write_manifest({"patch": "p.patch"})
    record(clash, {"f": RESOLVED})
    assert built_file(clash, "f") == RESOLVED


def test_an_import_serves_whichever_entry_the_commit_is_a_backport_of(clash):
    clash.on_release("Ours too", {"other": numbered(l5="ours")})
    second = squash(clash.repo, 2, {"other": numbered(l5="theirs")}, title="Another")
    clash.write_manifest(1, 2)
    clash.repo.switch("older", "release")
    clash.repo.commit(f"Another\n\n(cherry picked from commit {second})", {"other": numbered(l5="both")})

    assert clash.json("resolve", "--from", "older")["entry"] == "acme/lib#2"
    assert [entry["status"] for entry in clash.json("check", code=1)["entries"]] == ["conflict", "resolved"]


@pytest.mark.parametrize("later_edit", [{}, {"f": numbered(l10="thought again")}])
def test_continue_finishes_after_a_kill_between_the_record_and_the_removal(clash, later_edit):
    folder = opened(clash)
    folder.write({"f": RESOLVED})
    shutil.copytree(folder.path, clash.folder / "kept")
    clash.run("resolve", "--continue")
    shutil.move(clash.folder / "kept", folder.path)
    folder.write(later_edit)

    clash.run("resolve", "--continue")

    assert not folder.path.exists() and built_file(clash, "f") == later_edit.get("f", RESOLVED)


def test_a_file_that_is_named_like_one_that_git_moved_aside_keeps_its_name(world):
    world.start({"a~branch": numbered()})
    world.on_release("Ours", {"a~branch": numbered(l1="ours"), "b": "file\n"})
    world.write_manifest(world.repo.commit("Theirs", {"a~branch": numbered(l1="theirs"), "b/c": "folder\n"}))
    assert world.json("check", code=1)["entries"][0]["conflicts"] == ["a~branch", "b"]


def test_a_revert_can_be_adapted_under_either_name(world):
    world.start({"f": numbered()})
    commit = world.on_release("Unwanted", {"f": numbered(l1="unwanted")})
    world.write_manifest({"revert": commit})
    for name in (commit[:8], f"revert {commit[:8]}"):
        record(world, {"f": numbered(l1=name)}, "--edit", name)
        assert built_file(world, "f") == numbered(l1=name)


@pytest.mark.parametrize(
    "options", [["--list", "--accept"], ["--continue", "--full"], ["--accept", "--edit", "1"], ["f=1"]]
)
def test_options_that_do_not_go_together_are_refused(clash, options):
    assert clash.json("resolve", *options, code=2)["error"]["kind"] == "usage"
