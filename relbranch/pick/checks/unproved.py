"""Judges a pick of a change that the branch may have already, in other words or in another place."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from relbranch.diff.adaptations import has_words
from relbranch.diff.lines import edits_between
from relbranch.errors import MissingObject
from relbranch.git.process import decode
from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.presence.check import Verdict
from relbranch.pick.checks.model import Problem, TriedPick
from relbranch.pick.checks.outline import statement, statements


@dataclass(frozen=True)
class UnprovedAbsence:
    """Only a hunk that adds statements can double. One that rewrites or removes them needs the old ones there."""

    change: Change
    verdict: Verdict
    """The `unknown` for that change, which is the picked one or the merge that brought it."""

    def __call__(self, pick: TriedPick) -> Iterator[Problem]:
        repository, commit = pick.branch.repository, self.verdict.commit
        delta = repository.contents.file_delta
        theirs = statements(repository.delta(Change(commit)).added) if commit else set()
        for path, (ours, result) in pick.made.items():
            with suppress(MissingObject):
                base = pick.wanted.get(path, (None, None))[0]
                there = theirs | statements(delta(base, ours).added)
                for number, line in _insertions(pick, ours, result):
                    if statement(line) in there or self._has_own_words(pick, path):
                        commits = (commit,) if commit else ()
                        name, evidence = decode(line.strip()), self.verdict.evidence
                        yield Problem("may-double", path, name, number + 1, commits, evidence)
                        return

    def _has_own_words(self, pick: TriedPick, path: str) -> bool:
        """Tells whether the branch's commit adds, to files like that one, anything but the source's own lines."""
        repository, commit = pick.branch.repository, self.verdict.commit
        if not commit:
            return False
        alike = (each for each in repository.files(Change(commit)) if _is_prose(each) == _is_prose(path))
        theirs = repository.contents.delta(*repository.trees(Change(commit)), alike)
        return bool(statements(theirs.added) - statements(repository.delta(self.change).added))


def _is_prose(path: str) -> bool:
    """A change to code is not made in prose, nor the other way round."""
    return path.lower().endswith((".md", ".rst", ".adoc"))


def _insertions(
    pick: TriedPick, ours: TreeEntry | None, result: TreeEntry | None
) -> Iterator[tuple[int, bytes]]:
    """Gives the new statements of each hunk that adds more of them than it removes lines."""
    store, contents = pick.branch.repository.store, pick.branch.repository.contents
    if not (result and result.is_file and (added := contents.file_delta(ours, result).added)):
        return
    before = store.blob(ours.oid).split(b"\n") if ours and ours.is_file else []
    after = store.blob(result.oid).split(b"\n")
    for edit in edits_between(before, after):
        new = [number for number in range(edit.new_start, edit.new_end) if statement(after[number])]
        if len(new) > sum(map(has_words, before[edit.start : edit.end])):
            yield from ((number, after[number]) for number in new if after[number] in added)
