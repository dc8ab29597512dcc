"""Finds the commits that changed the lines in conflict, on upstream and on the branch."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from relbranch.diff.edits import Edit
from relbranch.errors import MissingObject
from relbranch.git.store.merges import Sides
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.search import file_edits
from relbranch.git.store.store import Store
from relbranch.history.changes import Change
from relbranch.history.contents import Contents
from relbranch.history.presence.backports import matches
from relbranch.history.presence.branches import Branch

Span = tuple[int, int]
Log = Iterable[tuple[str, list[Edit]]]
"""A file's commits, newest first, each with its edits."""

_FIRST_BATCH = 12
_MOST_PLACES = 30
_MOST_VERSIONS = 100
MOST_CAUSES = 4
"""How many commits are named on each side."""


class Cause(NamedTuple):
    commit: str
    side: Literal["upstream", "branch"]
    """An upstream commit is one that the branch lacks."""
    lines: int
    """How many lines of the file it added and removed."""


class FileLog:
    """A file's commits, newest first. Their edits are read in growing batches, since most searches end early."""

    def __init__(self, store: Store, path: str, versions: Mapping[str, TreeEntry | None]) -> None:
        """`versions` has what each commit made of the file, oldest first."""
        self._store, self._path, self.versions = store, path, versions
        self.commits = list(versions)[::-1]
        self._edits: dict[str, list[Edit]] = {}

    def __iter__(self) -> Iterator[tuple[str, list[Edit]]]:
        for number, commit in enumerate(self.commits):
            if commit not in self._edits:
                batch = self.commits[number : 3 * number + _FIRST_BATCH]
                self._edits |= {each: [] for each in batch} | file_edits(self._store, batch, self._path)
            yield commit, self._edits[commit]

    def size(self, commit: str) -> int:
        edits = next(edits for each, edits in self if each == commit)
        return sum(edit.end - edit.start + edit.new_end - edit.new_start for edit in edits)


def upstream_log(branch: Branch, start: str, path: str) -> FileLog:
    """Gives what happened to a file on the way from the branch's fork point to `start`."""
    repository = branch.repository
    rows = repository.index.log([path], start, branch.fork_point(start))
    return FileLog(repository.store, path, dict(rows))


def may_lack(branch: Branch, commit: str) -> bool:
    """No commit of the branch says that it is this one or its backport. That is quick to tell, and proves nothing."""
    return not (branch.has(commit) or any(match.says_backport for match in matches(branch, Change(commit))))


def causes(branch: Branch, change: Change, path: str, sides: Sides) -> list[Cause]:
    """Gives the newest commits of each side that made the branch's lines differ from those that the pick edits."""

    def find() -> list[Cause]:
        try:
            return _causes(branch, change, path, sides)
        except MissingObject:
            return []

    question = f"causes of {change} in {path!r} on {branch.base} {branch.head}"
    return [Cause(*row) for row in branch.repository.answers.get(question, find)]


def _causes(branch: Branch, change: Change, path: str, sides: Sides) -> list[Cause]:
    repository, store = branch.repository, branch.repository.store
    if change.patch or not (start := repository.start_of(change)):
        return []
    files = repository.files(change)
    names = (name for name, (before, _) in files.items() if before and before == sides.base)
    upstream = upstream_log(branch, start, path if path in files else next(names, path))
    versions = branch.log(path, branch.fork_point(start))
    own = FileLog(store, path, {each.commit: each.entry for each in versions if each.commit})
    if edits := [our for our, _ in contested_edits(repository.contents, sides)]:
        lacking: Iterable[str] = commits_at(
            islice(upstream, _MOST_VERSIONS), [edit[:2] for edit in edits], abutting=False
        )
        made: Iterable[str] = commits_at(
            islice(own, _MOST_VERSIONS), [edit[2:] for edit in edits], abutting=False
        )
    else:
        # With no lines to go by, the branch's last edit is the cause, or else what made the file upstream.
        made = own.commits[:1]
        lacking = [] if made else upstream.commits if sides.ours else upstream.commits[-1:]
    lacking = (commit for commit in islice(lacking, 2 * MOST_CAUSES) if may_lack(branch, commit))
    return [
        *(Cause(commit, "upstream", upstream.size(commit)) for commit in islice(lacking, MOST_CAUSES)),
        *(Cause(commit, "branch", own.size(commit)) for commit in islice(made, MOST_CAUSES)),
    ]


def contested_edits(contents: Contents, sides: Sides) -> list[tuple[Edit, Edit]]:
    """Gives the first of the branch's edits of the base that touch one of the pick's, each with that one."""
    if not all(entry and entry.is_file for entry in sides[1:]) or (sides.base and not sides.base.is_file):
        return []
    base, ours, theirs = (entry.oid if entry else contents.store.write("blob", b"") for entry in sides)
    their_edits = contents.blob_edits(base, theirs)
    starts, ends = [edit.start for edit in their_edits], [edit.end for edit in their_edits]
    pairs = (
        (our, their)
        for our in contents.blob_edits(base, ours)
        for their in their_edits[bisect_left(ends, our.start) : bisect_right(starts, our.end)]
    )
    return list(islice(pairs, _MOST_PLACES))


def commits_at(log: Log, spans: Sequence[Span], *, abutting: bool) -> Iterator[str]:
    """Follows lines back through a log, and gives the commits that changed them."""
    for commit, edits in log if spans else ():
        if any(
            _touch(span, edit[2:]) and (abutting or _made(span, edit)) for span in spans for edit in edits
        ):
            yield commit
        spans = [(_before(edits, start, 0), _before(edits, end, 1)) for start, end in spans]


def _touch(one: Span, other: Span) -> bool:
    """Git finds a conflict in edits that merely abut."""
    return one[0] <= other[1] and other[0] <= one[1]


def _made(span: Span, edit: Edit) -> bool:
    """The edit wrote one of the span's lines, or took away lines that stood there."""
    takes_away = edit.end - edit.start > edit.new_end - edit.new_start
    return max(span[0], edit.new_start) < min(span[1], edit.new_end) or takes_away


def _before(edits: list[Edit], line: int, side: int) -> int:
    """Gives where a position stood before the edits. One inside an edit goes to its start (0) or its end (1)."""
    touching = [edit for edit in edits if edit.new_start <= line <= edit.new_end]
    if touching:
        return touching[-side][side]
    return line + next((edit.end - edit.new_end for edit in reversed(edits) if edit.new_end < line), 0)
