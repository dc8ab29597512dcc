"""How many broken picks the check for undefined names stops, how many of its stops are real, and what it costs.

    python benchmarks/names.py CASES.jsonl OWNER/NAME=CLONE...

A case is {"repo", "onto", "source", "truth", "supplied_by"}: `source` applies cleanly to `onto`, and its `truth` is
"broken" or "sound". Each pick is checked in a new store with an empty cache.
"""

import argparse
import json
import os
import resource
import statistics
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from relbranch.git.remotes.project import Access
from relbranch.history.changes import Change
from relbranch.manifest.reader import read_manifest
from relbranch.pick.checks.names.check import NameCheck, NameFindings
from relbranch.progress import Progress
from relbranch.workspace import open_workspace


@dataclass
class Tally:
    broken: int = 0
    caught: int = 0
    false_alarms: int = 0
    with_supplier: int = 0
    right_supplier: int = 0
    seconds: list[float] = field(default_factory=list)


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages)


def checked(case: dict[str, Any], clone: Path) -> tuple[NameFindings, float]:
    """The time ends once the store is closed, as only then is that of its git processes known."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        manifest = Path(folder, "release.yaml")
        manifest.write_text(json.dumps({"schema": 1, "repo": case["repo"], "branch": "release", "picks": []}))
        access = Access.of({case["repo"]: clone}, True, Progress())
        with open_workspace(read_manifest(manifest), access) as workspace:
            repository, change = workspace.repository, Change(case["source"])
            repository.answers.save()
            onto = repository.store.tree_of(case["onto"])
            result = repository.pick(change, onto).tree
            start = cpu_seconds()
            findings = NameCheck(repository).findings(change, onto, result, base=case["onto"])
        return findings, cpu_seconds() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", nargs="+", metavar="OWNER/NAME=CLONE")
    parser.add_argument("--only", metavar="TEXT", help="take the cases whose line has this text")
    arguments = parser.parse_args()
    clones = {
        name: Path(path).absolute() for name, _, path in (each.partition("=") for each in arguments.clones)
    }
    lines = (line for line in arguments.cases.read_text().splitlines() if (arguments.only or "") in line)
    tallies: dict[str, Tally] = defaultdict(Tally)
    for case in (case for case in map(json.loads, lines) if case["repo"] in clones):
        findings, seconds = checked(case, clones[case["repo"]])
        is_broken, is_stopped = case["truth"] == "broken", bool(findings.undefined)
        is_judged = is_broken and is_stopped and bool(case["supplied_by"])
        suppliers = {commit for each in findings.undefined for commit in each.supplied_by}
        is_right = is_judged and not suppliers.isdisjoint(case["supplied_by"])
        for tally in (tallies[case["repo"]], tallies["all"]):
            tally.broken += is_broken
            tally.caught += is_broken and is_stopped
            tally.false_alarms += is_stopped and not is_broken
            tally.with_supplier += is_judged
            tally.right_supplier += is_right
            tally.seconds.append(seconds)
        if is_broken != is_stopped or is_judged != is_right:
            what = "wrong supplier" if is_judged else "missed" if is_broken else "false alarm"
            print(
                what,
                case["repo"],
                case["source"][:10],
                case.get("missing"),
                *findings.undefined[:3],
                flush=True,
            )
    print(f"{'':20} picks broken caught  false alarms  right supplier  CPU median, most")
    for repo, tally in sorted(tallies.items(), key=lambda each: each[0] == "all"):
        print(
            f"{repo:20} {len(tally.seconds):5} {tally.broken:6} {tally.caught:6} {tally.false_alarms:13} "
            f"{tally.right_supplier:9} of {tally.with_supplier:2} "
            f"{statistics.median(tally.seconds):9.2f} s {max(tally.seconds):5.2f} s"
        )


if __name__ == "__main__":
    main()
