"""Where a commit of a release branch came from."""

from __future__ import annotations

from contextlib import suppress

from relbranch.diff.deltas import MOSTLY
from relbranch.errors import RelbranchError
from relbranch.history.changes import Change
from relbranch.history.index.references import lands_key
from relbranch.history.presence.backports import match_of, originals
from relbranch.history.repository import Repository


def picked_from(repository: Repository, commit: str) -> list[Change]:
    """Gives the commits that this one is a copy of, the first original first. Those that it names are fetched."""
    for source in repository.references(commit).copies:
        with suppress(RelbranchError):
            repository.project.find_commit(source)
    # A backport stays one after its release branch is merged into main.
    return [] if repository.is_on_main_line(commit) else originals(repository, commit)


def upstream_landings(repository: Repository, commit: str) -> list[str]:
    """Gives the commits of upstream's main line that a commit brings, through picks, squashes and merges."""
    found: dict[str, None] = {}
    seen, pending = {commit}, [commit]
    while pending and (main := repository.main):
        current = pending.pop(0)
        if repository.is_on_main_line(current):
            found[current] = None
            continue
        store, is_merge = repository.store, len(repository.store.commit(current).parents) > 1
        named = filter(None, map(store.only_commit_starting, repository.references(current).copies))
        sources = [*(each.commit for each in picked_from(repository, current)), *named]
        sources += repository.parts(Change(current)) if is_merge else []
        sources = sources or _cited_as_source(repository, current, main)
        if not sources and current != commit and _is_part_of_a_landing(repository, current, main):
            sources = [repository.index.merge_of(current, main)]
        pending += (each for each in dict.fromkeys(sources) if each not in seen)
        seen.update(sources)
    return list(found)


def _cited_as_source(repository: Repository, commit: str, main: str) -> list[str]:
    """Gives the PRs that a commit says it backports, where it has another title than they have."""
    cited = repository.index.find(
        [lands_key(pull.number) for pull in repository.references(commit).cited_pulls], main
    )
    return [
        each
        for each in filter(repository.is_on_main_line, cited)
        if (match := match_of(repository, commit, Change(each)))
        and match.says_backport
        and repository.delta(Change(commit)).share_in(repository.delta(Change(each))) >= MOSTLY
    ]


def _is_part_of_a_landing(repository: Repository, commit: str, main: str) -> bool:
    """A commit that reached main when its release branch was merged there is no part of a PR of main."""
    return repository.is_upstream(commit) and bool(
        repository.pull_of(repository.index.merge_of(commit, main))
    )
