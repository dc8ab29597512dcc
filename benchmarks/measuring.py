"""CPU time and peak memory of whole processes, children included."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

RELBRANCH = str(Path(sys.executable).with_name("relbranch"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0
    output: str = ""
    clock: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.seconds + other.seconds,
            max(self.megabytes, other.megabytes),
            other.output,
            self.clock + other.clock,
        )


def run(command: Sequence[object], cwd: Path | None = None, ok: Sequence[int] = (0,)) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.monotonic()
        process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in ok:
            sys.exit(f"{list(command)[:4]} failed:\n{errors.read()[-2000:]}{output.read()[-2000:]}")
        return Cost(
            usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read(), time.monotonic() - started
        )


def git(repo: Path, *arguments: object) -> str:
    return run(["git", *arguments], repo).output.strip()


def isolate(folder: Path) -> None:
    """Keeps every later command from the user's config and cache."""
    # As an installed copy is, even where the environment forbids writing bytecode.
    compileall.compile_dir(Path(__file__).parents[1] / "relbranch", quiet=1)
    (folder / "gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
    os.environ.update(
        GIT_CONFIG_GLOBAL=str(folder / "gitconfig"), GIT_CONFIG_NOSYSTEM="1", no_proxy="127.0.0.1"
    )
    os.environ.update(XDG_CACHE_HOME=str(folder / "cache"), XDG_STATE_HOME=str(folder / "state"))
    print(
        f"{git(folder, 'version')}, Python {sys.version.split()[0]}; median CPU seconds, and the most memory"
    )


def side_by_side(repeats: int, *measures: Callable[[], Cost]) -> list[Cost]:
    """Gives the median time and the most memory of runs taken in turn, so that a changing load falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(repeats)]
    return [
        Cost(
            statistics.median(each.seconds for each in runs),
            max(each.megabytes for each in runs),
            clock=statistics.median(each.clock for each in runs),
        )
        for runs in zip(*rounds, strict=True)
    ]


def report(what: str, seconds: float, comment: str = "") -> None:
    print(f"  {what:<58}{seconds:7.2f} s  {comment}", flush=True)


def compare(repeats: int, measures: dict[str, Callable[[], Cost]]) -> None:
    """Reports each measure beside the first."""
    costs = side_by_side(repeats, *measures.values())
    for what, cost in zip(measures, costs, strict=True):
        ratio = cost.seconds / costs[0].seconds
        beside = f"{1 / ratio:.1f} times cheaper" if ratio < 1 else f"{ratio:.2f} times the cost"
        beside += f", and {cost.clock / costs[0].clock:.2f} times as long by the clock"
        report(what, cost.seconds, f"{cost.megabytes:4.0f} MB  {beside if cost is not costs[0] else ''}")
