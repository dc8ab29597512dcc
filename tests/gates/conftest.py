import pytest

from tests.gates.support import Triage


@pytest.fixture
def triage(cli, tmp_path):
    return Triage(cli, tmp_path)
