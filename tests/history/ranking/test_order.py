"""`missing --rank`. Each test sets two changes apart by one signal, and lands the better one first."""

import re
from pathlib import Path

import pytest

from relbranch.history.ranking.order import WEIGHTS
from tests.support.clones import Project
from tests.support.landing import merge, open_pull, squash
from tests.support.repos import numbered

ANN = "Ann Author <ann@example.com>"


@pytest.fixture
def project(tmp_path, cli):
    files = {"f": numbered(), "g": numbered()}
    return Project(tmp_path, cli, files, branches=("release-1.9", "release-2.0", "topic-1"))


def ranked(project, *options, to="release-2.0"):
    return {row["ref"]: row for row in project.json("missing", "--to", to, "--rank", *options)["changes"]}


@pytest.mark.parametrize(
    ("message", "path", "reason"),
    [
        ("Fix the parser (#1)", "a", "its title reads as a fix"),
        ("Tune the parser (#1)", "changelog/1.bugfix.rst", "its news fragment is that of a fix"),
        ("Tune the parser (#1)\n\nCloses-Bug: #2077", "a", "it names an issue or a bug that it fixes"),
        ("Tune the parser (#1)\n\nSee CVE-2026-1234.", "a", 'its message says "CVE-2026-1234"'),
    ],
)
def test_a_fix_comes_before_a_newer_change(project, message, path, reason):
    project.repo.commit(message, {path: "1\n"})
    project.repo.commit("Tune the lexer (#2)", {"b": "2\n"})

    rows = ranked(project)

    assert list(rows) == ["#1", "#2"]
    assert set(rows["#1"]["reasons"]) - set(rows["#2"]["reasons"]) == {reason}


@pytest.mark.parametrize(
    ("title", "reason"),
    [
        ("Bump zlib to 1.3", "but it reads as a routine update"),
        ("Add a lexer", "but it reads as a feature or a clean-up"),
    ],
)
def test_what_speaks_against_a_change_is_said_last(project, title, reason):
    squash(project.repo, 1, {"a": "1\n"}, "Tune the parser")
    squash(project.repo, 2, {"b": "2\n"}, title)

    rows = ranked(project)

    assert list(rows) == ["#1", "#2"]
    assert rows["#2"]["reasons"][-1] == reason


def test_a_change_to_lines_that_the_branch_lacks_sinks(project):
    project.on("release-2.0", "Ours", {"f": numbered(l20="ours"), "g": numbered(l5="ours")})
    squash(project.repo, 1, {"f": numbered(l5="one")}, "One")
    squash(project.repo, 2, {"g": numbered(l5="two")}, "Two")

    rows = ranked(project)

    assert list(rows) == ["#1", "#2"]
    assert rows["#1"]["score"] - rows["#2"]["score"] == pytest.approx(WEIGHTS["in place"], abs=0.02)
    assert "the branch has the lines that it edits" in rows["#1"]["reasons"]


def test_a_fix_that_was_passed_over_comes_after_what_is_new(project):
    squash(project.repo, 1, {"a": "1\n"}, "Fix the parser")
    project.on("release-2.0", "Release 2.0.1", {"version": "2.0.1\n"})
    squash(project.repo, 2, {"b": "2\n"}, "Tune the lexer")

    rows = ranked(project)

    assert list(rows) == ["#2", "#1"]
    assert rows["#2"]["reasons"] == ["it landed after the branch's last commit"]


@pytest.mark.parametrize(
    ("teacher", "learns"), [("release-1.9", True), ("release-2.0", True), ("topic-1", False)]
)
def test_habits_are_learnt_from_release_branches_alone(project, teacher, learns):
    for number in range(10, 14):
        commit = project.repo.commit(f"Gpu work (#{number})", {f"gpu/{number}": f"{number}\n"}, author=ANN)
        project.pick(teacher, "-x", commit)
    for number in range(20, 32):
        squash(project.repo, number, {f"cpu/{number}": f"{number}\n"}, "Cpu work")
    project.repo.commit("Gpu work (#1)", {"gpu/one": "1\n"}, author=ANN)
    squash(project.repo, 2, {"cpu/two": "2\n"}, "Cpu work")

    rows = ranked(project, "--path", "*/one", "--path", "*/two")

    assert list(rows) == (["#1", "#2"] if learns else ["#2", "#1"])
    said = 'release branches took 4 changes with "gpu" in the title in the past year'
    assert (said in rows["#1"]["reasons"]) == learns
    assert rows["#1"] == ranked(project)["#1"]


@pytest.mark.parametrize("how", ["pick of a merged commit", "number and title", "merged back"])
def test_it_names_another_release_that_took_the_change(project, how):
    repo = project.repo
    open_pull(repo, 1, ("Tune the parser", {"a": "1\n"}))
    merge(repo, 1, "Merge pull request #1 from someone/topic\n\nTune the parser")
    if how == "number and title":
        project.on("release-1.9", "[1.9] Tune the parser (backport of #1)", {"a": "1\n"})
    else:
        project.pick("release-1.9", "-x", "main^2")
    if how == "merged back":
        repo.git("merge", "-q", "--no-ff", "-m", "Merge release-1.9", "release-1.9")
    squash(repo, 2, {"b": "2\n"}, "Tune the lexer")

    assert "it was backported to release-1.9" in ranked(project)["#1"]["reasons"]


def test_releases_in_a_folder_may_have_names_for_versions(tmp_path, cli):
    project = Project(tmp_path, cli, {"f": "1\n"}, branches=("stable/zed", "stable/2025.1"))
    project.pick("stable/zed", "-x", squash(project.repo, 1, {"a": "1\n"}, "One"))

    assert "it was backported to stable/zed" in ranked(project, to="stable/2025.1")["#1"]["reasons"]


def test_a_limit_gives_the_top_rows_and_judges_no_others(project):
    project.pick("release-2.0", "-x", squash(project.repo, 1, {"a": "1\n"}, "Bump zlib"))
    squash(project.repo, 2, {"b": "2\n"}, "Fix a crash")
    squash(project.repo, 3, {"f": numbered(l5="three")}, "Tune")
    squash(project.repo, 4, {"c": "4\n"}, "Add a lexer")
    arguments = ("missing", "--to", "release-2.0", "--rank")

    whole, top = project.json(*arguments), project.json(*arguments, "--limit", "2")

    scores = [row["score"] for row in whole["changes"]]
    assert scores == sorted(scores, reverse=True)
    assert top["changes"] == whole["changes"][:2]
    assert (whole["present"], whole["truncated"], top["present"], top["truncated"]) == (1, False, 0, True)


def test_ranking_changes_no_verdict(project):
    """#2 takes out what #1 put in, and so would seem present if it were judged without #1."""
    squash(project.repo, 1, {"f": numbered(l5="one")}, "Add a cache")
    squash(project.repo, 2, {"f": numbered()}, "Fix a crash\n\nFixes #7")
    plain = project.json("missing", "--to", "release-2.0")["changes"]

    rows = list(ranked(project).values())

    assert [row["subject"][:3] for row in rows] == ["Fix", "Add"]
    assert [{key: row[key] for key in plain[0]} for row in rows] == plain[::-1]
    assert "undoes lines of #1" in rows[0]["evidence"]
    assert "score" not in plain[0]


def test_the_reference_gives_the_weights_in_use():
    page = (Path(__file__).parents[3] / "docs/reference/ranking.md").read_text()

    rows = re.findall(r"^\| `([a-z ]+)` \| (-?[0-9.]+) \|", page, re.MULTILINE)

    assert {name: float(weight) for name, weight in rows} == WEIGHTS
