"""The lines that a change adds and removes, for telling how much of it stands somewhere else.

Whitespace counts, since indentation can carry meaning. Position does not, so likeness here is never proof.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from relbranch.errors import MissingObject
from relbranch.history.spots import Spot, find_spots
from relbranch.repo.diffs import is_binary
from relbranch.repo.objects import Item
from relbranch.repo.store import Store
from relbranch.repo.trees import Changes, changes_between

Lines = Counter[bytes]

MOSTLY = 0.5
"""The share of its lines from which one change is taken for a form of another."""
NEARLY_ALL = 0.9

_FEW_LINES = 8
_SHORT_BYTES = 600
_ANCHOR_BYTES = 100


class FileFootprint:
    def __init__(self, old: bytes, new: bytes) -> None:
        removed, added = (
            Counter(filter(bytes.strip, b"".join(pieces).split(b"\n"))) for pieces in unshared(old, new)
        )
        unequal = {line: added[line] - removed[line] for line, _ in added.items() ^ removed.items()}
        self.gained: Lines = Counter({line: count for line, count in unequal.items() if count > 0})
        self.lost: Lines = Counter({line: -count for line, count in unequal.items() if count < 0})
        self.new = frozenset(self.gained) - _among(self.gained, old)
        """Gained lines that stood nowhere in the file before. Only these tell one version from the other."""
        self.gone = frozenset(self.lost) - _among(self.lost, new)
        """Lost lines that stand nowhere in the file after."""


@dataclass(frozen=True)
class Footprint:
    gained: Lines
    lost: Lines

    @property
    def size(self) -> int:
        return self.gained.total() + self.lost.total()

    @property
    def inverse(self) -> Footprint:
        return Footprint(self.lost, self.gained)

    def share_in(self, other: Footprint) -> float:
        """How much of this change the other makes too, from 0 to 1. One that only reorders lines has no measure."""
        if not self.size:
            return float(not other.size)
        return ((self.gained & other.gained).total() + (self.lost & other.lost).total()) / self.size


class Footprints:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.changes = functools.lru_cache(1024)(self._changes)
        self.text = functools.lru_cache(64)(self._text)
        self.of_file = functools.lru_cache(2048)(self._of_file)
        self.lacking = functools.lru_cache(8192)(self._lacking)
        self.spots = functools.lru_cache(2048)(self._spots)
        self.unmade = functools.lru_cache(8192)(self._unmade)
        self.unreadable: set[Item | None] = set()
        """Files whose content no copy has. They are compared by id."""

    def of(self, old: str, new: str, paths: Iterable[str] | None = None) -> Footprint:
        """Between two trees, in all files or in some."""
        changes = self.changes(old, new)
        chosen = list(
            changes.values() if paths is None else (changes[path] for path in paths if path in changes)
        )
        self.store.prefetch(item.oid for pair in chosen for item in pair if item and item.is_file)
        total = Footprint(Counter(), Counter())
        for before, after in chosen:
            file = self.of_file(before, after)
            total.gained.update(file.gained)
            total.lost.update(file.lost)
        return total

    def near(self, old: str, new: str, paths: Iterable[str]) -> Footprint:
        """In those files, or in their namesakes where they have moved."""
        changes = self.changes(old, new)
        wanted = set(paths)
        moved = {path.rpartition("/")[2] for path in wanted if path not in changes}
        return self.of(
            old, new, (path for path in changes if path in wanted or path.rpartition("/")[2] in moved)
        )

    def _changes(self, old: str, new: str) -> Changes:
        return changes_between(self.store, old, new)

    def _text(self, item: Item | None) -> bytes:
        """A file's lines between newlines. The mode, and the id of what has no lines, count as a line each."""
        if item is None:
            return b"\n"
        try:
            data = self.store.blob(item.oid) if item.is_file else b"\0"
        except MissingObject:
            self.unreadable.add(item)
            data = b"\0"
        return b"\n\0%s\n%s\n" % (item.mode.encode(), b"\0" + item.oid.encode() if is_binary(data) else data)

    def _of_file(self, before: Item | None, after: Item | None) -> FileFootprint:
        return FileFootprint(self.text(before), self.text(after))

    def _lacking(self, file: FileFootprint, item: Item | None) -> tuple[frozenset[bytes], frozenset[bytes]]:
        """The new lines that a version of the file lacks, and the gone ones that it has."""
        text = self.text(item)
        return file.new - _among(file.new, text), _among(file.gone, text)

    def _spots(self, before: Item | None, after: Item | None) -> list[Spot]:
        return find_spots(self._framed(before), self._framed(after))

    def _unmade(self, before: Item | None, after: Item | None, item: Item | None) -> list[Spot]:
        """The places where a version of the file reads as it did before the change."""
        if item == after:
            return []
        text = self._framed(item)
        return [spot for spot in self.spots(before, after) if spot.is_unmade_in(text)]

    def _framed(self, item: Item | None) -> bytes:
        """Gives a file's two ends a context."""
        return b"\n\0start%s\0end\n" % self.text(item)


def _among(lines: Collection[bytes], text: bytes) -> frozenset[bytes]:
    if len(lines) > _FEW_LINES:
        return frozenset(lines).intersection(text.split(b"\n"))
    return frozenset(line for line in lines if b"\n%s\n" % line in text)


def unshared(old: bytes, new: bytes) -> tuple[list[bytes], list[bytes]]:
    """What is left of two texts, in whole lines, once long runs that both have are struck out.

    Counting a large file's lines is the dearest thing that a pick does, and a typical change touches few of them.
    Any run may be struck out, since equal lines cancel wherever they stand.
    """
    left: tuple[list[bytes], list[bytes]] = ([], [])
    pending = [(old, new)]
    while pending:
        one, other = pending.pop()
        if one == other:
            continue
        start = one.find(b"\n", len(one) // 2) if min(len(one), len(other)) > _SHORT_BYTES else -1
        anchor = one[start : one.find(b"\n", start + _ANCHOR_BYTES) + 1] if start >= 0 else b""
        if anchor and (match := other.find(anchor)) >= 0:
            pending += [(one[: start + 1], other[: match + 1]), (one[start + 1 :], other[match + 1 :])]
        else:
            left[0].append(one)
            left[1].append(other)
    return left
