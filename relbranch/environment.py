"""The one place where the library reads environment variables."""

import os
from pathlib import Path

import platformdirs


def variables() -> dict[str, str]:
    """Gives a copy of them all, for a child process to start from."""
    return dict(os.environ)


def search_path() -> str | None:
    return os.environ.get("PATH")


def cache_home() -> Path:
    """Holds what can be made again. It may be deleted at any time."""
    return Path(os.environ.get("XDG_CACHE_HOME") or platformdirs.user_cache_dir()).absolute() / "relbranch"


def state_home() -> Path:
    """Holds what cannot be made again, such as hand work in progress."""
    return Path(os.environ.get("XDG_STATE_HOME") or platformdirs.user_state_dir()).absolute() / "relbranch"


def backports_home() -> Path:
    """Holds the manifests that `backport` writes for itself, with their locks and records."""
    return state_home() / "backports"


def server_url() -> str:
    return (os.environ.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/")


def url_in(variable: str) -> str:
    return os.environ.get(variable, "").strip().rstrip("/")


def ssh_command() -> str:
    return os.environ.get("GIT_SSH_COMMAND") or "ssh"


def given_api_url() -> str | None:
    return os.environ.get("GITHUB_API_URL")


def own_workflow_run() -> str | None:
    """Gives the id of the run of GitHub Actions that this process is a part of."""
    return os.environ.get("GITHUB_RUN_ID")


def token_in(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def committer(part: str) -> str | None:
    """Gives the `name` or the `email` that git would take from the environment."""
    return os.environ.get(f"GIT_COMMITTER_{part.upper()}")
