"""`where`: which branches and tags have some changes."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from relbranch.errors import OutOfReach, UsageError
from relbranch.history.presence.where import Where, where
from relbranch.history.repository import IndexedRepository
from relbranch.history.revisions import branch_or_revision, change_named, matching_branches
from relbranch.manifest.defaults import FILE_NAME
from relbranch.names import RepoName
from relbranch.working_copy import WorkingCopy


def where_in_clone(
    copy: WorkingCopy, refs: Sequence[str], globs: Sequence[str], tags: Sequence[str]
) -> Where:
    globs = globs or (() if tags else copy.defaults.branches)
    if not (globs or tags):
        raise UsageError(
            "with no manifest, `where` must be told where to look",
            f"give --branches GLOB or --tags GLOB, or list `branches` in {FILE_NAME}",
        )
    repository = copy.repository(refs)
    return search(repository, refs, branch_tips(repository, globs) if globs else {}, tags)


def branch_tips(
    repository: IndexedRepository, globs: Sequence[str], repositories: Sequence[RepoName] = ()
) -> dict[str, str]:
    """A commit's id stands for a branch that ends there, unless a branch has that name."""
    ids = [each for each in globs if re.fullmatch("[0-9a-f]{7,64}", each)]
    patterns = [each for each in globs if each not in ids]
    found = matching_branches(repository, patterns, repositories) if patterns else {}
    tips = {name: each.tip for name, each in found.items()}
    return tips | {each: branch_or_revision(repository, each) for each in ids}


def search(
    repository: IndexedRepository, refs: Sequence[str], tips: Mapping[str, str], tags: Sequence[str]
) -> Where:
    return where(repository, [change_named(repository, ref) for ref in refs], tips, _tags(repository, tags))


def _tags(repository: IndexedRepository, globs: Sequence[str]) -> dict[str, str]:
    tags: dict[str, str] = {}
    for name in dict.fromkeys([repository.upstream.name, repository.project.name]) if globs else ():
        with suppress(OutOfReach):
            tags |= repository.project.source(name).tags(*globs)
    for each in globs:
        if not fnmatch.filter(tags, each):
            raise UsageError(
                f"no tag matches {each!r}",
                "check the name; quote a pattern, so that the shell leaves it alone",
            )
    return tags
