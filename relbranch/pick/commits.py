"""Writes a pick's commit. No clock is read, so every machine makes the same one."""

from __future__ import annotations

from collections.abc import Sequence

from relbranch.git.store.objects import Signature
from relbranch.history.changes import Change
from relbranch.history.repository import IndexedRepository
from relbranch.names import PullRef
from relbranch.pick.checks.model import TriedPick
from relbranch.pick.messages import MessageStyle
from relbranch.pick.series import Step


def write_commit(
    pick: TriedPick, step: Step, style: MessageStyle, adapted: Sequence[str], merge: Change | None
) -> str:
    """`adapted` are the files that a resolution changed, and `merge` is what brought the change upstream."""
    repository, change, parent = pick.branch.repository, pick.change, pick.branch.head
    store = repository.store
    source = store.commit(change.commit)
    author, message = source.author, source.message
    if change.since:
        first, *others = [store.commit(each) for each in repository.own_commits(change)] or [source]
        author, message = (
            first.author,
            "\n\n".join([first.message, *(f"* {each.message}" for each in others)]),
        )
    # A patch and a revert keep their own subjects.
    if style.template and not change.patch:
        message = style.restyled(message, change.commit, *_subject_and_pull(repository, step, change, merge))
    message = style.finished(message, None if change.patch else change.commit, adapted)
    time = max(store.commit(parent).committer.time, source.committer.time)
    return store.write_commit(pick.tree, [parent], author, Signature(step.committer, time), message)


def _subject_and_pull(
    repository: IndexedRepository, step: Step, change: Change, merge: Change | None
) -> tuple[str | None, PullRef | None]:
    """Gives what a template is filled from. With no subject, the message's own is used."""
    named, commit = step.entry.change, repository.store.commit(change.commit)
    pull = named if isinstance(named, PullRef) else None
    # A lock of schema 1 holds commits that were made knowing the title and number of GitHub's merges only.
    is_locked_merge = step.keeps_merges_whole and commit.is_merge
    if is_locked_merge and not commit.subject.startswith(("Merge pull request #", "Merge commit from fork")):
        return None, pull
    subject = None if change.since else repository.title(change.commit)
    return subject, pull or repository.pull_of((merge or change).commit)
