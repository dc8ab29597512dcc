"""A pick as far as git and the manifest's strategies take it. A record or a person does the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from relbranch.assemble.regions import dispute, marked_regions, with_markers
from relbranch.assemble.strategies import DoesNotFit, resolve_text
from relbranch.history.changes import Change
from relbranch.history.repository import Repository
from relbranch.repo.merging import Merge, Sides, real_path
from relbranch.repo.objects import Item
from relbranch.repo.trees import edit_tree, leaf_at

_WHOLE_FILE_KINDS = {"contents", "binary", "modify/delete", "submodule", "submodule not initialized"}


@dataclass(frozen=True)
class Conflict:
    kinds: tuple[str, ...]
    sides: Sides
    regions: bytes | None
    """The marked regions of a conflict within a text. None where whole files are in dispute."""


@dataclass(frozen=True)
class Draft:
    tree: str
    conflicts: Mapping[str, Conflict] = field(default_factory=dict)
    """Those still open."""
    strategies: dict[str, str] = field(default_factory=dict)
    """Those that a strategy resolved."""
    obstacles: tuple[str, ...] = ()

    @property
    def open_paths(self) -> tuple[str, ...]:
        return tuple(sorted({real_path(path) for path in self.conflicts}))


def draft_pick(repository: Repository, change: Change, tree: str, strategies: Mapping[str, str]) -> Draft:
    store, merge = repository.store, repository.pick(change, tree)
    if not merge.conflicts:
        return Draft(merge.tree)
    edits: dict[str, Item | None] = {}
    conflicts, used, obstacles = {}, {}, []
    for path, sides in merge.conflicts.items():
        if strategy := strategies.get(path):
            try:
                edits[path] = _by_strategy(repository, merge, path, strategy)
                used[path] = strategy
                continue
            except DoesNotFit as reason:
                obstacles.append(f"{strategy} does not fit {path}: {reason}")
        regions = None
        if (texts := _texts(repository, merge, path)) and (merged := leaf_at(store, merge.tree, path)):
            marked = with_markers(dispute(repository.merger, *texts, with_base=True))
            edits[path] = Item(merged.mode, store.write("blob", marked))
            regions = marked_regions(marked) or None
        conflicts[path] = Conflict(merge.kinds.get(path, ()), sides, regions)
    return Draft(edit_tree(store, merge.tree, edits), conflicts, used, tuple(obstacles))


def _texts(repository: Repository, merge: Merge, path: str) -> tuple[bytes, bytes, bytes] | None:
    """Base, ours and theirs, if the conflict is about lines and nothing else."""
    base, ours, theirs = merge.conflicts[path]
    if set(merge.kinds.get(path, ())) != {"contents"} or not (
        ours and theirs and ours.is_file and theirs.is_file
    ):
        return None
    if (base and not base.is_file) or (not base and ours.mode != theirs.mode):
        return None
    blob = repository.store.blob
    return blob(base.oid) if base else b"", blob(ours.oid), blob(theirs.oid)


def _by_strategy(repository: Repository, merge: Merge, path: str, strategy: str) -> Item | None:
    store, kinds = repository.store, merge.kinds.get(path, ())
    if (texts := _texts(repository, merge, path)) and (merged := leaf_at(store, merge.tree, path)):
        return Item(merged.mode, store.write("blob", resolve_text(repository.merger, strategy, *texts)))
    if strategy in ("ours", "theirs") and kinds and set(kinds) <= _WHOLE_FILE_KINDS:
        return merge.conflicts[path].ours if strategy == "ours" else merge.conflicts[path].theirs
    raise DoesNotFit(f"the conflict is not one of lines ({', '.join(kinds) or 'a moved file'})")
