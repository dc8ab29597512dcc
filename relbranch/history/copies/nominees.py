"""The commits that a squash may be made of, by what its message and its pull request say. Content has the last word."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from relbranch.diff.adaptations import has_words
from relbranch.errors import RelbranchError
from relbranch.history.changes import Change
from relbranch.history.copies.relation import Relation
from relbranch.history.copies.thresholds import A_TRACE, NEARLY_ALL
from relbranch.history.index.references import lands_key, names
from relbranch.history.presence.backports import originals
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.heads import known_head
from relbranch.history.pulls.ranges import plain_title
from relbranch.history.repository import IndexedRepository
from relbranch.names import PullRef

_ITEM = re.compile(r"^[ \t]*[*-] +(.*\S)", re.MULTILINE)
_TAGS_AND_NUMBERS = re.compile(r"^(?:\[[^\]]*\] *|PR #[0-9]+: *)+|(?: *\([#!][0-9]+\))+$")
_MOST_OWN_COMMITS = 250
"""A pull request with more has merged another history, and is no list of changes."""


class Nominee(NamedTuple):
    commit: str
    is_declared: bool
    """An id says that it was copied. Otherwise a title, a mention or its lines only suggest so."""


@functools.lru_cache(2**14)
def comparable_title(title: str) -> str:
    """Leaves out what projects add to a title as it travels: tags in brackets, numbers and a full stop."""
    return _TAGS_AND_NUMBERS.sub("", title.strip()).removesuffix(".").lower()


def items_of(repository: IndexedRepository, commit: str) -> list[str]:
    """Gives the titles that a squash's message lists."""
    return _ITEM.findall(repository.store.commit(commit).message.strip().partition("\n")[2])


def squashed_commits(repository: IndexedRepository, commit: str) -> list[str]:
    """Gives the own commits of the pull request that the commit says it squashes, where a ref keeps them."""
    store, said = repository.store, repository.references(commit)
    is_upstreams = repository.is_on_main_line(commit)
    # Upstream's squash is one change, unless it lists other pull requests.
    if is_upstreams and not any(re.search(r"\([#!][0-9]+\)$", each) for each in items_of(repository, commit)):
        return []
    repo = repository.upstream.name if is_upstreams else repository.project.name
    for pull in (pull for pull, how in said.lands.items() if how == "squash" and not pull.project):
        # A backport keeps the number in its source's title, and that pull request's commits are the source's.
        if not is_upstreams and repository.is_copied(commit, pull):
            continue
        head = known_head(repository, PullRef(repo, pull.number))
        index, start = repository.index, store.commit(commit).parents[0]
        if head and head != commit:
            later = [] if index.contains(start, head) else index.off_main_line(head)
            own = [each for each in later if not (index.contains(start, each) or store.commit(each).is_merge)]
            return own if len(own) <= _MOST_OWN_COMMITS else []
    return []


def named_in(repository: IndexedRepository, commit: str) -> list[Nominee]:
    """Gives the commits that its message names by an id or a number."""
    return (
        []
        if repository.is_on_main_line(commit)
        else _in_order(repository, commit, _named(repository, commit))
    )


def nominees(repository: IndexedRepository, commit: str, *, by_lines: bool) -> list[Nominee]:
    """Adds upstream's commits whose titles it lists. With `by_lines`, also those whose lines it holds."""
    if repository.is_on_main_line(commit):
        return []
    return _in_order(
        repository, commit, chain(_named(repository, commit), _in_its_files(repository, commit, by_lines))
    )


def _in_order(
    repository: IndexedRepository, commit: str, named: Iterable[tuple[str, str, bool]]
) -> list[Nominee]:
    """Follows the order of the message. Of two names for one change, upstream's comes first."""
    message = repository.store.commit(commit).message
    found: dict[str, tuple[int, bool]] = {}
    for each, word, is_declared in named:
        if each != commit and each not in found and (is_declared or _may_hold(repository, commit, each)):
            found[each] = message.find(word), is_declared
    # Upstream's commit may itself quote the commits that it was made from.
    quoted = [
        name
        for each in filter(repository.is_upstream, found)
        for name in (*repository.references(each).copies, *repository.references(each).listed)
    ]
    kept = [each for each in found if repository.is_upstream(each) or not names(quoted, each)]
    kept.sort(key=lambda each: (not repository.is_upstream(each), found[each][0]))
    return [Nominee(each, found[each][1]) for each in kept]


def _may_hold(repository: IndexedRepository, commit: str, other: str) -> bool:
    """Most of what a message mentions is about other files, and can be large."""
    ours, theirs = (
        {path.rpartition("/")[2] for path in repository.files(Change(each))} for each in (commit, other)
    )
    return len(ours & theirs) >= max(len(theirs) * A_TRACE, 1)


def _named(repository: IndexedRepository, commit: str) -> Iterator[tuple[str, str, bool]]:
    """Gives each commit with the words that name it, and whether they declare it a source."""
    store, said, main = repository.store, repository.references(commit), repository.main
    for name in said.copies:
        with suppress(RelbranchError):
            yield repository.project.find_commit(name), name, True
    yield from ((each.commit, "", True) for each in originals(repository, commit))
    if not main:
        return
    for change_id in said.change_ids:
        landings = repository.index.find_by_id(change_id, main, commit)
        yield from ((each, change_id.split()[-1], True) for each in landings)
    if _is_a_revert(repository, commit):
        return
    for name in said.cited_commits:
        yield from ((each, name, False) for each in filter(None, [store.only_commit_starting(name)]))
    for pull in said.cited_pulls:
        landings = repository.index.find([lands_key(pull.number)], main, after=commit)
        yield from ((each, str(pull.number), False) for each in landings)


def _in_its_files(
    repository: IndexedRepository, commit: str, by_lines: bool
) -> Iterator[tuple[str, str, bool]]:
    """Searches upstream's commits to the same files: for a title that the message has, or else for the lines."""
    store, change = repository.store, Change(commit)
    message = store.commit(commit).message
    lines = [*items_of(repository, commit), *message.strip().split("\n")[1:]]
    titles = {title: line.strip() for line in lines if (title := comparable_title(line))}
    if not (repository.main and (titles or by_lines)) or _is_a_revert(repository, commit):
        return
    upstream, paths = Branch(repository, repository.main), repository.files(change)
    since = upstream.fork_point(repository.start_of(change))
    merged = (version.commit for version in upstream.merged_versions(paths, since))
    for each in map(
        store.commit, dict.fromkeys([*upstream.commits_touching(paths, since), *filter(None, merged)])
    ):
        if len(each.parents) != 1:
            continue
        line = titles.get(comparable_title(plain_title(repository, each.oid)), "") if titles else ""
        is_earlier = by_lines and each.committer.time <= store.commit(commit).committer.time
        if (line or (is_earlier and _has_all_of(repository, change, Change(each.oid)))) and (
            not repository.index.contains(each.oid, commit)
        ):
            yield each.oid, line, False


def _is_a_revert(repository: IndexedRepository, commit: str) -> bool:
    """What a revert mentions is what it takes out. A squash may only list a revert among its items."""
    return repository.references(commit).is_revert and not items_of(repository, commit)


def _has_all_of(repository: IndexedRepository, change: Change, other: Change) -> bool:
    """Removing the same lines is no sign of a copy, so the other must add some."""
    if not repository.files(other).keys() <= repository.files(change).keys():
        return False
    relation = Relation(repository, other, change)
    has_added = relation.share >= NEARLY_ALL and any(map(has_words, repository.delta(other).added))
    return has_added and relation.kind in ("same", "contains") and not relation.left_over
