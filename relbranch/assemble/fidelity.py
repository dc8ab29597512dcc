"""How a built commit compares with its source."""

from __future__ import annotations

import difflib

from relbranch.assemble.result import Fidelity, Pick
from relbranch.history.changes import Change
from relbranch.history.footprints import FileFootprint
from relbranch.history.history import History
from relbranch.repo.diffs import bare_patch
from relbranch.repo.objects import Item
from relbranch.repo.store import Store

IDENTICAL: tuple[Fidelity, tuple[str, ...]] = ("identical", ())

_TELLING_LINE_BYTES = 8

_Step = tuple[Item | None, Item | None]


def compare(
    history: History, change: Change, onto: str, tree: str, *, is_clean: bool
) -> tuple[Fidelity, tuple[str, ...]]:
    """The fidelity, and a warning for each file that now has the change twice. `onto` is the tree before."""
    footprints = history.footprints
    wanted, made = history.files(change), footprints.changes(onto, tree)
    differing = [
        path
        for path in sorted({*wanted, *made})
        if wanted.get(path) != made.get(path)
        and not (is_clean and _took_all(history, wanted.get(path), made.get(path)))
    ]
    source, result = footprints.of(*history.trees(change), differing), footprints.of(onto, tree, differing)
    doubled = tuple(
        f"{path} already has lines that this adds: the change may now be there twice"
        for path in differing
        if path in wanted
        and path in made
        and _doubles(footprints.of_file(*wanted[path]), footprints.of_file(*made[path]))
    )
    if source == result and len(wanted) == len(made):
        return "identical", doubled
    has_other_lines = result.gained - source.gained or result.lost - source.lost
    return "adapted" if has_other_lines else "partial", doubled


def grows_alike(store: Store, wanted: _Step | None, made: _Step | None) -> bool:
    """Both edit a file in place, and add as many bytes."""
    items = [item for item in (*(wanted or ()), *(made or ())) if item and item.is_file]
    if len(items) < 4 or len({item.mode for item in items}) > 1:
        return False
    old, new, ours, merged = (store.size(item.oid) for item in items)
    return new - old == merged - ours


def _took_all(history: History, wanted: _Step | None, made: _Step | None) -> bool:
    """A clean merge leaves out only what the file had. Ruling that out spares reading what it gave."""
    if not (wanted and made and grows_alike(history.store, wanted, made)):
        return False
    file = history.footprints.of_file(*wanted)
    return history.footprints.lacking(file, made[0]) == (file.new, file.gone)


def _doubles(wanted: FileFootprint, made: FileFootprint) -> bool:
    """Most lines that were new to the source's file stood in ours already, and it gains them again."""
    telling = {line for line in wanted.new if len(line.strip()) >= _TELLING_LINE_BYTES}
    return len((telling & made.gained.keys()) - made.new) * 2 > len(telling)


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
