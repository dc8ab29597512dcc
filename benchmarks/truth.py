"""Judges presence on real clones, whose history labels itself. docs/internals/presence.md explains the method.

Each argument is CLONE:UPSTREAM_BRANCH:RELEASE_GLOB. The exit status is 1 if a verdict is wrong, or too many unknown.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from relbranch.git.remotes.project import Access
from relbranch.git.store.objects import Signature
from relbranch.history.changes import Change
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository
from relbranch.manifest.reader import parse_manifest
from relbranch.workspace import open_workspace

MOST_UNKNOWN = 0.02
RESULTS = ("right", "wrong", "missed", "unknown")


@dataclass(frozen=True)
class Backport:
    commit: str
    source: str
    has_its_patch: bool
    is_first: bool
    """No earlier commit of the branch brought the same source."""
    later: str
    """`kept`, `reverted` if the tip plainly lacks it, or `disputed` if it went and may have moved or come back."""


class Labeller:
    """Finds backports with git alone, so that the labels owe nothing to the code that they judge."""

    def __init__(self, clone: Path, upstream: str) -> None:
        self.clone, self.upstream = clone, upstream
        self.environment = os.environ | {"GIT_ALLOW_PROTOCOL": "none"}
        self.main_line = set(self.git("rev-list", "--first-parent", upstream).split())
        self.upstreams = set(self.git("rev-list", upstream).split())
        self._patch_ids: dict[tuple[str, ...], dict[str, str]] = {}

    def git(self, *arguments: str, stdin: str = "") -> str:
        command = ["git", "-C", self.clone, *arguments]
        done = subprocess.run(
            command, input=stdin.encode("latin-1"), capture_output=True, env=self.environment
        )
        return done.stdout.decode("latin-1")

    def patch_ids(self, commits: list[str], *options: str) -> dict[str, str]:
        known = self._patch_ids.setdefault(options, {})
        pending = [commit for commit in commits if commit not in known]
        while pending:
            batch = pending[:500]
            arguments = ("--stdin", "-p", "--always", "--no-prefix", "--diff-merges=first-parent", *options)
            patches = self.git("diff-tree", *arguments, stdin="\n".join(batch) + "\n")
            # Git stops at a commit whose blobs the clone lacks. That one gets no id.
            done = len(re.findall(r"(?m)^[0-9a-f]{40}$", patches))
            known |= dict.fromkeys(batch[: max(done, 1)], "")
            rows = map(str.split, self.git("patch-id", "--stable", stdin=patches).splitlines())
            known |= {
                commit: patch for patch, commit in rows if done == len(batch) or commit != batch[done - 1]
            }
            pending = pending[max(done, 1) :]
        return {commit: known[commit] for commit in commits if known[commit]}

    def is_taken_out(self, commit: str, tip: str) -> bool:
        """The commit's patch applies to the tip once more, not in reverse, and its longest lines are nowhere."""
        patch = self.git("diff-tree", "-p", "--binary", commit).encode("latin-1")
        with tempfile.TemporaryDirectory() as folder:
            environment = self.environment | {"GIT_INDEX_FILE": f"{folder}/index"}
            subprocess.run(["git", "-C", self.clone, "read-tree", tip], env=environment, check=True)
            command = ["git", "-C", self.clone, "apply", "--cached", "--check", "-C2"]
            forward, backward = (
                subprocess.run([*command, *way], input=patch, capture_output=True, env=environment).returncode
                == 0
                for way in ([], ["--reverse"])
            )
        added = {
            line[1:].strip() for line in patch.decode("latin-1").split("\n") if re.match(r"\+(?!\+\+)", line)
        }
        longest = sorted(added, key=lambda line: (-len(line), line))[:3]
        return (
            forward
            and not backward
            and not any(line and self.git("grep", "-lFf", "-", tip, stdin=line) for line in longest)
        )

    def paths(self, commit: str) -> list[str]:
        return self.git("diff-tree", "-r", "-z", "--name-only", f"{commit}~", commit).split("\0")[:-1]

    def has_renamed_file(self, commit: str, tip: str) -> bool:
        renames = self.git("diff-tree", "-r", "-z", "-M", "--diff-filter=R", commit, tip).split("\0")
        return not set(self.paths(commit)).isdisjoint(renames[1::3])

    def line_counts(self, commit: str, tip: str) -> Iterator[list[Counter[str]]]:
        """Gives the lines of each file of the commit before it, after it, and at the tip."""
        for path in self.paths(commit):
            texts = (self.git("cat-file", "blob", f"{each}:{path}") for each in (f"{commit}~", commit, tip))
            yield [Counter(filter(None, text.split("\n"))) for text in texts]

    def is_put_back(self, commit: str, tip: str) -> bool:
        """The commit only replaces lines, and the tip has each old and new one as often as its parent had."""
        return all(
            before - after
            and after - before
            and all(now[line] == before[line] for line in (before - after) + (after - before))
            for before, after, now in self.line_counts(commit, tip)
        )

    def is_restored(self, commit: str, tip: str) -> bool:
        """Each of its files is still there, with the lines that it had before. A new one has none of its own left."""
        return all(
            before != after and (now == before if before else not now & after)
            for before, after, now in self.line_counts(commit, tip)
        ) and all(self.git("ls-tree", tip, "--", path) for path in self.paths(commit))

    def own_commits(self, tip: str) -> list[str]:
        line = self.git("rev-list", "--first-parent", tip).split()
        fork = next((commit for commit in line if commit in self.main_line), None)
        commits = self.git("rev-list", "--topo-order", "--reverse", f"{fork}..{tip}").split() if fork else []
        # A branch that merges upstream in has commits that are not its own.
        merged = [commit for commit in commits if commit in self.main_line]
        return (
            self.git("rev-list", "--topo-order", "--reverse", tip, f"^{merged[-1]}").split()
            if merged
            else commits
        )

    def backports(self, tip: str, own: list[str], most: int, seed: int) -> Iterator[Backport]:
        options = ("--no-walk=unsorted", "--stdin", "-z", "--no-merges", "--format=%H %ct %B")
        rows = [row.split(" ", 2) for row in self.git("log", *options, stdin="\n".join(own)).split("\0")[:-1]]
        messages, times = {commit: message for commit, _, message in rows}, [int(row[1]) for row in rows]
        span = (
            f"--since={min(times, default=0) - 90 * 86400}",
            f"--until={max(times, default=0) + 30 * 86400}",
        )
        theirs = self.patch_ids(self.git("rev-list", *span, self.upstream, f"^{tip}").split())
        by_patch, ours = {patch: commit for commit, patch in theirs.items()}, self.patch_ids(list(messages))
        lacked = self.upstreams.difference(self.git("rev-list", tip).split())
        found, seen = [], set()
        for commit, message in messages.items():
            named = lacked.intersection(re.findall(r"\(cherry picked from commit ([0-9a-f]{40})\)", message))
            # An empty pick is kept only because the branch had the change already.
            if commit not in ours and not self.git("diff-tree", commit):
                continue
            for source in sorted(named) or filter(None, [by_patch.get(ours.get(commit, ""))]):
                keys = {source, ours.get(commit, commit)}
                found.append((commit, source, seen.isdisjoint(keys)))
                seen |= keys
        for commit, source, is_first in random.Random(seed).sample(found, min(len(found), most)):
            has_patch = commit in ours and self.patch_ids([source]).get(source) == ours[commit]
            yield Backport(commit, source, has_patch, is_first, self.later(commit, source, tip, messages))

    def later(self, commit: str, source: str, tip: str, messages: dict[str, str]) -> str:
        others = list(messages)[list(messages).index(commit) + 1 :]
        patch, subject = self.patch_ids([commit]).get(commit), messages[commit].partition("\n")[0]
        names = commit[:8], source[:8], subject[:50], *re.findall(r"#\d+\b", subject)
        if self.is_put_back(commit, tip):
            return "reverted"
        if self.is_taken_out(commit, tip):
            return "disputed" if self.has_renamed_file(commit, tip) else "reverted"
        if self.is_restored(commit, tip):
            return "disputed"
        is_named = any(
            "revert" in messages[each].lower() and any(name in messages[each] for name in names)
            for each in others
        )
        return "disputed" if is_named or patch in self.patch_ids(others, "-R").values() else "kept"


