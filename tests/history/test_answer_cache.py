"""Answers are kept from run to run, for as long as their grounds hold."""

import pytest

from relbranch.history.presence import answers
from tests.support.landing import squash
from tests.support.repos import Repo, numbered


@pytest.fixture
def worked_out(monkeypatch):
    """The commits whose presence was not taken from the cache."""
    commits, work_out = [], answers._presence

    def counting(branch, change):
        commits.append(change.commit)
        return work_out(branch, change)

    monkeypatch.setattr(answers, "_presence", counting)
    return commits


@pytest.mark.parametrize("absent", ["data", "reader"])
def test_a_verdict_does_not_outlive_an_object_that_was_missing(tmp_path, cli, absent):
    repo = Repo.init(tmp_path / "repo")
    repo.branch("release", repo.commit("Start", {"a": numbered()}))
    squash(repo, 5, {"a": numbered(l4="guarded")})
    repo.switch("release")
    repo.commit("Move", {"a": None, "reader": numbered(l22="moved"), "data": numbered(31).upper()})
    repo.commit("Fix", {"reader": numbered(l4="guarded", l22="moved")})
    repo.switch("main")

    def status():
        found = cli("where", "5", "--branches", "release", "--repo", repo, "--offline", "--json").json
        return found["changes"][0]["branches"]["release"]["status"]

    oid = repo.rev(f"release~:{absent}")
    blob = repo.git_dir / "objects" / oid[:2] / oid[2:]
    aside = blob.rename(tmp_path / "blob")
    assert status() != "present"
    aside.rename(blob)
    assert status() == "present"


def test_a_run_with_another_ignore_leaves_the_first_ones_answers(world, worked_out):
    world.start({"a": numbered()})
    fix = squash(world.repo, 5, {"a": numbered(l4="guarded")})
    for ignore in (["docs"], ["news"], ["docs"], ["news"]):
        world.write_manifest(ignore=ignore)
        world.json("where", 5)
    assert worked_out == [fix, fix]


def test_an_interrupted_run_keeps_its_answers(tmp_path, cli, worked_out, monkeypatch):
    repo = Repo.init(tmp_path / "repo")
    repo.branch("release", repo.commit("Start", {"a": numbered()}))
    made = [squash(repo, number, {f"new{number}": "text\n"}) for number in range(1, 5)]
    command, counting = (
        ("missing", "--to", "release", "--repo", repo, "--offline", "--json"),
        answers._presence,
    )

    def interrupted(branch, change):
        if change.commit == made[2]:
            raise KeyboardInterrupt
        return counting(branch, change)

    monkeypatch.setattr(answers, "_presence", interrupted)
    cli(*command, code=130)
    monkeypatch.setattr(answers, "_presence", counting)

    assert len(cli(*command).json["changes"]) == 4
    assert worked_out == made
