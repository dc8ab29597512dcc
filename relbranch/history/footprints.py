"""The lines that a change adds and removes, for telling how much of it stands somewhere else.

Whitespace counts, since indentation can carry meaning. Position does not, so likeness here is never proof.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from relbranch.errors import MissingObject
from relbranch.repo.diffs import is_binary
from relbranch.repo.objects import Item
from relbranch.repo.store import Store
from relbranch.repo.trees import Changes, changes_between

Lines = Counter[bytes]


@dataclass(frozen=True, eq=False)
class FileFootprint:
    gained: Lines
    lost: Lines
    new: frozenset[bytes]
    """Gained lines that stood nowhere in the file before. Only these tell one version from the other."""
    gone: frozenset[bytes]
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
        self.lines = functools.lru_cache(64)(self._lines)
        self.of_file = functools.lru_cache(2048)(self._of_file)
        self.lacking = functools.lru_cache(8192)(self._lacking)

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

    def _lines(self, item: Item | None) -> Lines:
        """A file's lines that are not blank. What has no lines, and the mode, count as one each."""
        if item is None:
            return Counter()
        try:
            data = self.store.blob(item.oid) if item.is_file else b"\0"
        except MissingObject:
            data = b"\0"
        lines = Counter(
            [b"\0" + item.oid.encode()] if is_binary(data) else filter(bytes.strip, data.split(b"\n"))
        )
        lines[b"\0" + item.mode.encode()] = 1
        return lines

    def _of_file(self, before: Item | None, after: Item | None) -> FileFootprint:
        old, new = self.lines(before), self.lines(after)
        differences = {line: new[line] - old[line] for line, _ in old.items() ^ new.items()}
        gained = Counter({line: count for line, count in differences.items() if count > 0})
        lost = Counter({line: -count for line, count in differences.items() if count < 0})
        return FileFootprint(
            gained,
            lost,
            frozenset(line for line in gained if line not in old),
            frozenset(line for line in lost if line not in new),
        )

    def _lacking(self, file: FileFootprint, item: Item | None) -> tuple[frozenset[bytes], frozenset[bytes]]:
        """The new lines that a version of the file lacks, and the gone ones that it has."""
        lines = self.lines(item)
        return file.new.difference(lines), frozenset(line for line in file.gone if line in lines)
