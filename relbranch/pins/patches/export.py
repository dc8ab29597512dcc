"""Writes a built commit as a patch, and proves with each list's patcher that it gives the built files."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relbranch.git.store.am import patch_between
from relbranch.git.store.diffs import is_binary
from relbranch.git.store.merges import Merger
from relbranch.git.store.objects import FILE, SUBMODULE, SYMLINK, TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import Changes, changes_between, edit_tree
from relbranch.pins.model import Patcher, Rejected
from relbranch.pins.patches.built import BuiltPatch
from relbranch.pins.patches.header import with_header
from relbranch.pins.patches.merge import merge_file
from relbranch.pins.patches.patchers import apply_patch
from relbranch.pins.patches.sources import Sources
from relbranch.pins.patches.unified import Section

# More context tells like blocks apart, and less lets one patch follow lists whose own patches differ.
_CONTEXTS = (3, 10, 1)


@dataclass
class PatchedSources:
    """The sources of one copy of the pin, with its patches so far."""

    sources: Sources
    patcher: Patcher


def export(merger: Merger, built: BuiltPatch, lists: Sequence[PatchedSources]) -> bytes:
    """Gives the patch, and applies it to each of the lists. Raises Rejected with the reason if none serves all."""
    store = merger.store
    wanted = [_changes_for(merger, built, each) for each in lists]
    if len({each.patcher.strip for each in lists}) > 1:
        raise Rejected("the copies of the pin strip paths by different levels, so no one patch serves both")
    refusals = []
    for context, changes in ((context, changes) for context in _CONTEXTS for changes in wanted):
        before, after = (
            edit_tree(store, store.empty_tree, {path: pair[side] for path, pair in changes.items()})
            for side in (0, 1)
        )
        diff = patch_between(store, before, after, context=context, strip=lists[0].patcher.strip)
        patch = with_header(built.header, built.commit, built.origin, diff)
        try:
            results = [_applied(each, patch, own) for each, own in zip(lists, wanted, strict=True)]
        except Rejected as refusal:
            refusals.append(refusal)
            continue
        for each, sources in zip(lists, results, strict=True):
            each.sources = sources
        return patch
    raise refusals[0]


def fetched_changes(store: Store, built: BuiltPatch, sources: Sources) -> Changes:
    """Gives the commit's changes to the files that the consumer fetches, by their paths there."""
    folder = posixpath.join(sources.folder, "")
    changes = changes_between(store, store.tree_of(built.commit.parent), built.commit.tree)
    inside = {path.removeprefix(folder): pair for path, pair in changes.items() if path.startswith(folder)}
    return {path: pair for path, pair in inside.items() if not sources.is_left_out(path)}


def _changes_for(merger: Merger, built: BuiltPatch, patched: PatchedSources) -> Changes:
    changes = dict(_merged(merger, fetched_changes(merger.store, built, patched.sources), patched))
    if not changes:
        raise Rejected("the consumer's own patches have this change already, in one copy of the pin at least")
    return changes


def _merged(
    merger: Merger, changes: Changes, patched: PatchedSources
) -> Iterator[tuple[str, tuple[TreeEntry | None, TreeEntry | None]]]:
    """Carries each file's change over what the consumer's own patches did to that file."""
    store = merger.store
    for path, (old, new) in changes.items():
        modes = [entry.mode for entry in (old, new) if entry]
        if SUBMODULE in modes:
            raise Rejected("a patch cannot move a submodule", path)
        if SYMLINK in modes:
            if patched.patcher.program != "git-am":
                raise Rejected(f"{patched.patcher} cannot be relied on to change a symbolic link", path)
            yield path, (old, new)
            continue
        base, theirs = (store.blob(entry.oid) if entry else None for entry in (old, new))
        if patched.patcher.program != "git-am" and any(is_binary(data or b"") for data in (base, theirs)):
            raise Rejected(f"{patched.patcher} cannot change a binary file", path)
        ours = patched.sources.read(path)
        try:
            merged = merge_file(merger, Section(path, path), base, ours, theirs) if base != theirs else ours
        except Rejected:
            raise Rejected("it conflicts with an earlier patch of the consumer", path) from None
        before, after = (
            None if data is None else TreeEntry(entry.mode if entry else FILE, store.write("blob", data))
            for data, entry in ((ours, old or new), (merged, new))
        )
        if before != after:
            yield path, (before, after)


def _applied(patched: PatchedSources, patch: bytes, changes: Changes) -> Sources:
    patcher, store = patched.patcher, patched.sources.store
    after, mistakes = apply_patch(patched.sources, patch, patcher)
    if mistakes:
        raise Rejected(mistakes[0])
    for path, (old, new) in changes.items():
        if SYMLINK in (old and old.mode, new and new.mode):
            continue
        wanted, found = store.blob(new.oid) if new else None, after.read(path)
        if found != wanted:
            raise Rejected(f"{patcher} would {_difference(wanted, found)}", path)
    return after


def _difference(wanted: bytes | None, found: bytes | None) -> str:
    if wanted is None or found is None:
        return "not delete it" if wanted is None else "leave no such file"
    if found == wanted + b"\n":
        return "add a newline at its end"
    return "change its line ends" if found.splitlines() == wanted.splitlines() else "not give the built file"
