"""A merge is picked as its own commits, unless it has edits of its own that matter on the branch."""

import json

import pytest

from tests.support.landing import backport, merge, open_pull, revert, squash_onto_release
from tests.support.repos import numbered

ADA, BEN = "Ada Writer <ada@example.com>", "Ben Second <ben@example.com>"
MERGE = "Merge pull request #7 from someone/topic\n\nRelease the lock"
SIGNED = f"Release the lock\n\nCloses-Bug: #2001\nSigned-off-by: {ADA}\n"


@pytest.fixture
def lib(world):
    world.start({"a": numbered(), "b": numbered(), "VERSION": "1.0\n"})
    return world


def topic(repo, start="main"):
    repo.switch("topic", start)
    fix = repo.commit(SIGNED, {"a": numbered(l5="release(lock)")}, ADA)
    return fix, repo.commit("Test it", {"test": "tested\n"}, BEN)


def merge_with(repo, other, edits, into="main", message=MERGE):
    repo.switch(into)
    repo.run("merge", "-q", "--no-ff", "--no-commit", other)
    made = repo.commit(message, edits, "Merge Robot <robot@example.com>")
    repo.switch("main")
    return made


def authors(lib):
    return lib.clone.git(
        "log", "--reverse", "--format=%an <%ae>", f"{lib.repo.rev('release')}..picks/release"
    ).split("\n")


@pytest.mark.parametrize("named_by", ["pr", "id", "range"])
def test_the_commits_are_those_that_git_cherry_pick_makes(lib, named_by):
    own = topic(lib.repo)
    lib.repo.switch("main")
    start = lib.repo.commit("Main moves on", {"a": numbered(l25="later")})
    landed = merge_with(lib.repo, "topic", {})
    lib.write_manifest({"pr": 7, "id": landed, "range": f"{start}..{landed}"}[named_by])

    built = lib.json("build")

    backport(lib, "-x", *own)
    log = ("log", "--format=%T %an %ae %ad %B")
    assert lib.clone.git(*log, built["head"]) == lib.repo.git(*log, "release")
    assert (built["entries"][0]["sources"], built["entries"][0]["as"]) == ([landed], "commits")
    assert lib.json("build", "--update")["entries"][0]["status"] == "present"


def test_a_squash_of_the_built_commits_is_known_again(lib):
    topic(lib.repo)
    merge_with(lib.repo, "topic", {})
    lib.write_manifest(7, message="{subject} ({pr})")
    head = lib.json("build")["head"]
    assert lib.clone.git("log", "-2", "--format=%s", head).split("\n") == [
        "Test it (#7)",
        "Release the lock (#7)",
    ]

    squash_onto_release(lib, head, "Fixes")

    assert lib.json("build", "--update")["entries"][0]["status"] == "present"


@pytest.mark.parametrize(
    ("edits", "path"),
    [
        ({"a": numbered(l5="unlock(lock)")}, "a"),
        ({"b": numbered(l9="one more fix")}, "b"),
        ({"test": None}, "test"),
    ],
)
def test_a_merges_own_edit_is_a_finding_until_the_entry_says_as(lib, edits, path):
    topic(lib.repo)
    landed = merge_with(lib.repo, "topic", edits)
    for entry in ({"pr": 7}, {"pr": 7, "force": "No help."}):
        lib.write_manifest(entry)
        refused = lib.json("build", code=1)
        assert refused["head"] is None
        assert [(each["kind"], each["path"]) for each in refused["entries"][0]["problems"]] == [
            ("merge-edits", path)
        ]

    lib.write_manifest({"pr": 7, "as": "merge"})
    assert lib.json("build")["tree"] == lib.repo.tree(landed)
    lib.write_manifest({"pr": 7, "as": "commits"})
    assert lib.json("build")["tree"] == lib.repo.tree("topic")
    assert authors(lib) == [ADA, BEN]


@pytest.mark.parametrize("inside_the_topic", [False, True])
@pytest.mark.parametrize(
    ("edits", "code"),
    [
        ({}, 0),
        ({"newer": "uses the fix\n"}, 0),
        ({"b": numbered(l9="main's caller, mended")}, 0),
        ({"b": numbered(l9="main's caller", l20="one more fix")}, 1),
        ({"a": numbered(l5="main's release(lock) and a guard")}, 1),
    ],
)
def test_settling_with_mains_other_changes_is_no_finding(lib, inside_the_topic, edits, code):
    topic(lib.repo)
    lib.repo.switch("main")
    lib.repo.commit(
        "In the way", {"a": numbered(l5="main's"), "b": numbered(l9="main's caller"), "newer": "n\n"}
    )
    edits = {"a": numbered(l5="main's release(lock)")} | edits
    if inside_the_topic:
        merge_with(lib.repo, "main", edits, "topic", "Merge main")
    merge_with(lib.repo, "topic", {} if inside_the_topic else edits)
    lib.write_manifest(7)

    checked = lib.json("check", code=code)

    assert checked["tree"] == lib.repo.git(
        "rev-parse", f"{'topic^' if inside_the_topic else 'topic'}^{{tree}}"
    )


