"""Has git search many commits at once."""

import re
from collections.abc import Iterable, Sequence

from relbranch.diff.edits import Edit
from relbranch.git.process import as_lines
from relbranch.git.store.diffs import edits_in
from relbranch.git.store.store import Store


def commits_saying(
    store: Store, texts: Iterable[str], tips: Iterable[str], excluded: Iterable[str], since: int
) -> dict[str, str]:
    """Gives the commits after a time whose message has any of the texts, newest first, each with a tip that has it."""
    options = (f"--max-age={max(since, 0)}", "--fixed-strings", *(f"--grep={text}" for text in texts))
    revisions = as_lines([*tips, *(f"^{oid}" for oid in excluded)])
    log = store.git.text("log", "--ignore-missing", "--format=%H %S", *options, "--stdin", stdin=revisions)
    return dict(row.partition(" ")[::2] for row in log.splitlines())


def file_edits(store: Store, commits: Sequence[str], path: str) -> dict[str, list[Edit]]:
    """Gives the edits that each commit made to one file of its first parent."""
    options = ("--stdin", "-r", "--root", "-U0", "--histogram", "--no-renames", "--diff-merges=first-parent")
    log = store.git("diff-tree", *options, "--format=%x00%H", "--", path, stdin=as_lines(commits))
    records = (record.partition(b"\n") for record in re.split(rb"(?m)^\0", log)[1:])
    return {commit.decode(): edits_in(diff) for commit, _, diff in records}
