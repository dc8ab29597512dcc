"""Compares relbranch with git, as whole processes, in one run. docs/internals/benchmarks.md explains each figure.

With no arguments it generates a repository of XLA's size. Given a clone, it reads that in place.
"""

import argparse
import functools
import json
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from generating import RECENT, generate
from measuring import RELBRANCH, Cost, compare, git, isolate, run
from serving import serve

from relbranch.commands.assembly import pick_all, with_names
from relbranch.git.remotes.project import Access
from relbranch.history.reverts import revert_status
from relbranch.manifest.reader import read_manifest
from relbranch.progress import Progress
from relbranch.workspace import open_workspace

T = TypeVar("T")

PICKS = 200
PATCHES = 59
BRANCHES = 40
BACKPORTS = 10
GENERATED = "bench/generated"


def apart(work: Callable[..., T], *arguments: object) -> T:
    """Does the work in a process of its own, since every later child would be charged with this one's memory."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


def cleanly_picked(manifest: Path, mirrors: dict[str, Path]) -> list[str]:
    """A `check` would tell too, but spends minutes on what each conflict lacks."""
    with open_workspace(read_manifest(manifest), Access.of(mirrors, True, Progress())) as workspace:
        repository = workspace.repository
        return [
            entry.sources[0]
            for entry in with_names(pick_all(workspace)).entries
            if entry.status == "picked"
            and not (entry.problems or entry.undefined)
            and not (
                (ended := revert_status(repository, entry.picks[0].change, repository.main)).revert
                and not ended.partly
            )
        ]


class Bench:
    def __init__(self, folder: Path, source: Path, upstream: str, base: str, name: str = GENERATED) -> None:
        self.folder, self.source, self.upstream, self.name = folder, source, upstream, name
        self.base = git(source, "rev-parse", base)
        self.cache = Path(os.environ["XDG_CACHE_HOME"])

    def fresh_clone(self, name: str = "clone.git", branches: Sequence[str] = ()) -> Path:
        """With `branches`, it has upstream's branch, and a `release-N` at each of those commits."""
        clone = self.folder / name
        shutil.rmtree(clone, ignore_errors=True)
        git(self.folder, "init", "-q", "--bare", clone)
        objects = git(self.source, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (clone / "objects/info/alternates").write_text(objects + "\n")
        if branches:
            git(clone, "branch", self.upstream, git(self.source, "rev-parse", self.upstream))
        for number, tip in enumerate(branches):
            git(clone, "branch", f"release-{number}", tip)
        return clone

    def manifest(self, name: str, kind: str, entries: Sequence[str], base: str = "") -> Path:
        path = self.folder / f"{name}.yaml"
        header = f"schema: 1\nrepo: {self.name}\nupstream-branch: {self.upstream}\nbranch: release\n"
        picks = "".join(f"  - {kind}: {entry}\n" for entry in entries)
        path.write_text(f"{header}base: {base or self.base}\npicks:\n{picks}")
        return path

    def relbranch(
        self, cache: str, *arguments: object, mirror: Path | None = None, ok: Sequence[int] = (0,)
    ) -> Cost:
        """`cache` is `empty`, `history` (which has no verdicts kept) or `warm`. There is never a lock."""
        if cache == "empty":
            shutil.rmtree(self.cache, ignore_errors=True)
        for file in self.cache.glob("**/history-*.sqlite") if cache == "history" else ():
            with closing(sqlite3.connect(file)) as database, database:
                database.execute("DELETE FROM answers")
        for lock in self.folder.glob("*.lock"):
            lock.unlink()
        options = ["--repo", self.fresh_clone(), "--mirror", f"{self.name}={mirror or self.source}"]
        return run([RELBRANCH, *arguments, *options, "--offline", "--json"], ok=ok)

    def in_each_state(self, what: str, *arguments: object, **options: Path) -> dict[str, Callable[[], Cost]]:
        states = {"empty": "empty cache", "history": "history cached, no verdicts", "warm": "warm"}
        return {
            f"{what}, {words}": functools.partial(self.relbranch, state, *arguments, **options)
            for state, words in states.items()
        }

    def applying(self, count: int) -> list[str]:
        """Gives every third upstream commit after the base, less those that would stop a build."""
        commits = git(self.source, "rev-list", "--reverse", "--no-merges", f"{self.base}..{self.upstream}")
        chosen = commits.split()[::3][: count * 4]
        while True:
            good = apart(cleanly_picked, self.manifest("trial", "commit", chosen), {self.name: self.source})
            if good[:count] == chosen[:count]:
                return good[:count]
            chosen = good

    @functools.cached_property
    def picks(self) -> list[str]:
        return self.applying(PICKS)

    def pulls(self, commits: Sequence[str]) -> list[str]:
        return re.findall(
            r"(?m)^PR #(\d+):", git(self.source, "log", "--no-walk=unsorted", "--format=%s", *commits)
        )

    def checkout(self, commit: str = "") -> Cost:
        shutil.rmtree(self.folder / "worktree", ignore_errors=True)
        command = ["git", "worktree", "add", "-q", "--detach", self.folder / "worktree", commit or self.base]
        return run(command, self.fresh_clone("git.git"))

    def cherry_pick(self, commits: Sequence[str], onto: str = "") -> Cost:
        return self.checkout(onto) + run(["git", "cherry-pick", "-x", *commits], self.folder / "worktree")

    def replay(self, commits: Sequence[str], newer_git: str) -> Cost:
        clone, total = self.fresh_clone("replay.git"), Cost(0)
        git(clone, "branch", "release", self.base)
        for commit in commits:
            total += run([newer_git, "replay", "--advance", "release", f"{commit}~..{commit}"], clone)
            if total.output:
                git(clone, "update-ref", *total.output.split()[1:])
        return total


def building(bench: Bench, options: argparse.Namespace) -> None:
    print(f"build of {len(bench.picks)} picks")
    manifest = bench.manifest("picks", "commit", bench.picks)
    measures = {"git worktree add, then one git cherry-pick -x": lambda: bench.cherry_pick(bench.picks)}
    measures |= bench.in_each_state("build", "build", manifest)
    unchecked = bench.folder / "unchecked.yaml"
    unchecked.write_text(manifest.read_text() + "check-names: false\n")
    measures["build with check-names: false, empty cache"] = lambda: bench.relbranch(
        "empty", "build", unchecked
    )
    if "--advance" in run([options.newer_git, "replay", "-h"], ok=(0, 1, 129)).output:
        measures["git replay, a call a pick (writes no -x line)"] = lambda: bench.replay(
            bench.picks, options.newer_git
        )
    compare(options.repeats, measures)
    tree = git(bench.folder / "worktree", "rev-parse", "HEAD^{tree}")
    assert json.loads(bench.relbranch("warm", "build", manifest).output)["tree"] == tree, (
        "relbranch and git disagree"
    )


def checking(bench: Bench, options: argparse.Namespace) -> None:
    print("check of a small manifest")
    manifest = options.manifest or bench.manifest("ten", "commit", bench.picks[:10])
    fork = re.findall(r"(?m)^repo: (\S+)", manifest.read_text())[0]
    checks = bench.in_each_state("check", "check", manifest, f"--mirror={fork}={bench.source}")
    compare(options.repeats * 2 + 1, {"git worktree add": bench.checkout, **checks})


def searching(bench: Bench, options: argparse.Namespace) -> None:
    if options.branches:
        listing = ("--sort=-committerdate", f"--count={BRANCHES}", "--format=%(objectname)")
        tips = git(bench.source, "for-each-ref", *listing, f"refs/heads/{options.branches}").split()
        releases = bench.fresh_clone("releases.git", tips)
    else:
        # Each is cut from upstream, and has a few picks of its own.
        line = git(bench.source, "rev-list", f"-{RECENT}", bench.upstream).split()
        depths = range(RECENT - 1, 3, -RECENT // BRANCHES)
        releases, tips = bench.fresh_clone("releases.git", [line[depth] for depth in depths]), []
        for number, depth in enumerate(depths):
            tip = line[depth]
            for later in line[depth - 1 : depth - 4 : -1]:
                message = f"(cherry picked from commit {later})"
                tip = git(releases, "commit-tree", "-p", tip, "-m", message, f"{later}^{{tree}}")
            git(releases, "branch", "-f", f"release-{number}", tip)
            tips.append(tip)
    numbers = bench.pulls(git(bench.source, "rev-list", f"-{RECENT}", bench.upstream).split())
    spread, newest = numbers[len(numbers) // 24 :: len(numbers) // 12][:12], numbers[:12]
    print(f"where, twelve PRs on {len(tips)} branches")

    def grep() -> Cost:
        logs = (run(["git", "log", "--format=%H", f"--grep=PR #{spread[6]}:", tip], releases) for tip in tips)
        return sum(logs, Cost(0))

    measures = {"git log --grep for one PR, a call a branch": grep}
    where = ("where", bench.manifest("none", "pr", []), "--branches=release-*")
    measures["the newest twelve, empty cache"] = lambda: bench.relbranch(
        "empty", *where, *newest, mirror=releases
    )
    compare(
        options.repeats, measures | bench.in_each_state("twelve of a year", *where, *spread, mirror=releases)
    )


def patching(bench: Bench, options: argparse.Namespace) -> None:
    commits, base = bench.picks[:PATCHES] if not options.release else [], bench.base
    if options.release:
        own = git(bench.source, "rev-list", "--reverse", f"{bench.upstream}..{options.release}").split()
        commits, base = own[:PATCHES], git(bench.source, "rev-parse", f"{own[0]}~")
    print(f"check of {len(commits)} entries, empty cache")
    for commit in commits:
        git(bench.source, "format-patch", "-1", f"--output={bench.folder}/{commit}.patch", commit)
    manifests = {
        "as commit entries": bench.manifest("commits", "commit", commits, base),
        "as patch entries": bench.manifest("patches", "patch", [f"{each}.patch" for each in commits], base),
    }
    check = functools.partial(bench.relbranch, "empty", "check", ok=(0, 1))
    compare(options.repeats, {what: functools.partial(check, path) for what, path in manifests.items()})


def backporting(bench: Bench, options: argparse.Namespace) -> None:
    print(f"backport of one commit to {BACKPORTS} branches")
    tips = [git(bench.source, "rev-parse", f"{bench.base}~{20 * number}") for number in range(BACKPORTS)]
    releases = bench.fresh_clone("releases.git", tips)
    names = ("--repository", bench.name, "--upstream-branch", bench.upstream, "--to=release-*")
    trials = (
        (each, bench.relbranch("warm", "backport", each, *names, mirror=releases, ok=(0, 1)))
        for each in bench.picks
    )
    commit = next(each for each, trial in trials if json.loads(trial.output)["ok"])

    def by_git() -> Cost:
        return sum((bench.cherry_pick([commit], tip) for tip in tips), Cost(0))

    backports = bench.in_each_state("backport", "backport", commit, *names, mirror=releases)
    compare(options.repeats, {"a worktree and a git cherry-pick -x for each": by_git, **backports})


@functools.cache
def generated(folder: Path, commits: int) -> Path:
    apart(generate, folder / f"{commits}.git", commits)
    return folder / f"{commits}.git"


def scaling(bench: Bench, options: argparse.Namespace) -> None:
    """Always uses generated history, as few real projects have 2,000 picks that apply."""
    print("check of ten PRs, empty cache, on generated history")
    measures = {}
    for commits in (5_000, 50_000):
        each = Bench(bench.folder, generated(bench.folder, commits), "main", "main~100")
        manifest = each.manifest(f"scaling-{commits}", "pr", each.pulls(each.applying(10)))
        measures[f"{commits:,} commits"] = functools.partial(each.relbranch, "empty", "check", manifest)
    compare(options.repeats * 2 + 1, measures)
    print("build of consecutive commits, empty cache, on generated history")
    each = Bench(bench.folder, each.source, "main", f"main~{RECENT - 1}")
    picks = git(each.source, "rev-list", "--reverse", f"{each.base}..main").split()[: 10 * PICKS]
    manifests = {count: each.manifest(str(count), "commit", picks[:count]) for count in (PICKS, len(picks))}
    build = functools.partial(each.relbranch, "empty", "build")
    compare(1, {f"{count:,} picks": functools.partial(build, path) for count, path in manifests.items()})


def fetching(bench: Bench, options: argparse.Namespace) -> None:
    """Always uses generated history, as a real one would take minutes to clone."""
    print("bytes sent by a server with 5,000 commits, for a check of ten commits")
    each = Bench(bench.folder, generated(bench.folder, 5_000), "main", "main~100")
    manifest = each.manifest("fetching", "commit", each.applying(10))
    server, clone = each.fresh_clone("server.git", [each.base]), bench.folder / "behind.git"
    with serve(server) as (url, sizes):
        manifest.write_text(manifest.read_text().replace(GENERATED, url))
        for what, command in {
            "git clone of a branch 100 commits behind": [
                "git",
                "clone",
                "--bare",
                "--single-branch",
                "-b",
                "release-0",
                url,
                clone,
            ],
            "check with no clone": [RELBRANCH, "check", manifest],
            "check beside that clone": [RELBRANCH, "check", manifest, "--repo", clone],
            "git fetch in that clone": ["git", "-C", clone, "fetch", url, "main"],
        }.items():
            shutil.rmtree(bench.cache, ignore_errors=True)
            sizes.clear()
            run(command, bench.folder)
            print(f"  {what:<58}{sum(sizes) / 1000:9,.0f} kB in {len(sizes)} replies", flush=True)


PARTS = {
    part.__name__: part for part in (building, checking, searching, patching, backporting, scaling, fetching)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", nargs="?", type=Path)
    parser.add_argument(
        "--name", default=GENERATED, help="the clone's OWNER/NAME, as its PRs' imports give it"
    )
    parser.add_argument("--upstream", default="main", help="the branch to pick from")
    parser.add_argument(
        "--base", default=f"main~{RECENT - 200}", help="the commit to pick onto; its tree must be whole"
    )
    parser.add_argument("--branches", help="a glob of the clone's release branches; default: made up")
    parser.add_argument(
        "--manifest", type=Path, help="a small manifest for that clone; default: ten of the picks"
    )
    parser.add_argument(
        "--release", help="a branch whose own commits become patches; default: some of the picks"
    )
    parser.add_argument("--newer-git", default="git", help="a git that has `git replay`")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="relbranch-bench-") as name:
        folder = Path(name)
        isolate(folder)
        source = options.clone.absolute() if options.clone else generated(folder, 50_000)
        bench = Bench(folder, source, options.upstream, options.base, options.name)
        for part in options.only:
            PARTS[part](bench, options)


if __name__ == "__main__":
    main()
