"""Reverts that do not say what they are. Code that was only rewritten or moved since still stands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from relbranch.history.changes import Change
from relbranch.history.footprints import MOSTLY, NEARLY_ALL, Lines
from relbranch.history.history import History
from relbranch.history.standing import Spots, share_of, standing, unmade
from relbranch.repo.graph import commits_between

_MOST_UNDOERS = 200


@dataclass(frozen=True)
class Undoing:
    commit: str | None
    """None where no ordinary commit did it, as when a merge took the other side."""
    is_whole: bool = False


def silent_undoing(history: History, change: Change, carrier: str, base: str, head: str) -> Undoing | None:
    store = history.store
    tree, carried = store.tree_of(head), store.tree_of(carrier)
    found = standing(history, change, tree)
    shows = found.has_new_lines or not (found.new or found.gone)
    lost = unmade(history, change, tree)
    lost -= unmade(history, change, carried) if lost else lost
    if shows and not lost:
        return None
    paths = history.files(change)
    if shows and share_of(history, change, lost) < MOSTLY:
        # Upstream trims its own work all the time. Only what the branch took out is a doubt.
        own = history.index.touching(paths, base, history.upstream or carrier)
        return _Trail(history, change, lost, shows).follow(list(own)[:_MOST_UNDOERS][::-1])
    commits = _later_edits(history, paths, carrier, base, head)
    trail = _Trail(history, change, lost, shows)
    if undoing := trail.follow(commits[:_MOST_UNDOERS]):
        return undoing
    if share_of(history, change, lost - trail.explained) >= MOSTLY:
        return Undoing(None)
    was_never_edited = not shows and not trail.was_edited and len(commits) <= _MOST_UNDOERS
    return Undoing(None) if was_never_edited and standing(history, change, carried).has_new_lines else None


def _later_edits(history: History, paths: Collection[str], carrier: str, base: str, head: str) -> list[str]:
    """The commits after the carrier that changed those files, oldest first."""
    index = history.index
    indexed = index.touching(paths, base, carrier) if index.contains(base, carrier) else {}
    picked = commits_between(history.store, [base, carrier], head, paths=paths) if head != base else []
    return [*(commit for commit in reversed(indexed) if not indexed[commit].isdisjoint(paths)), *picked]


class _Trail:
    """What later commits did to a change, of which the tip has `lost` some places and `shows` some lines."""

    def __init__(self, history: History, change: Change, lost: Spots, shows: bool) -> None:
        self.history, self.change, self.lost, self.shows = history, change, lost, shows
        self.wanted = history.footprint(change)
        self.explained: Spots = frozenset()
        self.was_edited = False

    def follow(self, commits: list[str]) -> Undoing | None:
        history, change, undone = self.history, self.change, self.wanted.inverse
        found = None
        removed: Spots = frozenset()
        for commit in commits:
            if commit in history.index.cut:
                continue
            made = history.footprint_near(commit, change)
            before, after = (unmade(history, change, tree) for tree in history.trees(Change(commit)))
            restored = after - before
            undoes_lines = bool(undone.size) and undone.share_in(made) >= NEARLY_ALL
            self.explained |= restored
            self.was_edited |= bool(made.size and undone.size and undone.share_in(made))
            if not (restored or undoes_lines):
                is_redone = self.wanted.size and self.wanted.share_in(made) >= MOSTLY
                found = None if is_redone and not self.lost else found
            elif not self._only_moves(commit, restored, undoes_lines):
                removed |= restored & self.lost
                is_all = undoes_lines or share_of(history, change, after) >= NEARLY_ALL
                if is_all and self._is_gone() and self._is_revert(commit):
                    found = Undoing(commit, is_whole=True)
                elif restored & self.lost and not (found and found.is_whole):
                    is_much = share_of(history, change, removed) >= MOSTLY
                    found = Undoing(commit) if is_much or self._branch_drops(commit) else found
        return found

    def _branch_drops(self, commit: str) -> bool:
        """A commit of the branch's own that takes a part out, rather than carrying the work further."""
        history, change = self.history, self.change
        return not history.is_upstream(commit) and (
            history.footprint_near(commit, change).share_in(self.wanted.inverse) >= MOSTLY
            or history.applies(change, history.store.tree_of(commit))
        )

    def _is_gone(self) -> bool:
        return not self.shows or share_of(self.history, self.change, self.lost) >= NEARLY_ALL

    def _is_revert(self, commit: str) -> bool:
        """It does little else to those files, or it reverts something larger, such as the merge that brought it."""
        made, claims = self.history.footprint_near(commit, self.change), self.history.claims(commit)
        return made.share_in(self.wanted.inverse) >= NEARLY_ALL or claims.is_revert

    def _only_moves(self, commit: str, restored: Spots, undoes_lines: bool) -> bool:
        """The lines that it takes away are put somewhere else."""
        taken: Lines = self.wanted.gained
        if not undoes_lines:
            taken = Counter(line for _, spot in restored for line in spot.added)
        taken = taken - Counter(line for _, spot in restored for line in spot.removed)
        if not taken:
            return False
        whole = self.history.footprint(Change(commit))
        return (taken & (whole.lost - whole.gained)).total() <= taken.total() * MOSTLY
