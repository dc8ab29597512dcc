"""Walking history with git."""

from collections.abc import Iterable, Iterator

from relbranch.git.process import as_lines, decode
from relbranch.git.store import Store


def commits_between(
    store: Store, excluded: Iterable[str], tip: str, *options: str, paths: Iterable[str] = ()
) -> list[str]:
    """What `tip` has and none of `excluded` has, oldest first."""
    revisions = as_lines([tip, *(f"^{oid}" for oid in excluded)])
    return store.git.text(
        "rev-list", "--topo-order", "--reverse", *options, "--stdin", "--", *paths, stdin=revisions
    ).split()


def is_ancestor(store: Store, older: str, newer: str) -> bool:
    return store.git.run("merge-base", "--is-ancestor", older, newer, ok=(0, 1)).returncode == 0


def merge_base(store: Store, commit: str, *others: str) -> str | None:
    """The newest ancestor of `commit` that any of the others has."""
    return store.git.run("merge-base", commit, *others, ok=(0, 1)).stdout.decode().strip() or None


def last_commit_before(store: Store, tip: str, time: int) -> str:
    """Gives the newest of `tip`'s first parents that was committed by then, or else the oldest."""
    return store.git.text("rev-list", "-1", "--first-parent", f"--min-age={time}", tip) or store.git.text(
        "rev-list", "--first-parent", "--max-parents=0", tip
    )


def messages_between(
    store: Store, excluded: Iterable[str], tips: Iterable[str]
) -> Iterator[tuple[str, list[str], int, str]]:
    """Gives each commit's id, parents, author date and message, parents first."""
    revisions = as_lines([*tips, *(f"^{oid}" for oid in excluded)])
    log = store.git(
        "rev-list",
        "--topo-order",
        "--reverse",
        "--no-commit-header",
        "--format=%H 0%at %P%n%B%x00",
        "--stdin",
        stdin=revisions,
    )
    for record in log.split(b"\0\n")[:-1]:
        ids, _, message = record.decode("utf-8", "replace").partition("\n")
        oid, time, *parents = ids.split()
        yield oid, parents, int(time), message


def paths_touched(store: Store, commits: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """Gives each commit with each path that it changed from its first parent, and the mode and id now there."""
    options = ("--stdin", "-r", "-z", "--root", "--no-renames", "--diff-merges=first-parent")
    fields = iter(decode(store.git("diff-tree", *options, stdin=as_lines(commits))).split("\0"))
    commit = ""
    for field in fields:
        if field.startswith(":"):
            _, mode, _, oid, status = field.split()
            yield commit, next(fields), "" if status == "D" else f"{mode} {oid}"
        else:
            commit = field
