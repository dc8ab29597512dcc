"""Line deltas, against counting every line."""

import random
from collections import Counter

import pytest

from relbranch.diff.deltas import LineDelta
from tests.diff.test_lines import edited

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("kinds", [1, 5, 4000])
@pytest.mark.parametrize("width", [0, 30, 300])
def test_striking_out_shared_runs_leaves_the_same_difference(kinds, width):
    chance = random.Random(f"{kinds} {width}")
    for _ in range(60):
        numbers = [b"%d" % chance.randrange(kinds) for _ in range(chance.choice([0, 3, 600]))]
        old, new = (
            [b" " if line == b"3" else line + b"." * width for line in each]
            for each in (numbers, edited(chance, numbers, kinds))
        )
        delta = LineDelta.between(*(b"\n%s\n" % b"\n".join(text) for text in (old, new)))
        before, after = (Counter(filter(bytes.strip, text)) for text in (old, new))
        assert (dict(delta.added), dict(delta.removed)) == (after - before, before - after)
