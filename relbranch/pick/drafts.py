"""A draft is a pick as far as git takes it. Resolvers do the rest."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from relbranch.git.store.merges import DRIVER, Merger, Sides, real_path
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import edit_tree, leaf_at
from relbranch.history.changes import Change
from relbranch.history.repository import IndexedRepository
from relbranch.pick.regions import ConflictedText, marked_regions, with_markers
from relbranch.pick.series import Entry


@dataclass(frozen=True)
class Conflict:
    path: str
    """The file's own name. Where a file and a folder collide, git lists the file under another."""
    kinds: tuple[str, ...]
    sides: Sides
    text: ConflictedText | None = None
    """None where whole files are in conflict."""
    regions: bytes | None = None
    """The text's regions, with their markers."""


@dataclass(frozen=True)
class Draft:
    change: Change
    tree: str
    conflicts: Mapping[str, Conflict] = field(default_factory=dict)
    """Those still open."""
    strategies: dict[str, str] = field(default_factory=dict)
    """Those that a strategy resolved."""
    record: Path | None = None
    proposal: str | None = None
    """Where the record's resolution came from, if it was an accepted proposal."""
    warnings: tuple[str, ...] = ()
    """What the resolution loses, of the branch or of the change."""
    refusals: tuple[str, ...] = ()
    """Why a resolver refused."""
    held_paths: tuple[str, ...] = ()
    """Files that a resolver should have edited and could not. They hold up even a clean pick."""

    @property
    def open_paths(self) -> tuple[str, ...]:
        return tuple(sorted({conflict.path for conflict in self.conflicts.values()}))

    @property
    def driver_paths(self) -> tuple[str, ...]:
        """The open files that merge cleanly as text, but have a merge driver."""
        return tuple(path for path, conflict in self.conflicts.items() if conflict.kinds == (DRIVER,))

    def merged_as_text(self) -> Draft:
        rest = {path: each for path, each in self.conflicts.items() if path not in self.driver_paths}
        return replace(self, conflicts=rest)


class Resolver(Protocol):
    def resolve(self, entry: Entry, draft: Draft) -> Draft:
        """Gives the draft with what it could resolve, or with the reason why it could not."""

    def paths(self) -> Iterable[str]:
        """Gives the files that it may edit beyond those of the changes."""


def draft_pick(repository: IndexedRepository, change: Change, tree: str) -> Draft:
    store, merge = repository.store, repository.pick(change, tree)
    if not merge.conflicts:
        return Draft(change, merge.tree)
    edits: dict[str, TreeEntry | None] = {}
    conflicts = {}
    for path, sides in merge.conflicts.items():
        is_own_name = any(leaf_at(store, each, path) for each in (tree, *repository.trees(change)))
        conflict = Conflict(path if is_own_name else real_path(path), merge.kinds.get(path, ()), sides)
        if (text := _text_of(repository.merger, conflict)) and (merged := leaf_at(store, merge.tree, path)):
            marked = with_markers(text.parts)
            edits[path] = TreeEntry(merged.mode, store.write("blob", marked))
            conflict = replace(conflict, text=text, regions=marked_regions(marked) or None)
        conflicts[path] = conflict
    return Draft(change, edit_tree(store, merge.tree, edits), conflicts)


def _text_of(merger: Merger, conflict: Conflict) -> ConflictedText | None:
    """Gives the three texts, if the conflict is about lines and nothing else."""
    base, ours, theirs = conflict.sides
    if set(conflict.kinds) != {"contents"} or not (ours and theirs and ours.is_file and theirs.is_file):
        return None
    if (base and not base.is_file) or (not base and ours.mode != theirs.mode):
        return None
    blob = merger.store.blob
    return ConflictedText(merger, blob(base.oid) if base else b"", blob(ours.oid), blob(theirs.oid))
