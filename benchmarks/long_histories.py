"""Times the commands that read thousands of commits, beside git. docs/internals/benchmarks.md explains each figure.

With no arguments it uses generated histories. `--xla` and `--aiohttp` add the rows for clones of those projects.
"""

import argparse
import functools
import hashlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import RELBRANCH, Cost, git, isolate, report, run, side_by_side

MOST_GROWTH = 15


class History:
    """Commits for `git fast-import`. The branch `rel` and the tag `v1` are at the first."""

    def __init__(self, files: dict[str, str]) -> None:
        self.stream: list[str] = []
        self.commit("main", "Start", files)
        self.stream += (f"reset refs/{name}\nfrom refs/heads/main\n\n" for name in ("heads/rel", "tags/v1"))

    def commit(self, branch: str, message: str, files: dict[str, str]) -> None:
        date = 1_700_000_000 + 60 * len(self.stream)
        self.stream.append(f"commit refs/heads/{branch}\ncommitter A <a@example.com> {date} +0000\n")
        self.stream.append(f"data {len(message)}\n{message}\n")
        self.stream += (f"M 100644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items())

    def write(self, path: Path) -> Path:
        git(path.parent, "init", "-q", "--bare", "--initial-branch=main", path)
        subprocess.run(
            ["git", "fast-import", "--quiet"], cwd=path, input="".join(self.stream).encode(), check=True
        )
        return path


def module(area: str, number: int) -> dict[str, str]:
    text = "".join(f"int {area}_{number}_value_{line} = {line};\n" for line in range(6))
    return {f"{area}/{number // 50}/module{number}.c": text}


def notes(size: int, folder: Path) -> list[object]:
    history = History({"README": "\n"})
    for number in range(1, size + 1):
        history.commit("main", f"Add module {number} (#{number})", module("src", number))
    return ["notes", "v1..main", "--repo", history.write(folder / "repo")]


def missing(size: int, folder: Path) -> list[object]:
    """Each PR adds a line to one list of news, and the branch has every tenth."""
    history = History({"NEWS": "news\n"})
    for branch, step in (("main", 1), ("rel", 10)):
        news = "news\n"
        for number in range(step, size + 1, step):
            news += f"Module {number} is new.\n"
            history.commit(branch, f"Add module {number} (#{number})", module("src", number) | {"NEWS": news})
    return ["missing", "--to", "rel", "--repo", history.write(folder / "repo")]


def carry(size: int, folder: Path) -> list[object]:
    history = History({"README": "\n"})
    for branch, area, count in (("main", "src", 20), ("rel", "vendor", size)):
        for number in range(count):
            history.commit(branch, f"Add {area} module {number}", module(area, number))
    ends = ("--from", "v1..rel", "--onto", "main", "--branch", "next")
    return ["carry", folder / "next.yaml", *ends, "--repo", history.write(folder / "repo")]


def lock_file(size: int, folder: Path) -> list[object]:
    """One pick bumps every second package of a lock file with that many lines."""

    def lock(is_bumped: Callable[[int], bool]) -> dict[str, str]:
        versions = ((number, 1 + is_bumped(number)) for number in range(size // 5))
        entries = (
            f'"package-{number}": {{\n  "version": "{version}",\n  "dev": true,\n'
            f'  "integrity": "{hashlib.sha1(b"%d %d" % (number, version)).hexdigest()}"\n}},\n'
            for number, version in versions
        )
        return {"deps.lock": "".join(entries)}

    history = History(lock(lambda number: False))
    history.commit("main", "Bump the packages (#5)", lock(lambda number: number % 2 == 0))
    history.commit("rel", "Bump one", lock(lambda number: number == 5))
    repo, manifest = history.write(folder / "repo"), folder / "release.yaml"
    manifest.write_text(f"schema: 1\nrepo: {repo}\nbranch: rel\npicks:\n  - pr: 5\n")
    return ["check", manifest, "--repo", repo]


def cold(folder: Path, *arguments: object) -> Cost:
    shutil.rmtree(folder / "cache", ignore_errors=True)
    if arguments[0] == "carry":
        Path(str(arguments[1])).unlink(missing_ok=True)
    return run([RELBRANCH, *arguments, "--offline", "--json"], ok=(0, 1))


def against(what: str, cost: Cost, unit: Cost, most: float) -> None:
    ratio = cost.seconds / unit.seconds
    report(what, cost.seconds, f"{cost.megabytes:4.0f} MB  {ratio:.1f} times; the target is {most}")


def growth(folder: Path, repeats: int) -> None:
    print("ten times the input, in times the cost")
    for case, size in ((notes, 300), (missing, 200), (carry, 200), (lock_file, 15_000)):
        commands = [case(each, Path(tempfile.mkdtemp(dir=folder))) for each in (size, size * 10)]
        small, large = side_by_side(repeats, *(functools.partial(cold, folder, *each) for each in commands))
        against(f"{case.__name__}, {size:,} and {size * 10:,}", large, small, MOST_GROWTH)


def at_commits(folder: Path, clone: Path, main: str, release: str) -> Path:
    """Hides what the clone has gained since, so that the work stays the same."""
    copy = Path(tempfile.mkdtemp(dir=folder))
    git(copy, "init", "-q", "--bare", "--initial-branch=main")
    objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (copy / "objects/info/alternates").write_text(objects + "\n")
    for name, commit in (("main", main), ("rel", release)):
        git(copy, "branch", name, commit)
    return copy


def xla(folder: Path, clone: Path, repeats: int) -> None:
    print("ROCm/xla, in times `git log --raw b6f37ab776..183fa00cb5`")
    repo, manifest = at_commits(folder, clone, "183fa00cb5", "43665558db"), folder / "next.yaml"
    ends = ("--from", "187a5eb582..07a869493c", "--onto", "b6f37ab776", "--branch", "next")
    rows = {
        ("missing for 43665558db", 15): ("missing", "--to", "rel"),
        ("carry of 187a5eb582..07a869493c", 6): ("carry", manifest, *ends),
        ("check of that manifest", 6): ("check", manifest),
    }
    unit, *costs = side_by_side(
        repeats,
        lambda: run(["git", "log", "--raw", "b6f37ab776..183fa00cb5"], repo),
        *(functools.partial(cold, folder, *arguments, "--repo", repo) for arguments in rows.values()),
    )
    report("git", unit.seconds)
    for (what, most), cost in zip(rows, costs, strict=True):
        against(what, cost, unit, most)


def audit(folder: Path, clone: Path, repeats: int) -> None:
    print("ROCm/xla, in times `git log --raw b6f37ab776..main`")
    mirrors = (f"--mirror={name}={clone}" for name in ("ROCm/xla", "openxla/xla"))
    names = ("--repository", "ROCm/xla", "--upstream", "openxla/xla", "--upstream-branch", "main", *mirrors)
    branches = ("--branches", "rocm-jaxlib-v0.1[01].*", "--branches", "rocm-jaxlib-v0.9.?")
    unit, cost = side_by_side(
        repeats,
        lambda: run(["git", "log", "--raw", "b6f37ab776..main"], clone),
        lambda: cold(folder, "audit", *branches, *names, "--repo", clone),
    )
    report("git", unit.seconds)
    against("audit of the branches for JAX 0.9 to 0.11", cost, unit, 30)


def aiohttp(folder: Path, clone: Path, repeats: int) -> None:
    print("aio-libs/aiohttp, in times `git log -p 9c35d03aa5..b786c39f66`")
    repo = at_commits(folder, clone, "b786c39f66", "9c35d03aa5")
    unit, cost = side_by_side(
        repeats,
        lambda: run(["git", "log", "-p", "--output=/dev/null", "rel..main"], repo),
        lambda: cold(folder, "missing", "--to", "rel", "--repo", repo),
    )
    report("git", unit.seconds)
    against("missing for 9c35d03aa5", cost, unit, 12)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--xla", type=Path, help="a clone of ROCm/xla")
    parser.add_argument("--aiohttp", type=Path, help="a clone of aio-libs/aiohttp")
    parser.add_argument("--no-growth", action="store_true", help="leave out the generated histories")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="relbranch-bench-") as name:
        isolate(folder := Path(name))
        if not options.no_growth:
            growth(folder, options.repeats)
        for measure, clone in ((xla, options.xla), (audit, options.xla), (aiohttp, options.aiohttp)):
            if clone:
                measure(folder, clone.absolute(), options.repeats)


if __name__ == "__main__":
    main()
