import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import relbranch
from relbranch.conflicts.records import load_records, save_record
from tests.conflicts.support import (
    RESOLVED,
    built_file,
    built_files,
    conflict,
    opened,
    proposals,
    record,
    submodule_conflict,
)
from tests.support.landing import revert, squash
from tests.support.repos import Link, numbered


def test_listing_writes_nothing_and_gives_different_whole_files(clash, sealed):
    document = clash.json("resolve", "--list")

    assert (document["ok"], document["state"], document["entry"]) == (True, "proposed", "acme/lib#1")
    (file,) = document["files"]
    assert file["path"] == "f" and "the branch changed these lines in" in file["causes"][0]
    assert [(each["content"], each["warnings"]) for each in file["proposals"]] == [
        (numbered(l10="theirs"), ["drops the branch's `ours`"]),
        (numbered(l10="ours"), ["leaves out the change's `theirs`"]),
    ]
    assert [(each["problems"][0]["kind"], each["problems"][0]["name"]) for each in file["proposals"]] == [
        ("loses-branch", "ours"),
        ("loses-pick", "theirs"),
    ]
    assert list(clash.manifest.parent.iterdir()) == [clash.manifest] and not (sealed / "state").exists()
    assert clash.json("check", code=1)["entries"][0]["status"] == "conflict"


def test_an_accepted_proposal_is_a_record_that_says_where_it_came_from(world):
    files = (
        {"f": numbered(l10=line), "a b=c": numbered(l1=line)} for line in ("f(a, b)", "f(x, b)", "f(a, y)")
    )
    conflict(world, *files)
    assert "--accept 'a b=c=2'" in world.run("resolve", "--list").text

    done = world.json("resolve", "--accept", "a b=c=2")

    assert done["proposals"] == {
        "a b=c": "the pick's side of each conflict",
        "f": "both sides' edits, merged by words",
    }
    assert built_files(world, "f", "a b=c") == [numbered(l10="f(x, y)"), numbered(l1="f(a, y)")]
    (entry,) = world.json("check")["entries"]
    assert entry["warnings"] == done["warnings"] == ["in a b=c, the proposal drops the branch's `f(x, b)`"]
    description = world.run("describe").text
    assert "accepted proposal" in description and "merged by words" in description
    assert world.json("resolve", "--accept")["state"] == world.json("resolve", "--list")["state"] == "clean"


def test_python_lists_and_accepts_without_printing(clash, capfd):
    mirrors = {name: repo.path for name, repo in clash.mirrors.items()}
    listed = clash.json("resolve", "--list")

    with relbranch.open_release(
        clash.manifest, clone=clash.clone.path, mirrors=mirrors, offline=True
    ) as release:
        resolving = release.resolve()
        assert resolving.proposals().to_json() == listed
        with pytest.raises(relbranch.UsageError, match="no number -1"):
            resolving.accept({"f": -1})
        assert resolving.accept({"f": 2}).to_json()["proposals"] == {
            "f": "the branch's side of each conflict"
        }
        assert resolving.proposals().to_json()["state"] == "clean" and release.check().ok

    assert capfd.readouterr() == ("", "")


def test_a_choice_that_is_not_on_offer_records_nothing(clash):
    for choice in (["f=0"], ["f=3"], ["g=1"], ["f"], ["f=²"], ["f=1", "f=2"]):
        assert clash.json("resolve", "--accept", *choice, code=2)["error"]["hints"]
    assert list(clash.manifest.parent.iterdir()) == [clash.manifest]


def test_a_folder_can_start_from_the_proposals_and_an_edited_one_is_hand_work(clash):
    folder = opened(clash, "--accept", "f=2", "--open")
    assert (folder.path / "f").read_text() == numbered(l10="ours")
    assert "already open" in clash.run("resolve", "--accept", code=2).text
    assert list(clash.json("resolve", "--continue")["proposals"]) == ["f"]

    record(clash, {"other": "adapted\n"}, "--edit", "1", "--path", "other")
    assert "accepted proposal" in clash.run("describe").text
    record(clash, {"f": RESOLVED}, "--edit", "1")
    assert "accepted proposal" not in clash.run("describe").text


