import pytest

from tests.gates.hosted import HostedRelease
from tests.gates.local import Release
from tests.gates.support import Triage


@pytest.fixture
def triage(cli, tmp_path):
    return Triage(cli, tmp_path)


@pytest.fixture
def hosted(world, github):
    return HostedRelease(world, github)


@pytest.fixture
def release(world):
    return Release(world)
