"""How to get past a finding of `backport`: mostly by the same command, for that branch, with one more option."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from relbranch.commands.assembly import Assembly
from relbranch.commands.findings import Hints
from relbranch.conflicts.records import load_records
from relbranch.errors import Place
from relbranch.hints import clone_command
from relbranch.manifest.writer import NewEntry, spelled
from relbranch.names import CommitRef, PullRef, as_typed
from relbranch.pick.series import MERGE_FORMS, Entry, PatchRef
from relbranch.wording import short

if TYPE_CHECKING:
    from relbranch.commands.backport.build import Backporter


class BackportHints(Hints):
    """Offers the same command for one branch. An entry that the command does not name is changed in the plan."""

    def __init__(self, backporter: Backporter, named: Sequence[NewEntry]) -> None:
        self._backporter, self._named = backporter, [each.entry.source for each in named]

    def to_set(self, assembly: Assembly, entry: Entry, key: str, *values: str) -> str:
        backporter = self._backporter
        changed = {
            "force": replace(backporter, force=values[0]),
            "as": replace(
                backporter, merge_form=next((each for each in MERGE_FORMS if each in values), None)
            ),
            "allow-undefined": replace(backporter, allow_undefined=[*backporter.allow_undefined, *values]),
        }
        if key not in changed or entry.change not in self._named:
            return f"{super().to_set(assembly, entry, key, *values)}, and run this again"
        refs = [_typed(each, assembly) for each in self._named]
        return f"run: {_command(changed[key], refs, assembly)}"

    def to_take(self, assembly: Assembly, entry: Entry, prerequisites: Sequence[str]) -> str | None:
        return self.to_add(assembly, entry, prerequisites)

    def to_add(self, assembly: Assembly, entry: Entry, commits: Sequence[str]) -> str:
        refs: list[str] = []
        for each in assembly.entries:
            refs += map(short, commits) if each.entry == entry else ()
            # One that is listed below has just been named above.
            if not set(each.sources) <= set(commits):
                refs.append(_typed(each.entry.source, assembly))
        # A command with other changes starts another plan, which would lack what a person added to this one.
        plain = [Entry(each, Place(Path())) for each in self._named]
        listed_now = [
            replace(each, place=Place(Path()), force=None, merge_form=None, allow_undefined=())
            for each in assembly.manifest.entries
        ]
        if listed_now == plain and not load_records(assembly.manifest.resolutions_path):
            return _command(self._backporter, refs, assembly)
        return super().to_add(assembly, entry, commits)


def _typed(source: PullRef | CommitRef | PatchRef, assembly: Assembly) -> str:
    return as_typed(source, assembly.manifest.upstream) if isinstance(source, PullRef) else spelled(source)


def _command(backporter: Backporter, refs: Sequence[str], assembly: Assembly) -> str:
    return clone_command(
        "backport", *refs, "--to", glob.escape(assembly.manifest.branch), *backporter.options()
    )
