"""Finds the version of a release's change that upstream has landed, which may differ from it."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from relbranch.diff.deltas import MOSTLY, TELLING_LINE_BYTES, LineDelta
from relbranch.errors import MissingObject
from relbranch.history.changes import Change
from relbranch.history.copies.sources import upstream_landings
from relbranch.history.presence.backports import match_of
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import plain_title
from relbranch.history.repository import Repository
from relbranch.history.reverts import revert_status


def landed_version(repository: Repository, change: Change, tip: str) -> str | None:
    """Gives the commit of `tip`'s line that is most like the change, among those that a name ties to it."""
    line, files = Branch(repository, tip), repository.files(change)
    since = line.fork_point(repository.start_of(change))
    shared = Counter(commit for path in files for commit in line.commits_touching([path], since))
    named = [] if change.patch else upstream_landings(repository, change.commit)
    shares: dict[str, float] = {}
    for commit in dict.fromkeys([*(each for each in named if each in shared), *shared]):
        # A merge of the release branch into main brings the change itself, and all that came with it.
        if not change.patch and repository.index.contains(commit, change.commit):
            continue
        is_named = commit in named or _names_it(repository, commit, change)
        if is_named or (shared[commit] * 2 >= len(files) and _has_its_author(repository, commit, change)):
            with suppress(MissingObject):
                ours, theirs = repository.delta(change), repository.delta_near(commit, change)
                is_alike = is_named or (
                    _adds_the_same(ours, theirs) and not _is_elsewhere(repository, commit, change)
                )
                if is_alike and ours.share_in(theirs):
                    shares[commit] = ours.share_in(theirs)
    kept = (
        each
        for each in sorted(shares, key=lambda each: -shares[each])
        if not _is_reverted(repository, each, tip)
    )
    return next(kept, None)


def _names_it(repository: Repository, commit: str, change: Change) -> bool:
    titles = [plain_title(repository, commit), *repository.references(commit).listed.values()]
    if plain_title(repository, change.commit) in titles and _has_its_author(repository, commit, change):
        return True
    match = match_of(repository, commit, change)
    return bool(match and match.says_backport)


def _adds_the_same(ours: LineDelta, theirs: LineDelta) -> bool:
    """Two changes that only remove the same lines are in conflict, and are no versions of each other."""
    wanted = {line for line in ours.added if len(line.strip()) >= TELLING_LINE_BYTES}
    return len(wanted & theirs.added.keys()) > len(wanted) * MOSTLY and ours.share_in(theirs) >= MOSTLY


def _is_elsewhere(repository: Repository, commit: str, change: Change) -> bool:
    """If all of the commit still applies on top of the change, the two only make like edits in different places."""
    after = repository.trees(change)[1]
    both = repository.clean_pick(Change(commit), after)
    return bool(both and repository.contents.delta(after, both) == repository.delta(Change(commit)))


def _has_its_author(repository: Repository, commit: str, change: Change) -> bool:
    """An import or a squash may name the author only in its message."""
    found, author = repository.store.commit(commit), repository.store.commit(change.commit).author
    address = author.identity.rpartition("<")[2].rstrip(">")
    own = repository.parts(Change(commit)) if len(found.parents) > 1 else []
    text = " ".join(
        [
            found.author.identity,
            found.message,
            *(repository.store.commit(each).author.identity for each in own),
        ]
    )
    return any(each and each in text for each in (author.name, address))


def _is_reverted(repository: Repository, commit: str, tip: str) -> bool:
    status = revert_status(repository, Change(commit), tip)
    return bool(status.revert and not status.partly)
