"""How many of a patch release's real picks the first rows of `missing --rank` hold, and the weights that fit best.

    python benchmarks/ranking.py CASES.jsonl OWNER/NAME=CLONE...

A case is {"repo", "release", "main", "branch", "others": {NAME: TIP}, "picked": [COMMIT]}: with upstream at `main`, the
release branch at `branch` and other release branches at `others`, the maintainers went on to backport `picked`.
Each runs in a repository that shows only those tips. A project is scored under weights fitted to the other projects.
"""

import argparse
import json
import math
import os
import random
import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from operator import mul
from pathlib import Path
from statistics import fmean

from measuring import git

import relbranch
from relbranch.git.store.graph import commits_between
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import by_pull_request
from relbranch.history.ranking.backported import backported
from relbranch.history.ranking.order import WEIGHTS
from relbranch.history.ranking.signals import in_place, read_signals

ROWS = 25
SAMPLED_CHANGES = 150
HABITS = ("word", "folder", "author", "other release")
PENALTY = 0.2
STEPS = 10


def branch_name(case: dict) -> str:
    """A case does not name its branch, so it is named as most of the others are, with another version."""
    names = [re.sub("[0-9]+", "999", each) for each in case["others"] or ["1"]]
    folders = Counter(map(os.path.dirname, names))
    return max(names, key=lambda name: (folders[os.path.dirname(name)], names.count(name)))


@contextmanager
def opened(case: dict, clone: Path, folder: Path):
    """Opens a repository that borrows the clone's objects, and has only the case's refs."""
    view = folder / f"{case['repo'].replace('/', '+')}.git"
    if not view.exists():
        git(folder, "init", "-q", "--bare", "--initial-branch=main", view)
        objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (view / "objects/info/alternates").write_text(f"{objects}\n")
    tips = {"main": case["main"], branch_name(case): case["branch"], **case["others"]}
    (view / "packed-refs").write_text("".join(f"{tip} refs/heads/{name}\n" for name, tip in tips.items()))
    with relbranch.open_repository(view, offline=True) as repository:
        yield repository


def examples(case: dict, clone: Path, folder: Path) -> dict:
    """Gives the signals of the picks and of a sample of other changes, and the newest rows that the branch lacks."""
    kept = folder / f"{case['main']}-{case['branch']}.json"
    if kept.exists():
        return json.loads(kept.read_text())
    with opened(case, clone, folder) as opened_repository:
        repository = opened_repository.working_copy.repository()
        branch = Branch(repository, case["branch"])
        commits = commits_between(repository.store, [branch.base], case["main"], "--first-parent")
        changes = by_pull_request(repository, commits)
        lacking = (
            each
            for each in reversed(changes)
            if repository.files(each.changes[-1])
            and presence_of_all(branch, each.changes).status != "present"
        )
        newest = [commit for each in islice(lacking, ROWS) for commit in each.sources]
        picked = set(case["picked"])
        # What the branch has already is no row, and so no example of what is passed over.
        left_out = picked | backported(repository, branch.base, 0)
        picks = [each for each in changes if not picked.isdisjoint(each.sources)]
        others = [each for each in changes if left_out.isdisjoint(each.sources)]
        sample = random.Random(0).sample(others, min(len(others), SAMPLED_CHANGES))
        rows = [
            {
                name: float(each.value)
                for name, each in (signals | {"in place": in_place(branch, change)}).items()
            }
            for change, signals in zip(
                picks + sample, read_signals(branch, branch_name(case), picks + sample), strict=True
            )
        ]
        repository.answers.save()
    counts = [1] * len(picks) + [len(others) / len(sample) for _ in sample]
    found = {"rows": rows, "picks": len(picks), "counts": counts, "newest": newest}
    kept.write_text(json.dumps(found))
    return found


