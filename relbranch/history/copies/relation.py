"""The one answer to "is this change that one?", with the hunks that are left over on each side."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from relbranch.diff.deltas import LineDelta
from relbranch.history.changes import Change
from relbranch.history.copies.claims import claim, unclaimed
from relbranch.history.copies.files import FileChange, LeftOver, all_of, file_changes
from relbranch.history.copies.thresholds import MOSTLY
from relbranch.history.repository import IndexedRepository

Kind = Literal["same", "contains", "adapted", "unrelated"]


@dataclass(frozen=True)
class _Comparison:
    left_over: list[LeftOver]
    other_left_over: list[LeftOver]
    is_reworded: bool
    shared_size: int


class Relation:
    """Compares a change with another. Shares only count lines, and are cheap. The rest pairs lines at their places."""

    def __init__(self, repository: IndexedRepository, change: Change, other: Change) -> None:
        self._repository, self.change, self.other = repository, change, other

    @functools.cached_property
    def share(self) -> float:
        """How much of the change the other makes too, from 0 to 1."""
        return self._repository.delta(self.change).share_in(self._near(self.other, self.change))

    @functools.cached_property
    def undone_share(self) -> float:
        """How much of the change the other takes back."""
        return self._repository.delta(self.change).inverse.share_in(self._near(self.other, self.change))

    @property
    def resembles(self) -> bool:
        """The other makes at least half of the change's lines. That is a hint, and no proof."""
        return self.share >= MOSTLY

    @functools.cached_property
    def left_over(self) -> list[LeftOver]:
        """The hunks of the change that the other does not make, as they are or in other words."""
        return [each for file in self._compared for each in file.left_over]

    @functools.cached_property
    def other_left_over(self) -> list[LeftOver]:
        paired = {their.path for _, their in self._pairs if their}
        unpaired = (all_of(file) for path, file in self._their_files.items() if path not in paired)
        return list(chain(*(file.other_left_over for file in self._compared), *unpaired))

    @property
    def shares_a_line(self) -> bool:
        return any(their and _compare(file, their).shared_size for file, their in self._pairs)

    @property
    def kind(self) -> Kind:
        """With `contains`, one has all of the other, and what is left over says which."""
        is_reworded = any(file.is_reworded for file in self._compared)
        shared_size = sum(file.shared_size for file in self._compared)
        sides = self.left_over, self.other_left_over
        if not is_reworded and not any(sides):
            return "same"
        if not is_reworded and not all(sides) and shared_size:
            return "contains"
        least = min(sum(each.size for each in side) for side in sides)
        return "adapted" if shared_size and shared_size >= (shared_size + least) * MOSTLY else "unrelated"

    def _near(self, change: Change, to: Change) -> LineDelta:
        """Leaves out the files that the two cannot have in common, which in a large commit are most."""
        repository = self._repository
        start, theirs = repository.start_of(change), repository.files(change)
        was_renamed = any(
            old and path not in theirs and not repository.entry_at(start, path)
            for path, (old, _) in repository.files(to).items()
        )
        if was_renamed:
            return repository.delta(change)
        return repository.contents.delta_near(*repository.trees(change), repository.files(to))

    @functools.cached_property
    def _their_files(self) -> dict[str, FileChange]:
        return file_changes(self._repository, self.other)

    @functools.cached_property
    def _pairs(self) -> list[tuple[FileChange, FileChange | None]]:
        """Gives each file of the change with the same file of the other."""
        ours, theirs, pairs = file_changes(self._repository, self.change), dict(self._their_files), []
        for file in ours.values():
            their = self._counterpart(file, ours, theirs)
            pairs.append((file, theirs.pop(their.path) if their else None))
        return pairs

    @functools.cached_property
    def _compared(self) -> list[_Comparison]:
        return [
            _compare(file, their) if their else _Comparison(list(all_of(file)), [], False, 0)
            for file, their in self._pairs
        ]

    def _counterpart(
        self, file: FileChange, ours: dict[str, FileChange], theirs: dict[str, FileChange]
    ) -> FileChange | None:
        """Gives the same file in the other change, which may know it by another name."""
        if file.path in theirs:
            return theirs[file.path]
        entry_at, name = self._repository.entry_at, file.path.rpartition("/")[2]
        if entry_at(self.other.commit, file.path):
            return None
        moved = [
            each
            for path, each in theirs.items()
            if path not in ours
            and not entry_at(self.change.commit, path)
            and (bool(each.before), bool(each.after)) == (bool(file.before), bool(file.after))
        ]
        namesakes = [each for each in moved if each.path.rpartition("/")[2] == name]
        delta = self._repository.contents.file_delta
        own = delta(file.before, file.after)
        shares = {each.path: own.share_in(delta(each.before, each.after)) for each in namesakes or moved}
        best = max(shares, key=shares.__getitem__, default=None)
        return theirs[best] if best and (namesakes or shares[best] >= MOSTLY) else None


def _compare(file: FileChange, their: FileChange) -> _Comparison:
    if not (file.after or their.after) or (file.before, file.after) == (their.before, their.after):
        return _Comparison([], [], False, sum(each.size for each in all_of(file)) or 1)
    if not (file.diff and their.diff and file.after and their.after):
        is_same = file.after == their.after
        left, other_left = ([] if is_same else list(all_of(each)) for each in (file, their))
        return _Comparison(left, other_left, False, int(is_same))
    ours, theirs = claim(file.diff, their.diff)
    left = [LeftOver(file, each) for each in ours if each.is_left]
    other_left = [LeftOver(their, each) for each in theirs if each.is_left]
    shared_size = sum(each.size for each in unclaimed(file.diff)) - sum(each.size for each in ours)
    if file.new_mode and file.new_mode != their.after.mode:
        left.append(LeftOver(file))
    if their.new_mode and their.new_mode != file.after.mode:
        other_left.append(LeftOver(their))
    return _Comparison(left, other_left, any(each.is_reworded for each in ours), shared_size or int(not left))
