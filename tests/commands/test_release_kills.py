"""A `release` that is killed on its way to the tag and the pin loses nothing, and the next run finishes the work."""

import pytest

from tests.support.landing import squash
from tests.support.processes import signalled_runs
from tests.support.repos import Repo


@pytest.mark.kills
def test_the_next_run_gives_one_tag_and_one_pin(world):
    base = world.start({"f": "1\n"})
    squash(world.repo, 1, {"f": "2\n"})
    app = Repo.init(world.folder / "app")
    app.commit("Start", {"lib.commit": f"{base}\n"})
    consumer = {"repo": str(app), "branch": "main", "files": "lib.commit", "work-branch": "bump"}
    world.write_manifest(
        1, repo=str(world.repo), upstream=str(world.repo), tag="v1", consumers={"app": consumer}
    )
    world.mirrors = {}
    world.run("release", code=4)
    world.repo.git("branch", "-f", "release", "picks/release")

    for _ in signalled_runs(world, ["release"], step=9, codes=(4,)):
        world.run("release", code=4)
        assert world.repo.rev("v1^{}") == world.repo.rev("release")
        assert app.show("bump", "lib.commit").decode().strip() == world.repo.rev("release")
        assert app.git("rev-list", "--count", "main..bump") == "1"
        world.repo.git("tag", "-d", "v1")
        app.git("branch", "-D", "bump")
