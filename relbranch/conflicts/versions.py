"""Tells whether the pick's change of a version number is meant for the version that the branch has."""

from __future__ import annotations

import re

from relbranch.diff.lines import shared_start

_VERSION = re.compile(rb"(?<![0-9.])[0-9]{1,9}(?:\.[0-9]{1,9})+(?:-[0-9]{1,9}(?=-g))?")


def is_for_other_series(ours: bytes, base: bytes, theirs: bytes) -> bool:
    """A step from 6.15.2 to 6.15.3 is not for a branch at 6.12.33."""
    sides = [
        [re.findall(rb"[0-9]+", each) for each in _VERSION.findall(side)] for side in (ours, base, theirs)
    ]
    if len(set(map(len, sides))) != 1:
        return False
    for our, old, their in zip(*sides, strict=True):
        series = shared_start(old, tuple(their))
        if old != their and our[:series] != old[:series]:
            return True
    return False
