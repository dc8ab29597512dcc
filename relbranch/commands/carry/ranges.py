"""The commits of a hand-made range, as candidates. Some have their fate from the range alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from relbranch.commands.adoption import HandMadeCommits
from relbranch.commands.carry.fates import Candidate, Fate, Outcome
from relbranch.git.store.graph import commits_between, merge_base
from relbranch.history.changes import Change
from relbranch.history.pulls.ranges import cancelling_pairs, undoes_exactly
from relbranch.history.repository import Repository
from relbranch.names import CommitRef, PullRef
from relbranch.pick.series import RevertRef, Step
from relbranch.wording import short


class RangeReader:
    def __init__(self, repository: Repository, hand_made: HandMadeCommits, base: str, onto: str) -> None:
        self._repository, self._store, self._hand_made = repository, repository.store, hand_made
        self._base, self._onto = base, onto
        self._settled: dict[str, Outcome] = {}
        self._commits: dict[str, None] = {}

    def read(self, tip: str) -> list[Candidate | Outcome]:
        self._walk(tip, None, is_first_line=True)
        self._cancel_pairs()
        return [self._settled.get(commit) or self._candidate(commit) for commit in self._commits]

    def _walk(self, tip: str, dropped_by: str | None, *, is_first_line: bool) -> None:
        """Lists the fork's own commits, oldest first. A merge of upstream is opened, and any other is one change."""
        excluded = [self._base] if is_first_line else [self._base, self._onto]
        line = [
            each
            for each in commits_between(self._store, excluded, tip, "--first-parent")
            if each not in self._commits
        ]
        merges = set(filter(self._brings_upstream, line))
        # A merge that takes the tree of its other parent drops all that came before it on this line.
        dropped = {}
        for commit in reversed(line):
            dropped[commit] = dropped_by
            if commit in merges and self._taken_parent(commit) not in (None, 0):
                dropped_by = commit
        for commit in line:
            if commit in merges:
                self._open_merge(commit, dropped[commit])
            elif by := dropped[commit]:
                evidence = (
                    f"the merge {short(by)} took its other side's tree, so this no longer makes a difference"
                )
                self._settle(commit, "cancelled", evidence, by)
            self._commits[commit] = None

    def _open_merge(self, merge: str, dropped_by: str | None) -> None:
        taken = self._taken_parent(merge)
        for position, parent in enumerate(self._store.commit(merge).parents[1:], 1):
            is_dropped = taken is not None and taken != position
            self._walk(parent, dropped_by or (merge if is_dropped else None), is_first_line=False)
        if dropped_by or taken is not None or self._is_automatic(merge):
            self._settle(merge, "upstreamed", "it merges upstream, and makes no edit of its own that lasts")
        else:
            evidence = f"its edits by hand are not carried: see git show --remerge-diff {short(merge)}"
            self._settle(merge, "doubtful", f"it merges upstream, and {evidence}")

    def _brings_upstream(self, commit: str) -> bool:
        """Its parents part from the new base's history at different places, and it is no pull request of upstream's."""
        parents = self._store.commit(commit).parents
        if len(parents) < 2 or self._repository.index.contains(self._onto, commit):
            return False
        first, *others = (merge_base(self._store, parent, self._onto) for parent in parents)
        if self._taken_parent(commit) == 0:
            return True
        return any(each and not (first and self._repository.index.contains(first, each)) for each in others)

    def _taken_parent(self, merge: str) -> int | None:
        trees = [self._store.tree_of(parent) for parent in self._store.commit(merge).parents]
        return trees.index(tree) if (tree := self._store.tree_of(merge)) in trees else None

    def _is_automatic(self, merge: str) -> bool:
        first, *others = self._store.commit(merge).parents
        since = merge_base(self._store, first, *others)
        tree = since and self._repository.clean_pick(Change(others[0], since), self._store.tree_of(first))
        return len(others) == 1 and tree == self._store.tree_of(merge)

    def _cancel_pairs(self) -> None:
        for commit in self._commits.keys() - self._settled.keys():
            if not self._repository.files(Change(commit)):
                self._settle(commit, "cancelled", "it changes nothing")
        rest = [each for each in self._commits if each not in self._settled]
        for undone, revert in cancelling_pairs(self._repository, rest).items():
            self._settle(undone, "cancelled", f"{short(revert)} reverts it", revert)
            self._settle(revert, "cancelled", f"it reverts {short(undone)}", undone)

    def _settle(self, commit: str, fate: Fate, evidence: str, by: str | None = None) -> None:
        self._settled[commit] = Outcome(commit, self._repository.title(commit), (commit,), fate, evidence, by)

    def _candidate(self, commit: str) -> Candidate:
        step = next(self._steps_for(commit), None) or self._hand_made.as_itself(commit)
        return Candidate(commit, self._repository.title(commit), (commit,), step)

    def _steps_for(self, commit: str) -> Iterator[Step]:
        """Gives upstream's own commit, or a `revert` of it, where this commit does exactly that."""
        repository = self._repository
        before, after = repository.trees(Change(commit))
        for step in self._hand_made.from_sources(commit):
            source = step.origin.changes[0] if step.origin else None
            # A second pick of what the old base had is about other code than its source was.
            if source and repository.index.contains(self._base, source.commit):
                continue
            if (
                source
                and repository.is_upstream(source.commit)
                and repository.clean_pick(source, before) == after
            ):
                yield step
        for named in filter(
            None, map(self._store.only_commit_starting, repository.references(commit).reverted_commits)
        ):
            if repository.is_on_main_line(named) and undoes_exactly(repository, commit, named):
                step = self._hand_made.step_for(named)
                assert isinstance(step.entry.change, PullRef | CommitRef)
                group = self._hand_made.step_for(commit).entry.group
                yield replace(
                    step, entry=replace(step.entry, change=RevertRef(step.entry.change), group=group)
                )
