"""`init` and `add`."""

import pytest

from relbranch.manifest.reader import read_manifest
from tests.support.clones import Project
from tests.support.landing import backport, copybara, merge, open_pull, squash
from tests.support.repos import numbered


@pytest.fixture
def by_hand(world):
    """Picks as a person made them, with every way of straying from the source."""
    repo = world.repo
    repo.commit("Start", {"f": numbered(), "g": numbered()})
    in_base = squash(repo, 1, {"one": "1\n\n"}, "In the base")
    world.base = repo.rev("HEAD")
    repo.git("branch", "release")
    clean = copybara(repo, 2, {"two": "2\n"})
    repo.commit("Not picked", {"f": numbered(l5="first")})
    conflicting = squash(repo, 3, {"f": numbered(l5="second")}, "Conflicts")
    adapted = repo.commit("Needs adapting", {"g": numbered(l9="new api")})
    unmarked = copybara(repo, 4, {"four": "4\n"}, title="Picked without -x")

    repo.switch("picks", "release")
    repo.commit(f"In the base (#1)\n\n(cherry picked from commit {in_base})", {"one": "1\n"})
    repo.pick("-x", clean)
    repo.commit(f"Conflicts (#3)\n\n(cherry picked from commit {conflicting})", {"f": numbered(l5="by hand")})
    repo.commit(
        f"Needs adapting\n\n(cherry picked from commit {adapted})",
        {"g": numbered(l9="old api"), "shim": "s\n"},
    )
    repo.pick(unmarked)
    repo.commit("Release only: 100%", {"local": b"\0binary", "crlf": "a\r\n"})
    repo.commit(f"From a commit that is gone\n\n(cherry picked from commit {'f' * 40})", {"gone": "g\n"})
    repo.git("update-ref", "refs/pull/993/head", "HEAD")
    repo.switch("main")
    world.adapted = adapted
    world.mirrors = {"fork/lib": repo, "acme/lib": repo}
    return world


@pytest.mark.parametrize("picks", ["release..refs/pull/993/head", "picks~7..picks", "993"])
def test_hand_made_picks_become_a_manifest_with_the_same_tree(by_hand, picks):
    started = by_hand.json("init", "--from", picks)

    assert started["entries"][:5] == ["acme/lib#1", "acme/lib#2", "acme/lib#3", by_hand.adapted, "acme/lib#4"]
    assert started["entries"][5:] == [by_hand.repo.rev("picks~1"), by_hand.repo.rev("picks")]
    assert [bool(entry.force) for entry in read_manifest(by_hand.manifest).entries] == [True] + [False] * 6
    assert by_hand.json("build", clone=by_hand.fresh_clone("fresh.git"))["tree"] == by_hand.repo.tree("picks")


def test_only_what_no_branch_or_tag_keeps_becomes_a_patch(by_hand):
    repo, tree = by_hand.repo, by_hand.repo.tree("picks")
    repo.git("tag", "-m", "Kept", "v1", "picks~1")
    repo.git("branch", "-m", "picks", "picks/release")

    started = by_hand.json("init", "--from", "993")

    assert started["entries"][5:] == [
        repo.rev("v1^{commit}"),
        "release.patches/0001-from-a-commit-that-is-gone.patch",
    ]
    assert [entry.group for entry in read_manifest(by_hand.manifest).entries][-2:] == [
        "Made for the release"
    ] * 2
    assert by_hand.json("build")["tree"] == tree


def test_a_merged_backport_is_read_as_upstreams_pull_request(world):
    """The twin of numpy, which merges a PR on main and merges a copy of its commits on the release branch."""
    repo = world.repo
    base = world.start({"f": numbered()})
    own = open_pull(repo, 7, ("BUG: one", {"f": numbered(l5="one")}), ("TST: two", {"t": "two\n"}))
    merge(repo, 7)
    repo.switch("backport-7", "release")
    repo.pick(*own)
    repo.git("update-ref", "refs/pull/8/head", "HEAD")
    repo.switch("release")
    merge(repo, 8)
    repo.switch("main")

    assert world.json("init", "--from", f"{base}..release", "--upstream-branch=main")["entries"] == [
        "fork/lib#7"
    ]


@pytest.mark.parametrize(
    ("name", "branch"),
    [
        ("release-1.2", "release-1.2"),
        ("maintenance/2.5.x.yaml", "maintenance/2.5.x"),
        ("plans/3.0.yml", "3.0"),
    ],
)
def test_the_branch_is_guessed_from_the_whole_name(world, cli, name, branch):
    world.start({"f": "1\n"})
    world.repo.git("branch", "maintenance/2.5.x")
    cli("init", world.folder / name, "--repo", world.repo)
    assert read_manifest(world.folder / name).branch == branch


def test_with_a_personal_fork_as_origin_the_release_branch_is_upstreams(world, cli):
    world.start({"f": "1\n"})
    fork = world.repo.clone(world.folder / "fork.git", "--bare", "--single-branch")
    clone = fork.clone(world.folder / "work")
    clone.git("remote", "add", "upstream", world.repo)
    cli("init", world.manifest, "--repo", clone)
    assert read_manifest(world.manifest).repo.path == world.repo.path


