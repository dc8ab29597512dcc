import pytest

from tests.support.github.site import Site


@pytest.fixture
def far_site(github, tmp_path, cli):
    """With upstream's PRs 1 to 3 landed, and everything read over HTTP."""
    site = Site(github, tmp_path, cli)
    site.landed = {number: site.land(number) for number in (1, 2, 3)}
    return site


@pytest.fixture
def site(far_site, monkeypatch):
    """Builds read the fake's repositories in place, which is quicker. Publishing still goes over HTTP."""
    monkeypatch.setenv("RELBRANCH_MIRRORS", f"acme/lib={far_site.upstream} fork/lib={far_site.fork}")
    return far_site
