"""Draws docs/conflict.svg: the scene of the guide "A conflict", walked through in a pseudo-terminal."""

import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).parents[1]
COLUMNS = 108
sys.path.insert(0, str(ROOT))

from tests.support.guides import SCENES  # noqa: E402
from tests.support.terminal import Terminal  # noqa: E402


def session(home: str) -> str:
    Path(home, ".gitconfig").write_text("[user]\nname = Release Engineer\nemail = release@example.com\n")
    date = "2026-01-01T00:00:00Z"
    os.environ.update(HOME=home, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
    os.environ.update(XDG_CACHE_HOME=f"{home}/cache", XDG_STATE_HOME=f"{home}/state")
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    scene = f". {SCENES}/common.sh; . {SCENES}/conflict.sh"
    subprocess.run(["bash", "-ec", scene], cwd=home, check=True, stdout=subprocess.DEVNULL)
    # Progress goes to standard error, and is gone from the screen by the time of each question.
    command = "relbranch resolve release-1.yaml"
    with Terminal(["sh", "-c", f"{command} 2>/dev/null"], COLUMNS, cwd=f"{home}/clone") as terminal:
        for key in ("", "a", "p"):
            terminal.press(key)
    return f"$ {command}\n{terminal.output}".replace("\r\n", "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        console = Console(record=True, width=COLUMNS, force_terminal=True, file=io.StringIO())
        console.print(Text.from_ansi(session(folder).rstrip()))
    picture = console.export_svg(title="relbranch", unique_id="conflict")
    without_fonts = re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    (ROOT / "docs/conflict.svg").write_text(without_fonts, encoding="utf-8")
