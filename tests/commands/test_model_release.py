"""A small twin of ROCm/xla#993, with each of its outcomes."""

from pathlib import Path

import pytest

from relbranch.manifest.reader import read_manifest
from tests.support.landing import copybara, open_pull, squash_onto_release
from tests.support.repos import numbered


def build_file(items, blocks):
    """Every block ends alike, except d, so that context alone cannot tell where an appended one belongs."""
    closing = {"d": "    size = 2,\n    static = 1,\n)\n"}
    text = "".join(
        f'\nrule(\n    name = "{name}",\n' + closing.get(name, "    ],\n    link = 1,\n)\n")
        for name in blocks
    )
    return "LIST = [\n" + "".join(f'    "{item}",\n' for item in items) + "]\n" + text


OLD_BLOCKS = ["a", "b", "c", "d"]


@pytest.fixture
def release(world):
    repo = world.repo
    repo.commit("Start", {"BUILD": build_file(["a"], OLD_BLOCKS), "blas.cc": numbered(), "ci.sh": numbered()})
    world.in_base = copybara(repo, 40385, {"libs.cc": "direct linking\n\n"}, title="Streamline targets")
    world.base = repo.commit("Part of a later fix", {"ci.sh": numbered(l3="ignore mgpu")})
    repo.git("branch", "release")
    repo.switch("older-release", "HEAD~1")
    world.partial = repo.commit(
        "Fix failing tests (#939)", {"ci.sh": numbered(l3="ignore mgpu", l20="cpu job")}
    )
    world.leftover = repo.commit(
        f"PR #40385: Streamline targets\n\n(cherry picked from commit {world.in_base})",
        {"libs.cc": "direct linking\n"},
    )
    world.alias = repo.commit("Add an alias", {"alias": "codegen\n"})
    repo.switch("main")
    world.clean = copybara(repo, 44428, {"blas.cc": numbered(l9="packed add")}, title="Emit packed adds")
    copybara(repo, 44121, {"BUILD": build_file(["a"], [*OLD_BLOCKS, "u1", "u2"])})
    picked = build_file(["a", "n1"], [*OLD_BLOCKS, "u1", "u2", "n1"])
    (world.head,) = open_pull(repo, 44389, ("Enable the checker", {"BUILD": picked, "checker.h": "check\n"}))
    world.landed = copybara(
        repo, 44389, {"BUILD": picked, "checker.h.inc": "check\n"}, title="Enable the checker"
    )
    world.follow_up = copybara(
        repo, 45093, {"checker.h.inc": "builtin\n"}, body="PR #44389 introduced a bad cast."
    )
    world.picks = [
        {"group": "Backport of #983", "picks": [{"pr": 40385}]},
        {
            "group": "Asked for in review",
            "picks": [
                {"pr": 44428},
                {"commit": world.partial},
                {"pr": 44389, "head": world.head[:10], "resolve": {"BUILD": "own-hunks"}},
                {"pr": 41116, "skip": "Not needed."},
            ],
        },
        {"commit": world.alias, "temporary": "Revert once CI is fixed.", "note": "Seen on gfx950."},
    ]
    world.write_manifest(*world.picks, base=world.base, pull_request={"supersedes": [985, 987]})
    return world


def test_builds_the_release(release):
    built = release.json("build")

    statuses = [entry["status"] for entry in built["entries"]]
    assert statuses == ["present", "picked", "picked", "resolved", "skipped", "picked"]
    assert [entry["fidelity"] for entry in built["entries"]] == [
        None,
        "identical",
        "partial",
        "identical",
        None,
        "identical",
    ]
    assert built["entries"][0]["evidence"] == f"{release.in_base[:10]} is an ancestor"
    assert built["entries"][3]["conflicts"] == ["BUILD"]
    assert release.clone.rev("picks/release") == built["head"]
    assert release.clone.show("picks/release", "BUILD").decode() == build_file(
        ["a", "n1"], [*OLD_BLOCKS, "n1"]
    )
    assert release.clone.git("fsck", "--no-dangling") == ""


