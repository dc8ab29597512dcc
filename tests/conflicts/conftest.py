import pytest

from relbranch.git.store.merges import Merger
from relbranch.git.store.store import Store
from tests.support.landing import squash
from tests.support.repos import numbered


@pytest.fixture
def clash(world):
    """The release and PR 1 rewrite the same line of `f`."""
    world.start({"f": numbered(), "other": numbered(), "far": "far\n"})
    world.on_release("Ours", {"f": numbered(l10="ours")})
    world.source = squash(world.repo, 1, {"f": numbered(l10="theirs")})
    world.write_manifest(1)
    return world


@pytest.fixture
def merger():
    store = Store("sha1")
    yield Merger(store)
    store.close()
