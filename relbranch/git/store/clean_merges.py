"""Merge commits that hold nobody's work, such as those of GitHub's "Update branch" button."""

from contextlib import suppress

from relbranch.errors import MissingObject
from relbranch.git.store.store import Store


def is_clean_merge(store: Store, oid: str) -> bool:
    """Tells whether git gives the commit's tree when it merges the two parents by itself."""
    commit = store.commit(oid)
    if len(commit.parents) == 2:
        with suppress(MissingObject):
            merged = store.git.run("merge-tree", "--write-tree", *commit.parents, ok=None)
            return not merged.returncode and merged.stdout.decode().strip() == commit.tree
    return False
