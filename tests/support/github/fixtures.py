import pytest

from relbranch.forge import transport
from tests.support.github.state import TOKEN, FakeGitHub


@pytest.fixture
def github(tmp_path, monkeypatch, sealed):
    """The fake, with the environment pointing at it and holding a token that may do everything."""
    fake = FakeGitHub(tmp_path / "github")
    monkeypatch.setenv("GITHUB_SERVER_URL", fake.url)
    monkeypatch.setenv("GITHUB_API_URL", fake.api_url)
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    monkeypatch.setattr(transport, "BACKOFF_SECONDS", 0)
    monkeypatch.setattr(transport, "LONGEST_WAIT_SECONDS", 0)
    yield fake
    fake.stop()
    assert not fake.crashes, fake.crashes[0]
