"""A series that the branch took as one commit is known again by building it."""

import pytest

from tests.support.repos import numbered


@pytest.mark.parametrize("typed", ["take the lock at once", "take the lokc at once"])
def test_an_entry_that_the_next_rewrites_is_present_even_if_a_later_commit_mended_the_squash(world, typed):
    world.start({"a": numbered()})
    first = world.repo.commit("Wait", {"a": numbered(l5="sleep for a second")})
    whole = {"l5": "poll until ready", "l15": "check the bounds", "l25": "take the lock at once"}
    second = world.repo.commit("Poll", {"a": numbered(**whole)})
    world.on_release("Fixes", {"a": numbered(**whole | {"l25": typed})})
    world.on_release("Mend the spelling", {"a": numbered(**whole)})
    world.write_manifest({"commit": first}, {"commit": second})

    entries = world.json("check")["entries"]

    assert [each["status"] for each in entries] == ["present", "present"]
    assert "is what this manifest builds" in entries[0]["evidence"]
