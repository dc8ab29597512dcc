"""`missing`, and `where` and `notes` in a plain clone."""

import pytest

from relbranch.manifest.reader import read_manifest
from tests.support.clones import Project
from tests.support.landing import merge, open_pull, revert, squash
from tests.support.repos import numbered


@pytest.fixture
def project(tmp_path, cli):
    project = Project(tmp_path, cli, {"f": numbered(), "docs/guide": "1\n"})
    repo = project.repo
    project.picked = squash(repo, 1, {"one": "1\n"}, "Picked")
    project.pick("release", "-x", project.picked)
    squash(repo, 2, {"f": numbered(l5="two")}, "[GPU] Needed first")
    project.third = repo.commit(
        "[GPU] Builds on it (#3)", {"f": numbered(l5="three")}, author="Gpu Author <g@example.com>"
    )
    project.undone = revert(repo, squash(repo, 4, {"docs/guide": "2\n"}, "Undone"))
    open_pull(repo, 5, ("Follow up on #2", {"five": "5\n"}), ("More", {"six": "6\n"}))
    merge(repo, 5, "Merge pull request #5 from someone/topic\n\nMend #2")
    return project


def refs(document):
    return [each["ref"] for each in document["changes"]]


def test_it_lists_each_pull_request_that_the_branch_lacks_oldest_first(project):
    found = project.json("missing", "--to", "release", "--try")

    assert refs(found) == ["#2", "#3", "#4", project.undone, "#5"]
    assert [each["applies"] for each in found["changes"]][:3] == [True, False, True]
    assert [[advice["kind"] for advice in each["advice"]] for each in found["changes"]][:3] == [
        ["follow-up"],
        [],
        ["reverted"],
    ]
    assert project.json("missing", "--to", "release")["changes"][0]["applies"] is None


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--grep", r"^\[GPU"], ["#2", "#3"]),
        (["--grep", "GPU", "--author", "g@example"], ["#3"]),
        (["--path", "fi*", "--path", "./f"], ["#2", "#3", "#5"]),
        (["--path", "docs", "--grep", "^Undone"], ["#4"]),
        (["--path", "./", "--grep", "Needed"], ["#2"]),
        (["--since", "2090-01-01"], []),
        (["--from", "main~4..main~3"], ["#3"]),
    ],
)
def test_filters(project, options, expected):
    project.clone.git("pull", "-q")
    assert refs(project.json("missing", "--to", "release", *options)) == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--grep", "[GPU"], "not a regular expression"),
        (["--since", "whenever"], "not a date"),
        (["--since", "2024-13-45"], "there is no day"),
        (["--from", "mian"], "the nearest is main"),
    ],
)
def test_a_bad_filter_is_refused(project, options, words):
    assert words in project.run("missing", "--to", "release", *options, code=2).text


def test_a_commit_of_the_previous_release_is_missing_although_an_ancestor_has_its_id(project):
    """The twin of ROCm/xla 28cd41e6c7 on the branch for JAX 0.9.2."""
    project.repo.commit("Lower the level\n\nPiperOrigin-RevId: 7", {"log": "elsewhere\n"})
    project.repo.git("branch", "next")
    own = project.on("release", "Lower the level\n\nPiperOrigin-RevId: 7", {"f": numbered(l20="quiet")})

    found = project.json("missing", "--from", f"{project.base}..release", "--to", "next")

    assert ([each["sources"] for each in found["changes"]], found["present"]) == ([[own]], 1)


def test_add_appends_what_is_neither_listed_nor_reverted(project):
    manifest = project.folder / "release.yaml"
    project.run("init", manifest)
    project.run("add", manifest, "2")

    assert project.json("missing", "--to", "release", "--add", manifest)["added"] == ["#3", "#5"]
    assert [entry.ref for entry in read_manifest(manifest).entries] == ["#2", "#3", "#5"]


def test_a_vague_date_and_another_branchs_manifest_are_pointed_out(project):
    project.run("init", manifest := project.folder / "main.yaml")
    said = project.run("missing", "--to", "release", "--since", "2 days ago", "--add", manifest).text
    assert "--since is read as 20" in said and "main.yaml is for main, and gets what release lacks" in said


def test_a_change_that_may_be_there_is_not_counted_as_lacking(project):
    both = squash(project.repo, 6, {"a": numbered(), "b": numbered(l1="b")}, "Both")
    project.on("release", f"Both\n\n(cherry picked from commit {both})", {"a": numbered()})
    said = project.run("missing", "--to", "release", "--grep", "Both").text
    assert "lacks 0 changes, may lack 1 more, and has 0." in said


def test_where_needs_no_manifest_and_gives_a_range_a_row_for_each_change(project, cli, monkeypatch):
    project.repo.git("tag", "v0", project.base)
    monkeypatch.chdir(project.clone.path / "docs")

    found = cli("where", f"v0..{project.third}", "--branches", "rel*", "--offline", "--json").json

    rows = [(each["ref"], each["branches"]["release"]["status"]) for each in found["changes"]]
    assert rows == [("#1", "present"), ("#2", "absent"), ("#3", "absent")]


def test_where_names_the_first_tag_that_shipped_a_change(project):
    project.repo.git("tag", "v1.0", project.base)
    project.repo.git("tag", "-m", "A fix", "v1.1", "release")
    project.repo.git("tag", "v2.0", "main")
    project.repo.git("tag", "v1.2", project.on("release", "Later", {"later": "1\n"}))

    found = project.json("where", "1", "3", "4", "--tags", "v*")

    assert [each["tag"] for each in found["changes"]] == ["v1.1", "v2.0", None]


