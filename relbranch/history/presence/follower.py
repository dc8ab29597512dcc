"""What one commit does to one hunk of a change: applies it, rewrites it, moves it or takes it out."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from relbranch.diff import adaptations
from relbranch.diff.adaptations import has_words, new_lines, old_lines
from relbranch.diff.hunks import Diff, Hunk, HunkPlace, Text, position_of, stripped
from relbranch.history.contents import FileDiff
from relbranch.history.presence.logs import Version, VersionLog

if TYPE_CHECKING:
    from relbranch.history.presence.traces import Tracer

Outcome = Literal["applied", "undone", "trimmed", "missing", "unreadable"]
"""`undone` is put back whole. `trimmed` has lost some lines, or has gone together with the code around it."""


@dataclass(frozen=True)
class Trace:
    outcome: Outcome
    applied_by: str | None = None
    """None for a hunk that no commit applied, or that stood so from the start."""
    undone_by: str | None = None
    is_adapted: bool = False
    resembled_by: str | None = None
    """A commit that may have applied it in other words, but does not name the change."""


class Follower:
    """One hunk, carried from each version of its file to the next."""

    def __init__(
        self, tracer: Tracer, file: FileDiff, hunk: Hunk, log: VersionLog, start: Trace | None
    ) -> None:
        self.tracer, self.file, self.hunk = tracer, file, hunk
        self.log, self.read_at = log.part_of or (log, 0)
        """`read_at` is the last version that was read, and not passed over."""
        is_applied = tracer.is_applied(file, hunk, log[0])
        self.trace = start or Trace("applied" if is_applied else "missing")
        self.lines = set(hunk.new)
        """The hunk's lines, and those that they have been rewritten as."""
        self.has_moved = False

    @property
    def place(self) -> HunkPlace:
        return self.tracer.place(self.file, self.hunk, self.log[self.read_at])

    @property
    def is_sought(self) -> bool:
        """The hunk has no place to watch, so only a commit that makes its lines matters."""
        return self.trace.outcome == "missing" or self.has_moved

    @property
    def is_as_applied(self) -> bool:
        """Finding the hunk applied would change nothing."""
        trace = self.trace
        return trace.outcome == "applied" and bool(trace.applied_by) and self.lines == set(self.hunk.new)

    def read(self, step: int) -> None:
        tracer, hunk, earlier, version = self.tracer, self.hunk, self.log[step - 1], self.log[step]
        commit, was_sought = version.commit, self.is_sought
        assert commit
        place_before = functools.partial(self._place_before, self.read_at, step, was_sought)
        self.read_at = step
        if tracer.is_applied(self.file, hunk, version):
            if self.trace.outcome != "applied" or not self.trace.applied_by:
                was_applied = (
                    tracer.is_applied(self.file, hunk, earlier)
                    if was_sought
                    else place_before().state == "applied"
                )
                self.trace = Trace("applied", self.trace.resembled_by if was_applied else commit)
            self.lines, self.has_moved = set(hunk.new), False
        elif self.has_moved:
            return
        elif version.is_merge and place_before().lines != self.place.lines and self._is_left_behind(version):
            self.trace = Trace("missing", resembled_by=self.trace.applied_by)
        elif self.trace.outcome in ("applied", "trimmed"):
            self._keep_or_lose(version, self._hunks_here(earlier, version, place_before()))
        elif self.may_gain(step) and self.place.state == "changed":
            before = place_before()
            if made := self._hunks_here(earlier, version, before):
                self._gain(commit, made, before)

    def may_gain(self, step: int) -> bool:
        """Spares the search for the hunk's place, where the commit lacks its words anyway."""
        diff = self.tracer.contents.diff(self.log[step - 1].entry, self.log[step].entry, self.file.kind)
        return self.log[step].commit in self.tracer.named_commits or adaptations.may_make(diff, self.hunk)

    def _place_before(self, read_at: int, step: int, was_sought: bool) -> HunkPlace:
        if was_sought or read_at == step - 1:
            return self.tracer.place(self.file, self.hunk, self.log[step - 1])
        text = self.tracer.contents.text(self.log[step - 1].entry, self.file.kind)
        watched = self.tracer.place(self.file, self.hunk, self.log[read_at])
        return watched.unchanged_in(text) or self.hunk.place_in(text)

    def _hunks_here(self, earlier: Version, version: Version, before: HunkPlace) -> list[Hunk]:
        diff = self.tracer.contents.diff(earlier.entry, version.entry, self.file.kind)
        return diff.hunks_at(before.start, before.end)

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
        hunk, removed, added = self.hunk, old_lines(made), new_lines(made)
        if self._is_unapplied() or adaptations.brings_back(made, hunk):
            return "undone"
        is_touched = not (self.lines.isdisjoint(removed) and set(hunk.old).isdisjoint(added))
        if is_touched and self.tracer.says_it_reverts(commit, self.trace.applied_by):
            return "undone"
        if not adaptations.only_drops(made, self.lines):
            return None
        keeps_some = any(map(has_words, self.lines.intersection(self.place.lines)))
        keeps_neighbours = sum(line not in self.lines for line in removed) <= len(added)
        return "undone" if keeps_neighbours and not (keeps_some or hunk.old) else "trimmed"

    def _is_unapplied(self) -> bool:
        if self.file.kind == "lines":
            text = self.tracer.contents.text(self.log[self.read_at].entry, "lines")
            if not self.hunk.may_be_unapplied_in(text):
                return False
        return self.place.state == "unapplied"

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
        candidates = list(tracer.hunks_of(commit, self.file, having=max(hunk.stripped_new, key=len)))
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
            is_here = (
                not set(hunk.old).isdisjoint(other.new)
                and position_of(hunk.stripped_new, stripped(other.old)) is not None
            )
            there = None if is_here else other.narrowed_to(hunk)
            if there and (may_go_far or adaptations.is_in_block(there, self.place)):
                trace = tracer.of_commit(commit).trace(file.with_diff(there.diff), [there])[there]
                return replace(self.trace, outcome=trace.outcome, undone_by=trace.undone_by)
        return None
