"""A commit as its parts: the commits that it squashes, copies or merges, and the remainder that none of them makes.

Each part is what a commit does to its parent. Where no such commit exists, a stand-in is written to the store.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from relbranch.errors import MissingObject
from relbranch.git.store.graph import commits_between, merge_base
from relbranch.git.store.objects import Commit, Signature
from relbranch.git.store.trees import edit_tree, leaf_at
from relbranch.history.changes import Change
from relbranch.history.copies.files import LeftOver, all_of, file_changes, not_made_in, tree_without
from relbranch.history.copies.nominees import (
    Nominee,
    comparable_title,
    items_of,
    named_in,
    nominees,
    squashed_commits,
)
from relbranch.history.copies.relation import Relation
from relbranch.history.limits import refuse_long_range
from relbranch.history.repository import IndexedRepository
from relbranch.wording import short, short_ids

_STAND_IN = "relbranch <stand-in@localhost>"
_known: WeakKeyDictionary[IndexedRepository, dict[tuple[str, bool, bool], list[Part]]] = WeakKeyDictionary()
"""Release branches share commits and copy each other's, so most are asked about more than once."""


@dataclass(frozen=True)
class Part:
    commit: str
    within: tuple[str, ...]
    """The commits that hold it, the outermost first: merges, a squash, and the commit that was squashed."""
    source: str | None = None
    """The commit that it is a copy of."""
    is_exact: bool = False
    """It is just what picking the source gave."""
    is_remainder: bool = False
    adapts: str | None = None
    """For a remainder, a source whose code it edits."""
    dropped_by: str | None = None
    """A later merge that took the tree of its other side."""

    @property
    def change(self) -> Change:
        return Change(self.commit)


def is_stand_in(commit: Commit) -> bool:
    """Such a commit lasts for one run, so nothing that is written down may name it."""
    return commit.committer.identity == _STAND_IN


def parts(repository: IndexedRepository, commit: str) -> list[Part]:
    """Gives them oldest first. A commit that is made of no other is its own only part."""
    parents = repository.store.commit(commit).parents
    if len(parents) > 1:
        return parts_between(repository, parents[0], commit)[commit]
    return _Squash(repository, commit).parts()


def parts_between(
    repository: IndexedRepository,
    base: str,
    tip: str,
    known: Sequence[str] = (),
    *,
    proves_picks: bool = True,
) -> dict[str, list[Part]]:
    """Gives the parts of each of the range's first parents. Merges are not followed into the history of `known`.

    Without `proves_picks`, a commit with just the lines of the one that it names is not picked again to see whether
    it `is_exact`.
    """
    store = repository.store
    line = commits_between(store, [base], tip, "--first-parent")
    merged = set(commits_between(store, [base, *known], tip)).difference(line)
    refuse_long_range(len(line) + len(merged))
    dropped: dict[str, str] = {}

    def parts_of(commit: str) -> Iterator[Part]:
        if len(parents := store.commit(commit).parents) < 2:
            yield from _Squash(repository, commit, proves_picks=proves_picks).parts()
            return
        for side in parents[1:]:
            own: list[str] = []
            while side in merged:
                merged.remove(side)
                own.append(side)
                side = store.commit(side).parent or ""
            for part in (part for each in reversed(own) for part in parts_of(each)):
                yield replace(part, within=(commit, *part.within))
        automatic, is_clean = _merged_by_git(repository, commit)
        trees = list(map(store.tree_of, parents))
        if (tree := store.tree_of(commit)) in trees and not (is_clean and automatic == tree):
            lost = commits_between(store, [base, parents[trees.index(tree)]], commit)[:-1]
            dropped.update({each: commit for each in lost if each not in dropped})
        elif automatic != tree:
            message = f"Keep the edits that the merge {short(commit)} made by hand\n"
            yield Part(_remainder(repository, commit, automatic, message), (commit,), is_remainder=True)

    found = {}
    with repository.progress.task("Reading the commits", len(line)) as advance:
        for commit in line:
            found[commit] = list(parts_of(commit))
            advance(1)
    return {
        commit: [
            replace(part, dropped_by=next(filter(None, map(dropped.get, part.within[::-1])), None))
            for part in own
        ]
        for commit, own in found.items()
    }


def joined(repository: IndexedRepository, run: Sequence[Part]) -> Part:
    """Gives parts, each the parent of the next, as one with the message of a squash."""
    store = repository.store
    first, *others = (store.commit(part.commit) for part in run)
    if not others:
        return run[0]
    message = "\n\n".join([first.message.strip(), *(f"* {each.message.strip()}" for each in others)]) + "\n"
    committer = replace(others[-1].committer, identity=_STAND_IN)
    commit = store.write_commit(others[-1].tree, first.parents, first.author, committer, message)
    return Part(commit, run[0].within[:-1], dropped_by=run[0].dropped_by)


