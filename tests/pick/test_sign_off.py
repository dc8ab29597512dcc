import pytest

from tests.support.landing import backport
from tests.support.repos import COMMITTER, numbered


@pytest.mark.parametrize("message", ["Fix", "Fix\n\nWhy.\n", f"Fix\n\nSigned-off-by: {COMMITTER}\n"])
def test_the_message_is_that_of_git(world, message):
    world.start({"f": numbered()})
    fix = world.repo.commit(message, {"f": numbered(l5="fixed")})
    world.write_manifest(fix, {"revert": fix}, sign_off=COMMITTER)

    picked, reverted = (each["commits"][0] for each in world.json("build")["entries"])

    show = ("log", "-1", "--format=%B")
    assert world.clone.git(*show, picked) == world.repo.git(*show, backport(world, "-x", "-s", fix))
    assert world.clone.git(*show, reverted).endswith(f".\n\nSigned-off-by: {COMMITTER}\n")


@pytest.mark.parametrize(
    "text", ["Ada", "<ada@example.com>", "Ada <ada@example.com>\nAcked-by: B <b@example.com>"]
)
def test_it_is_one_name_with_its_address(world, text):
    world.write_manifest(sign_off=text)
    assert "release.yaml:6" in world.run("check", code=2).text
