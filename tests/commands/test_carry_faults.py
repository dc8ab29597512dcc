"""`carry` under kills, races and a full disk: the manifest is whole or absent, and the next run works."""

import pytest

from tests.support.processes import signalled_runs, start
from tests.support.repos import numbered


@pytest.fixture
def arguments(world):
    """The range ends in a commit that no branch keeps, so a patch is written beside the manifest."""
    base = world.start({"f": numbered()})
    world.on_release("Ours", {"f": numbered(l5="ours")})
    tip = world.on_release("Not pushed", {"g": numbered()})
    world.repo.git("branch", "-f", "release", "release~")
    return ["carry", f"--from={base}..{tip}", "--onto=main", "--upstream-branch=main"]


def statuses(world):
    return [each["status"] for each in world.json("check")["entries"]]


@pytest.mark.kills
def test_a_killed_carry_leaves_no_half_manifest(world, arguments):
    for _ in signalled_runs(world, arguments, step=4):
        if not world.manifest.exists():
            world.run(*arguments)
        assert statuses(world) == ["picked", "picked"]
        world.manifest.unlink()


def test_of_two_runs_at_once_one_writes_and_the_other_says_so(world, arguments):
    runs = [start(world, *arguments) for _ in range(2)]
    codes, outputs = zip(*(run.finish() for run in runs), strict=True)
    assert sorted(codes) == [0, 2] and "already exists" in "".join(outputs)
    assert statuses(world) == ["picked", "picked"]


def test_a_full_disk_leaves_nothing_behind(world, arguments):
    code, output = start(world, *arguments, room=400).finish()
    assert (code, list(world.manifest.parent.iterdir())) == (3, []), output
    world.run(*arguments)
