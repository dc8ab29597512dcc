"""What `pin` commits reaches the consumer's pull request, with all that the work branch holds."""

import pytest

from tests.pins.consumers import three_files
from tests.support.github.site import Site

WORK = "pins/main/lib"


@pytest.fixture
def site(github, tmp_path, cli):
    site = Site(github, tmp_path, cli)
    site.land(1)
    site.add_consumer()
    site.colleague_pushes("main", files=three_files(site.base, server=github.url), hosted=site.app)
    site.build(1)
    return site


def test_patches_are_published_and_count_as_the_pin(site):
    site.run("pin", "--as-patches")
    site.run("publish", "--consumer", "app")
    (pull,) = site.app.pulls.values()
    assert (pull.branch, pull.title) == (WORK, "Update the patches of lib (release)")
    assert "lib-pr1.patch" in pull.body and not site.fork.pulls
    pull.merge("squash")
    assert site.json("pin", "--as-patches")["consumers"][0]["files"] == []
    site.run("publish", "--consumer", "app")
    assert len(site.app.pulls) == 1


def test_a_later_pin_goes_on_top_of_a_colleagues_commit_with_no_forced_push(site):
    site.run("pin", "--as-patches")
    site.run("publish", "--consumer", "app")
    theirs = site.colleague_pushes(WORK, hosted=site.app)
    site.land(2)
    site.build(1, 2)
    site.run("pin", "--as-patches")
    site.run("publish", "--consumer", "app")
    assert site.app.rev(f"{WORK}^") == theirs
    assert "lib-pr2.patch" in site.app.pulls[1].body


def test_a_branch_in_the_way_of_the_work_branch_is_named(site):
    """jax-ml/jax has a branch called `pins`."""
    site.app.git("branch", "pins", "main")
    site.run("pin", "--as-patches")
    assert "choose another `work-branch`" in site.run("publish", "--consumer", "app", code=3).text
