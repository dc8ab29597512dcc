"""Finds a change that git put into another file, because that one looks like a file that the branch lacks."""

from __future__ import annotations

from collections.abc import Iterator

from relbranch.git.store.merges import DRIVER
from relbranch.pick.checks.model import Problem, TriedPick
from relbranch.wording import listed


def false_renames(pick: TriedPick) -> Iterator[Problem]:
    """A rename counts only if the history of the branch or of upstream shows it."""
    branch, change, wanted = pick.branch, pick.change, pick.wanted
    repository = branch.repository
    others = [path for path, (before, _) in pick.made.items() if before and path not in wanted]
    lacking = [
        path
        for path, (before, _) in (wanted.items() if others else ())
        if before and not branch.entry_at(branch.head, path)
    ]
    if not lacking:
        return
    merge = repository.pick(change, branch.tree)
    # Where git has itself called a rename into question, the resolution has answered that.
    asked = {path for path, kinds in merge.kinds.items() if set(kinds) - {"contents", DRIVER}}
    merged = repository.contents.changes(branch.tree, merge.tree).keys() - asked
    names = {path: branch.log_of(path, repository.start_of(change))[-1].path for path in lacking}
    sources = [path for path in lacking if names[path] not in others] or lacking
    for path in others:
        if path in merged and path not in names.values():
            yield Problem("false-rename", path, listed(sources))
