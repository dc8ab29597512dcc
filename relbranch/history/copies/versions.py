"""Finds the version of a release's change that upstream has landed, which may differ from it."""

from __future__ import annotations

from contextlib import suppress

from relbranch.diff.adaptations import has_words
from relbranch.errors import MissingObject
from relbranch.history.changes import Change
from relbranch.history.copies.nominees import comparable_title
from relbranch.history.copies.relation import Relation
from relbranch.history.copies.thresholds import NEARLY_ALL
from relbranch.history.presence.backports import match_of
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import authors_of, plain_title
from relbranch.history.repository import IndexedRepository
from relbranch.history.reverts import revert_status


def landed_version(repository: IndexedRepository, change: Change, tip: str) -> str | None:
    """Gives the commit of `tip`'s line that is most like the change, among those that a name ties to it."""
    line = Branch(repository, tip)
    since = line.fork_point(repository.start_of(change))
    found = []
    for commit in line.commits_touching(repository.files(change), since):
        has_its_author = _has_its_author(repository, commit, change)
        is_named = (has_its_author and _has_its_title(repository, commit, change)) or _says_backport(
            repository, commit, change
        )
        # A merge of the release branch into main brings the change itself, and all that came with it.
        if (is_named or has_its_author) and not repository.index.contains(commit, change.commit):
            relation = Relation(repository, change, Change(commit))
            with suppress(MissingObject):
                if relation.share if is_named else _is_alike(repository, relation):
                    found.append(relation)
    for relation in sorted(found, key=lambda each: -each.share):
        with suppress(MissingObject):
            if relation.kind != "unrelated" and not _is_reverted(repository, relation.other, tip):
                return relation.other.commit
    return None


def _has_its_title(repository: IndexedRepository, commit: str, change: Change) -> bool:
    titles = [plain_title(repository, commit), *repository.references(commit).listed.values()]
    return comparable_title(plain_title(repository, change.commit)) in map(comparable_title, titles)


def _says_backport(repository: IndexedRepository, commit: str, change: Change) -> bool:
    match = match_of(repository, commit, change)
    return bool(match and match.says_backport)


def _is_alike(repository: IndexedRepository, relation: Relation) -> bool:
    """Two changes that only remove the same lines are in conflict, and are no versions of each other."""
    if not relation.share:
        return False
    ours, theirs = repository.delta(relation.change), repository.delta(relation.other)
    is_inside = theirs.share_in(ours) >= NEARLY_ALL
    return (relation.resembles or is_inside) and any(map(has_words, ours.added & theirs.added))


def _has_its_author(repository: IndexedRepository, commit: str, change: Change) -> bool:
    """An import or a squash may name the author only in its message."""
    found, author = repository.store.commit(commit), repository.store.commit(change.commit).author
    address = author.identity.rpartition("<")[2].rstrip(">")
    text = " ".join([found.message, *(each.identity for each in authors_of(repository, commit))])
    return any(each and each in text for each in (author.name, address))


def _is_reverted(repository: IndexedRepository, change: Change, tip: str) -> bool:
    status = revert_status(repository, change, tip)
    return bool(status.revert and not status.partly)
