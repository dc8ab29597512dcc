"""Where upstream has the commit that a part is a copy of."""

from __future__ import annotations

from relbranch.history.changes import Change
from relbranch.history.copies.parts import Part, parts
from relbranch.history.presence.backports import originals
from relbranch.history.repository import IndexedRepository


def upstream_source(repository: IndexedRepository, part: Part) -> str | None:
    """Follows copies of copies, as through another release branch."""
    seen, source = {part.commit}, part.source
    # A backport stays one after its release branch is merged into main.
    while source and source not in seen and not repository.is_on_main_line(source):
        seen.add(source)
        first, *others = parts(repository, source) or [part]
        if others or not first.source or first.source in seen:
            break
        source = first.source
    return source if source and repository.is_upstream(source) else None


def named_source(repository: IndexedRepository, part: Part) -> str | None:
    """Also takes a backport's word for its source, where it was written anew and the two have no line in common."""
    if part.source or part.is_remainder:
        return upstream_source(repository, part)
    named = [] if repository.is_on_main_line(part.commit) else originals(repository, part.commit)
    return next((each.commit for each in named if repository.is_upstream(each.commit)), None)


def landing_of(repository: IndexedRepository, commit: str) -> str:
    """Gives the commit that landed one of upstream's as a pull request: itself, or the innermost merge that did."""
    landing, tip = commit, repository.main
    while (
        tip and not repository.pull_of(commit) and (merge := repository.index.merge_of(commit, tip)) != commit
    ):
        # A commit that reached main when its release branch was merged there is no part of that merge's PR.
        if repository.pull_of(merge) and commit in repository.own_commits(Change(merge)):
            landing = merge
        sides = repository.store.commit(merge).parents[1:]
        tip = next((side for side in sides if repository.index.contains(side, commit)), None)
    return landing


def upstream_landings(repository: IndexedRepository, commit: str) -> list[str]:
    """Gives the commits by which upstream landed what a commit brings, through picks, squashes and merges."""
    if repository.is_on_main_line(commit):
        return [commit]
    sources = filter(None, (named_source(repository, part) for part in parts(repository, commit)))
    return list(dict.fromkeys(landing_of(repository, source) for source in sources))
