"""What a number in a repository's commit messages stands for, as its newest commits show.

On GitHub and Gitea, a subject that ends in `(#12)` landed pull request 12. Elsewhere it cites an issue.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from relbranch.git.store.objects import Commit
from relbranch.history.index.references import References
from relbranch.servers import Server

Style = Literal["github", "gitlab", "gerrit"]

# A project can move to another forge, so only this many of its newest landings are asked.
_NEWEST_LANDINGS = 30
_GERRIT = re.compile(r'\AMerge (?:"|changes I[0-9a-f])|^Reviewed-on: \S+/\+/[0-9]', re.M)


@dataclass(frozen=True)
class Numbering:
    style: Style | None
    """None if no message could only have come from one kind of forge."""
    project: str | None
    """The path by which its merge requests are named. A history that was merged in names another."""


def numbering_of(newest_first: Iterable[tuple[Commit, References]], server: Server | None) -> Numbering:
    styles: list[Style | None] = []
    projects: Counter[str] = Counter()
    for commit, said in newest_first:
        if len(styles) == _NEWEST_LANDINGS:
            break
        if said.copies:
            continue
        if requests := [pull for pull in said.lands if pull.is_merge_request]:
            styles.append("gitlab")
            projects.update(pull.project for pull in requests if pull.project)
        elif _GERRIT.search(commit.message):
            styles.append("gerrit")
        elif said.lands:
            is_certain = "<noreply@github.com>" in commit.committer.identity or any(
                how != "squash" or pull.project for pull, how in said.lands.items()
            )
            styles.append("github" if is_certain else None)
    project = max(projects, key=projects.__getitem__, default=None)
    return Numbering(_style(list(filter(None, styles)), server), project)


def _style(newest_first: list[Style], server: Server | None) -> Style | None:
    if server and server.kind.has_merge_requests:
        return "gitlab"
    # A repository in which its own forge merges is no mirror.
    if server and "github" in newest_first:
        return "github"
    # Two in a row show a move to another forge. One alone may have been brought in by hand.
    if len(set(newest_first[:2])) == 1:
        return newest_first[0]
    return max(newest_first, key=newest_first.count, default=None)
