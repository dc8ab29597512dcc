"""Finds files to which only this clone gives a merge driver. A build reads committed attributes alone."""

from __future__ import annotations

from dataclasses import replace

from relbranch.git.store.merges import names_a_driver
from relbranch.history.changes import Change
from relbranch.history.repository import IndexedRepository
from relbranch.pick.checks.model import Problem
from relbranch.pick.result import EntryResult, Pick


def with_local_drivers(repository: IndexedRepository, result: EntryResult) -> EntryResult:
    """It is a problem and no conflict, since a record of one would go unused in every other clone."""
    clone = repository.project.user_clone
    file = clone and clone.repository.git_dir / "info/attributes"
    if not (file and file.is_file() and names_a_driver(rules := file.read_bytes())):
        return result

    def checked(pick: Pick) -> Pick:
        wanted, made = (
            repository.files(pick.change),
            repository.files(Change(pick.commit)) if pick.commit else {},
        )
        merged = [
            path
            for path, (ours, _) in made.items()
            if ours and ours != wanted.get(path, (None,))[0] and path not in pick.conflicts
        ]
        found = (Problem("local-driver", path) for path in repository.merger.with_a_driver(rules, merged))
        return replace(pick, problems=(*pick.problems, *found))

    return replace(result, picks=tuple(map(checked, result.picks)))
