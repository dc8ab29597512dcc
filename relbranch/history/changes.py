"""The unit that is picked or looked for, and where an entry's changes came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from relbranch.repo.store import Store

Landing = Literal["copybara", "squash", "merge", "rebase", "open", "head", "commit", "patch"]


@dataclass(frozen=True)
class Change:
    """The difference that a commit makes to its first parent, or to `since` for a PR's net change."""

    commit: str
    since: str | None = None

    def start(self, store: Store) -> str | None:
        return self.since or store.commit(self.commit).parent

    def trees(self, store: Store) -> tuple[str, str]:
        """Before and after."""
        return store.tree_of(self.start(store)), store.tree_of(self.commit)


@dataclass(frozen=True)
class Origin:
    landing: Landing
    changes: tuple[Change, ...]
    head: str | None = None
    """The revision of the PR, where its own commits are used in place of what landed."""
    warnings: tuple[str, ...] = ()
