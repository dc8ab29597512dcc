"""A series is a base and the changes to put on it, from a manifest, from arguments or from a range."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from relbranch.errors import Place
from relbranch.git.mailbox import Mail, read_mails
from relbranch.history.changes import Origin
from relbranch.history.pulls.landings import commit_origin, pull_origin
from relbranch.history.repository import IndexedRepository
from relbranch.names import CommitRef, PullRef
from relbranch.pick.messages import MessageStyle

MergeForm = Literal["commits", "merge"]
"""A merge is picked as the commits that it brought, or as one commit with its whole change."""
MERGE_FORMS: tuple[MergeForm, ...] = get_args(MergeForm)


@dataclass(frozen=True)
class PatchRef:
    """A patch file, relative to the manifest."""

    path: str

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class RevertRef:
    """Takes a change out of the branch again."""

    target: PullRef | CommitRef

    def __str__(self) -> str:
        return f"revert {self.target}"


Ref = PullRef | CommitRef | PatchRef | RevertRef


@dataclass(frozen=True)
class Entry:
    """One change, as the user asked for it."""

    change: Ref
    place: Place
    group: str | None = None
    head: str | None = None
    skip: str | None = None
    force: str | None = None
    temporary: str | None = None
    note: str | None = None
    resolve: Mapping[str, str] = field(default_factory=dict)
    """A strategy for each path."""
    backported_as: str | None = None
    """A commit that a person says is this change's backport."""
    merge_form: MergeForm | None = None
    """The entry's `as`."""
    allow_undefined: tuple[str, ...] = ()

    @property
    def ref(self) -> str:
        return str(self.change)

    @property
    def source(self) -> PullRef | CommitRef | PatchRef:
        """The change that it picks or reverts."""
        return self.change.target if isinstance(self.change, RevertRef) else self.change

    @property
    def is_revert(self) -> bool:
        return isinstance(self.change, RevertRef)


@dataclass(frozen=True)
class Step:
    """An entry with the commits that it stands for."""

    entry: Entry
    committer: str
    origin: Origin | None = None
    mails: tuple[Mail, ...] = ()
    """A patch entry has these in place of an origin."""
    backport: str | None = None
    """The commit that the entry's `backported-as` names."""
    keeps_merges_whole: bool = False
    """A lock or a record was made for a merge as one commit. The entry's `as` outranks this."""
    locked_tree: str | None = None
    """What the lock says that the branch is after this entry."""
    ignores_drivers: bool = False
    """Files with a merge driver are merged as text."""

    @property
    def merge_form(self) -> MergeForm | None:
        return self.entry.merge_form or ("merge" if self.keeps_merges_whole else None)


@dataclass(frozen=True)
class Series:
    base: str
    steps: tuple[Step, ...]
    messages: MessageStyle = field(default_factory=MessageStyle)


def look_up(
    repository: IndexedRepository, entry: Entry, committer: str, folder: Path, frozen: Origin | None = None
) -> Step:
    """Finds an entry's commits, or reads its patch from `folder`. `frozen` is an earlier answer to keep."""
    project, change = repository.project, entry.source
    step = Step(entry, committer, backport=entry.backported_as and project.find_commit(entry.backported_as))
    if entry.skip:
        return step
    if isinstance(change, PatchRef):
        return replace(step, mails=tuple(read_mails(repository.store, folder / change.path, committer)))
    if isinstance(change, CommitRef):
        if frozen and frozen.changes[-1].commit.startswith(change.commit):
            # The full id can be fetched, and stays unambiguous as history grows.
            change = CommitRef(frozen.changes[-1].commit, change.since)
        return replace(step, origin=commit_origin(repository, change))
    if frozen and (frozen.head or "").startswith(entry.head or ""):
        _ = repository.main
        for each in reversed(frozen.changes):
            project.find_commit(each.commit)
        return replace(step, origin=frozen)
    return replace(step, origin=pull_origin(repository, change, entry.head))
