"""Follows a change's hunks along a branch: which commit applied each, and what later commits did to it."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from relbranch.diff import adaptations
from relbranch.diff.adaptations import has_words, new_lines, old_lines
from relbranch.diff.hunks import Diff, Hunk, HunkPlace, Text, position_of, stripped
from relbranch.errors import MissingObject
from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.contents import FileDiff
from relbranch.history.presence.backports import Match
from relbranch.history.presence.branches import Branch, Version
from relbranch.history.reverts import says_it_reverts

Outcome = Literal["applied", "undone", "trimmed", "missing", "unreadable"]
"""`undone` is put back whole. `trimmed` has lost some lines, or has gone together with the code around it."""

_MOST_SEARCHED_FILES = 200


@dataclass(frozen=True)
class Trace:
    outcome: Outcome
    applied_by: str | None = None
    """None for a hunk that no commit applied, or that stood so from the start."""
    undone_by: str | None = None
    is_adapted: bool = False
    resembled_by: str | None = None
    """A commit that may have applied it in other words, but does not name the change."""


class Tracer:
    def __init__(self, branch: Branch, change: Change, matches: Sequence[Match] = ()) -> None:
        self.branch, self.change, self.matches = branch, change, matches
        self.repository, self.contents = branch.repository, branch.repository.contents
        self.exact_matches = [match for match in matches if match.is_exact]
        self._logs: dict[tuple[str, str | None, str], list[Version]] = {}

    @functools.cached_property
    def named_commits(self) -> set[str]:
        """Gives the backports that may have adapted the change, the change itself, and the merges that brought them."""
        commits = {self.change.commit, *(match.commit for match in self.exact_matches)}
        return commits | {
            self.repository.index.merge_of(each, self.branch.base)
            for each in commits
            if self.branch.has(each)
        }

    def log(self, file: FileDiff) -> list[Version]:
        if (key := (file.path, file.old_path, file.kind)) not in self._logs:
            self._logs[key] = self._log(file)
        return self._logs[key]

    def merged_versions(self, file: FileDiff) -> list[Version]:
        since = self.branch.fork_point(self.repository.start_of(self.change))
        return self.branch.merged_versions({file.path, *(version.path for version in self.log(file))}, since)

    def _log(self, file: FileDiff) -> list[Version]:
        start = self.repository.start_of(self.change)
        log = self.branch.log_of(file.old_path or file.path, start, not_into=self._other_names(file))
        if log[-1].entry or file.old_path in (None, file.path):
            return log
        return self.branch.log_of(file.path, start)

    def place(self, file: FileDiff, hunk: Hunk, version: Version) -> HunkPlace:
        place = hunk.place_in(self.contents.text(version.entry, file.kind))
        if file.kind == "id" and place.state == "changed" and version.entry:
            raise MissingObject(version.entry.oid)
        return place

    def trace(self, file: FileDiff, hunks: Sequence[Hunk]) -> dict[Hunk, Trace]:
        """Looks along the first parents, then on merged branches, then at other places in a named backport."""
        log = self.log(file)
        traces = self.follow(file, hunks, log)
        pending = [hunk for hunk in hunks if not traces[hunk].applied_by]
        for version in self.merged_versions(file) if pending else ():
            assert version.commit
            before = self.branch.entry_at(self.repository.store.commit(version.commit).parent, version.path)
            if made := [hunk for hunk in pending if self.may_apply(file, hunk, before, version.entry)]:
                followed = self.follow(file, made, self.branch.log_through(version, self._other_names(file)))
                traces |= {
                    hunk: trace for hunk, trace in followed.items() if trace.applied_by or trace.resembled_by
                }
                pending = [hunk for hunk in pending if not traces[hunk].applied_by]
        for hunk in pending if self.exact_matches else ():
            if traces[hunk].outcome == "missing":
                traces[hunk] = next(self._made_elsewhere(file, hunk, log), traces[hunk])
        return traces

    def may_apply(
        self, file: FileDiff, hunk: Hunk, before: TreeEntry | None, after: TreeEntry | None
    ) -> bool:
        """Tells cheaply whether an edit adds, or removes, half of the hunk's significant lines. Most commits do not."""
        added, removed = file.significant_lines[hunk]
        if file.kind != "lines" or not (added or removed):
            old, new = (
                hunk.place_in(self.contents.text(entry, file.kind)).state for entry in (before, after)
            )
            return old != new
        delta = self.contents.file_delta(before, after)
        return any(
            lines and len(lines & made.keys()) * 2 >= len(lines)
            for lines, made in ((added, delta.added), (removed, delta.removed))
        )

    def follow(
        self, file: FileDiff, hunks: Sequence[Hunk], log: list[Version], start: Trace | None = None
    ) -> dict[Hunk, Trace]:
        """Traces the hunks along a log. `start` is what is known of them beyond what its first version shows."""
        self.contents.prefetch(version.entry for version in log if file.kind == "lines")
        followers = [_Follower(self, file, hunk, log[0], start) for hunk in hunks]
        for earlier, version in pairwise(log):
            for follower in followers:
                follower.step(earlier, version, is_tip=version is log[-1])
        return {follower.hunk: follower.trace for follower in followers}

    def hunks_of(self, commit: str, like: FileDiff) -> Iterator[tuple[FileDiff, Hunk]]:
        """Gives a commit's hunks, those of the same file first. A sweeping commit is searched in that file alone."""
        trees = self.repository.trees(Change(commit))
        changes = self.contents.changes(*trees)
        if len(changes) <= _MOST_SEARCHED_FILES:
            files = self.contents.file_diffs(*trees)
        else:
            files = [replace(like, diff=self.contents.diff(*changes.get(like.path, (None, None)), like.kind))]
        for file in sorted(files, key=lambda file: file.path != like.path):
            is_namesake = file.path.rpartition("/")[2] == like.path.rpartition("/")[2]
            if file.kind == like.kind and (like.kind == "lines" or is_namesake):
                yield from ((file, hunk) for hunk in file.diff.hunks)

    def _other_names(self, file: FileDiff) -> set[str]:
        """Gives the names that a log must not follow a file into, because the change's own rename is in question."""
        is_of_lines = file.kind not in ("existence", "mode")
        return set() if is_of_lines else self.repository.files(self.change).keys() - {file.path}

    def _made_elsewhere(self, file: FileDiff, hunk: Hunk, log: list[Version]) -> Iterator[Trace]:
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
                is_same_file = any(version.path == other_file.path for version in log)
                if is_unapplied and (not is_same_file or adaptations.may_be_astray(hunk, other)):
                    continue
                there = other.narrowed_to(hunk) or other
                trace = Tracer(self.branch, Change(match.commit)).trace(
                    replace(other_file, diff=there.diff), [there]
                )[there]
                if trace.applied_by:
                    yield replace(trace, is_adapted=True)

    def _is_taken(self, file: FileDiff, made: Hunk, path: str, wanted: Hunk) -> bool:
        """Tells whether the backport's hunk stands for another of the change's, which makes the same edit elsewhere."""
        return any(
            (place := hunk.place_in(made.diff.old)).start <= made.edit.end and made.edit.start <= place.end
            for each in self.contents.file_diffs(*self.repository.trees(self.change))
            if (each.path, each.kind) == (file.path, file.kind)
            for hunk in each.diff.hunks
            if (each.path, hunk.edit) != (path, wanted.edit)
            and adaptations.makes_adapted([hunk], wanted.old, wanted.new)
        )


