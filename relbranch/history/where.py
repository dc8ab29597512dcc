"""Which branches have which changes."""

from __future__ import annotations

import difflib
import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from relbranch.errors import UsageError
from relbranch.history.branches import Branch
from relbranch.history.changes import Change
from relbranch.history.presence import Verdict, presence_of_all
from relbranch.history.pulls import commit_origin, pull_origin
from relbranch.history.repository import Repository
from relbranch.names import CommitRef, PullRef


@dataclass(frozen=True)
class Whereabouts:
    ref: str
    subject: str
    changes: tuple[Change, ...]
    branches: dict[str, Verdict]
    statements: dict[str, str] = field(default_factory=dict)
    """What a person has recorded about the change, by branch."""


def where(
    repository: Repository, refs: Sequence[PullRef | CommitRef], branches: Mapping[str, str]
) -> list[Whereabouts]:
    origins = [
        pull_origin(repository, ref) if isinstance(ref, PullRef) else commit_origin(repository, ref)
        for ref in refs
    ]
    found = [
        Whereabouts(str(ref), repository.title(origin.changes[0].commit), origin.changes, {})
        for ref, origin in zip(refs, origins, strict=True)
    ]
    repository.index.add(branches.values())
    # Change by change, since branches share many versions of its files.
    with repository.progress.task("Searching branches", len(found) * len(branches)) as advance:
        for each in found:
            for name, tip in branches.items():
                each.branches[name] = presence_of_all(Branch(repository, tip), each.changes)
                advance(1)
    repository.answers.save()
    return found


def matching_branches(repository: Repository, globs: Sequence[str]) -> dict[str, str]:
    """Gives the tips of the branches, in the order of their versions."""
    project = repository.project
    source = project.source(project.name)
    branches = source.branches(*globs)
    for glob in globs:
        if not any(fnmatch.fnmatchcase(name, glob) for name in branches):
            nearest = difflib.get_close_matches(
                glob, source.branches("*") if project.access.offline else branches, n=1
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
