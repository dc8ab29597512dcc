"""How a built commit compares with its source."""

from __future__ import annotations

import difflib

from relbranch.assemble.result import Fidelity, Pick
from relbranch.history.changes import Change
from relbranch.history.history import History
from relbranch.repo.diffs import bare_patch
from relbranch.repo.store import Store

_TELLING_LINE_BYTES = 8


def compare(history: History, change: Change, onto: str, tree: str) -> tuple[Fidelity, tuple[str, ...]]:
    """The fidelity, and a warning for each file that now has the change twice. `onto` is the tree before."""
    footprints = history.footprints
    wanted, made = history.files(change), footprints.changes(onto, tree)
    differing = [path for path in sorted({*wanted, *made}) if wanted.get(path) != made.get(path)]
    if not differing:
        return "identical", ()
    source, result = footprints.of(*history.trees(change), differing), footprints.of(onto, tree, differing)
    doubled = []
    for path in differing:
        if path in wanted and path in made:
            # Lines that were new to the source's file, that ours had before the pick, and that it gains again.
            new = {
                line
                for line in footprints.of_file(*wanted[path]).new
                if len(line.strip()) >= _TELLING_LINE_BYTES
            }
            file = footprints.of_file(*made[path])
            again = (new & file.gained.keys()) - file.new
            if len(again) * 2 > len(new):
                doubled.append(f"{path} already has lines that this adds: the change may now be there twice")
    if source == result and len(wanted) == len(made):
        return "identical", tuple(doubled)
    return "adapted" if result.gained - source.gained or result.lost - source.lost else "partial", tuple(
        doubled
    )


def difference(
    store: Store, one: list[tuple[str, str]], other: list[tuple[str, str]], labels: tuple[str, str]
) -> list[str]:
    """A diff of two diffs, each given as pairs of trees. Context is left out, since it differs on every branch."""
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


def difference_from_source(store: Store, pick: Pick) -> list[str]:
    start = pick.change.since or store.commit(pick.change.commit).parent
    source = store.tree_of(start), store.tree_of(pick.change.commit)
    return difference(
        store, [source], [(store.tree_of(pick.onto), store.tree_of(pick.commit))], ("source", "built")
    )
