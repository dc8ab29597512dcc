"""Starts git with nothing of the user's setup, so that a result is the same on every machine."""

from __future__ import annotations

import functools
import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from relbranch import environment
from relbranch.errors import EnvironmentFault, MissingObject

OLDEST_GIT = (2, 39)

Config = Sequence[tuple[str, str]]

# What a fetch needs, and git's own installation. Any other GIT_ variable could change a result.
_KEPT_VARIABLES = re.compile(
    r"GIT_(EXEC_PATH|ASKPASS|TERMINAL_PROMPT|ALLOW_PROTOCOL|SSH.*|SSL_.*|PROXY_.*|HTTP_.*|CURL_FTP.*)"
)
_SEALED_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
    "LANGUAGE": "C",
    "TZ": "UTC",
}
_SEALED_CONFIG = (
    ("core.attributesFile", os.devnull),
    ("core.excludesFile", os.devnull),
    ("core.hooksPath", os.devnull),
    ("core.fsmonitor", "false"),
    ("core.quotePath", "false"),
)
_MISSING = re.compile(
    r"(?:unable to read|could not (?:read|fetch)|cannot read"
    r"|bad (?:tree )?object|missing \w+ object|invalid object)"
    r"[^\n]{0,300}?\b([0-9a-f]{64}|[0-9a-f]{40})\b",
    re.IGNORECASE,
)


def decode(data: bytes) -> str:
    """Turns git's bytes into text that `encode` turns back into the same bytes."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def as_lines(words: Iterable[str]) -> bytes:
    """Ids or revisions, as git reads them from its input or a file."""
    return "".join(f"{word}\n" for word in words).encode()


def without_credentials(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]*@", r"\1", text)


def git_failure(command: str, stderr: str) -> EnvironmentFault:
    if missing := _MISSING.search(stderr):
        return MissingObject(missing[1])
    return EnvironmentFault(
        f"git {command} failed: {without_credentials(stderr.strip()) or 'it gave no reason'}"
    )


@dataclass(frozen=True)
class SealedGit:
    """Runs git commands in one place, under our config alone."""

    cwd: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    config: Config = ()
    prepare: Callable[[], None] | None = None
    """Called before each command starts."""
    on_missing: Callable[[str], None] | None = None
    """Called with the id of an object that a command could not read."""

    def with_(self, *config: tuple[str, str], **environment: str) -> SealedGit:
        return replace(self, config=(*self.config, *config), environment={**self.environment, **environment})

    def __call__(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return self.run(*arguments, stdin=stdin).stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return decode(self(*arguments, stdin=stdin)).removesuffix("\n")

    def run(
        self, *arguments: str, stdin: bytes = b"", ok: Collection[int] | None = (0,), finish: bool = False
    ) -> subprocess.CompletedProcess[bytes]:
        """Raises unless the exit code is among `ok`. With `finish`, git outlives a signal to relbranch."""
        process = self.start(*arguments, finish=finish)
        try:
            stdout, stderr = process.communicate(stdin)
        except BaseException:
            if not finish:
                process.terminate()
            process.wait()
            raise
        if stderr and self.on_missing:
            for oid in _MISSING.findall(decode(stderr)):
                self.on_missing(oid)
        if ok is not None and process.returncode not in ok:
            raise git_failure(arguments[0], decode(stderr))
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def start(
        self,
        *arguments: str,
        stdin: int | IO[bytes] = subprocess.PIPE,
        stdout: int | IO[bytes] = subprocess.PIPE,
        stderr: int | IO[bytes] = subprocess.PIPE,
        finish: bool = False,
        pipe_size: int = -1,
    ) -> subprocess.Popen[bytes]:
        if self.prepare:
            self.prepare()
        try:
            return subprocess.Popen(
                [b"git", *map(encode, arguments)],
                cwd=self.cwd,
                env=self._variables,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=finish,
                pipesize=pipe_size,
            )
        except FileNotFoundError as error:
            if self.cwd and not self.cwd.is_dir():
                raise EnvironmentFault(
                    f"{self.cwd} vanished while in use", "run the command again"
                ) from error
            raise EnvironmentFault(
                "git is not installed, or not on PATH", "install git 2.39 or newer"
            ) from error

    @functools.cached_property
    def _variables(self) -> dict[bytes, bytes]:
        variables = {
            name: value
            for name, value in environment.variables().items()
            if not name.startswith("GIT_") or _KEPT_VARIABLES.fullmatch(name)
        }
        # Config goes by the environment: it may hold a credential, which a process list would show.
        config = (*_SEALED_CONFIG, *self.config)
        variables |= {**_SEALED_ENVIRONMENT, **self.environment, "GIT_CONFIG_COUNT": str(len(config))}
        for index, (key, value) in enumerate(config):
            variables[f"GIT_CONFIG_KEY_{index}"] = key
            variables[f"GIT_CONFIG_VALUE_{index}"] = value
        return {encode(name): encode(value) for name, value in variables.items()}


def require_recent_git() -> None:
    found = git_version()
    version = re.search(r"(\d{1,9})\.(\d{1,9})", found)
    if not version or (int(version[1]), int(version[2])) < OLDEST_GIT:
        raise EnvironmentFault(
            f"{found} is too old: picking in memory needs git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or newer",
            "install a newer git, and put it first on PATH",
        )


def git_version() -> str:
    return _version_on(environment.search_path())


@functools.cache
def _version_on(search_path: str | None) -> str:
    """Asks once, however many releases a program opens."""
    return SealedGit().text("version")
