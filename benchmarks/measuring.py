"""CPU time and peak memory of whole processes, children included."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

RELBRANCH = str(Path(sys.executable).with_name("relbranch"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0
    output: str = ""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, max(self.megabytes, other.megabytes), other.output)


def run(command: Sequence[object], cwd: Path | None = None, ok: Sequence[int] = (0,)) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in ok:
            sys.exit(f"{list(command)[:4]} failed:\n{errors.read()[-2000:]}{output.read()[-2000:]}")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def git(repo: Path, *arguments: object) -> str:
    return run(["git", *arguments], repo).output.strip()


def side_by_side(repeats: int, *measures: Callable[[], Cost]) -> list[Cost]:
    """Gives the median time and the most memory of runs taken in turn, so that a changing load falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(repeats)]
    return [
        Cost(statistics.median(each.seconds for each in runs), max(each.megabytes for each in runs))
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
        report(what, cost.seconds, f"{cost.megabytes:4.0f} MB  {beside if cost is not costs[0] else ''}")
