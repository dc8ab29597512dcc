"""Runs the `console` blocks of a page in one shell, and compares what they print with what the page shows.

`...` in a page stands for any text. With REWRITE_GUIDES=1, output that differs is written into the page instead.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.processes import forking_tools

GUIDES = Path(__file__).parents[2] / "docs/guides"
SCENES = Path(__file__).parents[1] / "docs/scenes"
_STEP = re.compile(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", re.MULTILINE)
_BLOCK = re.compile(r"(?<=^```console\n).*?(?=^```)", re.DOTALL | re.MULTILINE)
_SEPARATOR = "\x1e"


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_guide(page, scene=""):
    """`scene` is shell text that makes what the page takes for granted. It starts in the home folder."""
    text = page.read_text(encoding="utf-8")
    steps = [step for block in _BLOCK.finditer(text) for step in _STEP.finditer(text, *block.span())]
    assert steps, "a guide shows commands"
    commands = [re.sub(r"(?m)^> ", "", step[1]) for step in steps]
    # The separator must not lose the exit status, which a page may show with `echo $?`.
    script = [f"set -e; . {SCENES}/common.sh\n{scene}\nset +e\n"]
    script += [f"status=$?; printf '{_SEPARATOR}'; (exit $status)\n{command}" for command in commands]
    home, date = os.environ["HOME"], "2026-01-01T00:00:00Z"
    variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {
        "PATH": f"{forking_tools()}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "COLUMNS": "100",
        "PYTHONUNBUFFERED": "1",
        "GIT_AUTHOR_DATE": date,
        "GIT_COMMITTER_DATE": date,
    }
    answer = subprocess.run(
        ["bash", "-c", "".join(script)],
        cwd=home,
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        stdin=subprocess.DEVNULL,
        text=True,
    )
    before, *outputs = re.sub(r"(?m) +$", "", answer.stdout.replace(home, "~")).split(_SEPARATOR)
    assert len(outputs) == len(steps), before
    checker = doctest.OutputChecker()
    differing = [
        (step, output)
        for step, output in zip(steps, outputs, strict=True)
        if not checker.check_output(
            step[2].rstrip() + "\n", output.rstrip() + "\n", doctest.ELLIPSIS | doctest.DONT_ACCEPT_BLANKLINE
        )
    ]
    for step, output in reversed(differing):
        assert os.environ.get("REWRITE_GUIDES"), f"$ {step[1]}--- the page\n{step[2]}--- printed\n{output}"
        text = text[: step.start(2)] + output + text[step.end(2) :]
        page.write_text(text, encoding="utf-8")
