"""A check takes a pick with its trees, and gives its problems. Builds and proposals use the same checks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from relbranch.git.store.trees import Changes
from relbranch.history.changes import Change
from relbranch.history.presence.branches import Branch
from relbranch.wording import listed, short

ProblemKind = Literal[
    "doubled", "may-double", "false-rename", "merge-edits", "ambiguous-patch", "local-driver"
]


@dataclass(frozen=True)
class TriedPick:
    """A change, the branch as the change found it, and the tree that came of the two."""

    branch: Branch
    change: Change
    tree: str

    @property
    def wanted(self) -> Changes:
        """Gives what the source does to its parent's files."""
        return self.branch.repository.files(self.change)

    @property
    def made(self) -> Changes:
        """Gives what the pick does to the branch's files."""
        return self.branch.repository.contents.changes(self.branch.tree, self.tree)


@dataclass(frozen=True)
class Problem:
    """A reason not to ship a pick until a person has looked at it."""

    kind: ProblemKind
    path: str
    name: str = ""
    """What it is about: the line that is doubled, or the file that git took for this one."""
    line: int | None = None
    """Counted from 1, in the file as the pick leaves it."""
    commits: tuple[str, ...] = ()
    """Those to look at, such as the branch's commit that added the same line."""
    evidence: str = ""

    @property
    def message(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        commits = listed(map(short, self.commits))
        if self.kind == "doubled":
            source = f"{commits} added" if commits else "the branch has"
            return f"it adds `{self.name}` at {place}, which {source} already"
        if self.kind == "may-double":
            return f"it may be there already ({self.evidence}), and what it adds at {place} would then be there twice"
        if self.kind == "false-rename":
            return (
                f"git took {place} for {self.name} renamed, and put the change there, "
                "but history shows no such rename"
            )
        if self.kind == "merge-edits":
            return f"the merge {commits} does not change {place} as its own commits do"
        if self.kind == "local-driver":
            return f"{place} was merged as text, and not by the merge driver that the clone's info/attributes names"
        return self.evidence

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "name": self.name or None,
            "path": self.path,
            "line": self.line,
            "commits": list(self.commits),
            "message": self.message,
        }


class PickCheck(Protocol):
    def __call__(self, pick: TriedPick, /) -> Iterable[Problem]: ...
