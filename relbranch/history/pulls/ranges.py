"""A range of commits as a list of changes, with one for each pull request."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from relbranch.errors import MissingObject, RelbranchError
from relbranch.git.store.objects import Signature
from relbranch.history.changes import Change
from relbranch.history.pulls.landings import landed_origin
from relbranch.history.repository import IndexedRepository
from relbranch.history.reverts import says_it_reverts
from relbranch.names import CommitRef, PullRef


@dataclass(frozen=True)
class NamedChange:
    ref: PullRef | CommitRef
    subject: str
    changes: tuple[Change, ...]

    @property
    def sources(self) -> list[str]:
        return [change.commit for change in self.changes]


def by_pull_request(repository: IndexedRepository, commits: Iterable[str]) -> list[NamedChange]:
    """Commits in a row that landed one PR are one change."""
    found = []
    for ref, run in itertools.groupby(
        commits, key=lambda commit: repository.pull_of(commit) or CommitRef(commit)
    ):
        changes = tuple(map(Change, run))
        found.append(NamedChange(ref, repository.title(changes[0].commit), changes))
    return found


def plain_title(repository: IndexedRepository, commit: str) -> str:
    """Gives the title without the number of the PR that it landed."""
    title = repository.bare_title(commit)
    for pull in repository.references(commit).lands:
        title = title.removesuffix(f" ({pull})")
    return title


def authors_of(repository: IndexedRepository, commit: str) -> list[Signature]:
    """The author of a merge is whoever pressed the button, so the authors of its own commits stand for it."""
    store = repository.store
    own = repository.merged_by(commit)
    return [store.commit(oid).author for oid in own or [commit]]


def entry_name(repository: IndexedRepository, change: Change) -> PullRef | CommitRef:
    """Gives its PR, where that stands for this commit and no other."""
    with suppress(RelbranchError):
        pull = repository.pull_of(change.commit)
        if pull and (origin := landed_origin(repository, pull)) and origin.changes == (change,):
            return pull
    return CommitRef(change.commit)


def undoes_exactly(repository: IndexedRepository, revert: str, commit: str) -> bool:
    """The revert takes out all of the commit and does nothing else, so that neither leaves a trace."""
    made, undone = repository.files(Change(commit)), repository.files(Change(revert))
    if not made or made.keys() != undone.keys():
        return False
    if all(undone[path] == sides[::-1] for path, sides in made.items()):
        return True
    with suppress(MissingObject):
        delta = repository.delta(Change(commit))
        is_inverse = bool(delta.size) and repository.delta(Change(revert)) == delta.inverse
        return is_inverse and says_it_reverts(repository, revert, Change(commit))
    return False


def cancelling_pairs(repository: IndexedRepository, commits: Iterable[str]) -> dict[str, str]:
    """Gives each commit that a later one undoes exactly, with that one."""
    pairs: dict[str, str] = {}
    # Only commits with the same paths can cancel.
    unpaired: dict[frozenset[str], list[str]] = {}
    for commit in commits:
        alike = unpaired.setdefault(frozenset(repository.files(Change(commit))), [])
        if undone := next(
            (each for each in reversed(alike) if undoes_exactly(repository, commit, each)), None
        ):
            alike.remove(undone)
            pairs[undone] = commit
        else:
            alike.append(commit)
    return pairs