def restacked(repository: IndexedRepository, commit: str, found: Sequence[Part]) -> list[str]:
    """Picks the parts onto the commit's first parent. Gives nothing unless that ends in the commit's tree."""
    store, stack = repository.store, list(repository.store.commit(commit).parents[:1])
    for part in found:
        if not (stack and (tree := repository.clean_pick(part.change, store.tree_of(stack[-1])))):
            return []
        stack.append(_stand_in(repository, part.commit, stack[-1], tree, commit))
    return stack[1:] if stack and store.tree_of(stack[-1]) == store.tree_of(commit) else []


def _stand_in(repository: IndexedRepository, source: str, parent: str, tree: str, holder: str) -> str:
    original = repository.store.commit(source)
    committer = replace(repository.store.commit(holder).committer, identity=_STAND_IN)
    return repository.store.write_commit(tree, [parent], original.author, committer, original.message)


def remainder_of(
    repository: IndexedRepository, change: Change, left_over: Sequence[LeftOver], holder: str
) -> Change:
    """Gives a stand-in that makes just those hunks, on top of the rest of the change."""
    start = tree_without(repository, change, left_over)
    message = f"Keep the release's own edits from {short_ids(holder)}\n"
    return Change(_remainder(repository, change.commit, start, message))


def _remainder(repository: IndexedRepository, commit: str, start: str, message: str) -> str:
    """Its author's date is new, since a commit's own date and title would mark it as a copy of that commit."""
    store, whole = repository.store, repository.store.commit(commit)
    author = Signature(whole.author.identity, whole.committer.time + 1, whole.author.zone)
    committer = replace(author, identity=_STAND_IN)
    parent = store.write_commit(start, whole.parents[:1], author, committer, "")
    return store.write_commit(whole.tree, [parent], author, committer, message)


def _merged_by_git(repository: IndexedRepository, merge: str) -> tuple[str, bool]:
    """Gives the tree that git makes of the parents, and whether it can. A file in conflict is as the merge has it."""
    store, is_clean = repository.store, True
    first, *others = store.commit(merge).parents
    tree, real = store.tree_of(first), store.tree_of(merge)
    for other in others:
        try:
            since = merge_base(store, other, first, *others[: others.index(other)])
            merged = repository.merger.merge(store.tree_of(since), tree, store.tree_of(other))
        except MissingObject:
            return real, False
        tree = edit_tree(store, merged.tree, {path: leaf_at(store, real, path) for path in merged.conflicts})
        is_clean &= not merged.conflicts
    return tree, is_clean


