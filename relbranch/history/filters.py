"""Narrows a list of changes by path, author and message. A change is judged by all of its commits."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from relbranch.errors import UsageError
from relbranch.git.store.graph import commits_between
from relbranch.history.pulls.ranges import NamedChange, authors_of
from relbranch.history.repository import IndexedRepository


@dataclass(frozen=True)
class Filters:
    """A change must pass each filter that is given. Of several paths, authors or patterns, one is enough."""

    paths: Sequence[str] = ()
    authors: Sequence[str] = ()
    patterns: Sequence[str] = ()
    since: str | None = None
    labels: Sequence[str] = ()
    milestone: str | None = None
    exclude_paths: Sequence[str] = ()
    exclude_authors: Sequence[str] = ()
    exclude_patterns: Sequence[str] = ()


def filtered(
    repository: IndexedRepository, changes: list[NamedChange], filters: Filters
) -> list[NamedChange]:
    """Applies the filters of paths, authors and messages. A change that touches no file never passes.

    An exclusion drops a change only if it covers all of it, so a fix is not lost for a bot's commit beside it.
    """
    patterns, unwanted = (
        _compiled(filters.patterns, "--grep"),
        _compiled(filters.exclude_patterns, "--exclude-grep"),
    )
    authors = _compiled(filters.authors, "--author")
    others = _compiled(filters.exclude_authors, "--exclude-author")

    def says(commit: str, wanted: list[re.Pattern[str]]) -> bool:
        return _has(wanted, repository.store.commit(commit).message)

    def is_said(commit: str) -> bool:
        return says(commit, patterns) or any(says(each, patterns) for each in _merged(repository, commit))

    def is_unwanted(commit: str) -> bool:
        own = repository.merged_by(commit)
        return says(commit, unwanted) or (bool(own) and all(says(each, unwanted) for each in own))

    def has_author(commit: str) -> bool:
        return any(
            (not authors or _has(authors, each.identity)) and not _has(others, each.identity)
            for each in authors_of(repository, commit)
        )

    def is_wanted(path: str) -> bool:
        return (not filters.paths or _is_under(path, filters.paths)) and not _is_under(
            path, filters.exclude_paths
        )

    if patterns:
        changes = [each for each in changes if any(map(is_said, each.sources))]
    if unwanted:
        changes = [each for each in changes if not all(map(is_unwanted, each.sources))]
    if authors or others:
        changes = [each for each in changes if any(map(has_author, each.sources))]
    files = repository.index.touched.changes([commit for each in changes for commit in each.sources])
    return [
        each for each in changes if any(is_wanted(path) for commit in each.sources for path in files[commit])
    ]


def _merged(repository: IndexedRepository, commit: str) -> list[str]:
    parents = repository.store.commit(commit).parents
    return commits_between(repository.store, parents[:1], commit) if len(parents) > 1 else []


def _has(patterns: Iterable[re.Pattern[str]], text: str) -> bool:
    return any(each.search(text) for each in patterns)


def _compiled(texts: Iterable[str], option: str) -> list[re.Pattern[str]]:
    try:
        return [re.compile(text, re.MULTILINE) for text in texts]
    except re.error as error:
        raise UsageError(
            f"{option}: {error.pattern!r} is not a regular expression: {error}",
            "put a backslash before ( or [ to match it",
        ) from None


def _is_under(path: str, globs: Sequence[str]) -> bool:
    return any(
        each == "." or fnmatch.fnmatchcase(path, each) or fnmatch.fnmatchcase(path, f"{each}/*")
        for each in map(posixpath.normpath, globs)
    )
