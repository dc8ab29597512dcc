"""The heading that a note goes under."""

from __future__ import annotations

import re
from typing import Literal, get_args

from relbranch.commands.notes.lines import Line
from relbranch.errors import UsageError
from relbranch.history.changes import Change
from relbranch.history.paths import is_news_fragment
from relbranch.history.repository import IndexedRepository
from relbranch.names import CommitRef, PullRef

Grouping = Literal["label", "prefix", "fragment", "auto"]

_PREFIX = re.compile(r"(?:\[([^\]]{1,30})\]|([\w./+-]{1,30})(?:\([^)]*\))?!?: )")
# Towncrier's `12.bugfix.rst`, or `+words.feature.md` where there is no issue.
_FRAGMENT = re.compile(r"/(?:[0-9]+|\+[^/.]+)\.([a-z_-]+?)(?:\.[0-9]+)?(?:\.(?:rst|md|txt))?$")
_SECURITY_ID = re.compile(r"\b(?:CVE-[0-9]{4}-[0-9]{4,}|GHSA(?:-[0-9a-z]{4}){3})\b")
_SECURITY_TITLE = re.compile(r"(?i)\bsecurity (?:fix|issue|bug|hole|flaw)|\bvulnerabilit|^\W*security[:\]]")


def require_grouping(name: str) -> None:
    if name not in get_args(Grouping):
        raise UsageError(f"--group: {name!r} is no way to group", "write label, prefix or fragment")


def group_of(
    repository: IndexedRepository, ref: PullRef | CommitRef, line: Line, title: str, by: str
) -> str | None:
    if by == "label":
        labels = repository.forges.of(ref.repo).pull(ref.number).labels if isinstance(ref, PullRef) else ()
        return next(iter(labels), None)
    kind = None if by == "prefix" else _fragment_kind(repository, line)
    prefix = None if by == "fragment" else _PREFIX.match(title)
    return kind or (prefix[1] or prefix[2] if prefix else None)


def is_security_fix(repository: IndexedRepository, line: Line) -> bool:
    """A bundle that says it holds security fixes speaks for each of its parts."""
    commits = {line.named_after, *(each for part in line.parts for each in (part.commit, *part.within))}
    own = {line.named_after, *(part.commit for part in line.parts)}
    return (
        _fragment_kind(repository, line) == "security"
        or any(_SECURITY_TITLE.search(repository.title(each)) for each in commits)
        or any(_SECURITY_ID.search(repository.store.commit(each).message) for each in own)
    )


def _fragment_kind(repository: IndexedRepository, line: Line) -> str | None:
    changes = (*line.changes, Change(line.named_after))
    added = (path for each in changes for path, (before, _) in repository.files(each).items() if not before)
    kinds = (found[1] for path in added if is_news_fragment(path) and (found := _FRAGMENT.search(path)))
    return next((kind for kind in kinds if kind not in ("rst", "md", "txt")), None)
