"""The unit that is picked or looked for, and where an entry's changes came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

Landing = Literal["copybara", "squash", "merge", "rebase", "open", "head", "commit", "patch"]
LANDINGS = get_args(Landing)


@dataclass(frozen=True)
class Change:
    """The difference that a commit makes to its first parent, or to `since` for a PR's net change."""

    commit: str
    since: str | None = None
    patch: str | None = None
    """For a patch file, the id of its diff. Its commit is then a stand-in that depends on the branch."""
    made_from: str | None = None
    """For a patch file, the commit that its first line names."""

    @property
    def key(self) -> str:
        return self.patch or self.commit


@dataclass(frozen=True)
class Origin:
    landing: Landing
    changes: tuple[Change, ...]
    head: str | None = None
    """The revision of the PR, where its own commits are used in place of what landed."""
