"""Runs a command in a real pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

_PATIENCE_SECONDS = 60
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PROMPT = re.compile(r"\[q\] quit +\? $")


def without_colour(text):
    return _ESCAPE.sub("", text).replace("\r\n", "\n")


def _take_the_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)


class Terminal:
    def __init__(self, command, columns=110, cwd=None, **variables):
        self._keyboard, screen = pty.openpty()
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("HHHH", 50, columns, 0, 0))
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=screen,
            stdout=screen,
            stderr=screen,
            cwd=cwd,
            env=os.environ | {"TERM": "xterm-256color", "COLUMNS": str(columns)} | variables,
            start_new_session=True,
            preexec_fn=_take_the_terminal,
        )
        os.close(screen)
        self.output = ""
        """All that was printed, with its colours."""

    def __enter__(self):
        return self

    def __exit__(self, *problem):
        self.process.kill()
        self.process.wait()
        os.close(self._keyboard)

    def press(self, keys=""):
        """Gives what is printed from then until the next question, or the end."""
        os.write(self._keyboard, keys.encode())
        data = b""
        while not _PROMPT.search(without_colour(data.decode(errors="replace"))):
            assert select.select([self._keyboard], [], [], _PATIENCE_SECONDS)[0], data
            try:
                chunk = os.read(self._keyboard, 2**16)
            except OSError:
                chunk = b""
            if not chunk:
                self.process.wait()
                break
            data += chunk
        self.output += data.decode()
        return without_colour(data.decode())

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._keyboard)[3] & termios.ECHO)
