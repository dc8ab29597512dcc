"""`missing`, and `where` and `notes` in a plain clone."""

import pytest

from relbranch.manifest.reading import read_manifest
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

    assert refs(found) == ["#2", "#3", "#4", "#5"]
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
