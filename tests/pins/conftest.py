from contextlib import closing

import pytest

from relbranch.git.store.store import Store


@pytest.fixture
def store():
    with closing(Store("sha1")) as opened:
        yield opened
