"""Running a command to a time limit, and locks that outlive a killed relbranch."""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

GRACE_SECONDS = 5
"""Between asking a command to end and killing it."""


@contextmanager
def locked(path: Path, on_wait: Callable[[], None]) -> Iterator[int]:
    """Gives a descriptor for the command to inherit, which filelock cannot.

    If relbranch is killed, the command keeps the GPU and so keeps the lock.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # In a shared folder, O_CREAT is refused on another user's file.
    descriptor = os.open(path, os.O_RDONLY | (0 if path.exists() else os.O_CREAT), 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        # Closing is not enough: a build server that the command started may have inherited it.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def run_limited(
    arguments: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    log: Path,
    seconds: float,
    locks: Sequence[int],
) -> int | None:
    """Gives the exit code, or None if time ran out. Nothing of its process group is left either way."""
    with ExitStack() as stack:
        with _signals_deferred(), log.open("wb") as output:
            process = subprocess.Popen(
                arguments,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                pass_fds=locks,
            )
            stack.callback(_end_group, process)
        with suppress(subprocess.TimeoutExpired):
            return process.wait(seconds)
    return None


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Interrupted inside Popen, we would leave a command running and not know its id."""
    caught: list[int] = []
    # The command inherits an ignored signal, as under nohup, only while we leave it so.
    stops = [
        each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if callable(signal.getsignal(each))
    ]
    numbers = stops if threading.current_thread() is threading.main_thread() else []
    handlers = {
        number: signal.signal(number, lambda number, frame: caught.append(number)) for number in numbers
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _end_group(process: subprocess.Popen[bytes]) -> None:
    # SIGTERM first, so that srun or docker can end what they started elsewhere.
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            while time.monotonic() < deadline:
                process.poll()
                os.killpg(process.pid, 0)
                time.sleep(0.02)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
