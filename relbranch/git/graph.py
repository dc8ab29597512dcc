"""Walking history with git."""

from collections.abc import Iterable, Iterator

from relbranch.git.process import as_lines
from relbranch.git.store import Store


def commits_between(
    store: Store, excluded: Iterable[str], tip: str, *options: str, paths: Iterable[str] = ()
) -> list[str]:
    """Gives what `tip` has and none of `excluded` has, oldest first."""
    revisions = as_lines([tip, *(f"^{oid}" for oid in excluded)])
    return store.git.text(
        "rev-list", "--topo-order", "--reverse", *options, "--stdin", "--", *paths, stdin=revisions
    ).split()


def is_ancestor(store: Store, older: str, newer: str) -> bool:
    return store.git.run("merge-base", "--is-ancestor", older, newer, ok=(0, 1)).returncode == 0


def merge_base(store: Store, commit: str, *others: str) -> str | None:
    """Gives the newest ancestor of `commit` that any of the others has."""
    return store.git.run("merge-base", commit, *others, ok=(0, 1)).stdout.decode().strip() or None


def last_commit_before(store: Store, tip: str, time: int) -> str:
    """Gives the newest of `tip`'s first parents that was committed by then, or else the oldest."""
    return store.git.text("rev-list", "-1", "--first-parent", f"--min-age={time}", tip) or store.git.text(
        "rev-list", "--first-parent", "--max-parents=0", tip
    )


def log_records(store: Store, revisions: Iterable[str], log_format: str) -> list[bytes]:
    """Gives a record for each commit. A revision such as `^TIP~100` may reach past the root."""
    options = ("--no-commit-header", f"--format={log_format}%x00", "--ignore-missing", "--stdin")
    return store.git("rev-list", *options, stdin=as_lines(revisions)).split(b"\0\n")[:-1]


def paths_touched(store: Store, commits: Iterable[str]) -> Iterator[tuple[bytes, str, str]]:
    """Gives each path that a commit changed from its first parent, the commit, and the mode and id that it left."""
    options = ("--stdin", "-r", "-z", "--root", "--no-renames", "--diff-merges=first-parent")
    fields = iter(store.git("diff-tree", *options, stdin=as_lines(commits)).split(b"\0"))
    commit = ""
    for field in map(bytes.decode, fields):
        if field.startswith(":"):
            _, mode, _, oid, status = field.split()
            yield next(fields), commit, "" if status == "D" else f"{mode} {oid}"
        else:
            commit = field
