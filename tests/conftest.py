import contextlib
import gc
import ipaddress
import os
import socket

import pytest
from hypothesis import HealthCheck, settings

from tests.support.cli import Cli
from tests.support.github.fixtures import github  # noqa: F401
from tests.support.repos import World

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Nothing listens on the discard port, so a child process that leaves loopback fails at once.
DEAD_PROXY = "http://127.0.0.1:9"


def pytest_configure(config):
    # Many tests start Python anew, and would compile the same modules each time.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Git makes and removes a great many small files, which is far cheaper in memory.
    with contextlib.suppress(OSError):
        memory = os.statvfs("/dev/shm")
        if memory.f_bavail * memory.f_frsize > 2**32 and not memory.f_flag & (os.ST_NOEXEC | os.ST_RDONLY):
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


def pytest_collection_finish():
    # What is loaded by now stays to the end, so the garbage collector need not search it.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since tests spend some of their time waiting."""
    return min((os.cpu_count() or 1) + 1, 12)


@pytest.fixture(autouse=True)
def sealed(tmp_path_factory, monkeypatch):
    """No test sees the real home, git config, credentials or CI variables."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(
            (
                "GIT_",
                "GITHUB_",
                "GH_",
                "GITLAB_",
                "GITEA_",
                "CI_",
                "XDG_",
                "RELBRANCH_",
                "FORCE_COLOR",
                "NO_COLOR",
                "COLUMNS",
            )
        ):
            monkeypatch.delenv(name)
    (home / ".gitconfig").write_text(
        "[user]\nname = Release Engineer\nemail = release@example.com\n[init]\ndefaultBranch = main\n"
        "[gc]\nauto = 0\n[maintenance]\nauto = false\n"
    )
    variables = {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home / "cache"),
        "XDG_STATE_HOME": str(home / "state"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ALLOW_PROTOCOL": "file:http",
        "RELBRANCH_TRACEBACK": "1",
        "http_proxy": DEAD_PROXY,
        "https_proxy": DEAD_PROXY,
        "no_proxy": "127.0.0.1,localhost",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home)
    return home


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Fails a test that reaches for any other host, even if the product swallows the error."""
    attempts = []
    real_lookup, real_connect = socket.getaddrinfo, socket.socket.connect

    def admit(host, port):
        try:
            is_loopback = host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
        except ValueError:
            is_loopback = False
        if not is_loopback or str(port) == DEAD_PROXY.rpartition(":")[2]:
            attempts.append((host, port))
            raise OSError(f"tests may not connect to {host}:{port}")

    def lookup(host, port, *arguments, **options):
        admit(host, port)
        return real_lookup(host, port, *arguments, **options)

    def connect(self, address):
        if isinstance(address, tuple):
            admit(*address[:2])
        return real_connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    monkeypatch.setattr(socket.socket, "connect", connect)
    yield attempts
    assert not attempts, "the test tried to leave loopback"


@pytest.fixture
def cli(capfd):
    return Cli(capfd)


@pytest.fixture
def world(tmp_path, cli):
    return World(tmp_path, cli)
