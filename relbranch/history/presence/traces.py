"""Follows a change's hunks along a branch: which commit applied each, and what later commits did to it."""

from __future__ import annotations

import functools
import heapq
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import repeat

from relbranch.diff import adaptations
from relbranch.diff.hunks import Hunk, HunkPlace
from relbranch.diff.steps import each_step
from relbranch.errors import MissingObject
from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.contents import FileDiff
from relbranch.history.presence.backports import Match
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.follower import Follower, Trace
from relbranch.history.presence.logs import MergedVersions, Version, VersionLog
from relbranch.history.presence.skips import steps_to_read
from relbranch.history.reverts import says_it_reverts

_MOST_SEARCHED_FILES = 200


class Tracer:
    def __init__(self, branch: Branch, change: Change, matches: Sequence[Match] = ()) -> None:
        self.branch, self.change, self.matches = branch, change, matches
        self.repository, self.contents = branch.repository, branch.repository.contents
        self.exact_matches = [match for match in matches if match.is_exact]
        self._logs: dict[tuple[str, str | None, str], VersionLog] = {}
        self._reverts: dict[tuple[str, str | None], bool] = {}

    @functools.cached_property
    def named_commits(self) -> set[str]:
        """Gives the backports that may have adapted the change, the change itself, and the merges that brought them."""
        commits = {self.change.commit, *(match.commit for match in self.exact_matches)}
        return commits | {
            self.repository.index.merge_of(each, self.branch.base)
            for each in commits
            if self.branch.has(each)
        }

    def of_commit(self, commit: str) -> Tracer:
        return Tracer(self.branch, Change(commit))

    def log(self, file: FileDiff) -> VersionLog:
        if (key := (file.path, file.old_path, file.kind)) not in self._logs:
            self._logs[key] = self._log(file)
        return self._logs[key]

    def is_touched(self, file: FileDiff) -> bool:
        return len(self.log(file)) > 1 or any(each.versions for each in self.merged(file))

    def merged(self, file: FileDiff) -> list[MergedVersions]:
        return [
            self.branch.merged(path, self._fork_point) for path in sorted({file.path, *self.log(file).paths})
        ]

    @functools.cached_property
    def _fork_point(self) -> str | None:
        return self.branch.fork_point(self.repository.start_of(self.change))

    def _log(self, file: FileDiff) -> VersionLog:
        start = self.repository.start_of(self.change)
        path = file.old_path or file.path
        # The change's own sides tell what its parent has, which spares reading that commit's trees.
        sides = self.repository.files(self.change).get(path)
        if sides and not sides[0]:
            log = self.branch.log(path, self._fork_point, not_into=self._other_names(file))
        else:
            log = self.branch.log_of(path, start, not_into=self._other_names(file), exists=bool(sides))
        if log[-1].entry or file.old_path in (None, file.path):
            return log
        return self.branch.log_of(file.path, start)

    def place(self, file: FileDiff, hunk: Hunk, version: Version) -> HunkPlace:
        place = hunk.place_in(self.contents.text(version.entry, file.kind))
        if file.kind == "id" and place.state == "changed" and version.entry:
            raise MissingObject(version.entry.oid)
        return place

    def is_applied(self, file: FileDiff, hunk: Hunk, version: Version) -> bool:
        if file.kind == "lines":
            return hunk.is_applied_in(self.contents.text(version.entry, "lines"))
        return self.place(file, hunk, version).state == "applied"

    def trace(self, file: FileDiff, hunks: Sequence[Hunk]) -> dict[Hunk, Trace]:
        """Looks along the first parents, then on merged branches, then at other places in a named backport."""
        log = self.log(file)
        traces = self.follow(file, hunks, log)
        pending = [hunk for hunk in hunks if not traces[hunk].applied_by]
        for merged in self.merged(file) if pending else ():
            for version, candidates in self._makers(file, pending, merged):
                if made := [
                    hunk
                    for hunk in candidates
                    if not traces[hunk].applied_by and self._may_make(file, hunk, merged, version)
                ]:
                    followed = self.follow(
                        file, made, self.branch.log_through(version, self._other_names(file))
                    )
                    traces |= {
                        hunk: trace
                        for hunk, trace in followed.items()
                        if trace.applied_by or trace.resembled_by
                    }
            pending = [hunk for hunk in pending if not traces[hunk].applied_by]
        for hunk in pending if self.exact_matches else ():
            if traces[hunk].outcome == "missing":
                traces[hunk] = next(self._made_elsewhere(file, hunk, log), traces[hunk])
        return traces

    def _makers(
        self, file: FileDiff, hunks: list[Hunk], merged: MergedVersions
    ) -> Iterator[tuple[Version, list[Hunk]]]:
        """Gives the versions on merged branches that may have applied some of the hunks, each with those."""
        found: dict[int, list[Hunk]] = {}
        for hunk in hunks if merged.versions else ():
            lines = file.significant_lines_of(hunk)
            for step in (
                each_step(merged.deltas.making_half(*lines)) if lines else range(len(merged.versions))
            ):
                found.setdefault(step, []).append(hunk)
        return ((merged.versions[step], found[step]) for step in sorted(found))

    def _may_make(self, file: FileDiff, hunk: Hunk, merged: MergedVersions, version: Version) -> bool:
        return bool(file.significant_lines_of(hunk)) or self.changes_state(
            file, hunk, merged.entry_before(version), version.entry
        )

    def changes_state(
        self, file: FileDiff, hunk: Hunk, before: TreeEntry | None, after: TreeEntry | None
    ) -> bool:
        old, new = (hunk.state_in(self.contents.text(entry, file.kind)) for entry in (before, after))
        return old != new

    def follow(
        self, file: FileDiff, hunks: Sequence[Hunk], log: VersionLog, start: Trace | None = None
    ) -> dict[Hunk, Trace]:
        """Traces the hunks along a log. `start` is what is known of them beyond what its first version shows."""
        if file.kind == "lines":
            log.prefetch()
        followers = [Follower(self, file, hunk, log, start) for hunk in hunks]
        # Oldest version first for all hunks together, so that each version is cut into lines once.
        steps = (zip(steps_to_read(each), repeat(number)) for number, each in enumerate(followers))
        for step, number in heapq.merge(*steps):
            followers[number].read(step)
        return {follower.hunk: follower.trace for follower in followers}

    def says_it_reverts(self, commit: str, applied_by: str | None) -> bool:
        if (commit, applied_by) not in self._reverts:
            backports = filter(
                None, [applied_by, *(each.commit for each in self.matches if each.says_backport)]
            )
            self._reverts[commit, applied_by] = says_it_reverts(
                self.repository, commit, self.change, *backports
            )
        return self._reverts[commit, applied_by]

    def hunks_of(self, commit: str, like: FileDiff, having: bytes = b"") -> Iterator[tuple[FileDiff, Hunk]]:
        """Gives a commit's hunks, those of the same file first. A sweeping commit is searched in that file alone.

        With `having`, a file of lines gives only the hunks that add that line, indentation aside.
        """
        trees = self.repository.trees(Change(commit))
        changes = self.contents.changes(*trees)
        if len(changes) <= _MOST_SEARCHED_FILES:
            files = self.contents.file_diffs(*trees)
        else:
            files = [like.with_diff(self.contents.diff(*changes.get(like.path, (None, None)), like.kind))]
        for file in sorted(files, key=lambda file: file.path != like.path):
            is_namesake = file.path.rpartition("/")[2] == like.path.rpartition("/")[2]
            if file.kind != like.kind or not (is_namesake or like.kind == "lines"):
                continue
            after = changes.get(file.path, (None, None))[1]
            if not (having and like.kind == "lines"):
                yield from ((file, hunk) for hunk in file.diff.hunks)
            elif file.is_diffed or self.contents.has_text(after, having):
                yield from ((file, hunk) for hunk in file.diff.hunks_adding.get(having, ()))

    def _other_names(self, file: FileDiff) -> Collection[str]:
        """Gives the names that a log must not follow a file into, because the change's own rename is in question."""
        is_of_lines = file.kind not in ("existence", "mode")
        return () if is_of_lines else self.repository.files(self.change).keys() - {file.path}

    def _made_elsewhere(self, file: FileDiff, hunk: Hunk, log: VersionLog) -> Iterator[Trace]:
        """Follows the hunks in which a backport that names the change made this edit at another place."""
        place = self.place(file, hunk, log[-1])
        is_unapplied = place.state == "unapplied" and bool(log[-1].entry)
        if hunk.old and (is_unapplied or adaptations.keeps_old_lines(hunk, place, ())):
            return
        for match in (match for match in self.exact_matches if match.is_named):
            for other_file, other in self.hunks_of(match.commit, file):
                if not adaptations.makes_adapted([other], hunk.old, hunk.new) or self._is_taken(
                    other_file, other, file.path, hunk
                ):
                    continue
                is_same_file = other_file.path in log.paths
                if is_unapplied and (not is_same_file or adaptations.may_be_astray(hunk, other)):
                    continue
                there = other.narrowed_to(hunk) or other
                trace = self.of_commit(match.commit).trace(other_file.with_diff(there.diff), [there])[there]
                if trace.applied_by:
                    yield replace(trace, is_adapted=True)

    def _is_taken(self, file: FileDiff, made: Hunk, path: str, wanted: Hunk) -> bool:
        """Tells whether the backport's hunk stands for another of the change's, which makes the same edit elsewhere."""
        return any(
            adaptations.makes_adapted([hunk], wanted.old, wanted.new)
            for each in self.contents.file_diffs(*self.repository.trees(self.change))
            if (each.path, each.kind) == (file.path, file.kind)
            for hunk in each.diff.hunks
            if (each.path, hunk.edit) != (path, wanted.edit)
            and (place := hunk.place_in(made.diff.old)).start <= made.edit.end
            and made.edit.start <= place.end
        )