def blanked(repository: IndexedRepository, own: list[str]) -> dict[str, str]:
    """Writes the commits again with no message and no authorship."""
    store, copies = repository.store, {}
    for commit in map(store.commit, own):
        nobody = Signature("Nobody <nobody@example.com>", commit.committer.time)
        parents = [copies.get(parent, parent) for parent in commit.parents]
        copies[commit.oid] = store.write_commit(commit.tree, parents, nobody, nobody, "")
    return copies


def judge(status: str, moment: str, backport: Backport, is_blanked: bool) -> str:
    if status == "unknown":
        return "unknown"
    if moment == "before" or (moment == "tip" and backport.later == "reverted"):
        return "wrong" if status == "present" else "right"
    if status == "present" or (moment == "tip" and backport.later == "disputed" and status == "reverted"):
        return "right"
    # With neither a name nor the patch, nothing ties the commit to its source.
    return "missed" if is_blanked and not backport.has_its_patch else "wrong"


def measure(clone: Path, upstream: str, glob: str, options: argparse.Namespace) -> Counter[str]:
    labeller, tally = Labeller(clone, upstream), Counter()
    listing = (
        "--sort=-committerdate",
        f"--count={options.branches}",
        "--format=%(refname:short) %(objectname)",
    )
    branches = labeller.git("for-each-ref", *listing, f"refs/heads/{glob}").splitlines()
    manifest = parse_manifest(
        f"schema: 1\nrepo: {clone}\nupstream-branch: {upstream}\nbranch: any\n", Path("any.yaml")
    )
    with open_workspace(manifest, Access(offline=True)) as workspace:
        repository = workspace.repository
        for name, tip in map(str.split, branches):
            own = labeller.own_commits(tip)
            copies = blanked(repository, own)
            for backport in labeller.backports(tip, own, options.most, options.seed) if own else ():
                tally["backports"] += 1
                before = repository.store.commit(backport.commit).parents[0]
                moments = {"before": before, "after": backport.commit, "tip": tip}
                for moment, commit in list(moments.items())[not backport.is_first :]:
                    for is_blanked in (False, True):
                        branch = Branch(repository, copies.get(commit, commit) if is_blanked else commit)
                        verdict = presence_of_all(branch, [Change(backport.source)])
                        tally[result := judge(verdict.status, moment, backport, is_blanked)] += 1
                        tally["unknown with its patch"] += result == "unknown" and backport.has_its_patch
                        if result == "wrong" or (result != "right" and options.verbose):
                            question = f"{backport.source[:10]} as {backport.commit[:10]}, {moment}"
                            kind = " with its patch" * backport.has_its_patch + ", blanked" * is_blanked
                            print(
                                f"  {result}: {name} {question}{kind}: {verdict.status}: {verdict.evidence}",
                                flush=True,
                            )
    return tally


