"""The old release as a list of candidates, one for each part. Some have their fate before anything is picked."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from relbranch.commands.adoption import FROM_UPSTREAM, HandMadeCommits
from relbranch.commands.carry.fates import Candidate, Outcome
from relbranch.git.store.graph import commits_between
from relbranch.history.changes import Change
from relbranch.history.copies.parts import Part, joined, parts, parts_between
from relbranch.history.copies.relation import Relation
from relbranch.history.copies.sources import upstream_source
from relbranch.history.copies.versions import landed_version
from relbranch.history.presence.answers import presence
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import cancelling_pairs, undoes_exactly
from relbranch.history.repository import IndexedRepository
from relbranch.names import CommitRef, PullRef
from relbranch.pick.series import RevertRef, Step
from relbranch.wording import short, short_ids


@dataclass(frozen=True)
class OldRelease:
    base: str
    tip: str
    items: list[Candidate | Outcome]


class CandidateReader:
    def __init__(
        self, repository: IndexedRepository, hand_made: HandMadeCommits, base: str, onto: str
    ) -> None:
        self._repository, self._store, self._hand_made = repository, repository.store, hand_made
        self._base, self._onto = base, Branch(repository, onto)
        self._brings_upstream = functools.cache(self._merges_new_base)

    def of_range(self, tip: str) -> list[Candidate | Outcome]:
        repository, shared = self._repository, self._repository.index.last_shared(self._onto.base, tip)
        found = parts_between(repository, self._base, tip, list(filter(None, [shared])))
        items = [item for commit, own in found.items() for item in self._of_commit(commit, own)]
        return self.without_cancelled(items, tip)

    def of_entry(self, whole: Candidate, commit: str) -> list[Candidate | Outcome]:
        """Gives the parts of a manifest's entry, whose change is `commit`. They keep its group and its doubts."""
        found = [] if self._repository.is_upstream(commit) else parts(self._repository, commit)
        if len(found) == 1:
            return [replace(whole, adapted_from=upstream_source(self._repository, found[0]))]
        if not found or len(found := self._worth_parting(commit, found)) == 1:
            return [whole]
        items = [self._of_part(part, whole.ref, whole.sources) for part in found]
        kept = whole.step.entry
        return [
            replace(each, step=replace(each.step, entry=entry))
            for each in items
            for entry in [
                replace(each.step.entry, group=kept.group, temporary=kept.temporary, note=kept.note)
            ]
        ]

    def _of_commit(self, commit: str, own: list[Part]) -> Iterator[Candidate | Outcome]:
        repository = self._repository
        whole, is_merge = Part(commit, (commit,)), self._store.commit(commit).is_merge
        is_sync = is_merge and self._brings_upstream(commit)
        if repository.is_on_main_line(commit):
            own, is_sync = [whole], False
        elif len(own) > 1 and not is_merge:
            own = self._worth_parting(commit, own)
        for part in own:
            holder = self._holder(part) if is_sync else commit
            candidate = self._of_part(part, holder, (holder,))
            if by := part.dropped_by:
                evidence = f"the merge {short(by)} took its other side's tree, which dropped this"
                yield Outcome(candidate, "cancelled", evidence, by)
            elif not repository.files(part.change):
                yield Outcome(candidate, "cancelled", "it changes nothing")
            else:
                yield candidate
        if not own or (is_sync and not any(part.within == (commit,) for part in own)):
            merge = Candidate(
                commit, self._store.commit(commit).subject, (commit,), self._hand_made.step_for(commit)
            )
            yield Outcome(merge, "upstreamed", "it merges upstream, and makes no edit of its own that lasts")

    def _merges_new_base(self, merge: str) -> bool:
        """Tells whether its other side has more of the new base's history than its first parent has."""
        store, repository = self._store, self._repository
        merged = commits_between(store, store.commit(merge).parents[:1], merge)
        return any(repository.index.contains(self._onto.base, each, first_parent=True) for each in merged)

    def _holder(self, part: Part) -> str:
        """Gives the fork's own commit or pull request, among all that a merge of upstream brings with it."""
        return next(
            (
                each
                for each in part.within
                if not self._store.commit(each).is_merge or not self._brings_upstream(each)
            ),
            part.within[-1],
        )

    def _worth_parting(self, squash: str, found: list[Part]) -> list[Part]:
        """The steps by which the release's own work was written are of no use apart, unless upstream took one."""
        repository, onto = self._repository, self._onto.base
        whole = [Part(squash, (squash,), dropped_by=found[0].dropped_by)]
        sources = {part: upstream_source(repository, part) for part in found}
        if not any(sources.values()):
            landed = landed_version(repository, Change(squash), onto)
            if landed and Relation(repository, Change(squash), Change(landed)).resembles:
                return whole
        runs: list[list[Part]] = []
        taken = [part for part in found if sources[part] or landed_version(repository, part.change, onto)]
        # A remainder rests on the copies as they were adapted, so it fits neither their sources nor the new base.
        is_adapted = any(not part.is_exact for part in taken) and found[-1].is_remainder
        if is_adapted and all(source and not self._onto.has(source) for source in map(sources.get, taken)):
            return whole
        for part in found:
            if runs and part not in taken and runs[-1][-1] not in taken and self._mends(part, runs[-1]):
                runs[-1].append(part)
            else:
                runs.append([part])
        return [joined(repository, run) for run in runs] if taken else whole

    def _mends(self, part: Part, run: list[Part]) -> bool:
        files = self._repository.files
        is_next = self._store.commit(part.commit).parent == run[-1].commit
        is_own = not any(each.source or each.is_remainder for each in (part, *run))
        return (
            is_next and is_own and any(files(each.change).keys() & files(part.change).keys() for each in run)
        )

    def _of_part(self, part: Part, ref: str, sources: tuple[str, ...]) -> Candidate:
        repository, hand_made = self._repository, self._hand_made
        source = upstream_source(repository, part)
        # A second pick of what the old base had is about other code than its source was.
        if source and repository.index.contains(self._base, source):
            source = None
        is_exact = source and part.is_exact and self._gives(source, part)
        step = hand_made.step_for(source) if source and is_exact else self._as_revert(part.commit)
        own = hand_made.step_for(part.commit)
        real = [each for each in part.within[1:] if each != ref and not self._store.commit(each).is_merge]
        return Candidate(
            ref,
            repository.title(part.commit),
            sources,
            step or (replace(own, entry=replace(own.entry, group=FROM_UPSTREAM)) if source else own),
            (part.change,),
            None if part.is_remainder else source or part.source or next(reversed(real), None),
            None if is_exact else source,
            needs_patch=not (step or hand_made.is_kept(part.commit)),
            is_remainder=part.is_remainder,
            doubt=self._doubt_about(part),
        )

    def _gives(self, source: str, part: Part) -> bool:
        before, after = self._repository.trees(part.change)
        return source == part.source or self._repository.clean_pick(Change(source), before) == after

    def _doubt_about(self, part: Part) -> str | None:
        if part.is_remainder and len(self._store.commit(part.within[-1]).parents) > 1:
            return "it was edited into a merge by hand, perhaps only to fit the two sides together"
        if part.adapts:
            return f"it edits the code of {self._repository.label(part.adapts)}, perhaps only to fit the old base"
        return None

    def _as_revert(self, commit: str) -> Step | None:
        """Gives a `revert` entry for upstream's commit, where this one undoes just that, or just a pick of it."""
        repository = self._repository
        said = repository.references(commit).reverted_commits
        for named in filter(None, map(self._store.only_commit_starting, said)):
            if not undoes_exactly(repository, commit, named):
                continue
            found = [] if repository.is_on_main_line(named) else parts(repository, named)
            target = found[0].source if len(found) == 1 and found[0].is_exact else named
            if target and repository.is_on_main_line(target):
                step = self._hand_made.step_for(target)
                assert isinstance(step.entry.change, PullRef | CommitRef)
                group = self._hand_made.step_for(commit).entry.group
                return replace(
                    step, entry=replace(step.entry, change=RevertRef(step.entry.change), group=group)
                )
        return None

    def without_cancelled(self, items: Sequence[Candidate | Outcome], tip: str) -> list[Candidate | Outcome]:
        """Pairs whole commits with their reverts first, and then parts."""
        settled: dict[int, Outcome] = {}
        for is_whole in (True, False):
            units: dict[str, list[Candidate]] = {}
            for each in items:
                if isinstance(each, Candidate) and len(each.shipped) == 1 and id(each) not in settled:
                    is_split = is_whole and len(each.sources) == 1 and each.ref == each.sources[0]
                    units.setdefault(each.ref if is_split else each.shipped[0].commit, []).append(each)
            for undone, revert in self._cancelled(units, Branch(self._repository, tip)).items():
                for one, other, words in (
                    (undone, revert, "{} reverts it"),
                    (revert, undone, "it reverts {}"),
                ):
                    by = units[other][0].ref
                    settled |= {
                        id(each): Outcome(each, "cancelled", words.format(short_ids(by)), by)
                        for each in units[one]
                    }
        return [settled.get(id(each), each) for each in items]

    def _cancelled(self, units: dict[str, list[Candidate]], old: Branch) -> dict[str, str]:
        """A revert of what the new base has is still needed, unless it never shipped or the change came back."""
        repository, pairs = self._repository, cancelling_pairs(self._repository, units)

        def comes_anyway(undone: str) -> bool:
            """A merge of upstream can bring the same change a second time."""
            change, earlier = Change(undone), list(units)[: list(units).index(pairs[undone])]
            unpaired = (each for each in earlier if each not in pairs and each not in pairs.values())
            others = (candidate.shipped[0] for each in unpaired for candidate in units[each])
            return any(map(self._is_in_new_base, units[undone])) or any(
                not repository.files(change).keys().isdisjoint(repository.files(other))
                and Relation(repository, change, other).resembles
                for other in others
            )

        return {
            undone: revert
            for undone, revert in pairs.items()
            if units[undone][0].ref == units[revert][0].ref
            or repository.clean_pick(Change(undone), old.tree) == old.tree
            or not comes_anyway(undone)
            or presence(old, Change(undone)).status == "present"
        }

    def _is_in_new_base(self, candidate: Candidate) -> bool:
        repository, change = self._repository, candidate.shipped[0]

        landed = candidate.part or landed_version(repository, change, self._onto.base)
        forms = [change, *([Change(landed)] if landed else [])]
        verdicts = (presence(self._onto, each) for each in forms)
        return any(each.status in ("present", "unknown") and each.commit for each in verdicts)
