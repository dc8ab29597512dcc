"""Runs one command to its time limit, in a process of its own, so that the limit holds if relbranch is killed.

It reads a request as JSON, and answers with the exit code, null for a time-out, or why there is no result.
It imports only the standard library.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any


def supervise(request: dict[str, Any]) -> int | str | None:
    stops: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, frame: stops.append(number))
    deadline = time.monotonic() + request["seconds"]
    try:
        with open(request["log"], "wb") as log:
            process = subprocess.Popen(
                request["arguments"],
                cwd=request["folder"],
                env=request["variables"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                pass_fds=request["locks"],
            )
    except (OSError, ValueError) as error:
        return f"cannot start {request['arguments'][0]}: {getattr(error, 'strerror', error)}"
    while process.returncode is None and not stops and time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
    code = process.returncode
    _end_group(process, request["grace"])
    if os.getppid() != request["parent"]:
        # A build server that the command started may have inherited the locks, and would keep them for ever.
        for lock in request["locks"]:
            fcntl.flock(lock, fcntl.LOCK_UN)
    return "its command was stopped from outside" if stops else code


def _end_group(process: "subprocess.Popen[bytes]", grace: float) -> None:
    """Sends SIGTERM first, so that srun or docker can end what they started elsewhere."""
    deadline = time.monotonic() + grace
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            process.poll()
            os.killpg(process.pid, 0)
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


if __name__ == "__main__":
    os.write(1, json.dumps(supervise(json.load(sys.stdin))).encode())
