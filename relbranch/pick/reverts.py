"""A revert as a change that can be picked like a commit."""

from __future__ import annotations

from relbranch.git.store.objects import Signature
from relbranch.history.changes import Change
from relbranch.history.presence.backports import originals
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.repository import IndexedRepository


def as_on_branch(branch: Branch, change: Change, verdict: Verdict | None) -> Change:
    """Prefers the branch's own copy of the change, which may have been adapted. A squash holds more, so not that."""
    repository, commit = branch.repository, verdict.commit if verdict else None
    if not commit or commit == change.commit or branch.has(change.commit):
        return change
    is_copy = originals(repository, commit) == [change]
    return (
        Change(commit) if is_copy or repository.delta(Change(commit)) == repository.delta(change) else change
    )


def inverse_of(repository: IndexedRepository, change: Change, source: Change, author: str) -> Change:
    """Gives a commit that undoes `change`, with the message of `git revert`. Its records are filed under `source`."""
    store, (before, _) = repository.store, repository.trees(change)
    signature = Signature(author, store.commit(change.commit).committer.time)
    message = f'Revert "{repository.title(change.commit)}"\n\nThis reverts commit {change.commit}.\n'
    commit = store.write_commit(before, [change.commit], signature, signature, message)
    return Change(commit, patch=store.write("blob", f"revert {source.commit}".encode()))
