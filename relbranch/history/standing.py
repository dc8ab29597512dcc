"""How much of a change's effect a tree shows."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from relbranch.history.changes import Change
from relbranch.history.history import History
from relbranch.history.spots import Spot
from relbranch.repo.trees import leaf_at

Spots = frozenset[tuple[str, Spot]]
"""Each with its file's path."""


@dataclass(frozen=True)
class Standing:
    """Counts of the lines that tell the change's two versions apart."""

    new: int
    missing_new: int
    gone: int
    lingering: int
    untouched: tuple[str, ...]
    """Files that show nothing of it."""

    @property
    def missing(self) -> int:
        return self.missing_new + self.lingering

    @property
    def share(self) -> float:
        return 1 - self.missing / (self.new + self.gone or 1)

    @property
    def has_new_lines(self) -> bool:
        """Something of it is left: a line that it added or, if it added none, the lack of one that it removed."""
        return self.missing_new < self.new if self.new else self.lingering < self.gone


def standing(history: History, change: Change, tree: str, excused: Collection[bytes] = ()) -> Standing:
    """An excused line counts as standing, wherever it is."""
    footprints = history.footprints
    new = missing_new = gone = lingering = 0
    untouched = []
    files = {
        path: (*sides, leaf_at(history.store, tree, path)) for path, sides in history.files(change).items()
    }
    history.store.prefetch(item.oid for items in files.values() for item in items if item and item.is_file)
    for path, (before, after, item) in files.items():
        file = footprints.of_file(before, after)
        absent, left = footprints.lacking(file, item)
        absent = absent.difference(excused) if excused else absent
        new, missing_new = new + len(file.new), missing_new + len(absent)
        gone, lingering = gone + len(file.gone), lingering + len(left)
        is_concerned = item is not None or before is None
        if is_concerned and (file.new or file.gone) and absent == file.new and left == file.gone:
            untouched.append(path)
    return Standing(new, missing_new, gone, lingering, tuple(untouched))


def unmade(history: History, change: Change, tree: str) -> Spots:
    """The places where a tree reads as it did before the change. Blank lines count if they are all it changes."""
    spots = frozenset(
        (path, spot)
        for path, (before, after) in history.files(change).items()
        for spot in history.footprints.unmade(before, after, leaf_at(history.store, tree, path))
    )
    if all(spot.size for _, spot in spots) or not history.footprint(change).size:
        return spots
    return frozenset((path, spot) for path, spot in spots if spot.size)


def share_of(history: History, change: Change, spots: Spots) -> float:
    """How much of the change is made in those places, from 0 to 1."""
    if not spots:
        return 0
    every = (spot for sides in history.files(change).values() for spot in history.footprints.spots(*sides))
    return sum(spot.size or 1 for _, spot in spots) / sum(spot.size or 1 for spot in every)
