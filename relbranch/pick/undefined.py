"""Gives each entry the names that it uses and that the series' final tree lacks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from relbranch.git.process import encode
from relbranch.history.repository import IndexedRepository
from relbranch.pick.checks.names.check import NameCheck, Undefined
from relbranch.pick.result import EntryResult, Pick, PickResult


def with_undefined_names(repository: IndexedRepository, series: PickResult) -> tuple[EntryResult, ...]:
    changes = [pick.change for result in series.entries for pick in _committed(result)]
    check, tree_of, entries = NameCheck(repository, changes), repository.store.tree_of, []
    in_conflict = [result for result in series.entries if result.status == "conflict"]
    with repository.progress.task("Checking names", len(series.entries)) as advance:
        for result in series.entries:
            names: dict[tuple[str, str], Undefined] = {}
            not_checked: set[str] = set()
            for pick in _committed(result):
                trees = tree_of(pick.onto), tree_of(pick.commit), series.tree
                found = check.findings(pick.change, *trees, base=series.base)
                not_checked.update(found.not_checked)
                for each in found.undefined:
                    if _may_come_with(repository, each, in_conflict):
                        not_checked.add(each.path)
                    else:
                        names.setdefault((each.path, each.name), each)
            entries.append(
                replace(result, names=tuple(names.values()), not_checked=tuple(sorted(not_checked)))
            )
            advance(1)
    return tuple(entries)


def _committed(result: EntryResult) -> list[Pick]:
    return [pick for pick in result.picks if pick.commit in result.commits]


def suppliers_of(repository: IndexedRepository, names: Sequence[Undefined]) -> list[str]:
    """Gives the commits in the order in which upstream has them."""
    commits = list(dict.fromkeys(commit for each in names for commit in each.supplied_by))
    return sorted(
        commits, key=lambda commit: sum(repository.index.contains(commit, other) for other in commits)
    )


def _may_come_with(
    repository: IndexedRepository, name: Undefined, in_conflict: Sequence[EntryResult]
) -> bool:
    """The final tree lacks the entries that are in conflict, and one of them may be what brings the name."""
    word = max(re.findall(r"\w+", name.name.rpartition("/")[2]), key=len, default=name.name)
    for result in in_conflict:
        for change in result.origin.changes if result.origin else ():
            if name.supplied_by:
                if {change.commit, *repository.own_commits(change)} & set(name.supplied_by):
                    return True
            elif any(word in path for path in repository.files(change)) or any(
                encode(word) in line
                for delta in [repository.delta(change)]
                for line in delta.added + delta.removed
            ):
                return True
    return False
