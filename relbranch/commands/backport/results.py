"""What became of a backport on each branch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from relbranch.commands.build import Build
from relbranch.errors import RelbranchError, error_json
from relbranch.manifest.writer import NewEntry
from relbranch.workspace import Workspace

if TYPE_CHECKING:
    from relbranch.commands.publish.model import Publication
    from relbranch.forge.model import PullRequest


@dataclass(frozen=True)
class BranchBackport:
    workspace: Workspace | None
    """It is None for a branch that a label names and the server lacks."""
    build: Build | None = None
    error: RelbranchError | None = None
    """What stopped the build, or the publishing of it."""
    publication: Publication | None = None
    pull: PullRequest | None = None
    """The open or merged PR from the work branch, whoever made it."""

    @property
    def errors(self) -> tuple[RelbranchError, ...]:
        return (self.error,) if self.error else self.build.assembly.findings if self.build else ()

    @property
    def exit_code(self) -> int:
        return max((each.exit_code for each in self.errors), default=0)

    def to_json(self) -> dict[str, Any]:
        manifest = self.workspace and str(self.workspace.manifest.path)
        document = self.build.to_json() if self.build else {"manifest": manifest}
        return document | ({"ok": False, "error": error_json(self.error)} if self.error else {})


@dataclass(frozen=True)
class Backport:
    entries: tuple[NewEntry, ...]
    branches: dict[str, BranchBackport]
    is_published: bool = False

    @property
    def exit_code(self) -> int:
        return max((each.exit_code for each in self.branches.values()), default=0)

    @property
    def ok(self) -> bool:
        return not self.exit_code

    def to_json(self) -> dict[str, Any]:
        branches = {name: each.to_json() for name, each in self.branches.items()}
        for name, each in self.branches.items() if self.is_published else ():
            branches[name]["publication"] = each.publication and each.publication.to_json()
        return {"ok": self.ok, "branches": branches}
