"""relbranch as a real process, for kills, races and a full disk."""

import atexit
import functools
import itertools
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import forking

# The real git, which signals relbranch and its children once it has been run a given number of times.
_TRIPWIRE = """#!/bin/sh
echo "$1" >> "$TRIPWIRE_LOG"
if [ "$(wc -l < "$TRIPWIRE_LOG")" -ne "$TRIPWIRE_AT" ]; then exec {git} "$@"; fi
if [ "$1" != cat-file ]; then {git} "$@"; fi
kill -s "$TRIPWIRE_SIGNAL" -- "-$PPID"
"""


@functools.cache
def forking_tools():
    """Starts the server, and gives a folder for PATH with a `relbranch` that uses it."""
    folder = Path(tempfile.mkdtemp(prefix="relbranch-"))
    command = shlex.join([sys.executable, "-S", "-I", forking.__file__, f"{folder}/socket"])
    (folder / "relbranch").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "relbranch").chmod(0o755)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        script = (
            f"import socket, tests.support.forking as f; f.serve(socket.socket(fileno={listener.fileno()}))"
        )
        server = subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    return folder


class Process:
    """Leads a process group of its own. `room` is the size of the largest file that it can write."""

    def __init__(self, *arguments, room=None, **variables):
        address, words = f"{forking_tools()}/socket", list(map(str, arguments))
        reading, writing = os.pipe()
        self._output = os.fdopen(reading, errors="replace")
        with open(os.devnull) as nothing, open(writing, "wb"):
            streams = [nothing.fileno(), writing, writing]
            self._reports = forking.launch(address, words, streams, os.environ | variables, room=room)
        self.pid = int(self._reports.readline())

    def finish(self):
        """Waits, and gives the exit code and all that was printed."""
        with self._output, self._reports:
            output = self._output.read()
            return int(self._reports.readline()), output


def start(world, *arguments, **options):
    return Process(*arguments, world.manifest, *world.options(), **options)


def signalled_runs(world, arguments, step, first=2, codes=(0,)):
    """Runs the command again and again, signalled later each time, until it gets through."""
    tools, log = world.folder / "bin", world.folder / "tripwire.log"
    tools.mkdir(exist_ok=True)
    (tools / "git").write_text(_TRIPWIRE.format(git=shutil.which("git")))
    (tools / "git").chmod(0o755)
    for at, name in zip(itertools.count(first, step), itertools.cycle(["KILL", "INT"])):
        log.unlink(missing_ok=True)
        variables = {"TRIPWIRE_LOG": str(log), "TRIPWIRE_AT": str(at), "TRIPWIRE_SIGNAL": name}
        code, output = start(world, *arguments, PATH=f"{tools}:{os.environ['PATH']}", **variables).finish()
        assert code in (*codes, 130, -signal.SIGKILL) and "Traceback" not in output, output
        if len(log.read_text().splitlines()) < at:
            assert at > first + 2 * step
            return
        yield
