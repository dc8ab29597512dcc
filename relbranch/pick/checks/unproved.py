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
        contents, commit = pick.branch.repository.contents, self.verdict.commit
        reworded = set(map(_is_prose, self._files_with_own_words(pick)))
        for path, (ours, result) in pick.made.items():
            with suppress(MissingObject):
                source = pick.wanted.get(path, (None, None))[1]
                surplus = statements(contents.file_delta(source, result).added) if source else set()
                for number, line in _insertions(pick, ours, result):
                    if _is_prose(path) in reworded or statement(line) in surplus:
                        name, evidence = decode(line.strip()), self.verdict.evidence
                        yield Problem(
                            "may-double", path, name, number + 1, (commit,) if commit else (), evidence
                        )
                        return

    def _files_with_own_words(self, pick: TriedPick) -> Iterator[str]:
        """Gives the files to which the branch's commit adds anything that the source does not add there."""
        repository, commit = pick.branch.repository, self.verdict.commit
        delta, wanted = repository.contents.file_delta, repository.files(self.change)
        for path, sides in repository.files(Change(commit)).items() if commit else ():
            if statements(delta(*sides).added) - statements(delta(*wanted.get(path, (None, None))).added):
                yield path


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
