"""Runs a command under the supervisor, which holds it to its time limit."""

from __future__ import annotations

import json
import os
import select
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from relbranch.gates.locks import CHECK_SECONDS, Stopped

GRACE_SECONDS = 5
"""Between asking a command to end and killing it."""


class NoResult(Exception):
    """The command could not start, or was stopped. That says something of the machine, so it is not stored."""


def run_limited(
    arguments: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    log: Path,
    seconds: float,
    locks: Sequence[int],
    stop: threading.Event,
) -> int | None:
    """Gives the exit code, or None if time ran out. Nothing of its process group is left either way."""
    if stop.is_set():
        raise Stopped
    request = {"arguments": arguments, "folder": str(folder), "variables": variables, "log": str(log)}
    limits = {"seconds": seconds, "grace": GRACE_SECONDS, "locks": locks, "parent": os.getpid()}
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        pass_fds=locks,
    ) as supervisor:
        assert supervisor.stdin and supervisor.stdout
        with suppress(BrokenPipeError), supervisor.stdin:
            supervisor.stdin.write(json.dumps(request | limits).encode())
        while not select.select([supervisor.stdout], [], [], CHECK_SECONDS)[0]:
            if stop.is_set():
                supervisor.terminate()
                raise Stopped
        answer = json.loads(
            supervisor.stdout.read() or '"the process that supervises its command was killed"'
        )
    if isinstance(answer, str):
        log.unlink(missing_ok=True)
        raise NoResult(answer)
    return None if answer is None else int(answer)
