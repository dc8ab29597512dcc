"""A real Gitea on loopback, which `.ci/gitea.sh` installs."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import requests

PROGRAMS = Path(__file__).parents[3] / ".tools/gitea/bin"
USERS = ("engineer", "ann")
_SETTINGS = """\
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 2
[queue]
TYPE = channel
[actions]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
"""


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "Gitea took too long"
        time.sleep(0.1)
    return found


class Gitea:
    """Its pages hold two items, so that every list has several."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        (self.folder / "app.ini").write_text(_SETTINGS.format(folder=self.folder, port=port))
        self._options = {"cwd": self.folder, "env": {"HOME": str(self.folder), "PATH": os.defpath}}
        # It refuses to run as root, and another user may not be able to read the checkout.
        self._command = [shutil.copy(PROGRAMS / "gitea", self.folder), "-c", self.folder / "app.ini"]
        if not os.geteuid():
            self._options |= {"user": "nobody", "extra_groups": []}
            self._options["env"]["USER"] = "nobody"
            for path in (self.folder, *self.folder.iterdir()):
                shutil.chown(path, "nobody")
        self._session = requests.Session()
        self._session.trust_env = False
        self._run("migrate")
        self.tokens = {name: self._add_user(name) for name in USERS}
        self.start()

    def _run(self, *arguments):
        done = subprocess.run([*self._command, *arguments], capture_output=True, text=True, **self._options)
        assert not done.returncode, done.stdout + done.stderr
        return done.stdout

    def _add_user(self, name):
        details = ("--email", f"{name}@example.com", "--random-password", "--must-change-password=false")
        return self._run("admin", "user", "create", "--username", name, *details, "--access-token").split()[
            -1
        ]

    def start(self):
        def is_up():
            assert self._process.poll() is None, (self.folder / "output").read_text()
            try:
                return self.request("GET", "/version").ok
            except requests.ConnectionError:
                return False

        with (self.folder / "output").open("a") as log:
            self._process = subprocess.Popen([*self._command, "web"], stdout=log, stderr=log, **self._options)
        until(is_up)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def remove(self):
        self.kill()
        self._session.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def request(self, verb, path, user="engineer", **body):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        return self._session.request(verb, f"{self.url}/api/v1{path}", json=body or None, headers=headers)

    def __call__(self, verb, path, user="engineer", **body):
        answer = self.request(verb, path, user, **body)
        assert answer.ok, f"{verb} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None
