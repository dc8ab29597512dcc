"""How often a proposal of `resolve --list` is the file that an engineer shipped, and what proposing costs.

    python benchmarks/conflicts.py CASES.jsonl OWNER/NAME=CLONE...

A case is {"repo", "onto", "source", "real"}: picking `source` onto `onto` conflicts, and `real` is what was shipped.
Each runs in a repository that shows only `onto`, `source` and the clone's `main` (or else its HEAD),
so that the answer cannot be copied.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from measuring import RELBRANCH, git, run


@dataclass
class Tally:
    files: int = 0
    first: int = 0
    listed: int = 0
    from_backport: int = 0


def bare(content: bytes | None) -> bytes | None:
    return None if content is None else b"".join(content.split())


def shipped(clone: Path, commit: str, path: str) -> bytes | None:
    answer = subprocess.run(["git", "cat-file", "blob", f"{commit}:{path}"], cwd=clone, capture_output=True)
    return None if answer.returncode else answer.stdout


def show_only(view: Path, clone: Path, case: dict[str, str], siblings: list[str]) -> None:
    """Makes a repository that borrows the clone's objects, and has few of its refs."""
    if not view.exists():
        git(view.parent, "init", "-q", "--bare", "--initial-branch=main", view)
        objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (view / "objects/info/alternates").write_text(f"{objects}\n")
    main = git(clone, "for-each-ref", "--format=%(objectname)", "refs/heads/main") or git(
        clone, "rev-parse", "HEAD"
    )
    tips = {"main": main, "release": case["onto"], "source": case["source"]}
    if siblings:
        # A branch that has the shipped commit holds the answer, and is no sibling.
        patterns = (f"refs/heads/{each}" for each in siblings)
        others = git(
            clone, "for-each-ref", f"--no-contains={case['real']}", "--format=%(objectname)", *patterns
        )
        tips |= {f"sibling-{number}": tip for number, tip in enumerate(others.split())}
    (view / "packed-refs").write_text("".join(f"{tip} refs/heads/{name}\n" for name, tip in tips.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", nargs="+", metavar="OWNER/NAME=CLONE")
    parser.add_argument("--siblings", action="append", metavar="GLOB", help="show these release branches too")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    parser.add_argument("--details", type=Path, metavar="FILE", help="write a line of JSON for each case")
    arguments = parser.parse_args()
    clones = {
        name: Path(path).absolute() for name, _, path in (each.partition("=") for each in arguments.clones)
    }
    cases = [
        case for case in map(json.loads, arguments.cases.read_text().splitlines()) if case["repo"] in clones
    ]
    tallies: dict[str, Tally] = defaultdict(Tally)
    seconds: dict[str, list[float]] = defaultdict(list)
    details = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        for case in cases[:: arguments.every]:
            repo, clone = case["repo"], clones[case["repo"]]
            view, manifest = folder / f"{repo.replace('/', '+')}.git", folder / "release.yaml"
            show_only(view, clone, case, arguments.siblings)
            entry = {"commit": case["source"], "force": "it was picked"}
            if len(git(clone, "rev-parse", f"{case['source']}^@").split()) > 1:
                # What was shipped holds the whole merge, not only its first commit that conflicts.
                entry["as"] = "merge"
            keys = {
                "schema": 1,
                "repo": repo,
                "upstream-branch": "main",
                "branch": "release",
                "picks": [entry],
            }
            manifest.write_text(json.dumps(keys))
            command = [
                RELBRANCH,
                "resolve",
                manifest,
                "--list",
                "--json",
                "--offline",
                f"--mirror={repo}={view}",
            ]
            cost = run(command, folder, ok=(0, 1, 2, 3))
            document, ranks = json.loads(cost.output), {}
            if not document.get("files"):
                print(f"no proposals for {case['source']}: {document.get('error') or document['state']}")
            files = {file["path"]: file["proposals"] for file in document.get("files", ())}
            for path in dict.fromkeys([*case.get("conflicts", ()), *files]):
                wanted, proposals = bare(shipped(clone, case["real"], path)), files.get(path, [])
                texts = [
                    each["content"] and each["content"].encode("utf-8", "surrogateescape")
                    for each in proposals
                ]
                right = [
                    number for number, text in enumerate(texts) if bare(b"" if text == "" else text) == wanted
                ]
                ranks[path] = right[0] + 1 if right else None
                for tally in (tallies[repo], tallies["all"]):
                    tally.files += 1
                    tally.first += right[:1] == [0]
                    tally.listed += bool(right)
                    tally.from_backport += any("backport" in each["source"] for each in proposals)
            for key in (repo, "all"):
                seconds[key].append(cost.seconds)
            found = len(document.get("prerequisites", ()))
            first = {path: each[0] for path, each in files.items() if each}
            details.append(
                json.dumps(
                    {**case, "seconds": cost.seconds, "ranks": ranks, "prerequisites": found, "first": first}
                )
            )
    if arguments.details:
        arguments.details.write_text("".join(f"{line}\n" for line in details))
    print(f"{'':20} cases files  first  in four  with a backport  CPU median, most")
    for repo, tally in sorted(tallies.items(), key=lambda each: each[0] == "all"):
        print(
            f"{repo:20} {len(seconds[repo]):5} {tally.files:5} {tally.first / tally.files:6.1%} "
            f"{tally.listed / tally.files:8.1%} {tally.from_backport:16} "
            f"{statistics.median(seconds[repo]):9.2f} s {max(seconds[repo]):5.2f} s"
        )


if __name__ == "__main__":
    main()
