"""A fork and an upstream that do not share their objects, as copies on two hosts do not."""

import random
import shutil

import pytest

from tests.support.github.site import WORK, Site
from tests.support.repos import numbered


@pytest.fixture
def site(github, tmp_path, cli):
    site = Site(github, tmp_path, cli)
    shutil.rmtree(site.fork.path)
    site.fork = github.create("fork/lib")
    site.fork.take(site.source, "release", "release")
    return site


@pytest.mark.parametrize("name", ["core", "renamed"])
@pytest.mark.parametrize(
    "keys", [{}, {"force": "No search for it fetches its files first."}], ids=["plain", "forced"]
)
def test_a_merge_gets_each_side_from_the_server_that_has_it(site, name, keys):
    site.land(1, files={"core": numbered(l2="left out")})
    site.land(2, files={"core": numbered(l2="left out", l10="picked")})
    site.colleague_pushes("release", files={"core": None, name: numbered(l25="release")})
    site.build({"pr": 2, **keys})
    site.run("publish")
    assert site.fork.show(WORK, name).decode() == numbered(l10="picked", l25="release")


def test_a_branch_is_cut_at_a_commit_that_the_fork_lacks(site, github):
    large = random.Random(1).randbytes(2**21)
    base = site.land(1, files={"large": large})
    site.land(2)
    site.fork.private = True
    site.build(2, branch="next", base=base)
    site.run("publish")
    assert (site.fork.tip("next"), site.fork.show("picks/next", "large")) == (base, large)
    site.fork.git("fsck", "--connectivity-only")


def test_an_unmerged_head_that_nobody_approved_is_a_warning(site):
    site.source.switch("unmerged", "main")
    site.upstream.take(site.source, site.source.commit("Not merged yet", {"new": "1\n"}), "unmerged")
    pull = site.upstream.open_pull("unmerged")
    site.write(1)
    assert "approv" in site.run("check").text
    pull.review("ann")
    online = site.run("check")
    assert "approv" not in online.text
    assert site.json("check", "--offline")["head"] == site.json("check")["head"]
