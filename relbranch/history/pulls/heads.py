"""A pull request's own commits, and how they compare with what a message says has landed."""

from __future__ import annotations

from contextlib import suppress

from relbranch.errors import EnvironmentFault, Finding, MissingObject, UsageError
from relbranch.git.store.graph import commits_between, merge_base
from relbranch.history.changes import Change
from relbranch.history.copies.relation import Relation
from relbranch.history.presence.backports import has_authorship
from relbranch.history.repository import IndexedRepository
from relbranch.names import PullRef
from relbranch.wording import short


def known_head(repository: IndexedRepository, pull: PullRef) -> str | None:
    """Gives the PR's head from its ref, else from its forge. Where neither can be had, a message is believed."""
    with suppress(EnvironmentFault, UsageError):
        if head := repository.pull_head(pull):
            return head
        if (facts := repository.pull_facts(pull)) and facts.head:
            return repository.project.find_commit(facts.head)
    return None


def is_change_of(repository: IndexedRepository, commit: str, head: str) -> bool:
    """Tells whether the commit and the head share most of one's lines. Either may have more, as after a revision."""
    first, *others = repository.store.commit(commit).parents or [""]
    if head in (commit, *others) or not first or repository.index.is_shallow(commit):
        return True
    if not (start := merge_base(repository.store, head, first)):
        return False
    try:
        landed, own = Change(commit), Change(head, since=start)
        files, own_files = repository.files(landed).keys(), repository.files(own).keys()
        has_title = repository.store.commit(head).subject in repository.store.commit(commit).message
        if not files or (has_title and not files.isdisjoint(own_files)):
            return True
        return repository.delta_near(commit, own).size > 0 and (
            Relation(repository, own, landed).resembles or Relation(repository, landed, own).resembles
        )
    except MissingObject:
        return True


def rebased_commits(
    repository: IndexedRepository, pull: PullRef, head: str, tip: str, least: int = 1
) -> list[str]:
    """Gives the run of commits on `tip` that are the PR's, rebased. It is empty if fewer than `least` landed so."""
    store = repository.store
    own = commits_between(store, [tip], head, "--no-merges")
    originals = {
        commit: original
        for original in own
        for commit in repository.by_author_date(original, tip)
        if repository.index.contains(tip, commit, first_parent=True)
        and has_authorship(repository, commit, original)
        and not _lands_another(repository, commit, original, pull)
        and Relation(repository, Change(commit), Change(original)).resembles
    }
    if len(originals) < least:
        return []
    run = [repository.index.newest(originals)]
    while (parent := store.commit(run[0]).parent) and parent in originals:
        run.insert(0, parent)
    landed = {originals[commit]: commit for commit in run}
    tree = store.tree_of(store.commit(run[0]).parent)
    for commit in own:
        if commit in landed:
            tree = store.tree_of(landed[commit])
        elif repository.clean_pick(Change(commit), tree) != tree:
            # A rebase drops only what is there already.
            raise Finding(
                f"{pull} seems to have landed at {short(run[-1])}, but without its commit {short(commit)}",
                "list what you want with `commit:`, or give the PR's own revision with `head:`",
            )
    return run


def _lands_another(repository: IndexedRepository, commit: str, original: str, pull: PullRef) -> bool:
    """Tells whether the commit is another PR's squash, which can keep the authorship of a commit that both have."""
    lands = repository.references(commit).lands.keys() - repository.references(original).lands.keys()
    return any(each.number != pull.number for each in lands)


def without_squashed_base(
    repository: IndexedRepository, pull: PullRef, commits: list[str], tip: str
) -> list[str]:
    """Leaves out the commits of another PR that this one is stacked on, once that one is squashed onto `tip`."""
    start = repository.store.commit(commits[0]).parent
    if len(commits) < 2 or not start:
        return commits
    paths = repository.files(Change(commits[0]))
    landed = commits_between(repository.store, [start], tip, "--first-parent", paths=paths)
    squashes = [
        Change(commit)
        for commit in landed
        if any(each.number != pull.number for each in repository.references(commit).lands)
    ]
    for count in range(len(commits) - 1, 0, -1) if squashes else ():
        lower = Change(commits[count - 1], since=start)
        for squash in squashes:
            has_its_files = repository.files(squash).keys() == repository.files(lower).keys()
            if has_its_files and repository.delta(squash) == repository.delta(lower):
                return without_squashed_base(repository, pull, commits[count:], tip)
    return commits