def report(title: str, tally: Counter[str]) -> float:
    verdicts = sum(tally[result] for result in RESULTS)
    share, counts = tally["unknown"] / verdicts, ", ".join(f"{tally[result]} {result}" for result in RESULTS)
    print(f"{title}: {tally['backports']} backports, {verdicts} verdicts: {counts} ({share:.1%})")
    print(f"  of the unknown, {tally['unknown with its patch']} have the source's very patch", flush=True)
    return share


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", metavar="CLONE:UPSTREAM_BRANCH:RELEASE_GLOB")
    parser.add_argument("--branches", type=int, default=8, help="how many of the newest branches to take")
    parser.add_argument("--most", type=int, default=60, help="how many backports to draw from each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list what is unknown or missed, too")
    options, total = parser.parse_args(), Counter()
    for clone, upstream, glob in (each.rsplit(":", 2) for each in options.clones):
        with tempfile.TemporaryDirectory(prefix="relbranch-truth-") as cache:
            os.environ["XDG_CACHE_HOME"] = cache
            tally = measure(Path(clone).absolute(), upstream, glob, options)
        if not tally:
            sys.exit(f"{clone} has no backports from {upstream} on {glob}: check the three names")
        report(clone, tally)
        total += tally
    unknown = report("In all", total)
    return int(bool(total["wrong"]) or unknown > MOST_UNKNOWN)


if __name__ == "__main__":
    sys.exit(main())
