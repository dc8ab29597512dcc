"""Compares relbranch with git, as whole processes, in one run. docs/internals/benchmarks.md explains each figure.

With no arguments it generates a repository of XLA's size. Given a clone, it reads that in place.
"""

import argparse
import compileall
import json
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from generating import RECENT, generate
from measuring import RELBRANCH, Cost, git, median, report, run, side_by_side

PICKS = 200
BRANCHES = 40
GENERATED = "bench/generated"


class Bench:
    def __init__(self, folder: Path, source: Path, upstream: str, base: str, name: str) -> None:
        self.folder, self.source, self.upstream, self.name = folder, source, upstream, name
        self.base = git(source, "rev-parse", base)
        self.manifest, self.cache = folder / "release.yaml", folder / "cache"
        os.environ["XDG_CACHE_HOME"] = str(self.cache)

    def fresh_clone(self, name: str = "clone.git") -> Path:
        clone = self.folder / name
        shutil.rmtree(clone, ignore_errors=True)
        git(self.folder, "init", "-q", "--bare", clone)
        objects = git(self.source, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (clone / "objects/info/alternates").write_text(objects + "\n")
        return clone

    def relbranch(self, command: str, *arguments: object, mirror: Path | None = None) -> Cost:
        options = [
            "--repo",
            self.fresh_clone(),
            "--mirror",
            f"{self.name}={mirror or self.source}",
            "--offline",
            "--json",
        ]
        return run(
            [RELBRANCH, command, self.manifest, *arguments, *options],
            ok=(0, 1) if command == "check" else (0,),
        )

    def list_picks(self, commits: list[str]) -> None:
        header = f"schema: 1\nrepo: {self.name}\nupstream-branch: {self.upstream}\nbranch: release\nbase: {self.base}\n"
        self.manifest.write_text(
            header + "picks:\n" + "".join(f"  - commit: {commit}\n" for commit in commits)
        )

    def build(self, *, cold: bool = False) -> Cost:
        self.manifest.with_suffix(".lock").unlink(missing_ok=True)
        if cold:
            shutil.rmtree(self.cache, ignore_errors=True)
        return self.relbranch("build")

    def forget_answers(self) -> None:
        with closing(sqlite3.connect(next(self.cache.glob("**/history-*.sqlite")))) as index, index:
            index.execute("DELETE FROM answers")

    def first_build(self) -> Cost:
        """With history indexed, but these picks never judged."""
        self.forget_answers()
        return self.build()

    def applying(self, count: int, step: int = 3) -> list[str]:
        """Every third upstream commit after the base, less those that conflict, are empty or were reverted."""
        commits = git(
            self.source, "rev-list", "--reverse", "--no-merges", f"{self.base}..{self.upstream}"
        ).split()
        commits = commits[::step][: count * 3]
        while True:
            self.list_picks(commits)
            entries = json.loads(self.relbranch("check").output)["entries"]
            good = [
                entry["sources"][0]
                for entry in entries
                if entry["status"] == "picked"
                and not any(each["kind"] == "reverted" for each in entry["advice"])
            ]
            if good == commits:
                return commits[:count]
            commits = good

    def checkout(self) -> Cost:
        shutil.rmtree(self.folder / "worktree", ignore_errors=True)
        return run(
            ["git", "worktree", "add", "-q", "--detach", self.folder / "worktree", self.base],
            self.fresh_clone("git.git"),
        )

    def cherry_pick(self, commits: list[str]) -> Cost:
        return self.checkout() + run(["git", "cherry-pick", "-x", *commits], self.folder / "worktree")


def picking(bench: Bench, commits: list[str], newer_git: str) -> None:
    print(f"build of {len(commits)} picks")
    bench.list_picks(commits)
    by_git, cold, first, warm = side_by_side(
        7, lambda: bench.cherry_pick(commits), lambda: bench.build(cold=True), bench.first_build, bench.build
    )
    report("git worktree add, then one git cherry-pick -x", by_git)
    report("relbranch build, cold", cold, f"{by_git / cold:.1f}x cheaper")
    report("relbranch build, index warm, picks never judged", first, f"{by_git / first:.1f}x cheaper")
    report("relbranch build, warm", warm, f"{by_git / warm:.1f}x cheaper")
    tree = git(bench.folder / "worktree", "rev-parse", "HEAD^{tree}")
    assert json.loads(bench.build().output)["tree"] == tree, "relbranch and git disagree"
    if "--advance" in run([newer_git, "replay", "-h"], ok=(0, 1, 129)).output:
        report(
            "git replay, a call a pick (writes no -x line)", median(lambda: replay(bench, commits, newer_git))
        )
    if shutil.which("jj"):
        report("jj duplicate, one call (writes no -x line)", jj_duplicate(bench, commits).seconds)


def replay(bench: Bench, commits: list[str], newer_git: str) -> Cost:
    clone, total = bench.fresh_clone("git.git"), Cost(0)
    git(clone, "branch", "release", bench.base)
    for commit in commits:
        total += run([newer_git, "replay", "--advance", "release", f"{commit}~..{commit}"], clone)
        if total.output:
            git(clone, "update-ref", *total.output.split()[1:])
    return total


def jj_duplicate(bench: Bench, commits: list[str]) -> Cost:
    clone, workspace = bench.fresh_clone("git.git"), bench.folder / "jj"
    git(clone, "branch", "upstream", commits[-1])
    shutil.rmtree(workspace, ignore_errors=True)
    run(["jj", "git", "init", "--git-repo", clone, workspace])
    return run(["jj", "duplicate", "--ignore-working-copy", "-d", bench.base, *commits], workspace)


def starting(bench: Bench, commits: list[str]) -> None:
    print("start-up")
    bench.list_picks(commits[:10])
    checkout, check = side_by_side(7, bench.checkout, lambda: bench.relbranch("check"))
    report("git worktree add", checkout)
    report("relbranch check of 10 entries, warm", check, f"{check / checkout:.2f}x")
    imports, helping = side_by_side(
        15,
        lambda: run([sys.executable, "-c", "import typer, rich.console"]),
        lambda: run([RELBRANCH, "--help"]),
    )
    report('python -c "import typer, rich.console"', imports)
    report("relbranch --help", helping, f"{helping / imports:.2f}x")


def searching(bench: Bench, glob: str | None) -> None:
    releases = bench.fresh_clone("releases.git")
    git(releases, "branch", bench.upstream, git(bench.source, "rev-parse", bench.upstream))
    if glob:
        tips = git(
            bench.source,
            "for-each-ref",
            "--sort=-committerdate",
            "--format=%(objectname)",
            f"refs/heads/{glob}",
        ).split()
    else:
        # Each is cut from upstream, and has a few picks of its own.
        tips = []
        for number in range(BRANCHES):
            tip = git(releases, "rev-parse", f"{bench.upstream}~{(number + 1) * RECENT // BRANCHES}")
            for later in git(releases, "rev-list", "--reverse", f"{tip}..{bench.upstream}").split()[:3]:
                tip = git(
                    releases,
                    "commit-tree",
                    "-p",
                    tip,
                    "-m",
                    f"(cherry picked from commit {later})",
                    f"{later}^{{tree}}",
                )
            tips.append(tip)
    for number, tip in enumerate(tips[:BRANCHES]):
        git(releases, "branch", f"release-{number}", tip)
    subjects = git(releases, "log", "--format=%s", f"-{RECENT}", bench.upstream)
    numbers = re.findall(r"^PR #(\d+):", subjects, re.MULTILINE)
    numbers = numbers[len(numbers) // 24 :: len(numbers) // 12][:12]
    print(f"where, across {len(tips[:BRANCHES])} branches")
    by_git = sum(
        run(["git", "log", "--format=%H", f"--grep=PR #{numbers[6]}:", tip], releases).seconds
        for tip in tips[:BRANCHES]
    )
    report("git log --grep for one PR, a call a branch", by_git)

    def where(asked: list[str]) -> Cost:
        return bench.relbranch("where", *asked, "--branches=release-*", mirror=releases)

    for title, asked in (("one PR", numbers[6:7]), ("twelve PRs", numbers)):
        shutil.rmtree(bench.cache)
        report(f"relbranch where, {title}, cold", where(asked).seconds)
        bench.forget_answers()
        report(f"relbranch where, {title}, index warm but never asked", where(asked).seconds)
    one, twelve = side_by_side(7, lambda: where(numbers[6:7]), lambda: where(numbers))
    report("relbranch where, one PR, warm", one, f"{by_git / one:.0f}x cheaper")
    report("relbranch where, twelve PRs, warm", twelve, f"{twelve / one:.1f}x one")


def scaling(folder: Path, long_history: Path | None) -> None:
    """Always on generated history, as few real projects have 2,000 picks that apply."""
    print("scaling, on generated history")
    cold = []
    for commits, source in ((5_000, None), (50_000, long_history)):
        if source is None:
            generate(source := folder / f"{commits}.git", commits)
        bench = Bench(folder, source, "main", "main~100", GENERATED)
        bench.list_picks(bench.applying(10))
        cold.append(median(lambda bench=bench: bench.build(cold=True)))
        report(
            f"cold build of 10 picks, history of {commits:,} commits", cold[-1], f"{cold[-1] / cold[0]:.1f}x"
        )
    bench = Bench(folder, source, "main", f"main~{RECENT - 1}", GENERATED)
    picks, costs = bench.applying(10 * PICKS, step=2), []
    for count in (len(picks) // 10, len(picks)):
        bench.list_picks(picks[:count])
        costs.append(median(bench.first_build))
        report(
            f"first build of {count:,} picks, index warm",
            costs[-1],
            f"{costs[-1] / costs[0]:.1f}x, {bench.first_build().megabytes:.0f} MB at most",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", nargs="?", type=Path)
    parser.add_argument(
        "--name", default=GENERATED, help="the clone's OWNER/NAME, as its PRs' imports give it"
    )
    parser.add_argument("--upstream", default="main", help="the branch to pick from")
    parser.add_argument(
        "--base", default=f"main~{RECENT - 1}", help="the commit to pick onto; its tree must be whole"
    )
    parser.add_argument("--branches", help="a glob of the clone's release branches; default: made up")
    parser.add_argument("--newer-git", default="git", help="a git that has `git replay`")
    parser.add_argument("--only", nargs="+", default=["picking", "starting", "searching", "scaling"])
    options = parser.parse_args()
    # As an installed copy is, even where the environment forbids writing bytecode.
    compileall.compile_dir(Path(__file__).parents[1] / "relbranch", quiet=1)
    with tempfile.TemporaryDirectory(prefix="relbranch-bench-") as name:
        folder = Path(name)
        (folder / "gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
        os.environ.update(GIT_CONFIG_GLOBAL=str(folder / "gitconfig"), GIT_CONFIG_NOSYSTEM="1")
        print(f"{git(folder, 'version')}, Python {sys.version.split()[0]}; median CPU seconds")
        source = options.clone.absolute() if options.clone else folder / "generated.git"
        if not options.clone:
            generate(source, 50_000)
        bench = Bench(folder, source, options.upstream, options.base, options.name)
        commits = bench.applying(PICKS)
        if "picking" in options.only:
            picking(bench, commits, options.newer_git)
        if "starting" in options.only:
            starting(bench, commits)
        if "searching" in options.only:
            searching(bench, options.branches)
        if "scaling" in options.only:
            scaling(folder, None if options.clone else source)


if __name__ == "__main__":
    main()
