"""The proof that `carry` lost nothing. It starts from the old release's net diff, and takes no fate on trust.

Each hunk must stand on the new branch, or be made by a change that an entry names: one of upstream's, or one that
waits for a person.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from relbranch.commands.carry.fates import Outcome
from relbranch.errors import MissingObject
from relbranch.git.store.graph import merge_base
from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.copies.files import FileChange, LeftOver, file_changes, not_standing_in
from relbranch.history.copies.relation import Relation
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository


def net_change(repository: IndexedRepository, base: str, tip: str, onto: str) -> Change:
    """Gives all that the old release changed, less what it took from the new base's history by merging."""
    store, shared = repository.store, repository.index.last_shared(onto, tip)
    if not shared or repository.index.contains(base, shared):
        return Change(tip, since=base)
    if repository.index.contains(shared, base):
        return Change(tip, since=shared)
    since = store.tree_of(merge_base(store, base, shared))
    tree = repository.merger.merge(since, store.tree_of(base), store.tree_of(shared)).tree
    signature = store.commit(tip).committer
    return Change(tip, since=store.write_commit(tree, [base, shared], signature, signature, ""))


@dataclass
class _Claimed:
    """What the named changes make of one file's edits."""

    removed: Counter[bytes] = field(default_factory=Counter)
    added: Counter[bytes] = field(default_factory=Counter)
    has_the_rest: bool = False
    """They account for what has no lines too, such as a mode or binary content."""


def unaccounted(old: Change, new: Branch, outcomes: Sequence[Outcome]) -> list[LeftOver]:
    return list(_Proof(old, new, outcomes).left_over())


class _Proof:
    def __init__(self, old: Change, new: Branch, outcomes: Sequence[Outcome]) -> None:
        self._repository, self._old, self._new = new.repository, old, new
        self._pairs = [
            (shipped, named)
            for each in outcomes
            for shipped in each.candidate.shipped
            for named in each.stands_as
        ]
        self._claimed_in = functools.cache(self._claims)

    def left_over(self) -> Iterator[LeftOver]:
        for file in file_changes(self._repository, self._old).values():
            left = not_standing_in(file, self._on_new_branch(file))
            if file.path != file.old_path and self._new.entry_at(self._new.head, file.old_path):
                left.append(LeftOver(file))
            claimed = self._claimed(file) if left else _Claimed()
            for each in left:
                if each.lines:
                    each.lines.strike(claimed.removed, claimed.added)
                # A deleted file's lines go with it, whatever they were by then.
                is_claimed = not each.lines.size if each.lines and file.after else claimed.has_the_rest
                if not is_claimed:
                    yield each

    def _on_new_branch(self, file: FileChange) -> TreeEntry | None:
        found = self._new.entry_at(self._new.head, file.path)
        if found or not file.before:
            return found
        with suppress(MissingObject):
            return self._new.log_of(file.old_path, self._repository.start_of(self._old))[-1].entry
        return None

    def _claimed(self, file: FileChange) -> _Claimed:
        """An entry may have known the file by a name that the old release has since changed."""
        repository, total = self._repository, _Claimed()
        for shipped, named in self._pairs:
            paths = [
                path
                for path in repository.files(shipped)
                if path in (file.path, file.old_path)
                or (not file.before and not repository.entry_at(self._old.commit, path))
            ]
            claims = self._claimed_in(shipped, named) if paths else {}
            for each in (claims[path] for path in paths if path in claims):
                total.removed.update(each.removed)
                total.added.update(each.added)
                total.has_the_rest |= each.has_the_rest
        return total

    def _claims(self, shipped: Change, named: Change) -> dict[str, _Claimed]:
        claims = {}
        for path, file in file_changes(self._repository, shipped).items():
            claims[path] = _Claimed(has_the_rest=True)
            for hunk in file.diff.hunks if file.diff else ():
                claims[path].removed.update(hunk.old)
                claims[path].added.update(hunk.new)
        for each in Relation(self._repository, shipped, named).left_over if shipped != named else ():
            if each.lines:
                claims[each.file.path].removed -= Counter(each.lines.removed.values())
                claims[each.file.path].added -= Counter(each.lines.added.values())
            else:
                claims[each.file.path].has_the_rest = False
        return claims
