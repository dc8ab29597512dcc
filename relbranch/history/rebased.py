"""Finding a rebase-merged PR, which leaves no number in any message."""

from __future__ import annotations

from relbranch.errors import Finding
from relbranch.history.changes import Change
from relbranch.history.footprints import MOSTLY
from relbranch.history.history import History
from relbranch.manifest.names import PullRef
from relbranch.repo.graph import commits_between
from relbranch.wording import short


def rebased_commits(history: History, pull: PullRef, head: str, tip: str) -> list[str]:
    """The run of commits on `tip` that are the PR's, rebased. Empty if it has not landed that way."""
    store = history.store
    own = [store.commit(oid) for oid in commits_between(store, [tip], head, "--no-merges")]
    if not own:
        return []
    # A rebase keeps the author, the date and the message.
    by_mark = {(commit.author, commit.subject): commit.oid for commit in own}
    authors = {f"--author={commit.author.identity}" for commit in own}
    originals = {}
    for commit in map(store.commit, commits_between(store, [head], tip, "--first-parent", "-F", *authors)):
        original = by_mark.get((commit.author, commit.subject))
        if (
            original
            and history.footprint(Change(commit.oid)).share_in(history.footprint(Change(original))) >= MOSTLY
        ):
            originals[commit.oid] = original
    if not originals:
        return []
    run = [list(originals)[-1]]
    while (parent := store.commit(run[0]).parent) and parent in originals:
        run.insert(0, parent)
    landed = {originals[commit]: commit for commit in run}
    previous = store.commit(run[0]).parent
    for commit in own:
        if commit.oid in landed:
            previous = landed[commit.oid]
        elif not history.changes_nothing(Change(commit.oid), store.tree_of(previous)):
            # A rebase drops only what is there already.
            raise Finding(
                f"{pull} seems to have landed at {short(run[-1])}, but without its commit {short(commit.oid)}",
                "list what you want with `commit:`, or give the PR's own revision with `head:`",
            )
    return run
