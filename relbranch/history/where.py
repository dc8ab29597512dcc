"""Which release branches have which changes."""

from __future__ import annotations

import difflib
import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.errors import UsageError
from relbranch.history.history import History
from relbranch.history.presence import Verdict
from relbranch.history.pulls import commit_origin, pull_origin
from relbranch.history.remembering import RememberedVerdicts
from relbranch.manifest.names import CommitRef, PullRef
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class Whereabouts:
    ref: str
    subject: str
    sources: tuple[str, ...]
    branches: dict[str, Verdict]


def where(
    workspace: Workspace, changes: Sequence[PullRef | CommitRef], globs: Sequence[str]
) -> list[Whereabouts]:
    history, branches = History(workspace), _branches(workspace, globs)
    origins = [
        pull_origin(history, change) if isinstance(change, PullRef) else commit_origin(history, change)
        for change in changes
    ]
    history.index.add(branches.values())
    remembered = RememberedVerdicts(history)
    verdicts: list[dict[str, Verdict]] = [{} for _ in changes]
    # Branch by branch, since the changes share that branch's trees.
    with workspace.progress.task("Searching branches", len(branches)) as advance:
        for name, tip in branches.items():
            for origin, found in zip(origins, verdicts, strict=True):
                found[name] = remembered.verdict(origin.changes, tip)
            advance(1)
    remembered.save()
    return [
        Whereabouts(
            str(change),
            workspace.store.commit(origin.changes[0].commit).subject,
            tuple(each.commit for each in origin.changes),
            found,
        )
        for change, origin, found in zip(changes, origins, verdicts, strict=True)
    ]


def _branches(workspace: Workspace, globs: Sequence[str]) -> dict[str, str]:
    source = workspace.project.source(workspace.manifest.repo)
    branches = source.branches(*globs)
    for glob in globs:
        if not any(fnmatch.fnmatchcase(name, glob) for name in branches):
            nearest = difflib.get_close_matches(
                glob, source.branches("*") if workspace.access.offline else branches, n=1
            )
            hint = (
                f"the nearest is {nearest[0]}"
                if nearest
                else "quote the pattern, so that the shell leaves it alone"
            )
            raise UsageError(f"no branch of {source.name} matches {glob!r}", hint)
    return {name: branches[name] for name in sorted(branches, key=_as_version)}


def _as_version(name: str) -> list[str]:
    """Puts v0.9 before v0.10."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"([0-9]+)", name)]
