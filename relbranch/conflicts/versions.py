"""Tells whether the pick's change of a version number is meant for the version that the branch has."""

from __future__ import annotations

import re

from relbranch.diff.lines import shared_start

Version = tuple[bytes, ...]

_VERSION = re.compile(rb"(?<![0-9.])[0-9]{1,9}(?:\.[0-9]{1,9})+(?:-[0-9]{1,9}(?=-g))?")


def versions_in(text: bytes) -> list[Version]:
    return [tuple(re.findall(rb"[0-9]+", each)) for each in _VERSION.findall(text)]


def steps_in_other_series(
    ours: bytes, base: bytes, theirs: bytes, *, may_catch_up: bool = False
) -> set[Version]:
    """Gives the pick's new versions that are not for the branch: 6.15.2 to 6.15.3 is not for one at 6.12.33.

    A branch that may catch up also takes a step within the very next series.
    """
    steps = set()
    for our, old, their in _side_by_side(ours, base, theirs):
        series = shared_start(old, their)
        if old == their or our[:series] == old[:series]:
            continue
        if not (may_catch_up and _is_next(our[:series], old[:series])):
            steps.add(their)
    return steps


def is_ahead(ours: bytes, base: bytes, theirs: bytes) -> bool:
    """Tells whether the branch has gone past each version that the pick raises, so that its line is a downgrade."""
    steps = [
        [tuple(map(int, each)) for each in row]
        for row in _side_by_side(ours, base, theirs)
        if row[1] != row[2]
    ]
    return bool(steps) and all(old < their < our for our, old, their in steps)


def _side_by_side(*texts: bytes) -> list[tuple[Version, ...]]:
    """Pairs the texts' versions in order, if each has as many."""
    sides = list(map(versions_in, texts))
    return list(zip(*sides, strict=True)) if len(set(map(len, sides))) == 1 else []


def _is_next(series: Version, other: Version) -> bool:
    return series[:-1] == other[:-1] and int(series[-1]) + 1 == int(other[-1])
