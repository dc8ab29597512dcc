"""The repository behind a remote's URL, where git's or SSH's config gives the server another name."""

from __future__ import annotations

import re
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from relbranch.environment import ssh_command
from relbranch.git.process import Config, decode, without_credentials
from relbranch.names import BadName, RepoName, parse_repo

_SSH_SECONDS = 5
_OVER_SSH = re.compile(r"(?P<start>(?:ssh://)?(?:[\w.-]+@)?)(?P<host>\w[\w.-]*)(?P<rest>:(?!//).+|/.+)")


def remote_at(url: str, config: Config, clone: Path) -> RepoName:
    """Git goes on fetching from the user's own spelling, which may choose a key or a proxy."""
    typed = parse_repo(url, clone)
    if typed.server:
        return typed
    rewritten = without_credentials(_after_instead_of(url, config))
    with suppress(BadName):
        found = parse_repo(rewritten, clone)
        if not (found.server or found.path):
            found = parse_repo(_after_ssh_alias(rewritten), clone)
        if found.server:
            return replace(found, location=url)
    return typed


def _after_instead_of(url: str, config: Config) -> str:
    rules = {
        prefix: key.removeprefix("url.").removesuffix(".insteadof")
        for key, prefix in reversed(config)
        if key.startswith("url.") and key.endswith(".insteadof") and url.startswith(prefix)
    }
    return rules[longest := max(rules, key=len)] + url.removeprefix(longest) if rules else url


def _after_ssh_alias(url: str) -> str:
    if not (match := _OVER_SSH.fullmatch(url)):
        return url
    # With -G, SSH prints its settings for that host, and connects to nothing.
    command = ["sh", "-c", f'{ssh_command()} -G "$1"', "sh", match["host"]]
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SSH_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return url
    host = re.search(r"^hostname (\S+)$", decode(answer.stdout), re.MULTILINE)
    return f"{match['start']}{host[1]}{match['rest']}" if host else url
