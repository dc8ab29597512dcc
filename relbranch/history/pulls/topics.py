"""The commits of a topic branch, as told from the merge that landed it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relbranch.git.store.graph import commits_between, merge_base
from relbranch.history.changes import Change

if TYPE_CHECKING:
    from relbranch.history.repository import IndexedRepository


def topic_commits(repository: IndexedRepository, merge: str) -> list[str]:
    """Gives the topic's own commits, oldest first and without merges.

    A topic that is forked from a release branch, and merged both there and elsewhere, has that branch's older
    commits as ancestors. They are not its own.
    """
    store, index = repository.store, repository.index
    first, head = store.commit(merge).parents[:2]
    commits = commits_between(store, [first], head, "--no-merges")
    for commit in commits[1:]:
        for other in repository.merges_on_branches.get(commit, ()):
            # If the head has the other merge, then it is the release branch itself that was merged.
            if other == merge or index.contains(head, other):
                continue
            fork = index.fork_point(head, store.commit(other).parents[0])
            if not fork or index.contains(first, fork):
                continue
            # A second topic, stacked on this one, merges it too. But that merge lands no PR.
            if _is_a_forges(repository, other) or _leaves_out(repository, merge, fork):
                return commits_between(store, [first, fork], head, "--no-merges")
    return commits


def _is_a_forges(repository: IndexedRepository, merge: str) -> bool:
    return bool(repository.references(merge).lands) or repository.store.commit(merge).subject.startswith(
        'Merge "'
    )


def _leaves_out(repository: IndexedRepository, merge: str, fork: str) -> bool:
    """Tells whether the merge leaves a file alone that both the commits up to `fork` and its head have changed."""
    first, head = repository.store.commit(merge).parents[:2]
    if not (start := merge_base(repository.store, first, fork)):
        return False
    older, whole = (repository.files(Change(each, since=start)).keys() for each in (fork, head))
    return not older & whole <= repository.files(Change(merge)).keys()
