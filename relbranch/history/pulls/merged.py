"""Which commits a merged pull request landed, where its forge names only the last of them."""

from __future__ import annotations

from relbranch.forge.model import PullFacts
from relbranch.git.store.graph import commits_between, merge_base
from relbranch.history.changes import Change
from relbranch.history.repository import IndexedRepository
from relbranch.names import PullRef


def commits_landed(repository: IndexedRepository, pull: PullRef, facts: PullFacts) -> list[str]:
    """Gives them oldest first, or none if that cannot be proved."""
    project, store = repository.project, repository.store
    if facts.landed or not facts.commits:
        return list(map(project.find_commit, facts.landed or ()))
    if not facts.merge_commit:
        # GitLab names no commit for a fast-forward, even if it has rebased the PR first.
        tip = project.source(pull.repo).branch(facts.base_branch)
        has_landed = tip and repository.index.contains(tip, facts.head, first_parent=True)
        return _own_run(repository, facts) if has_landed else []
    last = project.find_commit(facts.merge_commit)
    if last == facts.head:
        return _own_run(repository, facts)
    if store.commit(last).is_merge or len(facts.commits) == 1:
        return [last]
    return _squash_or_rebase(repository, project.find_commit(facts.head), last, len(facts.commits))


def _own_run(repository: IndexedRepository, facts: PullFacts) -> list[str]:
    """Gives the PR's own commits, if they stand in one line."""
    run: list[str] = []
    commit: str | None = facts.head
    while commit and commit in facts.commits and len(repository.store.commit(commit).parents) == 1:
        run.insert(0, commit)
        commit = repository.store.commit(commit).parent
    return run if len(run) == len(facts.commits) else []


def _squash_or_rebase(repository: IndexedRepository, head: str, last: str, most: int) -> list[str]:
    """Gives the longest run that ends in `last`, keeps the authorship of the PR's commits, and makes its change."""
    store = repository.store
    if not (start := merge_base(store, head, last)):
        return []
    authors = {store.commit(each).author for each in commits_between(store, [start], head)}
    run = [last]
    while len(run) < most and store.commit(run[0]).author in authors:
        parent = store.commit(run[0]).parent
        if not parent or parent == start or store.commit(parent).author not in authors:
            break
        if store.commit(parent).is_merge:
            break
        run.insert(0, parent)
    while run:
        before = store.tree_of(store.commit(run[0]).parent)
        if repository.clean_pick(Change(head, since=start), before) == store.tree_of(last):
            return run
        del run[0]
    return []
