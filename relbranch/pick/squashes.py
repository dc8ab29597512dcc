"""Finds a series that the branch has already taken, squashed or commit by commit.

Built where those commits begin, the series gives trees that the branch has had. That is proof where the branch's
content gives none, as when one entry rewrites or reverts another, or a pick was resolved by hand.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from posixpath import basename

from relbranch.diff.hunks import stripped
from relbranch.errors import MissingObject
from relbranch.history.changes import Change
from relbranch.history.copies.thresholds import MOSTLY
from relbranch.history.presence.answers import presence_since
from relbranch.history.presence.backports import Match
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.repository import IndexedRepository
from relbranch.pick.drafts import Resolver
from relbranch.pick.merge_commits import is_merge
from relbranch.pick.result import EntryResult
from relbranch.pick.series import Series
from relbranch.wording import short

_MOST_REBUILDS = 12


class SquashDetection:
    def __init__(
        self,
        repository: IndexedRepository,
        series: Series,
        resolvers: Iterable[Resolver],
        build_on: Callable[[str], Iterator[EntryResult]],
    ) -> None:
        self._repository, self._resolvers, self._build_on = repository, resolvers, build_on
        self._steps, self._base = series.steps, series.base
        self._tried: set[tuple[str, bool]] = set()
        self._picked: dict[str, list[tuple[str, Match]]] = {}
        """For each change, the commits that were built from it, with the last commit of that round."""
        self._own_commits: dict[str, list[Change]] = {}
        """For each merge that a proved round picked as its own commits, those that made a commit."""

    def verdict_on(self, change: Change, branch: Branch) -> Verdict | None:
        """Only a `present` is given."""
        repository = self._repository
        since = branch.fork_point(repository.start_of(change))
        for commit in reversed(branch.commits_touching(repository.files(change), since)):
            if not self._is_built(change) and self._may_be_ours(commit):
                # Without the proof the pick goes on as it would have, so a blob that only it needs is no error.
                with suppress(MissingObject):
                    self._rebuild_around(commit, change)
        for built, last in self._picked.get(change.key, ()):
            if (
                branch.has(last.commit)
                and (verdict := presence_since(branch, Change(built), last)).status == "present"
            ):
                return verdict
        verdicts = [self.verdict_on(each, branch) for each in self._own_commits.get(change.key, ())]
        return verdicts[-1] if verdicts and all(verdicts) else None

    def _is_built(self, change: Change) -> bool:
        return change.key in self._picked or change.key in self._own_commits

    @functools.cached_property
    def _changes(self) -> list[Change]:
        return [change for step in self._steps if step.origin for change in step.origin.changes]

    @functools.cached_property
    def _file_names(self) -> set[str]:
        paths = [path for step in self._steps for mail in step.mails for path in mail.paths]
        paths += (path for change in self._changes for path in self._repository.files(change))
        return self._freely_written.union(map(basename, paths))

    @functools.cached_property
    def _freely_written(self) -> set[str]:
        """Gives the names of the files that may get lines which no change or patch of the series shows."""
        repository = self._repository
        paths = [path for resolver in self._resolvers for path in resolver.paths()]
        for step in self._steps:
            paths += step.entry.resolve
            for change in step.origin.changes if step.origin else ():
                if step.entry.is_revert or is_merge(repository, change):
                    paths += repository.files(change)
        return set(map(basename, paths))

    @functools.cached_property
    def _edited_lines(self) -> set[bytes]:
        rows = (row for step in self._steps for mail in step.mails for row in mail.diff.split(b"\n"))
        lines = [row[1:] for row in rows if row.startswith((b"+", b"-"))]
        lines += (line for change in self._changes for line in self._repository.delta(change).lines)
        return set(stripped(lines))

    def _may_be_ours(self, commit: str) -> bool:
        """Tells whether it writes only the series' files, and mostly its lines. A later commit may mend the rest."""
        repository, change = self._repository, Change(commit)
        if commit in repository.index.shallow_boundary or not repository.store.commit(commit).parent:
            return False
        written = {path: sides for path, sides in repository.files(change).items() if sides[1]}
        if not self._file_names.issuperset(map(basename, written)):
            return False
        edited = [
            path
            for path, (before, _) in written.items()
            if before and basename(path) not in self._freely_written
        ]
        lines = stripped(repository.contents.delta(*repository.trees(change), edited).lines)
        return sum(map(self._edited_lines.__contains__, lines)) >= len(lines) * MOSTLY

    def _rebuild_around(self, commit: str, change: Change) -> None:
        """The commit may be one of a run of picks, or a squash of them all."""
        index, store = self._repository.index, self._repository.store
        # A rebuild asks too, about an older base. Each start is tried once, so it is tried against all that follows.
        later = index.first_parents(self._base, commit)
        run = [commit]
        while (parent := store.commit(run[0]).parent) and self._may_be_ours(parent):
            run.insert(0, parent)
        starts = [(position, False) for position in range(len(run) - 1)[:_MOST_REBUILDS]]
        for position, is_squash in [*starts, (len(run) - 1, True)]:
            attempt = run[position], is_squash
            has_room = not is_squash or sum(squash for _, squash in self._tried) < _MOST_REBUILDS
            if not self._is_built(change) and attempt not in self._tried and has_room:
                self._tried.add(attempt)
                self._rebuild([*run[position:], *later], is_squash)

    def _rebuild(self, line: list[str], is_squash: bool) -> None:
        store = self._repository.store
        start = store.commit(line[0]).parents[0]
        positions: dict[str, list[int]] = {}
        for position, commit in enumerate(line):
            positions.setdefault(store.tree_of(commit), []).append(position)
        built: dict[str, str] = {}
        proved: dict[str, str] = {}
        merges: dict[str, list[Change]] = {}
        last = -1
        for result in takewhile(lambda result: result.status != "conflict", self._build_on(start)):
            built |= {pick.change.key: pick.commit for pick in result.picks if pick.commit}
            for pick in result.picks:
                if pick.merge and pick.commit:
                    merges.setdefault(pick.merge.key, []).append(pick.change)
            later = [position for position in positions.get(result.tree, ()) if position > last]
            if result.commits and later:
                last, proved = later[0], dict(built)
                self._own_commits |= merges
            elif result.commits and not is_squash:
                break
        for key, commit in proved.items():
            evidence = f"{short(line[last])} is what this manifest builds on {short(start)}"
            self._picked.setdefault(key, []).append((commit, Match(line[last], evidence)))
