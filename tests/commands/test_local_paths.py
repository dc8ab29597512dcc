"""What is committed or posted says nothing of the machine that made it."""

import json

from tests.support.landing import open_pull, squash
from tests.support.repos import numbered


def test_a_repository_and_a_patch_named_by_their_paths_are_not_published(world):
    world.start({"f": numbered()})
    squash(world.repo, 1, {"f": numbered(l5="fixed")})
    (own,) = open_pull(world.repo, 2, ("Ours alone", {"g": "ours\n"}))
    patch = world.manifest.with_name("own.patch")
    world.repo.git("format-patch", "-1", f"--output={patch}", own)
    world.write_manifest(1, {"patch": str(patch)}, repo=str(world.repo), upstream=str(world.repo))

    head = world.json("build")["head"]

    lock, body = world.manifest.with_suffix(".lock"), world.json("describe")["body"]
    assert "release-only" in body
    assert str(world.folder) not in lock.read_text() + body + world.clone.git("log", head)
    stored = json.loads(lock.read_text())
    stored["upstream"], stored["entries"][1]["ref"] = str(world.repo), str(patch)
    lock.write_text(json.dumps(stored))
    assert world.json("check", "--locked")["head"] == head