@pytest.mark.parametrize(
    ("ours", "theirs", "contents", "warning"),
    [
        (None, "new\n", [None, "new\n"], "leaves out the change to this file"),
        ("ours\n", None, [None, "ours\n"], "drops the branch's own version of the file"),
        (b"\0ours", b"\0\xff", ["\0\udcff", "\0ours"], "drops the branch's own version of the file"),
    ],
    ids=["the branch lacks it", "the pick deletes it", "binary"],
)
def test_a_conflict_of_whole_files_gets_each_side(world, ours, theirs, contents, warning):
    conflict(world, {"f": "old\n", "g": "1\n"}, {"f": ours}, {"f": theirs, "g": "2\n"})
    found = proposals(world)["f"]
    assert [each["content"] for each in found] == contents and found[0]["warnings"] == [warning]
    world.run("resolve", "--accept")
    world.run("build")
    assert ("f" in world.clone.git("ls-tree", "--name-only", "picks/release")) == bool(contents[0])


@pytest.mark.parametrize(
    ("ours", "theirs", "names"),
    [
        ({"a": None, "x": numbered()}, {"a": None, "y": numbered()}, ["link", "x"]),
        ({"new": "file\n"}, {"new/inner": "folder\n"}, ["a", "link", "new/inner", "new~branch"]),
        ({"link": Link("ours")}, {"link": Link("theirs")}, ["a", "link"]),
    ],
    ids=["rename/rename", "file/folder", "symlink"],
)
def test_other_kinds_of_conflict_can_be_accepted(world, ours, theirs, names):
    conflict(world, {"a": numbered(), "link": Link("base")}, ours, theirs)
    world.run("resolve", "--accept")
    tree = world.json("build")["tree"]
    assert world.clone.git("ls-tree", "-r", "--name-only", tree).split() == names


def test_what_does_not_parse_is_not_proposed(world):
    texts = '{"a": [\n]}\n', '{"a": [\n"x"\n]}\n', '{"a": [\n"y"\n]}\n'
    conflict(world, *({"a.json": text, "b.txt": text} for text in texts))

    found = proposals(world)

    assert '{"a": [\n"x"\n"y"\n]}\n' in [each["content"] for each in found["b.txt"]]
    assert [json.loads(each["content"]) for each in found["a.json"]] == [{"a": ["y"]}, {"a": ["x"]}]


@pytest.mark.parametrize("size", [1, 20])
def test_a_small_recent_edit_of_the_picks_line_is_taken_along_and_a_large_one_is_not(world, size):
    world.start({"f": numbered(l10="f(old, a)")})
    needed = squash(world.repo, 1, {"f": numbered(l10="f(new, a)") + "more\n" * size})
    squash(world.repo, 2, {"f": numbered(l10="f(new, fix)") + "more\n" * size})
    world.write_manifest(2)

    document = world.json("resolve", "--list")

    (file,) = document["files"]
    assert document["prerequisites"] == [needed] and "acme/lib#1" in file["causes"][0]
    both = [
        (numbered(l10="f(new, fix)"), ["drops the branch's `f(old, a)`"]),
        (numbered(l10="f(old, fix)"), []),
    ]
    assert [(each["content"], each["warnings"]) for each in file["proposals"][:2]] == both[
        :: 1 if size == 1 else -1
    ]


def backport_to_older(world, drift, files):
    world.repo.switch("older", "release")
    world.repo.commit("Its own drift", drift)
    return world.repo.commit(f"[older] Fix\n\n(cherry picked from commit {world.source})", files)


@pytest.mark.parametrize("line", ["l25", "l11"], ids=["far", "neighbour"])
def test_a_backport_on_another_branch_is_found_unasked(clash, line):
    drift = {line: "drift"}
    files = {"f": numbered(l10="ours and theirs", **drift), "extra": "needed too\n"}
    commit = backport_to_older(clash, {"f": numbered(l10="ours", **drift)}, files)
    revert(clash.repo, commit, 'Revert "A fix (#1)"')

    first, *others = proposals(clash)["f"]

    assert (first["source"], first["content"]) == (f"its backport {commit[:10]} on older", RESOLVED)
    assert "edits of extra" in first["warnings"][-1]
    assert not any("backport" in each["source"] for each in others)


def test_a_backport_of_another_conflict_is_not_proposed(clash):
    backport_to_older(clash, {"f": numbered(l10="older")}, {"f": numbered(l10="older, fixed")})
    assert not any("backport" in each["source"] for each in proposals(clash)["f"])