class _Follower:
    """One hunk, carried from each version of its file to the next."""

    def __init__(
        self, tracer: Tracer, file: FileDiff, hunk: Hunk, first: Version, start: Trace | None
    ) -> None:
        self.tracer, self.file, self.hunk = tracer, file, hunk
        self.place = tracer.place(file, hunk, first)
        self.since_read: Literal["nothing", "edits elsewhere", "anything"] = "nothing"
        """What the versions that were passed may have done to the place."""
        self.trace = start or Trace("applied" if self.place.state == "applied" else "missing")
        self.lines = set(hunk.new)
        """The hunk's lines, and those that they have been rewritten as."""
        self.has_moved = False

    def step(self, earlier: Version, version: Version, *, is_tip: bool) -> None:
        tracer, hunk, commit = self.tracer, self.hunk, version.commit
        assert commit
        # Most commits have nothing to do with the hunk. The tip is always read, since it has the last word.
        if not is_tip and self._can_pass(earlier, version):
            return
        before = self._place_before(earlier)
        self.place, self.since_read = tracer.place(self.file, hunk, version), "nothing"
        if self.place.state == "applied":
            if self.trace.outcome != "applied" or not self.trace.applied_by:
                self.trace = Trace(
                    "applied", commit if before.state != "applied" else self.trace.resembled_by
                )
            self.lines, self.has_moved = set(hunk.new), False
        elif self.has_moved:
            return
        elif version.is_merge and before.lines != self.place.lines and self._is_left_behind(version):
            self.trace = Trace("missing", resembled_by=self.trace.applied_by)
        elif self.trace.outcome in ("applied", "trimmed"):
            self._keep_or_lose(version, self._hunks_here(earlier, version, before))
        elif self.place.state == "changed" and (made := self._hunks_here(earlier, version, before)):
            self._gain(commit, made, before)

    def _can_pass(self, earlier: Version, version: Version) -> bool:
        tracer, contents = self.tracer, self.tracer.contents
        if self.file.kind != "lines" or version.is_merge:
            return False
        if self.trace.outcome != "missing" and not self.has_moved:
            is_same = contents.has_passage(version.entry, self.place.passage)
            self.since_read = "edits elsewhere" if is_same else self.since_read
            return is_same
        if version.commit in tracer.named_commits or tracer.may_apply(
            self.file, self.hunk, earlier.entry, version.entry
        ):
            return False
        self.since_read = "anything"
        return True

    def _place_before(self, earlier: Version) -> HunkPlace:
        if self.since_read == "nothing":
            return self.place
        text = self.tracer.contents.text(earlier.entry, self.file.kind)
        same = self.place.unchanged_in(text) if self.since_read == "edits elsewhere" else None
        return same or self.hunk.place_in(text)

    def _hunks_here(self, earlier: Version, version: Version, before: HunkPlace) -> list[Hunk]:
        diff = self.tracer.contents.diff(earlier.entry, version.entry, self.file.kind)
        return [
            each for each in diff.hunks if each.edit.start <= before.end and before.start <= each.edit.end
        ]

    def _is_left_behind(self, merge: Version) -> bool:
        """Tells whether the merge kept its first parent's text, and not that of the branch that the log came along."""
        assert merge.commit
        first = self.tracer.repository.store.commit(merge.commit).parent
        ours = merge._replace(entry=self.tracer.branch.entry_at(first, merge.path))
        return (
            self.trace.outcome == "applied"
            and self.tracer.place(self.file, self.hunk, ours).lines == self.place.lines
        )

    def _gain(self, commit: str, made: list[Hunk], before: HunkPlace) -> None:
        """Judges a commit that changed the place into something that is neither side of the hunk."""
        tracer, hunk = self.tracer, self.hunk
        if adaptations.keeps_old_lines(hunk, self.place, made):
            return
        if adaptations.makes_exactly(made, hunk.old, hunk.new):
            self.trace, self.lines = Trace("applied", commit), set(hunk.new)
            return
        matches = [match for match in tracer.exact_matches if match.came_with(tracer.branch, commit)]
        overwritten = (match.overwritten(tracer.repository, tracer.change) for match in matches)
        if not adaptations.makes_adapted(made, hunk.old, hunk.new, set(self.place.lines).union(*overwritten)):
            return
        if any(match.is_named or before.state == "changed" for match in matches):
            self.trace = Trace("applied", commit, is_adapted=True)
            self.lines = {line for line in new_lines(made) if adaptations.resembles(line, hunk.new)}
        else:
            self.trace = replace(self.trace, resembled_by=commit)

    def _keep_or_lose(self, version: Version, made: list[Hunk]) -> None:
        """Judges a commit that edits an applied hunk. Rewriting or moving its lines leaves it applied."""
        commit = version.commit
        assert commit
        if outcome := self._loss(commit, made):
            moved = self._moved(commit, version.path, outcome)
            self.trace, self.has_moved = (
                moved or replace(self.trace, outcome=outcome, undone_by=commit, resembled_by=None),
                bool(moved),
            )
        self.lines.update(new_lines(each for each in made if not self.lines.isdisjoint(each.old)))

    def _loss(self, commit: str, made: list[Hunk]) -> Outcome | None:
        tracer, hunk, removed, added = self.tracer, self.hunk, old_lines(made), new_lines(made)
        if self.place.state == "unapplied" or adaptations.brings_back(made, hunk):
            return "undone"
        if not (self.lines.isdisjoint(removed) and set(hunk.old).isdisjoint(added)):
            backports = filter(
                None, [self.trace.applied_by, *(each.commit for each in tracer.matches if each.says_backport)]
            )
            if says_it_reverts(tracer.repository, commit, tracer.change, *backports):
                return "undone"
        if not adaptations.only_drops(made, self.lines):
            return None
        keeps_some = any(map(has_words, self.lines.intersection(self.place.lines)))
        keeps_neighbours = sum(line not in self.lines for line in removed) <= len(added)
        return "undone" if keeps_neighbours and not (keeps_some or hunk.old) else "trimmed"

    def _moved(self, commit: str, path: str, loss: Outcome) -> Trace | None:
        """Follows lines that a commit took from their place and put somewhere else."""
        tracer, hunk = self.tracer, self.hunk
        # Where the change itself moved the lines, moving them back is a revert.
        if not any(
            has_words(line) and line in tracer.repository.delta(tracer.change).added for line in hunk.new
        ):
            return None
        # Lines that go to another block without their neighbours are another change, unless upstream moves them.
        may_go_far = loss == "trimmed" or tracer.repository.is_on_main_line(commit)
        candidates = list(tracer.hunks_of(commit, self.file))
        if any(
            self.place.text.find_only(line) and hunk.diff.new.find_only(line)
            for line in self.file.significant_lines[hunk][0]
        ):
            # A diff may show the neighbours as moved, and these lines as staying.
            candidates += [
                (replace(self.file, path=path, old_path=path), Diff(Text(), self.place.text).hunks[0])
            ]
        for file, other in candidates:
            # A line that is only indented as before again has not moved.
            is_here = position_of(stripped(hunk.new), stripped(other.old)) is not None and set(
                hunk.old
            ) & set(other.new)
            there = None if is_here else other.narrowed_to(hunk)
            if there and (may_go_far or adaptations.is_in_block(there, self.place)):
                trace = Tracer(tracer.branch, Change(commit)).trace(replace(file, diff=there.diff), [there])[
                    there
                ]
                return replace(self.trace, outcome=trace.outcome, undone_by=trace.undone_by)
        return None
