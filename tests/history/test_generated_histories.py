"""Presence on seeded histories whose truth is known, because each line is an object that the test follows.

RELBRANCH_TEST_SEEDS=N runs more of them.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, field, replace

import pytest

from relbranch.git.remotes.project import Access
from relbranch.history.changes import Change
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.manifest.reader import parse_manifest
from relbranch.workspace import open_workspace
from tests.support.repos import Repo

SEEDS = range(int(os.environ.get("RELBRANCH_TEST_SEEDS", 12)))
FILES, BLOCKS, FIXES = 3, 4, 10
# Every block has the same body, so only its heading tells it from the others.
BODY = ["open(x);", "lock(x);", "log(x);", "use(x);", "unlock(x);", "close(x);"]
WORDS = ["check", "limit", "retry", "flush", "guard", "count", "trace", "clamp"]


@dataclass(frozen=True)
class Edit:
    """In one block, after or in place of one line of its body."""

    block: tuple[int, int]
    line: int
    kind: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class State:
    made: frozenset = frozenset()
    rewritten: frozenset = frozenset()
    restyled: frozenset = frozenset()
    """Lines of a body, by block and number, that have been edited apart from any fix."""
    copies: frozenset = frozenset()
    """Insertions that stand in the file's last block, which no fix is about."""

    def files(self):
        return {
            f"src/file{file}.c": "".join(self.block((file, number)) for number in range(BLOCKS + 1))
            for file in range(FILES)
        }

    def block(self, block):
        body = []
        for number, line in enumerate(BODY):
            here = [line.replace(");", ", flags);") if (block, number) in self.restyled else line]
            for edit in sorted(self.made | self.copies, key=repr):
                is_copy = edit in self.copies and block == (edit.block[0], BLOCKS)
                if edit.line == number and (is_copy or (edit in self.made and edit.block == block)):
                    new = [
                        each.replace(");", ", again);") if edit in self.rewritten else each
                        for each in edit.lines
                    ]
                    here = here + new if edit.kind == "insert" else new
            body += here
        return "".join([f"void function_{block[1]}(int x) {{\n", *(f"  {line}\n" for line in body), "}\n\n"])


@dataclass
class Line:
    """A branch, with the fixes that it has ever had whole."""

    name: str
    state: State
    tip: int
    had: set = field(default_factory=set)