def test_a_backport_that_left_its_markers_is_neither_proposed_nor_imported(clash):
    marked = numbered(l10="<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> 1234567")
    backport_to_older(clash, {"far": "drift\n"}, {"f": marked})
    assert not any("backport" in each["source"] for each in proposals(clash)["f"])
    assert "left a conflict marker in f" in clash.run("resolve", "--from", "older", code=1).text


def test_the_record_of_another_manifest_is_found_unasked(clash):
    path = record(clash, {"f": RESOLVED})
    path.parent.rename(path.parent.with_name("older.resolutions"))
    (broken := path.parent.with_name("broken.resolutions")).mkdir()
    (broken / "x.resolution").write_text("damaged")

    first = proposals(clash)["f"][0]

    assert (first["source"], first["content"]) == (f"the record older.resolutions/{path.name}", RESOLVED)


def test_a_stale_record_still_proposes_the_files_that_hold(clash):
    clash.repo.git("reset", "-q", "--hard", clash.base)
    clash.write_manifest(
        clash.repo.commit("Both", {"f": numbered(l10="theirs"), "other": numbered(l1="theirs")})
    )
    record(clash, {"f": RESOLVED})
    clash.on_release("Drift", {"other": numbered(l1="ours")})
    assert proposals(clash)["f"][0]["content"] == RESOLVED


def test_a_command_must_pass_on_what_is_accepted(clash):
    check = "test -f far && grep -q ours f"
    assert [each["passed"] for each in proposals(clash, "--verify", check)["f"]] == [False, True]
    refusal = clash.json("resolve", "--accept", "f=1", "--verify", f"echo too bad; {check}", code=1)
    assert "too bad" in refusal["error"]["message"]
    assert "cannot run" in clash.run("resolve", "--accept", "--verify", "no-such-program", code=2).text
    assert list(clash.manifest.parent.iterdir()) == [clash.manifest]

    clash.clone.git("config", "relbranch.verify", check)
    folder = opened(clash, "--accept", "--open")
    assert "does not pass" in clash.run("resolve", "--continue", code=1).text and folder.path.exists()
    clash.run("resolve", "--abort")
    assert clash.json("resolve", "--accept")["proposals"] == {"f": "the branch's side of each conflict"}


def test_a_command_is_not_fooled_by_what_it_compiled_for_the_last_proposal(world):
    conflict(world, *({"m.py": f"size = {size}\n"} for size in (1, 2, 3)))
    check = f"{sys.executable} -S -E -c 'import m; assert m.size == 3'"
    assert [each["passed"] for each in proposals(world, "--verify", check)["m.py"]] == [True, False]


def test_an_outside_resolver_runs_as_a_merge_tool_and_what_was_listed_is_accepted(clash):
    calls = clash.folder / "calls"
    merge = 'KEY=secret LC_ALL=C sort -u "$BASE" "$LOCAL" "$REMOTE" > "$MERGED"'
    command = f'{merge}; echo $$ | tee -a {calls} >> "$MERGED"'
    clash.clone.git("config", "mergetool.mine.cmd", command)

    first = proposals(clash, "--resolver", "mine")["f"][0]
    done = clash.json("resolve", "--accept", "--resolver", "mine")

    rows = sorted({*numbered().splitlines(keepends=True), "ours\n", "theirs\n"})
    assert first["content"] == "".join(rows) + calls.read_text()
    assert built_file(clash, "f") == first["content"] and len(calls.read_text().split()) == 1
    assert first["source"] == "the outside resolver" and "secret" not in Path(done["record"]).read_text()


@pytest.mark.parametrize("start", ['AUTH="Bearer madeup"', "A='x madeup' B=1", "madeup() { :; };"])
def test_no_word_of_a_command_is_published(clash, start):
    command = f'{start} sort -u "$LOCAL" "$REMOTE" > "$MERGED"'
    refusal = clash.json("resolve", "--accept", "--verify", f"{start} false", code=1)["error"]
    done = clash.json("resolve", "--accept", "--resolver", command)

    assert done["proposals"] == {"f": "the outside resolver"}
    assert "madeup" not in Path(done["record"]).read_text() + clash.run("describe").text + refusal["message"]


def test_a_key_that_a_stored_record_holds_is_not_published(clash):
    folder = record(clash, {"f": RESOLVED}).parent
    (stored,) = load_records(folder).values()
    save_record(
        folder, replace(stored, files=(replace(stored.files[0], proposal="the outside resolver madeup"),))
    )

    description = clash.run("describe").text

    assert "outside resolver" in description and "madeup" not in description


