"""Questions about ancestry that git answers quickly for nearby commits."""

from collections.abc import Iterable

from relbranch.repo.store import Store


def commits_between(
    store: Store, excluded: Iterable[str], tip: str, *options: str, paths: Iterable[str] = ()
) -> list[str]:
    """What `tip` has and none of `excluded` has, oldest first."""
    revisions = "".join([f"{tip}\n", *(f"^{oid}\n" for oid in excluded)]).encode()
    return store.git.text(
        "rev-list", "--topo-order", "--reverse", *options, "--stdin", "--", *paths, stdin=revisions
    ).split()


def is_ancestor(store: Store, older: str, newer: str) -> bool:
    return store.git.run("merge-base", "--is-ancestor", older, newer, ok=(0, 1)).returncode == 0


def merge_base(store: Store, commit: str, *others: str) -> str | None:
    """The newest ancestor of `commit` that any of the others has."""
    return store.git.run("merge-base", commit, *others, ok=(0, 1)).stdout.decode().strip() or None