class _Squash:
    """Rebuilds a commit from its parent, a nominee at a time. What one has claimed is no longer there for the next."""

    def __init__(
        self,
        repository: IndexedRepository,
        commit: str,
        *,
        is_squashed: bool = False,
        proves_picks: bool = True,
    ) -> None:
        """`is_squashed` says that it is one of another squash's own commits."""
        self._is_squashed, self._proves_picks = is_squashed, proves_picks
        self._repository, self._store, self._commit = repository, repository.store, commit
        self._start, self._tree = self._store.commit(commit).parent, self._store.tree_of(commit)

    def parts(self) -> list[Part]:
        known, key = (
            _known.setdefault(self._repository, {}),
            (self._commit, self._is_squashed, self._proves_picks),
        )
        if key not in known:
            known[key] = self._parts()
        return list(known[key])

    def _parts(self) -> list[Part]:
        whole = Part(self._commit, (self._commit,))
        if self._start and self._repository.files(whole.change):
            with suppress(MissingObject):
                return self._split(self._start) or [whole]
        return [whole]

    def _split(self, start: str) -> list[Part]:
        repository, commit = self._repository, self._commit
        if found := self._as_one_pick(start, named_in(repository, commit)):
            return found
        own = squashed_commits(repository, commit)
        if found := self._rebuilt(start, own):
            return self._opened(found, own)
        named = nominees(repository, commit, by_lines=not self._is_squashed)
        named = [each for each in named if not repository.index.contains(start, each.commit)]
        found = self._rebuilt(start, [each.commit for each in named if each.is_declared])
        found = found or self._claimed(start, [*(Nominee(each, True) for each in own), *named])
        if len(found) == 1:
            found = [replace(found[0], commit=commit)]
        return self._opened(found, own)

    def _as_one_pick(self, start: str, named: list[Nominee]) -> list[Part]:
        repository, onto = self._repository, self._store.tree_of(start)
        path_count = len(repository.files(Change(self._commit)))
        for source, _ in named:
            # A clean pick changes no more paths than its source does.
            if len(repository.files(pick := Change(source))) < path_count:
                continue
            if not self._proves_picks and self._has_the_lines_of(pick):
                return [Part(self._commit, (self._commit,), source)]
            if repository.clean_pick(pick, onto) == self._tree:
                return [Part(self._commit, (self._commit,), source, is_exact=True)]
        return []

    def _has_the_lines_of(self, source: Change) -> bool:
        own, files, delta = Change(self._commit), self._repository.files, self._repository.delta
        return (
            files(source).keys() == files(own).keys() and delta(own).size > 0 and delta(source) == delta(own)
        )

    def _opened(self, found: list[Part], own: list[str]) -> list[Part]:
        """A pull request's own commit may be a copy or a squash in turn."""
        opened = []
        for part in found:
            if part.source not in own:
                opened.append(part)
                continue
            assert part.source
            is_same = self._repository.delta(part.change) == self._repository.delta(Change(part.source))
            if len(found) == 1 and not is_same:
                return []
            inner = _Squash(
                self._repository,
                part.source if is_same else part.commit,
                is_squashed=True,
                proves_picks=self._proves_picks,
            ).parts()
            within = (self._commit, part.source)
            opened += (replace(each, within=(*within, *each.within[1:])) for each in inner)
        return opened

    def _rebuilt(self, tip: str, sources: list[str]) -> list[Part]:
        """Gives the sources if picking them all gives the very tree. One may then undo or rewrite another."""
        found = []
        for source in sources:
            if not (tree := self._repository.clean_pick(Change(source), self._store.tree_of(tip))):
                return []
            if tree != self._store.tree_of(tip):
                tip = _stand_in(self._repository, source, tip, tree, self._commit)
                found.append(Part(tip, (self._commit,), source, is_exact=True))
        return found if self._store.tree_of(tip) == self._tree else []

    def _claimed(self, tip: str, pending: list[Nominee]) -> list[Part]:
        """A pick is the surest claim, so a nominee in conflict waits for the others, which may be what it lacks."""
        found: list[Part] = []
        for may_conflict in (False, False, True):
            waiting = []
            for nominee in pending:
                if self._store.tree_of(tip) == self._tree or not self._is_in_rest(nominee, tip):
                    continue
                tree = self._repository.clean_pick(Change(nominee.commit), self._store.tree_of(tip))
                if not (tree or may_conflict):
                    waiting.append(nominee)
                    continue
                made = (
                    self._kept_of(nominee.commit, tip, tree) if tree else self._lines_of(nominee.commit, tip)
                )
                if made != self._store.tree_of(tip):
                    tip = _stand_in(self._repository, nominee.commit, tip, made, self._commit)
                    found.append(Part(tip, (self._commit,), nominee.commit, is_exact=made == tree))
            pending = waiting
        return self._with_remainder(found, tip) if found else []

    def _is_in_rest(self, nominee: Nominee, tip: str) -> bool:
        relation = Relation(self._repository, Change(nominee.commit), Change(self._commit, since=tip))
        is_likely = relation.resembles or (nominee.is_declared and relation.share > 0)
        return is_likely and relation.shares_a_line

    def _kept_of(self, source: str, tip: str, picked: str) -> str:
        """Gives a clean pick's tree, less the hunks that the squash left out."""
        pick = Change(_stand_in(self._repository, source, tip, picked, self._commit))
        left_out = [
            each
            for file in file_changes(self._repository, pick).values()
            for each in not_made_in(file, self._repository.entry_at(self._commit, file.path))
        ]
        return tree_without(self._repository, pick, left_out)

    def _lines_of(self, source: str, tip: str) -> str:
        """Gives the tree with those of the squash's lines that the source makes, as they are or in other words."""
        rest = Change(self._commit, since=tip)
        return tree_without(
            self._repository, rest, Relation(self._repository, rest, Change(source)).left_over
        )

    def _with_remainder(self, found: list[Part], tip: str) -> list[Part]:
        repository, start = self._repository, self._store.tree_of(tip)
        if start == self._tree:
            return found
        commit = _remainder(repository, self._commit, start, self._remainder_message(found))
        if len(found) == 1 and self._is_only_blank(Change(commit)):
            return [replace(found[0], is_exact=False)]
        adapts = next((part.source for part in found if self._edits_code_of(Change(commit), part)), None)
        return [*found, Part(commit, (self._commit,), is_remainder=True, adapts=adapts)]

    def _is_only_blank(self, change: Change) -> bool:
        files = file_changes(self._repository, change).values()
        return not any(each.size for file in files for each in all_of(file))

    def _edits_code_of(self, remainder: Change, part: Part) -> bool:
        repository = self._repository
        if repository.files(remainder).keys().isdisjoint(repository.files(part.change)):
            return False
        removed = repository.contents.delta(
            *repository.trees(remainder), repository.files(part.change)
        ).removed
        return not part.is_exact or bool(removed & repository.delta(part.change).added)

    def _remainder_message(self, found: list[Part]) -> str:
        """Takes the one title of the squash's message that no part has, if there is just one."""
        quoted = {
            comparable_title(line)
            for part in found
            for line in (self._store.commit(part.commit).subject, *items_of(self._repository, part.commit))
        }
        titles = [
            each for each in items_of(self._repository, self._commit) if comparable_title(each) not in quoted
        ]
        if len(titles) == 1 and "#" not in titles[0]:
            return f"{titles[0]}\n"
        return f"Keep the release's own edits from {short(self._commit)}\n"
