"""Whether a branch has each change of a list, in the light of the changes before it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from relbranch.history.changes import Change
from relbranch.history.inherited import Merged, is_left_out
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.pulls.ranges import NamedChange
from relbranch.wording import short, short_ids


class Verdicts:
    """Judges changes in any order, and only those that are asked about."""

    def __init__(self, branch: Branch, merged: Mapping[str, Merged]) -> None:
        self._branch, self._repository, self._merged = branch, branch.repository, merged
        self._positions: dict[NamedChange, int] = {}
        self._by_path: dict[str, list[tuple[NamedChange, Change]]] = {}
        self._found: dict[NamedChange, Verdict] = {}

    def to_judge(self, changes: Iterable[NamedChange]) -> Iterator[NamedChange]:
        """Takes changes oldest first. Of those that a merge brought to the branch, passes on those that it left out."""
        for change in changes:
            brought = self._merged.get(change.sources[-1])
            if brought and not is_left_out(self._repository, change.changes, brought):
                continue
            self._positions[change] = len(self._positions)
            for each in change.changes:
                for path in self._repository.files(each):
                    self._by_path.setdefault(path, []).append((change, each))
            yield change

    def of(self, change: NamedChange) -> Verdict:
        if change not in self._found:
            self._found[change] = self._judge(change)
        return self._found[change]

    def _judge(self, change: NamedChange) -> Verdict:
        verdict = presence_of_all(self._branch, change.changes)
        if verdict.status == "present" and not verdict.commit and (other := self._undone_by(change)):
            verdict = Verdict(
                "absent", f"it undoes lines of {short_ids(str(other.ref))}, which the branch lacks too"
            )
        if verdict.status != "present" and (brought := self._merged.get(change.sources[-1])):
            evidence = f"the merge {short(brought.merge)} brought its commit, but not all of its change"
            verdict = replace(verdict, evidence=evidence, commit=brought.merge)
        return verdict

    def _undone_by(self, change: NamedChange) -> NamedChange | None:
        """A revert seems present on a branch that lacks what it reverts. Whoever picks that needs the revert too."""
        repository, positions = self._repository, self._positions
        removed = {line for each in change.changes for line in repository.delta(each).removed}
        earlier = dict.fromkeys(
            row
            for each in change.changes
            for path in repository.files(each)
            for row in self._by_path.get(path, ())
            if positions[row[0]] < positions[change]
        )
        for other, each in sorted(earlier, key=lambda row: -positions[row[0]]) if removed else ():
            if other in self._found and self._found[other].status == "present":
                continue
            if not removed.isdisjoint(repository.delta(each).added) and self.of(other).status != "present":
                return other
        return None
