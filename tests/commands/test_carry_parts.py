"""`carry` and `init --from` take squashes and merges apart, and lose no hunk of them."""

import pytest

from relbranch.manifest.reader import read_manifest
from tests.support.clones import Project
from tests.support.landing import copybara, merge_topic, revert, squash
from tests.support.repos import numbered

LINKED = {f"l{number}": f"library {number} is linked by its full name" for number in range(3, 11)}


@pytest.fixture
def project(tmp_path, cli):
    project = Project(tmp_path, cli, {name: numbered() for name in "abc"})
    project.new, project.old = tmp_path / "next.yaml", tmp_path / "release.yaml"
    return project


def carry(project, onto="main", source=None, code=0):
    source = source or f"{project.base}..release"
    return project.json("carry", project.new, "--from", source, "--onto", onto, code=code)["entries"]


def built(project, path):
    return project.clone.show(project.json("build", project.new)["head"], path).decode()


def bundle(project, landing, listing="* %B", has_ref=False):
    """The twin of ROCm/xla 76282465a0: two backports and the fork's own fix, inside a hunk of the first."""
    repo = project.repo
    sources = [
        squash(repo, 5, {"a": numbered(**LINKED)}, "Link"),
        squash(repo, 6, {"b": numbered(l4="stop")}, "Stop"),
    ]
    squash(repo, 7, {"a": numbered(**LINKED | {"l4": "one library is gone"})}, "Drop one")
    repo.switch("topic", "release")
    repo.pick("-x", *sources)
    repo.commit("Ship kpack", {"a": numbered(**LINKED | {"l8": f"{LINKED['l8']}\nkpack is shipped"})})
    if has_ref:
        repo.set_ref("refs/pull/90/head", "topic")
    if landing == "merge":
        return sources, merge_topic(repo, "topic", "Merge pull request #90 from us/topic", into="release")
    items = repo.git("log", "--reverse", f"--format=format:{listing}", "release..topic")
    files = {name: repo.show("topic", name) for name in "ab"}
    return sources, project.on("release", f"Fixes (#90)\n\n{items}", files)


@pytest.mark.parametrize(
    "shape", [("squash", "* %B"), ("squash", "* %s"), ("squash", "x"), ("squash", "x", True), ("merge",)]
)
def test_a_bundle_keeps_its_own_fix_and_leaves_out_what_landed(project, shape):
    sources, whole = bundle(project, *shape)

    entries = carry(project)

    assert [(each["fate"], each["sources"]) for each in entries] == [
        (fate, [whole]) for fate in ("upstreamed", "upstreamed", "carried")
    ]
    assert [each["part"] for each in entries[:2]] == sources
    assert built(project, "a") == numbered(
        **LINKED | {"l4": "one library is gone", "l8": f"{LINKED['l8']}\nkpack is shipped"}
    )


@pytest.mark.parametrize("landing", ["squash", "merge"])
def test_init_writes_a_bundle_as_its_parts(project, landing):
    _, whole = bundle(project, landing)

    started = project.json("init", project.old, "--from", f"{project.base}..release")

    assert started["entries"][:2] == ["#5", "#6"] and len(started["entries"]) == 3
    assert project.json("check", project.old)["tree"] == project.repo.tree(whole)


def test_a_manifests_entry_for_a_squash_is_taken_apart_too(project):
    _, whole = bundle(project, "squash")
    project.old.write_text(
        f"schema: 1\nrepo: ./project\nbranch: release\nbase: '{project.base}'\npicks: [{{commit: '{whole}'}}]\n"
    )
    assert [each["fate"] for each in carry(project, source=project.old)] == ["upstreamed"] * 2 + ["carried"]
    assert "kpack" in built(project, "a")


def test_a_squash_of_only_the_releases_own_work_stays_whole(project):
    repo = project.repo
    repo.switch("topic", "release")
    repo.commit("A draft", {"a": numbered(l4="draft")})
    repo.set_ref("refs/pull/9/head", repo.commit("Review", {"a": numbered(l4="final")}))
    whole = project.on("release", "Ours (#9)\n\n* A draft\n\n* Review", {"a": numbered(l4="final")})
    assert [each["entry"] for each in carry(project)] == [whole]


