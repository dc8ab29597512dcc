"""Commits offered to a branch: a release's picks, or a consumer's pin. Both are published the same way."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbranch.errors import UsageError
from relbranch.git.project import Project
from relbranch.names import BadName, PullRef, RepoName, parse_repo


@dataclass(frozen=True)
class PublishRequest:
    project: Project
    branch: str
    """The target."""
    work_branch: str
    base: str
    commits: tuple[str, ...]
    title: str
    describe: Callable[[int, Mapping[str, str]], str]
    """The pull request's text, given its greatest length and each commit's id on the server."""
    when_missing: str
    when_outdated: str
    when_foreign: Callable[[Sequence[str]], Sequence[str]]
    """Each `when_` gives the next step, where publishing is refused for that reason."""
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    draft: bool = False
    supersedes: tuple[PullRef, ...] = ()
    listed: tuple[str, ...] = ()
    """Commits that the manifest picks or skips, as ids or the start of them."""
    creates_branch: bool = False
    """A missing target is created, at the base."""
    consumer: str | None = None
    provisional: bool = False
    """A pin of an unmerged commit. It is pushed for gates to build, and never proposed."""

    def fork_named(self, text: str | None) -> RepoName | None:
        """`OWNER` is that owner's fork of any repository. Of a full name, a consumer takes the owner."""
        repo = self.project.name
        if not text:
            return None
        try:
            fork = parse_repo(text if "/" in text or ":" in text else f"{text}/any", Path.cwd())
        except BadName as error:
            raise UsageError(f"--fork: {error.message}", error.hint) from None
        if fork.slug and repo.slug and (self.consumer or "/" not in text):
            return parse_repo(
                f"{fork.slug.partition('/')[0]}/{repo.slug.partition('/')[2]}", Path(os.devnull)
            )
        if self.consumer:
            return None
        if bool(fork.slug) != bool(repo.slug):
            raise UsageError(
                f"{text} cannot be a fork of {repo}: only one of them is on GitHub", "correct --fork"
            )
        return fork
