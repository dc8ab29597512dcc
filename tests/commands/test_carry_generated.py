"""Forks are generated, carried and built. Git then says whether each line of the old release stands exactly once.

CARRY_SEEDS=2000 runs that many histories.
"""

import itertools
import os
import random

import pytest

from tests.support.clones import Project
from tests.support.landing import revert
from tests.support.repos import numbered

FILES = "abc"
SLOTS = range(4, 100, 5)
# In 1279, a sync through a pull request brings a change a second time before the fork reverts it.
SEEDS = sorted({*range(int(os.environ.get("CARRY_SEEDS", 8))), 1279})
FORK_AUTHOR = "Fork Author <fork@example.com>"


class Fork:
    """Each edit adds a marked line, or rewrites a line, at a place of its own. So nothing conflicts."""

    def __init__(self, project, chance):
        self.repo, self.chance, self.numbers = project.repo, chance, itertools.count(1)
        self.slots = chance.sample([(name, at) for name in FILES for at in SLOTS], len(FILES) * len(SLOTS))
        self.upstream = {}
        """The lines of each commit of main that the release has yet to take."""
        self.backports, self.own, self.reverted, self.story = {}, {}, set(), []
        self.bases = [project.base]

    def edit(self):
        name, at = self.slots.pop()
        mark, path = f"marked {name}{at} {self.chance.randbytes(4).hex()}", self.repo.path / name
        kept = f"line {at}\n" * self.chance.randrange(2)
        path.write_text(path.read_text().replace(f"line {at}\n", f"{kept}{mark}\n"))
        return mark

    def land(self):
        self.repo.switch("main")
        marks = [self.edit() for _ in range(self.chance.randint(1, 2))]
        number = next(self.numbers)
        self.bases.append(self.repo.commit(f"Upstream's change {number} (#{number})"))
        self.upstream[self.bases[-1]] = marks

    def write_own(self):
        marks = [self.edit()]
        self.own[self.repo.commit(f"Our change {next(self.numbers)}", author=FORK_AUTHOR)] = marks

    def pick(self, is_extended=False):
        if not self.upstream:
            return self.write_own()
        source = self.chance.choice(list(self.upstream))
        marks = self.upstream.pop(source)
        self.repo.pick(*["-x"] * self.chance.randrange(2), source)
        if is_extended:
            if self.chance.randrange(2):
                self.edit()
            else:
                path = self.repo.path / marks[0].split()[1][0]
                extra = f"marked beside {self.chance.randbytes(4).hex()}"
                path.write_text(path.read_text().replace(f"{marks[0]}\n", f"{marks[0]}\n{extra}\n"))
            self.repo.git("commit", "-qa", "--amend", "--no-edit")
        else:
            self.backports[self.repo.rev("HEAD")] = marks
        return None

    def extend(self):
        self.pick(is_extended=True)

    def take_back(self):
        commits = self.chance.choice([self.backports, self.own])
        if commits:
            commit = self.chance.choice(list(commits))
            revert(self.repo, commit)
            self.reverted.update(commits.pop(commit))

    def send_upstream(self):
        if self.own:
            commit = self.chance.choice(list(self.own))
            self.repo.switch("main")
            self.bases.append(self.repo.pick(*["-x"] * self.chance.randrange(2), commit))
            self.backports[commit] = self.own.pop(commit)

    def topic(self):
        self.repo.switch("topic", "release")
        for _ in range(self.chance.randint(2, 3)):
            self.chance.choice([self.pick, self.pick, self.write_own, self.extend])()
        self.repo.switch("release")
        return next(self.numbers)

    def merge(self):
        self.repo.git(
            "merge", "-q", "--no-ff", "-m", f"Merge pull request #{self.topic()} from us/topic", "topic"
        )

    def squash(self):
        number = self.topic()
        listing = self.chance.choice(["* %B", "* %s", ""])
        items = listing and self.repo.git("log", "--reverse", f"--format={listing}", "release..topic")
        if self.chance.randrange(2):
            self.repo.set_ref(f"refs/pull/{number}/head", "topic")
        self.repo.git("merge", "-q", "--squash", "topic")
        self.repo.git("commit", "-qm", f"Fixes for the release (#{number})\n\n{items}")

    def sync(self):
        is_a_pull = self.chance.randrange(2)
        self.repo.switch("sync" if is_a_pull else "release", "release")
        if self.repo.run("merge", "-q", "--no-ff", "-m", "Merge upstream", "main").returncode:
            self.repo.git("merge", "--abort")
            return
        self.upstream = {}
        self.repo.switch("release")
        if is_a_pull:
            self.repo.git(
                "merge",
                "-q",
                "--no-ff",
                "-m",
                f"Merge pull request #{next(self.numbers)} from us/sync",
                "sync",
            )

    def grow(self):
        actions = [self.land, self.write_own, self.pick, self.extend, self.take_back, self.send_upstream]
        actions += [self.merge, self.squash, self.squash, self.sync]
        for action in [self.land, self.land, self.write_own, *self.chance.choices(actions, k=7), self.land]:
            self.story.append(action.__name__)
            self.repo.switch("release")
            action()
        self.repo.switch("main")


def marks_in(repo, revision):
    found = repo.run("grep", "-h", "^marked", revision).stdout.decode()
    return sorted(found.splitlines())


@pytest.mark.parametrize("seed", SEEDS)
def test_no_line_of_a_fork_is_lost_or_doubled(tmp_path, cli, seed):
    project, chance = Project(tmp_path, cli, dict.fromkeys(FILES, numbered(100))), random.Random(seed)
    fork, manifest = Fork(project, chance), tmp_path / "next.yaml"
    fork.grow()
    onto = chance.choice(fork.bases[-4:])
    old, new = (set(marks_in(project.repo, each)) for each in ("release", onto))

    carried = project.run("carry", manifest, "--from", f"{project.base}..release", "--onto", onto, code=None)

    built = project.json("build", manifest)
    assert marks_in(project.clone, built["head"]) == sorted(old | (new - fork.reverted)), (
        fork.story,
        carried.text,
    )
