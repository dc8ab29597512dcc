"""Finds the missing upstream commits that cause a conflict, and proves them by picking them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relbranch.errors import EnvironmentFault, MissingObject
from relbranch.git.store.merges import Sides, real_path
from relbranch.git.store.trees import leaf_at
from relbranch.history.blame import commits_at, contested_edits, may_lack, upstream_log
from relbranch.history.changes import Change
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository

MOST_PREREQUISITES = 40
"""Past this many, a resolution is the better road, and the search stops."""


@dataclass(frozen=True)
class _Failure:
    change: Change
    tree: str
    conflicts: dict[str, Sides]


def _first_failure(repository: IndexedRepository, changes: Sequence[Change], tree: str) -> _Failure | None:
    for change in changes:
        merge = repository.pick(change, tree)
        if merge.conflicts:
            return _Failure(change, tree, dict(merge.conflicts))
        tree = merge.tree
    return None


def proven_subset(
    repository: IndexedRepository, candidates: Sequence[Change], change: Change, tree: str
) -> list[Change] | None:
    """Gives the candidates, less all that can be dropped, if picking them in order lets the change apply cleanly."""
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


def prerequisites(branch: Branch, change: Change) -> list[Change]:
    """Gives them oldest first, or none if the search finds no set that clears the conflict."""

    def search() -> list[str]:
        start = branch.repository.start_of(change)
        try:
            return [each.commit for each in (_Search(branch, start).run(change) if start else None) or ()]
        except MissingObject:
            return []

    question = f"{MOST_PREREQUISITES} prerequisites of {change} on {branch.base} {branch.head}"
    try:
        return list(map(Change, branch.repository.answers.get(question, search)))
    except EnvironmentFault as error:
        # Git can crash on a trial pick across many renames. That is no reason to withhold the result.
        branch.repository.progress.note(f"the search for prerequisites was given up: {error.message}")
        return []


class _Search:
    """Adds the newest missing commit that touched the lines in conflict, and tries again."""

    def __init__(self, branch: Branch, start: str) -> None:
        self.branch, self.repository, self.store = branch, branch.repository, branch.repository.store
        missing = self.repository.index.first_parents(start, branch.fork_point(start))
        self.position = {commit: position for position, commit in enumerate(missing)}
        self.log = functools.cache(functools.partial(upstream_log, branch, start))
        self.has_own_lines = functools.cache(self._has_own_lines)
        self.tried: set[str] = set()

    def run(self, change: Change) -> list[Change] | None:
        tree = self.branch.tree
        chosen: list[Change] = []
        while failure := _first_failure(self.repository, [*chosen, change], tree):
            if len(chosen) == MOST_PREREQUISITES or self._meets_own_lines(failure):
                return None
            if not (suspect := next(filter(self._is_lacking, self._suspects(failure)), None)):
                return None
            chosen = sorted([*chosen, Change(suspect)], key=lambda each: self.position[each.commit])
        return proven_subset(self.repository, chosen, change, tree)

    def _is_lacking(self, commit: str) -> bool:
        if commit in self.tried:
            return False
        self.tried.add(commit)
        return may_lack(self.branch, commit)

    def _meets_own_lines(self, failure: _Failure) -> bool:
        """A line in conflict is one that upstream's file never had, so no commit of upstream's can clear it."""
        files = self.repository.files(failure.change)
        return any(
            self.has_own_lines(path, sides) for path, sides in failure.conflicts.items() if path in files
        )

    def _has_own_lines(self, path: str, sides: Sides) -> bool:
        edits, log = contested_edits(self.repository.contents, sides), self.log(path)
        if not (sides.ours and edits and log.commits):
            return False
        lines = self.store.blob(sides.ours.oid).split(b"\n")
        own = {line for our, _ in edits for line in lines[our.new_start : our.new_end]}
        first = self.branch.entry_at(self.store.commit(log.commits[-1]).parent, path)
        for version in (first, *reversed(list(log.versions.values()))):
            own -= self.repository.contents.lines_among(own, version) if own else set()
        return bool(own)

    def _suspects(self, failure: _Failure) -> Iterator[str]:
        """Gives those that touched the very lines first, then any that touched the files."""
        limit = self.position.get(failure.change.commit, len(self.position))
        # A file that upstream has renamed conflicts under its old name.
        unknown = [
            path
            for path, (before, _) in self.repository.files(failure.change).items()
            if before and not leaf_at(self.store, failure.tree, path)
        ]
        paths = list(dict.fromkeys([*failure.conflicts, *map(real_path, failure.conflicts), *unknown]))
        for path in paths:
            edits = contested_edits(self.repository.contents, failure.conflicts.get(path, Sides()))
            spans = [(max(our.start, their.start), min(our.end, their.end)) for our, their in edits]
            older = (row for row in self.log(path) if self.position[row[0]] < limit)
            yield from commits_at(older, spans, abutting=True)
        for path in paths:
            # With no lines to go by, what made or moved the file is the likeliest.
            commits = [commit for commit in self.log(path).commits if self.position[commit] < limit]
            yield from commits if leaf_at(self.store, failure.tree, path) else reversed(commits)
