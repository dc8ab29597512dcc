"""Finds the commit by which built commits landed on a branch, whichever way they were merged."""

from __future__ import annotations

from collections.abc import Sequence

from relbranch.git.clone.work_branch import likeness
from relbranch.git.store.graph import commits_between, is_ancestor
from relbranch.git.store.store import Store


def landed_commit(store: Store, base: str, commits: Sequence[str], tip: str) -> str | None:
    """Gives the first commit on `tip`'s main line that took in all of `commits`, which were built on `base`.

    That is a squash, the last of a rebase, or a merge. Its tree may differ from the built one.
    """
    if not commits:
        return base if is_ancestor(store, base, tip) else None
    line = commits_between(store, [base], tip, "--first-parent")
    tree = store.tree_of(commits[-1])
    twins = []
    if tree != store.tree_of(base):
        twins = [oid for oid in (*line, *commits_between(store, [base], tip)) if store.tree_of(oid) == tree]
    if twins and twins[0] in line:
        return twins[0]
    merged = copies_in(store, base, commits, tip)[len(commits) - 1 :] or twins
    return next(oid for oid in line if is_ancestor(store, merged[0], oid)) if merged else None


def copies_in(store: Store, base: str, commits: Sequence[str], tip: str) -> list[str]:
    """Gives the commits in `tip`'s history that are these, signed or not, as far as they go."""
    children = {
        (store.commit(oid).parents, likeness(store, oid)): oid for oid in commits_between(store, [base], tip)
    }
    chain = [base]
    for commit in commits:
        if not (copy := children.get(((chain[-1],), likeness(store, commit)))):
            break
        chain.append(copy)
    return chain[1:]