def test_the_picks_carry_over_to_the_next_base(by_hand):
    by_hand.run("init", "--from", "release~0..picks")
    newer = by_hand.on_release("The next base", {"f": numbered(l25="newer")})
    by_hand.manifest.write_text(by_hand.manifest.read_text().replace(by_hand.base, newer))
    by_hand.run("build")
    assert by_hand.clone.show("picks/release", "f").decode() == numbered(l5="by hand", l25="newer")


def test_no_words_of_a_message_are_lost_in_silence(world):
    repo = world.repo
    world.start({"f": "1\n"})
    source = squash(repo, 1, {"f": "2\n"})
    repo.switch("picks/mine", "release")
    repo.commit(f"A fix (#1)\n\nTested on MI300.\n\n(cherry picked from commit {source})", {"f": "2\n"})
    repo.commit("Local\n\nAbove\n---\ndiff -u shows why\n", {"local": "1\n"})
    repo.switch("main")

    assert "added (Tested on MI300.)" in world.run("init", "--from", "release..picks/mine").text

    world.run("build")
    assert world.clone.git("log", "-1", "--format=%b", "picks/release") == "Above\n ---\n diff -u shows why\n"


def test_a_bad_range_or_an_existing_manifest_writes_nothing(by_hand):
    assert "holds no commit" in by_hand.run("init", "--from", "picks..release", code=2).text
    assert "has no branch or tag nowhere" in by_hand.run("init", "--from", "release..nowhere", code=2).text
    assert list(by_hand.manifest.parent.iterdir()) == []
    by_hand.manifest.write_text("mine")
    assert "already exists" in by_hand.run("init", code=2).text
    assert by_hand.manifest.read_text() == "mine"


@pytest.mark.parametrize("command", [["init"], ["carry", "--from=release..main", "--onto=main"]])
def test_a_bad_branch_name_is_blamed_on_its_option(world, command):
    error = world.json(*command, "--branch", "a b", code=2)["error"]
    assert error["message"].startswith("--branch: ") and not world.manifest.exists()


def test_a_starter_is_read_from_the_remotes(world, cli, monkeypatch):
    world.repo.git("remote", "add", "origin", "git@github.com:fork/lib.git")
    world.repo.git("remote", "add", "upstream", "https://user:secret@github.com/acme/lib")
    monkeypatch.chdir(world.repo.path)
    path = world.folder / "1.10.yaml"

    cli("init", path)
    cli("add", path, "12", "--offline")

    manifest = read_manifest(path)
    assert (manifest.repo.text, manifest.upstream.text, manifest.branch) == ("fork/lib", "acme/lib", "1.10")
    assert [entry.ref for entry in manifest.entries] == ["acme/lib#12"]
    assert "secret" not in path.read_text()


def test_add_takes_numbers_urls_and_commits(by_hand):
    by_hand.write_manifest(1)
    before = by_hand.manifest.read_text()

    by_hand.run("add", "3", "https://github.com/acme/lib/pull/4/files", by_hand.adapted[:10].upper())

    added = by_hand.manifest.read_text().removeprefix(before).splitlines()
    assert added[:2] == ["- pr: 3  # Conflicts (#3)", "- pr: 4  # Picked without -x"]
    assert read_manifest(by_hand.manifest).entries[3].ref == by_hand.adapted[:10]


@pytest.mark.parametrize("refs", [["#2"], ["3", "3"], ["3", "acme/lib#2"], ["main~4"]])
def test_add_refuses_a_repeat_under_any_name(by_hand, refs):
    by_hand.write_manifest(2)
    before = by_hand.manifest.read_text()
    refs = [by_hand.repo.rev(ref) if "~" in ref else ref for ref in refs]
    assert "nothing was added" in by_hand.run("add", *refs, code=2).text
    assert by_hand.manifest.read_text() == before


def test_a_second_round_on_the_adopted_tip_picks_nothing_again(world, cli):
    """The twin of ROCm's branch for JAX 0.9.1, where later commits revert and rewrite earlier ones."""
    base = world.start({"f": numbered(), "g": numbered()})
    landed = squash(world.repo, 1, {"g": numbered(l5="upstream's")})
    world.on_release("A workaround", {"f": numbered(l5="workaround", l20="kept")})
    backport(world, "-x", landed)
    world.on_release("Drop the workaround", {"f": numbered(l20="kept")})
    tip = world.on_release("Back out the pick", {"g": numbered()})
    names = ["--repository=fork/lib", "--upstream=acme/lib", "--upstream-branch=main", "--branch=release"]
    cli("init", world.manifest, f"--from={base}..{tip}", *names, *world.options())
    world.manifest.write_text(world.manifest.read_text().replace(base, tip))

    again = world.json("check")

    assert ([entry["status"] for entry in again["entries"]], again["head"]) == (["present"] * 4, tip)


def test_a_stale_fork_is_not_written_as_the_manifests_repo(tmp_path, cli):
    project = Project(tmp_path, cli, {"f": numbered()})
    fork = project.repo.clone(tmp_path / "fork.git", "--bare")
    tip = project.on("release", "Close a hole", {"f": numbered(l5="closed")})
    project.clone = fork.clone(tmp_path / "work")
    project.clone.git("remote", "add", "-f", "upstream", project.repo)

    project.run("init", tmp_path / "release.yaml")

    assert project.json("check", tmp_path / "release.yaml")["base"] == tip
