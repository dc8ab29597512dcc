"""Locks that a command inherits, so that it holds them for as long as it holds the GPU. filelock's cannot be."""

from __future__ import annotations

import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CHECK_SECONDS = 0.1
"""How often a thread that waits looks whether it should stop."""


class Stopped(Exception):
    """The user has interrupted relbranch, so this thread gives up."""


@contextmanager
def locked(
    path: Path, on_wait: Callable[[], None] | None = None, stop: threading.Event | None = None
) -> Iterator[int]:
    """Gives the descriptor that holds the lock. With no `on_wait` it raises BlockingIOError rather than wait."""
    if (descriptor := _try_lock(path)) is None:
        if on_wait is None:
            raise BlockingIOError
        on_wait()
        while (descriptor := _try_lock(path)) is None:
            if (stop or threading.Event()).wait(CHECK_SECONDS):
                raise Stopped
    try:
        yield descriptor
    finally:
        # Closing is not enough: a build server that the command started may have inherited it.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _try_lock(path: Path) -> int | None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # In a shared folder, O_CREAT is refused on another user's file.
    descriptor = os.open(path, os.O_RDONLY | (0 if path.exists() else os.O_CREAT), 0o666)
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), path.stat()):  # Pruning deletes lock files.
            return descriptor
    os.close(descriptor)
    return None
