"""Walking history with git."""

import re
from collections.abc import Iterable, Sequence

from relbranch.git.process import as_lines, decode
from relbranch.git.store.store import Store

_RAW_DIFF = re.compile(r"([0-9a-f]+)\0((?::[^\0]+\0[^\0]+\0)+)")


def commits_between(
    store: Store, excluded: Iterable[str], tip: str, *options: str, paths: Iterable[str] = ()
) -> list[str]:
    """Gives what `tip` has and none of `excluded` has, oldest first."""
    revisions = as_lines([tip, *(f"^{oid}" for oid in excluded)])
    return store.git.text(
        "rev-list", "--topo-order", "--reverse", *options, "--stdin", "--", *paths, stdin=revisions
    ).split()


def newest_commits(store: Store, tip: str, count: int, *options: str) -> list[str]:
    """Gives commits newest first. Unlike `commits_between`, it reads no more history than that takes."""
    return store.git.text("rev-list", f"--max-count={count}", *options, tip).split()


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


def first_parent_times(store: Store, tip: str, end: str) -> list[tuple[str, int]]:
    """Gives `tip`'s first parents above `end`, which may lie past the root, oldest first and with their dates."""
    options = ("--first-parent", "--timestamp", "--ignore-missing", "--stdin")
    rows = map(str.split, store.git.text("rev-list", *options, stdin=as_lines([tip, f"^{end}"])).splitlines())
    return [(commit, int(time)) for time, commit in rows][::-1]


def git_date(store: Store, text: str) -> int:
    """Reads a date as `git log --since` does."""
    return int(store.git.text("rev-parse", f"--since={text}").partition("=")[2])


def log_records(store: Store, revisions: Iterable[str], log_format: str) -> list[bytes]:
    """Gives a record for each commit. A revision such as `^TIP~100` may reach past the root."""
    options = ("--no-commit-header", f"--format={log_format}%x00", "--ignore-missing", "--stdin")
    return store.git("rev-list", *options, stdin=as_lines(revisions)).split(b"\0\n")[:-1]


def raw_diffs(store: Store, commits: Sequence[str]) -> dict[str, str]:
    """Gives each commit's changes from its first parent, in the form of `git diff --raw -z`."""
    options = ("--stdin", "-r", "-z", "--root", "--no-renames", "--diff-merges=first-parent")
    # Each commit needs only its neighbour's trees, so a large cache of delta bases would only cost page faults.
    git = store.git.with_(("core.deltaBaseCacheLimit", "16m"))
    output = decode(git("diff-tree", *options, stdin=as_lines(commits)))
    return dict.fromkeys(commits, "") | dict(_RAW_DIFF.findall(output))
