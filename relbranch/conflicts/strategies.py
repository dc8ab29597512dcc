"""Resolves a conflicted path by the rule that the manifest names for it."""

from __future__ import annotations

from dataclasses import replace

from relbranch.conflicts.losses import losses
from relbranch.git.store.diffs import line_edits, split_lines
from relbranch.git.store.merges import DRIVER, Merger
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import edit_tree, leaf_at
from relbranch.pick.drafts import Draft
from relbranch.pick.regions import ConflictedText, Region, conflict_hunks, terminated
from relbranch.pick.series import Entry

STRATEGIES = ("own-hunks", "ours", "theirs", "union")
_WHOLE_FILE_KINDS = {"contents", "binary", "modify/delete", "submodule", "submodule not initialized", DRIVER}


class DoesNotFit(Exception):
    """The strategy cannot resolve this conflict. The message says why."""


class Strategies:
    """Resolves the paths for which an entry names a strategy."""

    def __init__(self, merger: Merger) -> None:
        self._store = merger.store

    def paths(self) -> tuple[str, ...]:
        return ()

    def resolve(self, entry: Entry, draft: Draft) -> Draft:
        edits: dict[str, TreeEntry | None] = {}
        refusals: list[str] = []
        warnings: list[str] = []
        for path, conflict in draft.conflicts.items():
            if strategy := entry.resolve.get(path):
                try:
                    edits[path] = self._resolved(draft, path, strategy)
                except DoesNotFit as reason:
                    refusals.append(f"{strategy} does not fit {path}: {reason}")
                    continue
                lost = losses(self._store, conflict, edits[path]) if strategy in ("ours", "theirs") else ()
                warnings += (f"in {path}, `{strategy}` {loss.message}" for loss in lost)
        if not (edits or refusals):
            return draft
        return replace(
            draft,
            tree=edit_tree(self._store, draft.tree, edits),
            conflicts={path: each for path, each in draft.conflicts.items() if path not in edits},
            strategies={path: entry.resolve[path] for path in edits},
            refusals=(*draft.refusals, *refusals),
            warnings=(*draft.warnings, *warnings),
        )

    def _resolved(self, draft: Draft, path: str, strategy: str) -> TreeEntry | None:
        store, conflict = self._store, draft.conflicts[path]
        if conflict.text and (merged := leaf_at(store, draft.tree, path)):
            return TreeEntry(merged.mode, store.write("blob", _resolved_text(conflict.text, strategy)))
        if strategy in ("ours", "theirs") and conflict.kinds and set(conflict.kinds) <= _WHOLE_FILE_KINDS:
            return conflict.sides.ours if strategy == "ours" else conflict.sides.theirs
        raise DoesNotFit(f"the conflict is not one of lines ({', '.join(conflict.kinds) or 'a moved file'})")


def _resolved_text(text: ConflictedText, strategy: str) -> bytes:
    # own-hunks needs the base. The others take git's narrower regions, as `-X ours` and `merge=union` do.
    parts = (
        text.parts
        if strategy == "own-hunks"
        else conflict_hunks(text.merger, text.base, text.ours, text.theirs, with_base=False)
    )
    return b"".join(
        part if isinstance(part, bytes) else _resolved_region(text.merger.store, strategy, part)
        for part in parts
    )


def _resolved_region(store: Store, strategy: str, region: Region) -> bytes:
    if strategy == "own-hunks":
        return _own_hunks(store, region)
    if strategy == "union":
        return terminated(region.ours, region.ending) + region.theirs
    return region.ours if strategy == "ours" else region.theirs


def _own_hunks(store: Store, region: Region) -> bytes:
    """Gives both sides' edits of the base, where they only neighbour each other."""
    edits = sorted(
        {
            (edit.start, edit.end, b"".join(split_lines(side)[edit.new_start : edit.new_end]))
            for side in (region.ours, region.theirs)
            for edit in line_edits(store, region.base, side)
        }
    )
    base, text, position = split_lines(region.base), b"", 0
    for (start, end, replacement), previous in zip(edits, [None, *edits], strict=False):
        if start < position:
            raise DoesNotFit("both sides change the same lines")
        if previous and previous[:2] == (start, end):
            raise DoesNotFit("both sides add lines at the same place, and their order is not known")
        for piece in (b"".join(base[position:start]), replacement):
            text = terminated(text, region.ending) + piece if piece else text
        position = end
    return text + b"".join(base[position:])
