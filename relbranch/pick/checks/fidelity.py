"""How a built commit compares with its source."""

from __future__ import annotations

import difflib
from typing import Literal

from relbranch.git.store.diffs import bare_patch
from relbranch.git.store.store import Store
from relbranch.pick.checks.model import TriedPick

Fidelity = Literal["identical", "adapted", "partial"]


def fidelity_of(pick: TriedPick) -> Fidelity:
    repository, wanted, made = pick.branch.repository, pick.wanted, pick.made
    differing = [path for path in sorted({*wanted, *made}) if wanted.get(path) != made.get(path)]
    source = repository.contents.delta(*repository.trees(pick.change), differing)
    result = repository.contents.delta(pick.branch.tree, pick.tree, differing)
    if source == result and len(wanted) == len(made):
        return "identical"
    has_other_lines = result.added - source.added or result.removed - source.removed
    return "adapted" if has_other_lines else "partial"


def difference(
    store: Store, one: list[tuple[str, str]], other: list[tuple[str, str]], labels: tuple[str, str]
) -> list[str]:
    """Gives a diff of two diffs, each given as pairs of trees. Context, which differs by branch, is left out."""
    first, second = [
        [
            line
            for trees in side
            for line in bare_patch(store, *trees)
            if line.startswith(("+", "-", "Binary", "new ", "old "))
        ]
        for side in (one, other)
    ]
    return list(difflib.unified_diff(first, second, *labels, lineterm=""))
