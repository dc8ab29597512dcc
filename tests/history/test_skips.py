"""The indexes of a file's versions save time, and never change a trace."""

import math
import random
from collections import Counter

import pytest

from relbranch import open_repository
from relbranch.history.changes import Change
from relbranch.history.presence import logs
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import PresenceCheck
from tests.support.repos import Repo


def busy_file(seed):
    """Gives a stream for fast-import. Both branches edit one file often, and the release copies and undoes edits."""
    chance, stream, made = random.Random(seed), [], []
    start = [f"name{n} = {n}" if n % 4 else "    pass" for n in range(24)]
    texts = {"main": list(start), "release": list(start)}

    def commit(branch, message):
        text = "\n".join(texts[branch]) + "\n"
        stream.append(f"commit refs/heads/{branch}\ncommitter A <a@b> {1_700_000_000 + len(stream)} +0000\n")
        stream.append(f"data {len(message)}\n{message}\nM 100644 inline f\ndata {len(text)}\n{text}\n")

    def new_edit(text):
        at = chance.randrange(1, len(text))
        fresh = (f"name{chance.randrange(30)} = {chance.randrange(99)}" for _ in range(2))
        new = chance.sample([*fresh, *text[-2:]], chance.randrange(3))
        return text[at - 1], text[at : at + chance.randrange(3)], new

    def apply(text, above, old, new):
        if above in text:
            at = text.index(above) + 1
            text[at : at + len(old)] = new

    commit("main", "Start")
    stream.append("reset refs/heads/release\nfrom refs/heads/main\n\n")
    for number in range(1, 41):
        apply(texts["main"], *(edit := new_edit(texts["main"])))
        commit("main", f"Edit {number} (#{number})")
        if chance.random() < 0.7:
            apply(texts["release"], *edit)
            made.append((number, edit))
            commit("release", chance.choice([f"Backport #{number}", "Work"]))
        if made and chance.random() < 0.3:
            undone, (above, old, new) = chance.choice(made)
            apply(texts["release"], *chance.choice([(above, new, old), new_edit(texts["release"])]))
            commit("release", chance.choice([f"Revert #{undone}", "Tidy"]))
    return "".join(stream).encode()


@pytest.mark.parametrize("seed", range(4))
def test_traces_are_the_same_with_and_without_indexes(tmp_path, monkeypatch, seed):
    repo = Repo.init(tmp_path / "lib.git", "--bare")
    repo.git("fast-import", "--quiet", stdin=busy_file(seed))
    commits = repo.git("rev-list", "--reverse", "release..main").split()
    found = []
    with open_repository(repo.path, offline=True) as opened:
        for scans in (0, math.inf):
            monkeypatch.setattr(logs, "SCANS_BEFORE_INDEXING", scans)
            branch = Branch(opened.working_copy.repository(), repo.rev("release"))
            found.append(
                [[each.trace for each in PresenceCheck(branch, Change(oid))._traced] for oid in commits]
            )

    assert found[0] == found[1]
    assert len(Counter(trace.outcome for traces in found[0] for trace in traces)) >= 3