@pytest.mark.parametrize("strategy", ["ours", "theirs", "union"])
def test_the_other_strategies_get_this_conflict_wrong(release, strategy):
    release.write_manifest({"pr": 44389, "head": release.head, "resolve": {"BUILD": strategy}})
    release.run("build")
    assert release.clone.show("picks/release", "BUILD").decode() != build_file(
        ["a", "n1"], [*OLD_BLOCKS, "n1"]
    )


def test_a_leftover_of_what_the_base_has_is_picked_only_by_force(release):
    release.write_manifest(release.leftover)
    assert release.json("check")["entries"][0]["status"] == "present"

    release.write_manifest({"commit": release.leftover, "force": "As released."})
    release.run("build")
    assert release.clone.show("picks/release", "libs.cc") == b"direct linking\n"


def test_advice_names_the_follow_up_and_the_merged_form(release):
    advice = {each["kind"]: each for each in release.json("check")["entries"][3]["advice"]}

    assert advice["follow-up"]["commits"] == [release.follow_up]
    assert advice["moved"]["commits"] == [release.landed]
    assert "merged differently" in advice["moved"]["message"]
    assert "++++ b/checker.h.inc" in advice["moved"]["details"]


@pytest.mark.parametrize("keeps_messages", [True, False])
def test_after_the_squash_everything_is_present(release, keeps_messages):
    release.run("build")
    log = release.clone.git("log", "--reverse", "--format=* %B", f"{release.base}..picks/release")
    squash = squash_onto_release(
        release, "picks/release", f"Release fixes (#993)\n\n{log if keeps_messages else ''}"
    )
    release.write_manifest(*release.picks, base=squash)

    again = release.json("build")

    assert {entry["status"] for entry in again["entries"]} == {"present", "skipped"}
    assert again["head"] == squash


def test_the_description_lists_every_commit_and_says_what_happened(release):
    built = release.json("build")
    text = release.run("describe").out

    headings = [line for line in text.splitlines() if line.startswith("#")]
    assert headings == [
        "## Motivation",
        "## Commits",
        "### Asked for in review",
        "### Other changes",
        "## Notes",
        "## Test Plan",
    ]
    commits = [commit for entry in built["entries"] for commit in entry["commits"]]
    places = [text.index(f"https://github.com/fork/lib/commit/{commit}") for commit in commits]
    assert len(places) == 4 and places == sorted(places)
    for expected in (
        f"fork/lib/commit/{release.base}",
        "fork/lib/pull/987",
        "acme/lib/pull/44428",
        f"acme/lib/commit/{release.clean}",
        f"fork/lib/commit/{release.partial}",
        "2 files, +8/-0)",
        "1 file, +1/-1)\n   - **Partial:** it is a part of its source, which has 1 file, +2/-2.",
    ):
        assert expected in text
    labels = [line.split("**")[1] for line in text.splitlines() if line.lstrip().startswith("- **")]
    kinds = "Partial, Resolved, Picked before its merge, Upstream, Temporary, Note, Already present, Skipped"
    assert set(labels) >= {f"{kind}:" for kind in kinds.split(", ")}
    assert "`Add an alias` (release-only, " in text
    assert "merged differently" in text and "`head`" not in text


def test_the_table_fits_80_columns_without_colour(release, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    out = release.run("check", "--verbose").out

    table = out.split("\n\n")[1]
    assert max(map(len, table.splitlines())) <= 80
    assert "acme/lib#44389" in table and "own-hunks in BUILD" in table
    assert "\x1b" not in out
    assert "differs from its source" in out and "-+ignore mgpu" in out


def test_the_shipped_manifests_read():
    (path,) = (Path(__file__).parents[2] / "manifests").glob("*.yaml")
    manifest = read_manifest(path)
    assert len(manifest.entries) == 11
    assert manifest.work_branch == "combined-cherrypicks-v0.10.2"