class Generator:
    def __init__(self, seed):
        self.random, self.stream, self.marks = random.Random(seed), [], 0
        self.main = Line("main", State(), 0)
        self.commit(self.main, "Start", State())
        self.release = Line("release", State(), self.main.tip)
        self.fixes, self.landed, self.questions = [], [], []
        self.blocks = self.random.sample(
            [(file, number) for file in range(FILES) for number in range(BLOCKS)], FILES * BLOCKS
        )

    def commit(self, line, message, state, merged=None):
        self.marks += 1
        text = f"commit refs/heads/{line.name}\nmark :{self.marks}\n"
        text += f"committer A <a@b> {1_700_000_000 + self.marks} +0000\n"
        text += f"data {len(message)}\n{message}\n" + f"from :{line.tip}\n" * bool(line.tip)
        text += f"merge :{merged.tip}\n" if merged else ""
        self.stream.append(
            text
            + "".join(
                f"M 100644 inline {path}\ndata {len(data)}\n{data}\n" for path, data in state.files().items()
            )
        )
        line.tip, line.state = self.marks, state

    def land(self):
        if len(self.fixes) == FIXES or not self.blocks:
            return
        number = len(self.fixes) + 1
        fix = frozenset(
            self.edit(self.blocks.pop(), number)
            for _ in range(min(self.random.choice([1, 1, 2]), len(self.blocks)))
        )
        # The line that a fix replaces or deletes is as it was written, so that each branch can take the fix.
        if any(
            (edit.block, edit.line) in line.state.restyled
            for edit in fix
            for line in (self.main, self.release)
            if edit.kind != "insert"
        ):
            fix = frozenset(replace(edit, kind="insert", lines=edit.lines or ("return;",)) for edit in fix)
        self.commit(
            self.main,
            f"Fix number {number} (#{number})",
            replace(self.main.state, made=self.main.state.made | fix),
        )
        self.fixes.append(fix)
        self.landed.append(self.main.tip)

    def edit(self, block, number):
        kind = self.random.choice(["insert", "insert", "replace", "delete"])
        own = [f"{word}_{number}_{block[1]}(x);" for word in self.random.sample(WORDS, 2)]
        lines = self.random.choice([own[:1], own, [own[0], "return;"], ["return;"]])
        return Edit(block, self.random.randrange(len(BODY)), kind, () if kind == "delete" else tuple(lines))

    def pick(self, state):
        if not (lacking := [fix for fix in self.fixes if not fix <= state.made]):
            return state, ""
        fix = self.random.choice(lacking)
        number = self.fixes.index(fix) + 1
        # A part of a fix under the name of the whole.
        taken = fix if self.random.random() < 0.8 else {min(fix, key=repr)}
        return replace(state, made=state.made | taken), self.random.choice(
            [f"Fix number {number} (#{number}) (#99)", "Port"]
        )

    def remove(self, state):
        if not (standing := [fix for fix in self.fixes if fix & state.made]):
            return state, ""
        fix = self.random.choice(standing)
        gone = fix if self.random.random() < 0.7 else {min(fix, key=repr)}
        message = self.random.choice([f"Revert #{self.fixes.index(fix) + 1}", "Tidy"])
        return replace(state, made=state.made - gone, rewritten=state.rewritten - gone), message

    def restyle(self, state):
        edits = sorted((edit for fix in self.fixes for edit in fix), key=repr)
        if not edits:
            return state, ""
        near = self.random.choice(edits)
        spot = near.block, near.line + self.random.choice([-1, 0, 1])
        is_taken = any((edit.block, edit.line) == spot and edit.kind != "insert" for edit in edits)
        return state if is_taken else replace(state, restyled=state.restyled | {spot}), "Pass flags"

    def rewrite(self, state):
        edits = self.random.sample(sorted(state.made, key=repr), min(len(state.made), 1))
        return replace(state, rewritten=state.rewritten | set(edits)), "Go further"

    def copy(self, state):
        insertions = sorted((edit for fix in self.fixes for edit in fix if edit.kind == "insert"), key=repr)
        return replace(
            state, copies=frozenset(self.random.sample(insertions, min(len(insertions), 1)))
        ), "Elsewhere too"

    def work_on_release(self):
        """Several actions in one commit are a squash."""
        state, messages = self.release.state, []
        for _ in range(self.random.choice([1, 1, 1, 2, 3])):
            action = self.random.choice(
                [self.pick, self.pick, self.pick, self.remove, self.restyle, self.rewrite, self.copy]
            )
            state, message = action(state)
            messages.append(message)
        self.commit(self.release, "\n\n".join(filter(None, messages)) or "Nothing", state)

    def merge_main_in(self):
        """The resolution can lose a fix, which is an ancestor all the same."""
        ours, theirs = self.release.state, self.main.state
        lost = self.random.sample(self.fixes, min(len(self.fixes), self.random.randrange(2)))
        made = ours.made | theirs.made.difference(*lost)
        self.commit(
            self.release,
            "Merge main",
            replace(ours, made=made, restyled=ours.restyled | theirs.restyled),
            self.main,
        )

    def run(self):
        for _ in range(45):
            chance = self.random.random()
            if chance < 0.25:
                self.land()
            elif chance < 0.33:
                self.commit(self.main, "Pass flags", self.restyle(self.main.state)[0])
            elif chance < 0.37:
                self.commit(self.main, "Merge branch 'release'", self.main.state, self.release)
            else:
                self.merge_main_in() if chance < 0.40 else self.work_on_release()
                state = self.release.state
                self.release.had |= {fix for fix in self.fixes if fix & state.made}
                self.questions += [
                    (
                        landed,
                        self.release.tip,
                        fix <= state.made,
                        fix in self.release.had,
                        bool(fix & state.rewritten),
                    )
                    for fix, landed in zip(self.fixes, self.landed, strict=True)
                ]
        return self


@pytest.mark.parametrize("seed", SEEDS)
def test_no_verdict_is_wrong(tmp_path, seed):
    generated, repo = Generator(seed).run(), Repo.init(tmp_path / "lib.git", "--bare")
    repo.git(
        "fast-import", "--quiet", f"--export-marks={tmp_path}/marks", stdin="".join(generated.stream).encode()
    )
    ids = {int(mark[1:]): oid for mark, oid in map(str.split, (tmp_path / "marks").read_text().splitlines())}
    manifest = parse_manifest(
        f"schema: 1\nrepo: {repo}\nupstream-branch: main\nbranch: release\n", tmp_path / "m.yaml"
    )
    statuses = Counter()

    with open_workspace(manifest, Access(offline=True)) as workspace:
        for fix, tip, has_it, had_some, is_rewritten in generated.questions:
            verdict = presence_of_all(Branch(workspace.repository, ids[tip]), [Change(ids[fix])])
            right = {"present"} if has_it else {"absent", "reverted"} if had_some else {"absent"}
            # A fix that arrives already rewritten, under no name, cannot be told from another edit.
            right |= {"absent"} if is_rewritten else set()
            assert verdict.status in {*right, "unknown"}, f"{ids[fix]} at {ids[tip]} in {repo}: {verdict}"
            statuses[verdict.status] += 1

    assert statuses["unknown"] < statuses.total() / 2