@pytest.mark.parametrize(
    ("ours", "fate"),
    [
        ({"a": numbered(l4="timeout = 5", l5="our vendor's field")}, "carried"),
        ({"a": numbered(l4="timeout = 50")}, "doubtful"),
        ({"a": numbered(l4="timeout = 5"), "blob": b"\0ours"}, "carried"),
        ({"a": numbered(l4="timeout = 5"), "c": None}, "carried"),
    ],
)
def test_what_a_backport_adds_to_its_source_is_carried(project, ours, fate):
    source = squash(project.repo, 5, {"a": numbered(l4="timeout = 5")})
    tip = project.on("release", f"A fix (#5)\n\n(cherry picked from commit {source})", ours)

    entries = carry(project, code=int(fate == "doubtful"))

    assert [each["fate"] for each in entries] == ["upstreamed", fate]
    assert project.json("build", project.new)["tree"] == project.repo.tree(tip)


def test_a_backport_that_was_resolved_by_hand_keeps_the_line_that_it_added(project):
    repo = project.repo
    repo.commit("Rename", {"a": numbered(l4="unlock(door)")})
    source = squash(repo, 5, {"a": numbered(l4="unlock(door)\nlog(door)")})
    files = {"a": numbered(l4="line 4\nlog(door)", l20="our own check")}
    project.on("release", f"A fix (#5)\n\n(cherry picked from commit {source})", files)

    assert [each["fate"] for each in carry(project, code=1)] == ["upstreamed", "doubtful"]
    assert built(project, "a") == numbered(l4="unlock(door)\nlog(door)", l20="our own check")


def test_what_a_backport_left_out_is_not_reverted_on_the_new_base(project):
    source = squash(project.repo, 5, {"a": numbered(l4="fix", l20="more"), "b": numbered(l4="its test")})
    project.on("release", f"A fix (#5)\n\n(cherry picked from commit {source})", {"a": numbered(l4="fix")})
    assert [each["entry"] for each in carry(project)] == [None]


def test_an_include_that_a_backport_needed_is_not_doubled(project):
    repo = project.repo
    repo.commit("Include it", {"a": numbered(l2="line 2\n#include <stdio.h>")})
    source = squash(repo, 5, {"a": numbered(l2="line 2\n#include <stdio.h>", l20="puts(text);")})
    files = {"a": numbered(l9="line 9\n#include <stdio.h>", l20="puts(text);")}
    project.on("release", f"A fix (#5)\n\n(cherry picked from commit {source})", files)
    assert [each["entry"] for each in carry(project)] == [None, None]


@pytest.mark.parametrize(("has_it", "fates"), [(True, ["upstreamed", "carried"]), (False, ["cancelled"] * 2)])
def test_a_reverted_backport_stays_reverted(project, has_it, fates):
    repo = project.repo
    without = repo.commit("Other work", {"c": "new\n"})
    backport = project.pick("release", "-x", squash(repo, 5, {"a": numbered(l4="the pool is shared")}))
    repo.switch("release")
    revert(repo, backport)
    repo.switch("main")

    assert [each["fate"] for each in carry(project, "main" if has_it else without)] == fates
    assert [entry.ref for entry in read_manifest(project.new).entries] == ["revert #5"] * has_it
    assert built(project, "a") == numbered()


def test_a_pull_request_that_syncs_with_upstream_drops_nothing(project):
    repo = project.repo
    squash(repo, 3, {"c": numbered(l3="faster")})
    own = [project.on("release", f"Ours in {name}", {name: numbered(l4="ours")}) for name in "ab"]
    repo.switch("sync", "release")
    repo.git("merge", "-q", "-m", "Merge upstream", "main")
    merge_topic(repo, "sync", "Merge pull request #40 from us/sync", into="release")
    squash(repo, 4, {"c": numbered(l3="faster", l9="tidy")})

    assert [each["entry"] for each in carry(project)] == [*own, None]


def test_a_fix_that_main_merged_with_ours_is_still_carried(project):
    repo = project.repo
    squash(repo, 3, {"c": numbered(l3="next")})
    repo.switch("topic", "release")
    repo.commit("Stop a crash", {"a": numbered(l4="handled")})
    merge_topic(repo, "topic", "Merge pull request #4 from us/topic", into="release")
    repo.git("merge", "-q", "-s", "ours", "-m", "Merge branch 'release'", "release")

    entries = carry(project, code=None)

    assert [bool(each["entry"]) for each in entries] == [True]
    assert "handled" in built(project, "a")