def fitted(cases: list[dict]) -> dict[str, float]:
    """Makes the picks as likely as can be under a softmax of each case's scores, by Newton's method.

    Each case counts a second time without its habits, as a project's first release branch has none.
    """
    tables = [
        (case, [[0.0 if name in blank else row[name] for row in case["rows"]] for name in WEIGHTS])
        for case in cases
        for blank in ((), HABITS)
    ]
    size = len(WEIGHTS)
    weights = [0.0] * size
    for _ in range(STEPS):
        slope = [-PENALTY * each for each in weights]
        curve = [[PENALTY * (i == j) for j in range(size)] for i in range(size)]
        for case, columns in tables:
            rows = zip(case["counts"], zip(*columns, strict=True), strict=True)
            odds = [count * math.exp(dot(weights, row)) for count, row in rows]
            total = sum(odds)
            weighed = [list(map(mul, odds, column)) for column in columns]
            means = [sum(each) / total for each in weighed]
            for i in range(size):
                slope[i] += fmean(columns[i][: case["picks"]]) - means[i]
                for j in range(i + 1):
                    curve[i][j] += dot(weighed[i], columns[j]) / total - means[i] * means[j]
                    curve[j][i] = curve[i][j]
        step = solved(curve, slope)
        longest = max(1, *map(abs, step))
        weights = [weight + each / longest for weight, each in zip(weights, step, strict=True)]
    return {name: round(weight, 1) for name, weight in zip(WEIGHTS, weights, strict=True)}


def dot(one, other) -> float:
    return sum(map(mul, one, other))


def solved(matrix: list[list[float]], values: list[float]) -> list[float]:
    rows = [[*row, value] for row, value in zip(matrix, values, strict=True)]
    for i in range(len(rows)):
        pivot = [each / rows[i][i] for each in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


def read_project(cases: list[dict], clone: Path, folder: Path) -> list[dict]:
    return [examples(case, clone, folder) for case in cases]


def score_project(
    cases: list[dict], clone: Path, folder: Path, training: list[dict]
) -> list[tuple[int, int, int]]:
    """Gives for each case how many picks there were, and how many the first rows hold: ranked, and newest first."""
    WEIGHTS.update(fitted(training))
    found = []
    for case in cases:
        started = time.process_time()
        with opened(case, clone, folder) as repository:
            rows = repository.missing(branch_name(case), rank=True, limit=ROWS).changes
        picked = set(case["picked"])
        ranked = picked.intersection(commit for row in rows for commit in row.change.sources)
        newest = picked.intersection(examples(case, clone, folder)["newest"])
        found.append((len(picked), len(ranked), len(newest)))
        print(
            f"  {case['repo']} {case['release']}: of {len(picked)} picks, ranked {len(ranked)}, "
            f"newest first {len(newest)} ({time.process_time() - started:.1f} s in Python)",
            flush=True,
        )
    return found


def report(name: str, counts: list[tuple[int, int, int]]) -> None:
    picks = sum(each[0] for each in counts)
    orders = {
        "ranked": [each[1] for each in counts],
        "newest first": [each[2] for each in counts],
        "at best": [min(each[0], ROWS) for each in counts],
    }
    figures = (
        f"{order} {fmean(hit / each[0] for hit, each in zip(hits, counts, strict=True)):.0%} ({sum(hits)})"
        for order, hits in orders.items()
    )
    print(f"{name:<20}{len(counts):>3} releases, {picks:>3} picks: {', '.join(figures)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", nargs="+", metavar="OWNER/NAME=CLONE")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the signals there, and use them again")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="work on N projects at once")
    arguments = parser.parse_args()
    clones = {
        name: Path(path).absolute() for name, _, path in (each.partition("=") for each in arguments.clones)
    }
    listed = list(map(json.loads, arguments.cases.read_text().splitlines()))
    cases = {name: [case for case in listed if case["repo"] == name] for name in clones}
    if len(clones) < 2 or not all(cases.values()):
        parser.error("give the clones of two or more projects, each of which has a case")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(arguments.jobs) as pool:
        folder = (arguments.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        reading = {name: pool.submit(read_project, cases[name], clones[name], folder) for name in clones}
        read = {name: each.result() for name, each in reading.items()}
        print("Weights fitted to all:", fitted([each for name in read for each in read[name]]), flush=True)
        scoring = {}
        for name in clones:
            training = [each for other in read if other != name for each in read[other]]
            scoring[name] = pool.submit(score_project, cases[name], clones[name], folder, training)
        counts = {name: each.result() for name, each in scoring.items()}
    print(
        f"The mean share of a release's picks in the first {ROWS} rows, and their number over all releases:"
    )
    for name in clones:
        report(name, counts[name])
    report("all", [each for name in clones for each in counts[name]])


if __name__ == "__main__":
    main()