def test_a_topic_that_merged_main_brings_nothing_of_mains(lib):
    topic(lib.repo)
    lib.repo.switch("main")
    lib.repo.commit("Main moves on", {"b": numbered(l9="main's")})
    merge_with(lib.repo, "main", {}, "topic", "Merge main")
    lib.repo.set_ref("refs/pull/7/head", "topic")
    lib.write_manifest(7)
    while_open = lib.json("build")
    assert authors(lib) == [ADA, BEN]

    merge_with(lib.repo, "topic", {})

    assert lib.json("build", "--update")["head"] == while_open["head"]
    assert lib.clone.show("picks/release", "b").decode() == numbered()


@pytest.mark.parametrize("forked_from", ["release", "other"])
def test_a_topic_forked_from_a_release_branch_brings_nothing_of_that_branchs(lib, forked_from):
    repo = lib.repo
    repo.commit("Begin 2.0", {"VERSION": "2.0\n"})
    repo.switch(forked_from, lib.base)
    repo.commit("Release 1.0.1", {"VERSION": "1.0.1\n"})
    topic(repo, forked_from)
    if forked_from == "other":
        merge_with(repo, "topic", {}, "other", MERGE.replace("#7", "#8"))
    lib.write_manifest(merge_with(repo, "topic", {"VERSION": "2.0\n"}))

    lib.run("build")

    assert authors(lib) == [ADA, BEN]
    assert lib.clone.show("picks/release", "VERSION") == repo.show("release", "VERSION")


def test_a_commit_that_the_merge_did_not_take_and_that_would_apply_is_a_finding(lib):
    open_pull(lib.repo, 7, ("Mend b", {"b": numbered(l5="mended")}), ("Mend a", {"a": numbered(l5="mended")}))
    lib.repo.commit("Drop b", {"b": None})
    merge_with(lib.repo, "refs/pull/7/head", {"b": None})
    lib.write_manifest(7)
    assert lib.json("check", code=1)["entries"][0]["problems"][0]["path"] == "b"
    lib.write_manifest({"pr": 7, "as": "commits"})
    assert lib.json("check")["tree"] == lib.repo.tree("refs/pull/7/head")


def test_commits_that_conflict_where_the_whole_does_not_are_offered_as_one(lib):
    open_pull(lib.repo, 7, ("Try", {"b": numbered(l5="tried")}), ("Mend", {"b": numbered(), "a": "mended\n"}))
    merge(lib.repo, 7)
    lib.on_release("In the way", {"b": numbered(l5="ours")})
    lib.write_manifest(7)
    assert "write `as: merge`" in lib.json("check", code=1)["findings"][0]["hints"][0]


@pytest.mark.parametrize(
    ("message", "subject"),
    [
        (MERGE, "Release the lock #7"),
        (
            "Merge branch 'topic'\n\nRelease the lock\n\nSee merge request acme/lib!7",
            "Merge branch 'topic' {}",
        ),
    ],
)
def test_a_lock_of_schema_1_keeps_its_one_commit(lib, message, subject):
    topic(lib.repo)
    landed = merge_with(lib.repo, "topic", {}, message=message)
    lib.write_manifest({"commit": landed, "as": "merge"}, message="{subject} {pr}")
    lib.run("build")
    path = lib.manifest.with_suffix(".lock")
    lock = json.loads(path.read_text())
    del lock["entries"][0]["as"]
    path.write_text(json.dumps(lock | {"schema": 1}))
    lib.write_manifest(landed, message="{subject} {pr}")

    head = lib.json("build", "--update")["head"]

    assert lib.clone.git("log", "--format=%s", f"{lib.base}..{head}") == subject.format(landed[:10])
    assert json.loads(path.read_text())["schema"] == 1
    assert lib.json("check", "--locked")["head"] == head


def test_only_the_commits_that_the_branch_lacks_are_picked(lib):
    first, _ = open_pull(
        lib.repo, 7, *((f"Mend {name}", {name: numbered(l5=f"{name}\nguard()")}) for name in "ab")
    )
    landed = merge(lib.repo, 7)
    backport(lib, "-x", first)
    lib.write_manifest(7)

    built = lib.json("build")

    assert (built["tree"], len(built["entries"][0]["commits"])) == (lib.repo.tree(landed), 1)


def test_a_commit_of_it_that_upstream_reverted_is_a_finding_unless_the_revert_is_taken(lib):
    fix, _ = topic(lib.repo)
    merge_with(lib.repo, "topic", {})
    undone = revert(lib.repo, fix)
    lib.write_manifest(7)
    assert f"upstream reverted it in {undone[:10]}" in lib.json("check", code=1)["findings"][0]["message"]
    lib.write_manifest(7, undone)
    lib.run("check")
