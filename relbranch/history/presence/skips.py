"""Which versions of a file must be read to follow one hunk. Most commits have nothing to do with it.

`_must_read` is the rule. The indexes of a log only find the same versions sooner, and never decide.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from relbranch.diff import adaptations
from relbranch.diff.hunks import Lines, Text
from relbranch.diff.steps import ALL_STEPS, HunkIndex, Steps, each_step, first_step

if TYPE_CHECKING:
    from relbranch.history.presence.follower import Follower, Trace


def steps_to_read(follower: Follower) -> Iterator[int]:
    """The follower must read each step before it asks for the next."""
    return _Search(follower).steps()


class _Search:
    def __init__(self, follower: Follower) -> None:
        self.follower, self.tracer = follower, follower.tracer
        self.hunk, self.log = follower.hunk, follower.log
        self.contents, self.tip = follower.tracer.contents, len(follower.log) - 1
        self.sought_lines = follower.file.significant_lines_of(follower.hunk)
        self.done = self.watched = follower.read_at
        """`watched` is the last version in which the hunk's state was found out."""
        self.is_disturbed = False
        """The hunk's surroundings have changed since then."""
        self._mattering: Steps | None = None
        self._threats: tuple[Trace | None, Steps] = None, ALL_STEPS
        """What `_find_threats` gave, and for which trace."""

    def steps(self) -> Iterator[int]:
        if self.follower.file.kind != "lines":
            yield from range(self.done + 1, self.tip + 1)
            return
        while self.done < self.tip:
            known = self.watched, self.is_disturbed
            candidates = self._candidates()
            for step in each_step(candidates, self.done):
                self.done = step
                self.log.scanned += candidates == ALL_STEPS
                if self._must_read(step):
                    self.watched, self.is_disturbed, self._mattering = step, False, None
                    yield step
                if step == self.tip or (self.watched, self.is_disturbed) != known:
                    break
            else:
                return

    def _text(self, step: int) -> Text:
        return self.contents.text(self.log[step].entry, "lines")

    def _must_read(self, step: int) -> bool:
        """The tip has the last word, so it is read even where the hunk's surroundings seem the same."""
        version = self.log[step]
        if version.is_merge:
            return True
        if self.follower.is_sought:
            return step == self.tip or version.commit in self.tracer.named_commits or self._may_apply(step)
        self.is_disturbed = self.is_disturbed or step == self.tip or not self._is_undisturbed(step)
        return self.is_disturbed and self._may_matter(step)

    def _is_undisturbed(self, step: int) -> bool:
        passage = self.hunk.place_in(self._text(self.watched)).passage
        return self.contents.has_passage(self.log[step].entry, passage)

    def _may_apply(self, step: int) -> bool:
        before, after = self.log[step - 1].entry, self.log[step].entry
        if self.sought_lines:
            return self.contents.file_delta(before, after).makes_half(*self.sought_lines)
        had_a_sign = self.hunk.has_a_sign_in(self._text(self.watched))
        if self._is_undisturbed(step) if had_a_sign else not self.hunk.has_a_sign_in(self._text(step)):
            return False
        self.watched = step
        return self.tracer.changes_state(self.follower.file, self.hunk, before, after)

    def _may_matter(self, step: int) -> bool:
        """Tells without an alignment whether reading could change the trace of a hunk that has been applied."""
        follower, hunk = self.follower, self.hunk
        diff = self.contents.diff(self.log[step - 1].entry, self.log[step].entry, "lines")
        if not follower.is_as_applied and hunk.may_be_applied_in(diff.new):
            return True
        if follower.trace.outcome == "undone":
            return follower.may_gain(step)
        return (
            not (follower.lines.isdisjoint(diff.removed) and set(hunk.old).isdisjoint(diff.added))
            or hunk.may_be_unapplied_in(diff.new)
            or adaptations.may_bring_back(diff, hunk)
        )

    def _candidates(self) -> Steps:
        """Gives at least the steps that must be read, for as long as none of them is."""
        follower, log = self.follower, self.log
        if follower.is_sought and self.sought_lines:
            if self.done + 1 == self.tip:
                return ALL_STEPS
            return log.deltas.making_half(*self.sought_lines) | self._named() | log.irregular | 1 << self.tip
        if log.irregular >> self.done & 1 or not (index := log.hunks_after(self.done)):
            return ALL_STEPS
        text = self._text(self.done)
        if follower.is_sought:
            signs = (*self.hunk.signs_of_applied, *self.hunk.signs_of_unapplied)
            steps = self._disturbing(index) if self.hunk.has_a_sign_in(text) else self._making(index, signs)
            return steps | self._named() | log.irregular | 1 << self.tip
        if follower.trace.outcome == "applied" and follower.trace.applied_by:
            if self._threats[0] is not follower.trace:
                self._threats = follower.trace, self._find_threats(index)
            if not self._threats[1] >> self.done + 1:
                return 0
        if self._mattering is None:
            self._mattering = (self._find_mattering(index, text) | log.irregular) & ~(-2 << self.tip)
        if self.is_disturbed or not self._mattering >> self.done + 1:
            return self._mattering
        return self._disturbing(index) | log.irregular | 1 << self.tip

    def _named(self) -> Steps:
        step_of = self.log.step_of
        return sum(1 << step_of[commit] for commit in self.tracer.named_commits if commit in step_of)

    def _disturbing(self, index: HunkIndex) -> Steps:
        return index.disturbing(self.hunk.place_in(self._text(self.watched)).passage)

    def _making(self, index: HunkIndex, signs: Iterable[Lines]) -> Steps:
        """Gives all steps from the first that makes one of the passages, since it may then stand for long."""
        text, first = self._text(self.done), self.tip + 1
        for sign in signs:
            if text.has(sign):
                return ALL_STEPS
            steps = each_step(index.making(sign, text) | self.log.irregular, self.done)
            made = (
                step
                for step in steps
                if step >= first or self.log.irregular >> step & 1 or self._text(step).has(sign)
            )
            first = min(first, next(made, first))
        return -1 << first if first <= self.tip else 0

    def _find_mattering(self, index: HunkIndex, text: Text) -> Steps:
        follower, hunk = self.follower, self.hunk
        steps = 0 if follower.is_as_applied else self._making(index, hunk.signs_of_applied)
        if follower.trace.outcome == "undone":
            lacking, words = adaptations.needed_words(hunk, text)
            # Once a step has added one of the very lines, the next may need no word.
            first = first_step(index.adding(lacking), self.done) if words else 0
            return steps | self._named() | index.adding_a_word(words) | (0 if first is None else -1 << first)
        steps |= self._making(index, hunk.signs_of_unapplied) | index.restoring_words(hunk)
        return steps | index.removing(follower.lines) | index.adding(hunk.old)

    def _find_threats(self, index: HunkIndex) -> Steps:
        """Gives the steps at which an applied hunk may be lost, whatever is done to it until then."""
        follower, hunk, log = self.follower, self.hunk, self.log
        if log.irregular >> self.done + 1:
            return ALL_STEPS
        later = (commit for commit in log.reverts if log.step_of[commit] > self.done)
        reverts = (each for each in later if self.tracer.says_it_reverts(each, follower.trace.applied_by))
        return (
            self._making(index, hunk.signs_of_unapplied)
            | index.restoring_words(hunk)
            | index.dropping({*follower.lines, *hunk.new}, self.done)
            | sum(1 << log.step_of[each] for each in reverts)
        )
