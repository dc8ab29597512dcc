"""The line differ, and the cheap signs that spare an alignment."""

import random

import pytest

from relbranch.diff.edits import Edit
from relbranch.diff.hunks import Diff, Text
from relbranch.diff.lines import edits_between

pytestmark = pytest.mark.quick


def edited(chance, lines, kinds):
    lines = list(lines)
    for _ in range(chance.randrange(5)):
        start = chance.randrange(len(lines) + 1)
        taken = lines[start : start + chance.randrange(6)]
        lines[start : start + len(taken)] = [
            b"%d" % chance.randrange(kinds) for _ in range(chance.randrange(3))
        ]
        at = chance.randrange(len(lines) + 1)
        lines[at:at] = taken * (chance.random() < 0.4)
    return lines


@pytest.mark.parametrize("kinds", [3, 40, 4000])
def test_the_edits_turn_one_text_into_the_other(kinds):
    chance = random.Random(kinds)
    for _ in range(200):
        old = [b"%d" % chance.randrange(kinds) for _ in range(chance.choice([0, 5, 120]))]
        new, rebuilt = edited(chance, old, kinds), list(old)
        edits = edits_between(old, new)
        for edit in reversed(edits):
            rebuilt[edit.start : edit.end] = new[edit.new_start : edit.new_end]
        assert rebuilt == new
        wanted = [edit for edit in edits[::2] if edit.end > edit.start]
        assert (
            set(wanted) <= set(edits_between(old, new, around=[edit.start for edit in wanted])) <= set(edits)
        )


def test_of_two_blocks_that_swap_the_longer_stays():
    assert edits_between(b"a b c d e".split(), b"d e a b c".split()) == [Edit(0, 0, 0, 2), Edit(3, 5, 5, 5)]


def test_a_text_finds_a_passage_whose_lines_all_recur():
    text = Text(b"a b a b b a".split())
    assert text.has((b"b", b"b", b"a")) and not text.has((b"a", b"a"))


def test_a_hunk_is_placed_among_lines_that_drifted():
    old, new, other = (Text(each.split()) for each in (b"a b c d e", b"a b X d e", b"z a X d q e"))
    (hunk,) = Diff(old, new).hunks
    assert hunk.is_applied_in(other) and not hunk.is_applied_in(Text(b"X a b c d e".split()))
