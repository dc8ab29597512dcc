"""Tells which changes of a range are news, by asking its two ends."""

from __future__ import annotations

from relbranch.commands.notes.lines import Line, Lines
from relbranch.commands.notes.model import Section
from relbranch.history.changes import Change
from relbranch.history.presence.answers import is_present, presence
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import undoes_exactly
from relbranch.names import CommitRef, PullRef


def sections_of(older: Branch, newer: Branch, lines: Lines) -> dict[PullRef | CommitRef, Section]:
    """A change is news if the newer has it and the older does not."""
    repository = newer.repository
    changes = list(dict.fromkeys(change for line in lines.values() for change in line.changes))
    has_own_commits = not newer.has(older.base)
    shipped, undone_by = set(), {}
    with repository.progress.task("Asking what ships", len(changes)) as advance:
        for change in changes:
            if has_own_commits and is_present(older, change) and presence(older, change).commit:
                shipped.add(change)
            if (by := _undone_by(newer, change)) is not None:
                undone_by[change] = by
            advance(1)

    def is_in_older(change: Change) -> bool:
        return change in shipped or repository.clean_pick(change, older.tree) == older.tree

    def is_gone(change: Change) -> bool:
        """A revert is news only if the earlier release had the change, or if it does something else too."""
        commits = {change.commit, *repository.own_commits(change)}
        undone = [each for each, by in undone_by.items() if by in commits and not is_in_older(each)]
        return change in undone_by or any(
            undoes_exactly(repository, change.commit, each.commit) or is_in_older(change) for each in undone
        )

    def section(line: Line) -> Section:
        if all(part.dropped_by for part in line.parts) or all(map(is_gone, line.changes)):
            return "reverted"
        return "shipped" if shipped.issuperset(line.changes) else "new"

    return {ref: section(line) for ref, line in lines.items()}


def _undone_by(branch: Branch, change: Change) -> str | None:
    """Gives the commit that took a change out of the branch again, or "" if it is gone and no commit is to blame."""
    repository = branch.repository
    files = repository.files(change)
    if all(branch.entry_at(branch.head, path) == after for path, (_, after) in files.items()):
        return None
    verdict = presence(branch, change)
    if verdict.status == "reverted":
        return verdict.commit or ""
    # Code that has only moved to another file is gone from its own too, so then something must say that it reverts.
    is_meant = (
        not verdict.commit
        or repository.store.commit(verdict.commit).is_merge
        or repository.references(verdict.commit).is_revert
    )
    start = repository.start_of(change)
    if verdict.status != "present" and is_meant and start:
        is_gone = repository.clean_pick(Change(start, since=change.commit), branch.tree) == branch.tree
        return (verdict.commit or "") if is_gone else None
    return None
