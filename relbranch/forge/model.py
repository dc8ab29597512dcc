"""What a forge says, as plain values. Reading a field sends no request."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    number: int
    url: str
    is_open: bool
    merge_commit: str | None
    """Only a merged one has it. After a rebase or a fast-forward it is the last of several."""
    head: str
    branch: str
    base_branch: str
    title: str
    body: str
    author: str
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    """Those who are asked now. A team is `/slug`."""
    draft_prefix: str = ""
    """What stands before `title`, on a forge that marks a draft so."""
    is_locked: bool = False


@dataclass(frozen=True, kw_only=True)
class PullFacts:
    """What a forge knows of a listed pull request, and history does not."""

    state: str
    """Either `open` or `closed`."""
    merged: bool
    merge_commit: str | None
    head: str
    base_branch: str
    approved: bool | None = None
    """Whether that very head was approved, with no change still requested. It is None for a merged PR."""
    landed: tuple[str, ...] | None = None
    """The merge commit, the squash, or the rebased commits, oldest first. It is None if the forge cannot tell."""
    commits: tuple[str, ...] = ()
    """Its own commits, in any order. A forge gives them if history must work out what landed."""


@dataclass(frozen=True)
class CommitStatus:
    """One attempt at a job of the forge's CI, or at another service's check."""

    id: int
    name: str
    url: str | None
    conclusion: str | None
    """None until it has finished. The words are GitHub's, such as `success`, `failure` and `cancelled`."""
