"""A release whose gates are commands on this machine."""

import os
import subprocess
import sys
import time
from pathlib import Path

from tests.gates.support import gates_yaml


class Release:
    def __init__(self, world):
        self.world, self.picks, self.built = world, [], None
        self.diary = world.folder / "diary"
        self.diary.touch()

    def start(self, base, *changes, **gates):
        self.world.start({"README": "A library.\n", **base})
        self.picks = [
            self.world.repo.commit(f"Change {n}", files) for n, files in enumerate(changes or [{"new": "1"}])
        ]
        self.set_gates(**gates)

    def set_gates(self, **gates):
        self.world.write_manifest(*self.picks, base=self.world.base, extra=gates_yaml(**gates))
        if self.built != self.picks:
            self.world.run("build")
            self.built = list(self.picks)

    def shell(self, script, **keys):
        """A gate that notes each of its runs in the diary."""
        return {"run": ["sh", "-c", f"echo run >> '{self.diary}'; {script}"], **keys}

    @property
    def runs(self):
        return len(self.diary.read_text().splitlines())

    def gate(self, *arguments, code=0):
        return self.world.json("gate", *arguments, code=code)["gates"][-1]

    def stop_gate(self, started, number, *arguments):
        """Runs `gate` until its command has written the file `started`, then sends it a signal."""
        command = [sys.executable, "-m", "relbranch", "gate", self.world.manifest, *arguments]
        with subprocess.Popen([*command, *self.world.options()]) as process:
            wait_until(lambda: started.exists() and started.read_text())
            process.send_signal(number)
        return process.returncode


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
        # In a container nothing may reap an orphan.
        return not os.path.isdir("/proc") or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return False