def test_where_outside_a_clone_says_what_to_give(cli):
    assert "--repo DIR" in cli("where", "1", "--branches", "x", "--offline", code=2).text


def test_notes_name_upstreams_pull_request_for_each_way_of_backporting(project):
    """The twin of pytest, whose backports are merges or squashes with numbers of their own."""
    repo = project.repo
    repo.switch("topic", "release")
    repo.pick("-x", "-m1", "main")
    repo.git("update-ref", "refs/pull/20/head", "HEAD")
    repo.switch("release")
    merge(repo, 20, "Merge pull request #20 from bot/backports\n\n[PR #5 backport] Mend #2")
    repo.commit("[GPU] Needed first (#2) (#21)", {"f": numbered(l5="two")})
    repo.commit("Prepare the *release* (#22)", {"version": "1\n"}, author="Release Engineer <r@example.com>")
    repo.switch("main")

    notes = project.json("notes", f"{project.base}..release")

    assert [(each["ref"], each["title"]) for each in notes["changes"]] == [
        ("#1", "Picked"),
        ("#5", "Mend #2"),
        ("#2", "[GPU] Needed first"),
        ("#22", "Prepare the *release*"),
    ]
    assert notes["markdown"].endswith("- Prepare the \\*release\\* (`#22`, Release Engineer)\n")


def test_notes_set_apart_what_was_reverted_or_had_shipped(project):
    project.clone.git("pull", "-q")
    notes = project.json("notes", "release..main")
    assert {each["ref"]: each["section"] for each in notes["changes"]} == {
        "#1": "shipped",
        "#2": "new",
        "#3": "new",
        "#4": "reverted",
        project.undone: "reverted",
        "#5": "new",
    }


def test_labels_and_milestones_come_from_github_with_no_request_for_each_pull(far_site, cli):
    for number, labels in ((1, ["bug"]), (2, []), (3, ["bug"])):
        far_site.upstream.merged_pull(number, far_site.landed[number], labels=labels, milestone=f"1.{number}")
    arguments = ["missing", "--to", "release", "--repository", "fork/lib", "--upstream", "acme/lib", "--json"]

    assert refs(cli(*arguments, "--label", "bug").json) == ["acme/lib#1", "acme/lib#3"]
    assert refs(cli(*arguments, "--label", "bug", "--milestone", "1.3").json) == ["acme/lib#3"]
    assert not any("/pulls/" in str(request) for request in far_site.github.requests)


def test_what_the_branch_inherited_and_then_reverted_is_missing(project):
    project.repo.switch("next", project.third)
    revert(project.repo, project.third)
    project.repo.switch("main")
    first = project.json("missing", "--to", "next")["changes"][0]
    assert (first["ref"], first["status"]) == ("#3", "reverted")


def test_add_takes_a_partial_revert_with_the_change_that_it_trims(project):
    squash(project.repo, 6, {"new": numbered()}, "A feature")
    squash(project.repo, 7, {"f": numbered(l5="three", l20="wanted", l30="a mistake")}, "Two edits")
    squash(project.repo, 8, {"f": numbered(l5="three", l20="wanted")}, "Take one back")
    assert refs(project.json("missing", "--to", "release"))[-2:] == ["#7", "#8"]


def test_a_revert_was_not_shipped_by_a_tag_from_before_what_it_reverts(project):
    project.repo.git("tag", "v1", project.base)
    project.repo.git("tag", "v2", "main")
    assert project.json("where", project.undone, "--tags", "v*")["changes"][0]["tag"] == "v2"


def test_a_second_branch_after_one_option_is_not_taken_for_a_change(project):
    assert "main is a branch" in project.run("where", "1", "--branches", "release", "main", code=2).text


def test_a_forks_branch_that_is_behind_upstreams_is_named(project):
    fork = project.repo.clone(project.folder / "fork.git", "--bare")
    project.clone = fork.clone(project.folder / "mine")
    project.clone.git("remote", "add", "upstream", project.repo)
    project.on("release", "Later", {"later": "1\n"})
    assert "which is behind" in project.run("where", "1", "--branches", "release").err


def test_notes_do_not_take_a_like_edit_elsewhere_or_a_later_merge_for_the_source(project):
    """The second is the twin of aiohttp, which merges its release branches into main."""
    repo, text = project.repo, numbered().replace("line 20\n", "line 20\nset_timeout(seconds=5)\n")
    squash(
        repo,
        6,
        {"f": numbered(l5="three").replace("line 10\n", "line 10\nset_timeout(seconds=5)\n")},
        "In read",
    )
    start = repo.rev("release")
    own = [
        project.on("release", "In write", {"f": text}),
        project.on("release", "Release 1.1", {"version": "1.1 final\n"}),
    ]
    repo.git("merge", "-q", "-m", "Merge branch 'release'", "release")

    assert refs(project.json("notes", f"{start}..{own[-1]}")) == own


def test_notes_keep_what_a_revert_or_a_squash_does_besides(project):
    start, second = project.repo.rev("release"), project.repo.git("log", "--format=%H", "--grep=Needed first")
    local = project.on("release", "Local", {"local": "1\n"})
    project.on(
        "release", f"Revert it (#20)\n\nThis reverts commit {local}.", {"local": None, "other": "ships\n"}
    )
    project.on(
        "release",
        f"Fixes (#21)\n\n* One\n(cherry picked from commit {second})",
        {"f": numbered(l5="two"), "own": "1\n"},
    )

    notes = project.json("notes", f"{start}..{project.repo.rev('release')}")["changes"]

    assert [(each["ref"], each["section"]) for each in notes] == [
        (local, "reverted"),
        *((ref, "new") for ref in ("#20", "#2", "#21")),
    ]
