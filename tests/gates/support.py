"""A small project with a pytest suite, and real pytest runs of it."""

import atexit
import functools
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from relbranch.errors import Place
from relbranch.gates.device import device_patterns
from relbranch.gates.parsers.scanner import parse_pieces
from relbranch.gates.store import Attempt
from relbranch.gates.verdict.evaluation import evaluate
from relbranch.gates.verdict.policy import Policy
from relbranch.manifest.gate_model import Device, Waiver

PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
# Loading the installed plugins would triple the cost of each run.
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
WAIVER = {"reason": "A fault of that model.", "link": "https://example.com/issues/1"}


def pytest_log(folder, source, *options, **environment):
    folder.mkdir(exist_ok=True)
    (folder / "a_test.py").write_text(textwrap.dedent(source))
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "CI"))}
    with tempfile.NamedTemporaryFile() as log:
        request = [[*PYTEST[3:], *options], str(folder), variables | QUICK | environment, log.name]
        print(json.dumps(request), file=_forking_pytest().stdin, flush=True)
        assert _forking_pytest().stdout.readline() == "done\n"
        return log.read().decode()


@functools.cache
def _forking_pytest():
    command = [sys.executable, Path(__file__).with_name("forking_pytest.py")]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process


def output_of(command, folder, environment=None):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(list(map(str, command)), cwd=folder, env=environment, **options).stdout.decode()


def verbose_log(*, before="", **outcomes):
    """In the form of `pytest -v`, for tests whose subject is not the parser."""
    rows = [f"t.py::{name} {word.split()[0]}  [ 50%]" for name, word in outcomes.items()]
    failures = [
        f"FAILED t.py::{name} - {word.partition(' ')[2] or 'AssertionError'}"
        for name, word in outcomes.items()
        if word.startswith("FAILED")
    ]
    words = [word.split()[0].lower() for word in outcomes.values()]
    counts = ", ".join(f"{words.count(word)} {word}" for word in dict.fromkeys(words)) or "no tests ran"
    listing = ["=== short test summary info ===", *failures] if failures else []
    lines = [before, "=== test session starts ===", *rows, *listing, f"=== {counts} in 1.00s ==="]
    return "".join(f"{line}\n" for line in lines)


def as_actions(text):
    return "\ufeff" + "".join(f"2026-06-24T14:26:02.1234567Z {line}\r\n" for line in text.splitlines())


def statuses(document, *, leave_out=("passed",)):
    return {test["id"]: test["status"] for test in document["tests"] if test["status"] not in leave_out}


def evaluated(log, base=None, *, waived=(), device=None):
    """The document of `triage`, with no files and no command line."""
    patterns = device_patterns(Device(device))
    head, base = (
        {"": [Attempt(parse_pieces([text.encode() if isinstance(text, str) else text], patterns))]}
        if text
        else {}
        for text in (log, base)
    )
    waivers = [Waiver(test, place=Place(Path("m.yaml")), **WAIVER) for test in waived]
    return evaluate(head, base, Policy(device=bool(device), waivers=waivers)).to_json()


def gates_yaml(**gates):
    return f"gates: {json.dumps(gates)}\n"


class Triage:
    def __init__(self, cli, folder):
        self.cli, self.folder = cli, folder

    def arguments(self, logs, base):
        for number, log in enumerate((*logs, *base)):
            path = self.folder / f"{number}.log"
            path.write_bytes(log.encode() if isinstance(log, str) else log)
            yield from ["--baseline", path] if number >= len(logs) else [path]

    def __call__(self, *logs, base=(), options=()):
        outcome = self.cli("triage", *self.arguments(logs, base), *options, "--json", code=None)
        assert outcome.code == (outcome.json["verdict"] != "passed")
        return outcome.json

    def text(self, *logs, base=()):
        return self.cli("triage", *self.arguments(logs, base), code=None).out