def test_a_line_that_a_merges_resolution_added_is_found_by_the_last_check(project):
    repo = project.repo
    project.on("release", "Ours", {"a": numbered(l4="ours")})
    repo.commit("Theirs", {"a": numbered(l4="theirs")})
    repo.switch("release")
    repo.run("merge", "main")
    repo.git("add", "-A")
    repo.write({"a": numbered(l4="ours", l20="added while resolving")})
    repo.git("commit", "-qam", "Merge upstream")
    repo.switch("main")

    last = carry(project, code=1)[-1]

    assert last["fate"] in ("doubtful", "conflict")
    assert "+added while resolving" in (project.folder / last["entry"]).read_text()


def test_upstreams_version_is_found_under_a_tagged_title_and_its_gap_is_kept(project):
    """The twin of ROCm/xla 1d6bb496a6, which landed as #40922 without one of its hunks."""
    ours = {"l4": "stages = on_rocm(default_platform) ? 2 : 4", "l5": "use(stages)", "l20": "warps = 16"}
    project.on("release", "Mend the test.", {"a": numbered(**ours)})
    theirs = {"l4": "stages = on_rocm(gpu_platform) ? 2 : 4", "l5": "use(stages)"}
    copybara(project.repo, 22, {"a": numbered(**theirs)}, title="[ROCm] Mend the test.")

    entries = carry(project, code=1)

    assert [(each["fate"], each["by"]) for each in entries] == [("replaced", "#22"), ("doubtful", None)]
    assert built(project, "a") == numbered(**theirs, l20="warps = 16")
    assert not any("%" in each["evidence"] for each in entries)


def test_a_later_bump_of_the_same_lines_is_no_version(project):
    """The twin of ROCm/xla c1a0f1c3de, which 3a767ceae1 does not land."""
    onto = project.repo.commit("The next base", {"c": "new\n"})
    own = project.on("release", "Take the old version back", {"a": numbered(l4="version = 1.8.4")})
    project.repo.commit("Bump it", {"a": numbered(l4="version = 2.2.0")})
    assert [(each["entry"], each["by"]) for each in carry(project, onto)] == [(own, None)]


def test_a_patch_that_is_dated_after_upstreams_commit_is_upstreamed(project):
    repo, fixed = project.repo, numbered(l4="the length is checked", l5="a long name is refused")
    squash(repo, 7, {"a": fixed}, "Check the length")
    squash(repo, 8, {"a": numbered(l4="the size is checked", l5="a large name is refused")}, "Speak of sizes")
    fork = repo.clone(project.folder / "fork", "-b", "release")
    fork.commit("Check the length", {"a": fixed})
    (project.folder / "length.patch").write_text(fork.git("format-patch", "-1", "--stdout") + "\n")
    project.old.write_text("schema: 1\nrepo: ./project\nbranch: release\npicks: [{patch: length.patch}]\n")

    assert [(each["fate"], each["entry"]) for each in carry(project, source=project.old)] == [
        ("upstreamed", None)
    ]


def test_carry_says_which_branch_it_compared_with(project):
    project.on("release", "Ours", {"a": numbered(l4="ours")})
    text = project.run("carry", project.new, "--from", f"{project.base}..release", "--onto", "main").text
    assert "Compared with upstream's branch main." in text


def test_a_remainder_in_conflict_can_be_resolved_although_no_commit_has_its_old_file(project):
    repo = project.repo
    project.on("release", "Ours", {"a": numbered(l30="ours")})
    source = squash(repo, 5, {"a": numbered(l4="fix")})
    repo.commit("In the way", {"a": numbered(l4="fix", l12="theirs")})
    files = {"a": numbered(l4="fix", l12="our field", l30="ours")}
    project.on("release", f"A fix (#5)\n\n(cherry picked from commit {source})", files)

    assert [each["fate"] for each in carry(project, code=1)] == ["carried", "upstreamed", "conflict"]
    project.run("resolve", project.new, "--accept")
    assert built(project, "a") == files["a"]


def test_an_adapted_backport_whose_source_the_new_base_lacks_stays_whole(project):
    repo = project.repo
    onto = repo.commit("The next base", {"c": "new\n"})
    source = squash(repo, 5, {"a": numbered(l4="fix", l5="more of it", l20="left out")})
    files = {"a": numbered(l4="fix", l5="more of it", l21="ours")}
    own = project.on("release", f"A fix (#5)\n\n(cherry picked from commit {source})", files)

    assert [each["entry"] for each in carry(project, onto)] == [own]
    assert built(project, "a") == files["a"]