def test_a_resolvers_answer_does_not_outlive_the_tool(clash):
    tool, data = clash.folder / "tool.sh", clash.folder / "data"
    tool.write_text(f'cat {data} > "$1"')
    options = "--resolver", f'sh {tool} "$MERGED"'
    for answer in ("bad\n", "better\n"):
        data.write_text(answer)
        assert proposals(clash, *options)["f"][0]["content"] == answer

    tool.write_text('echo corrected > "$1"')
    clash.run("resolve", "--accept", *options)

    assert built_file(clash, "f") == "corrected\n"


def test_a_hint_keeps_the_commands_that_decide_what_is_offered(clash):
    options = "--verify 'test -f f' --resolver 'echo new > $MERGED'"
    for mode, next_step in (("--list", "--accept f=2"), ("--open", "--continue")):
        hints = clash.run("resolve", mode, *shlex.split(options)).out.splitlines()
        assert any(options in hint and next_step in hint for hint in hints)


@pytest.mark.parametrize("command", ["true", 'echo half > "$MERGED"; exit 1', 'rm "$MERGED"'])
def test_a_resolver_that_fails_or_leaves_markers_proposes_nothing(clash, command):
    outcome = clash.run("resolve", "--list", "--json", "--resolver", command)
    assert len(outcome.json["files"][0]["proposals"]) == 2 and "no proposal for f" in outcome.err


def test_no_command_comes_from_the_files_of_a_repository(clash):
    marker = clash.folder / "ran"
    settings = f"[relbranch]\n\tverify = touch {marker}\n\tresolver = touch {marker}\n"
    clash.on_release("Settings", {".gitconfig": settings, ".relbranch.yaml": f"verify: touch {marker}\n"})
    embedded = clash.fresh_clone("lib/embedded")
    with (embedded.path / "config").open("a") as config:
        config.write(settings)

    clash.run("resolve", "--accept", clone=embedded)

    assert not marker.exists()


@pytest.mark.parametrize(
    ("strategy", "warning"),
    [("ours", "leaves out the change's `theirs`"), ("theirs", "drops the branch's `ours`")],
)
def test_a_strategy_that_takes_one_side_says_what_it_loses(clash, strategy, warning):
    clash.write_manifest({"pr": 1, "resolve": {"f": strategy}})
    assert clash.json("check")["entries"][0]["warnings"] == [f"in f, `{strategy}` {warning}"]


def test_a_patch_and_a_revert_get_proposals_too(world):
    conflict(world, *({"f": numbered(l1=line)} for line in ("f(a, b)", "f(x, b)", "f(a, y)")))
    world.manifest.with_name("p.patch").write_bytes(world.repo.run("format-patch", "-1", "--stdout").stdout)
    world.write_manifest({"patch": "p.patch"}, {"revert": world.repo.rev("release")})

    assert world.json("resolve", "--accept")["entry"] == "p.patch"
    assert world.json("resolve", "--accept")["entry"].startswith("revert")

    assert built_file(world, "f") == numbered(l1="f(a, y)")


@pytest.mark.parametrize("options", [[], ["--open"]])
def test_a_submodule_gets_each_side(world, options):
    submodule_conflict(world)

    assert [each["content"].split()[-1][0] for each in proposals(world)["sub"]] == ["3", "2"]
    world.run("resolve", "--accept", *options)
    if options:
        world.run("resolve", "--continue")

    world.run("build")
    assert world.clone.rev("picks/release:sub") == "3" * 40


@pytest.mark.parametrize(("title", "is_bump"), [("Bump lib to 3.14.6", True), ("Mend the build", False)])
def test_a_bump_of_another_series_leaves_the_branch_all_that_belongs_to_its_version(world, title, is_bump):
    def package(version, site, patch):
        return {
            "lib.mk": f"VERSION = {version}\n",
            "lib.site": f"SITE = https://example.org/{site}\n",
            "fix.patch": patch,
        }

    ours = package("3.12.13", "aa", "for 3.12\n")
    world.start(package("3.14.5", "bb", "for 3.14\n"))
    world.on_release("Ours", ours)
    world.repo.commit(title, package("3.14.6", "cc", None))
    world.write_manifest(world.repo.rev("HEAD"))

    first = {path: each[0]["content"] for path, each in proposals(world).items()}

    assert first == (ours if is_bump else package("3.12.13", "cc", None))
