"""The missing upstream commits that cause a conflict, proved by picking them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relbranch.errors import MissingObject
from relbranch.git.diffs import Edit, file_history, line_edits
from relbranch.git.graph import commits_between
from relbranch.git.merging import Sides, real_path
from relbranch.git.trees import leaf_at
from relbranch.history.branches import Branch
from relbranch.history.changes import Change
from relbranch.history.presence import is_present
from relbranch.history.repository import Repository

MOST_PREREQUISITES = 40
"""Past this many, a resolution by hand is the better road, and the search stops."""

Span = tuple[int, int]


@dataclass(frozen=True)
class _Failure:
    change: Change
    tree: str
    conflicts: dict[str, Sides]


def _first_failure(repository: Repository, changes: Sequence[Change], tree: str) -> _Failure | None:
    for change in changes:
        merge = repository.pick(change, tree)
        if merge.conflicts:
            return _Failure(change, tree, dict(merge.conflicts))
        tree = merge.tree
    return None


def proven_subset(
    repository: Repository, candidates: Sequence[Change], change: Change, tree: str
) -> list[Change] | None:
    """The candidates, less all that can be dropped, if picking them in order lets the change apply cleanly."""
    if not candidates or _first_failure(repository, [*candidates, change], tree):
        return None
    needed, size = list(candidates), 0
    while size != len(needed):
        size = len(needed)
        for candidate in reversed(needed.copy()):
            fewer = [each for each in needed if each != candidate]
            if not _first_failure(repository, [*fewer, change], tree):
                needed = fewer
    return needed


def prerequisites(branch: Branch, change: Change) -> list[Change] | None:
    """Oldest first. None if the search found no set that clears the conflict."""
    start = branch.repository.start_of(change)
    try:
        return _Search(branch, start).run(change) if start else None
    except MissingObject:
        return None


class _Search:
    """Adds the newest missing commit that touched the lines in conflict, and tries again."""

    def __init__(self, branch: Branch, start: str) -> None:
        self.branch, self.repository, self.store = branch, branch.repository, branch.repository.store
        missing = commits_between(self.store, [branch.head], start, "--first-parent")
        self.position = {commit: position for position, commit in enumerate(missing)}
        self.file_history = functools.cache(lambda path: file_history(self.store, branch.head, start, path))
        self.tried: set[str] = set()

    def run(self, change: Change) -> list[Change] | None:
        tree = self.branch.tree
        chosen: list[Change] = []
        while failure := _first_failure(self.repository, [*chosen, change], tree):
            suspect = next(filter(self._is_lacking, self._suspects(failure)), None)
            if not suspect or len(chosen) == MOST_PREREQUISITES:
                return None
            chosen = sorted([*chosen, Change(suspect)], key=lambda each: self.position[each.commit])
        return proven_subset(self.repository, chosen, change, tree)

    def _is_lacking(self, commit: str) -> bool:
        if commit in self.tried:
            return False
        self.tried.add(commit)
        return not is_present(self.branch, Change(commit))

    def _suspects(self, failure: _Failure) -> Iterator[str]:
        """Those that touched the very lines first, then any that touched the files."""
        limit = self.position.get(failure.change.commit, len(self.position))
        # A file that upstream has renamed conflicts under its old name.
        unknown = [
            path
            for path, (before, _) in self.repository.files(failure.change).items()
            if before and not leaf_at(self.store, failure.tree, path)
        ]
        logs = {
            path: [
                (commit, edits)
                for commit, edits in self.file_history(path)
                if self.position.get(commit, limit) < limit
            ]
            for path in dict.fromkeys([*map(real_path, failure.conflicts), *unknown])
        }
        for path, log in logs.items():
            spans = self._contested_spans(failure.conflicts.get(path, Sides()))
            for commit, edits in log if spans else ():
                if any(_touch(span, edit[2:]) for span in spans for edit in edits):
                    yield commit
                spans = [(_before(edits, start, 0), _before(edits, end, 1)) for start, end in spans]
        for path, log in logs.items():
            # With no lines to go by, what made or moved the file is the likeliest.
            is_there = leaf_at(self.store, failure.tree, path)
            yield from (commit for commit, _ in (log if is_there else reversed(log)))

    def _contested_spans(self, sides: Sides) -> list[Span]:
        """The lines of the pick's parent where the branch differs and the pick edits."""
        if not all(item and item.is_file for item in sides):
            return []
        base, ours, theirs = (self.store.blob(item.oid) for item in sides if item)
        their_edits = line_edits(self.store, base, theirs)
        return [
            (max(our.start, their.start), min(our.end, their.end))
            for our in line_edits(self.store, base, ours)
            for their in their_edits
            if _touch(our[:2], their[:2])
        ]


def _touch(one: Span, other: Span) -> bool:
    """Git finds a conflict in edits that merely abut."""
    return one[0] <= other[1] and other[0] <= one[1]


def _before(edits: list[Edit], line: int, side: int) -> int:
    """Where a position stood before the edits. One inside an edit goes to its start (side 0) or its end (side 1)."""
    touching = [edit for edit in edits if edit.new_start <= line <= edit.new_end]
    if touching:
        return touching[-side][side]
    return line + next((edit.end - edit.new_end for edit in reversed(edits) if edit.new_end < line), 0)
