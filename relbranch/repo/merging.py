"""Three-way merges of trees, with the result that `git cherry-pick` gives and no checkout."""

from __future__ import annotations

import functools
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from relbranch.repo.objects import FILE, Item, Signature, item_of
from relbranch.repo.process import decode, encode, git_failure
from relbranch.repo.store import Store
from relbranch.repo.trees import differing_names, edit_tree, item_at, leaf_at, list_tree

# Git names a conflict's sides after what it was asked to merge. Refs give the same names every time.
OURS_LABEL = "branch"
THEIRS_LABEL = "pick"
LONG_MARKER = 61
"""A marker length that no real file's text is mistaken for."""

_ATTRIBUTES = ".gitattributes"
_NOBODY = Signature("relbranch <relbranch@localhost>", 0)


class Sides(NamedTuple):
    base: Item | None = None
    ours: Item | None = None
    theirs: Item | None = None


@dataclass(frozen=True)
class Merge:
    tree: str
    """With markers, where there are conflicts."""
    conflicts: Mapping[str, Sides] = field(default_factory=dict)
    kinds: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Git's words for each conflict, such as `contents` or `modify/delete`."""


def real_path(path: str) -> str:
    """Where a file and a folder collide, git moves the file aside. This is where it came from."""
    return path.removesuffix(f"~{OURS_LABEL}").removesuffix(f"~{THEIRS_LABEL}")


class Merger:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._attributes: Mapping[str, Item] = {}
        self.merge = functools.lru_cache(4096)(self._merge)

    def _merge(self, base: str, ours: str, theirs: str) -> Merge:
        """Git is asked only about what both sides changed, and about everything if a file may have moved."""
        if base == ours:
            return Merge(theirs)
        if theirs in (base, ours):
            return Merge(ours)
        store = self.store
        edits: dict[str, Item | None] = {}
        contested: dict[str, Sides] = {}
        if not self._split(base, ours, theirs, "", edits, contested):
            files = list_tree(store, ours).items()
            attributes = {path: item for path, item in files if path.rpartition("/")[2] == _ATTRIBUTES}
            return self._ask_git((base, ours, theirs), attributes)
        if not contested:
            return Merge(edit_tree(store, ours, edits))
        merged = self._merge_files(contested, self._attributes_above(ours, contested))
        edits |= {path: item_at(store, merged.tree, path) for path in contested}
        return Merge(edit_tree(store, ours, edits), merged.conflicts, merged.kinds)

    def marked_text(self, base: bytes, ours: bytes, theirs: bytes, *, with_base: bool) -> bytes:
        """Three texts merged, with long markers around each conflict."""
        store = self.store
        sides = Sides(*(Item(FILE, store.write("blob", text)) for text in (base, ours, theirs)))
        rule = Item(FILE, store.write("blob", b"* merge=text conflict-marker-size=%d\n" % LONG_MARKER))
        merged = self._merge_files({"file": sides}, {_ATTRIBUTES: rule}, "diff3" if with_base else "merge")
        item = item_at(store, merged.tree, "file")
        assert item
        return store.blob(item.oid)

    def _split(
        self,
        base: str,
        ours: str,
        theirs: str,
        prefix: str,
        edits: dict[str, Item | None],
        contested: dict[str, Sides],
    ) -> bool:
        """Sorts their changes into those that we did not touch and files that both edited in place.

        False if there is anything else, since only that can involve a rename.
        """
        trees = [self.store.tree(oid) for oid in (base, ours, theirs)]
        for name in differing_names(trees[0], trees[2]):
            old, our, their = (item_of(tree.get(name)) for tree in trees)
            path = prefix + decode(name)
            if our == old:
                edits[path] = their
            elif not (old and our and their):
                return False
            elif old.is_folder and our.is_folder and their.is_folder:
                if not self._split(old.oid, our.oid, their.oid, path + "/", edits, contested):
                    return False
            elif not (old.is_file and our.is_file and their.is_file):
                return False
            elif our != their:
                contested[path] = Sides(old, our, their)
        return True

    def _merge_files(
        self, files: Mapping[str, Sides], attributes: Mapping[str, Item], style: str = "merge"
    ) -> Merge:
        store = self.store
        store.prefetch(item.oid for sides in files.values() for item in sides if item)
        trees = [
            edit_tree(store, store.empty_tree, {path: sides[side] for path, sides in files.items()})
            for side in range(3)
        ]
        return self._ask_git(trees, attributes, style)

    def _attributes_above(self, tree: str, paths: Iterable[str]) -> dict[str, Item]:
        folders = {
            path[: end + 1] for path in paths for end in range(-1, len(path)) if end < 0 or path[end] == "/"
        }
        found = {folder + _ATTRIBUTES: leaf_at(self.store, tree, folder + _ATTRIBUTES) for folder in folders}
        return {path: item for path, item in found.items() if item}

    def _obey(self, attributes: Mapping[str, Item]) -> None:
        """Git reads attributes from the work tree only, as a real pick would from the checked-out branch."""
        if attributes == self._attributes:
            return
        work_tree = self.store.work_tree
        for old in work_tree.iterdir():
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        self._attributes = {}
        for path, item in attributes.items():
            if item.is_file and not {"", ".", ".."} & set(path.split("/")):
                (work_tree / path).parent.mkdir(parents=True, exist_ok=True)
                (work_tree / path).write_bytes(self.store.blob(item.oid))
        self._attributes = attributes

    def _ask_git(self, trees: Iterable[str], attributes: Mapping[str, Item], style: str = "merge") -> Merge:
        store = self.store
        self._obey(attributes)
        base, *sides = trees
        # Git 2.39 cannot be told the merge base, so both sides get it as their only parent.
        root = store.write_commit(base, [], _NOBODY, _NOBODY, "")
        for label, tree in zip((OURS_LABEL, THEIRS_LABEL), sides, strict=True):
            commit = store.write_commit(tree, [root], _NOBODY, _NOBODY, label)
            ref = store.git_dir / "refs/heads" / label
            # Truncating a file makes some file systems flush it, which a new one escapes.
            ref.unlink(missing_ok=True)
            ref.write_bytes(encode(commit) + b"\n")
        git = store.git if style == "merge" else store.git.with_(("merge.conflictStyle", style))
        answer = git.run("merge-tree", "--write-tree", "-z", OURS_LABEL, THEIRS_LABEL, ok=(0, 1))
        tree, *rows = decode(answer.stdout).split("\0")
        if not store.is_full_id(tree) or b"unable to read" in answer.stderr:
            raise git_failure("merge-tree", decode(answer.stderr))
        return _conflicted(tree, rows) if answer.returncode else Merge(tree)


def _conflicted(tree: str, rows: list[str]) -> Merge:
    end = rows.index("")
    conflicts: dict[str, Sides] = {}
    for row in rows[:end]:
        details, _, path = row.partition("\t")
        mode, oid, stage = details.split()
        side = Sides._fields[int(stage) - 1]
        conflicts[path] = conflicts.get(path, Sides())._replace(**{side: Item(mode, oid)})
    kinds: dict[str, tuple[str, ...]] = {}
    position = end + 1
    while position < len(rows) and rows[position].isdecimal():
        count = int(rows[position])
        *paths, kind, _ = rows[position + 1 : position + count + 3]
        position += count + 3
        if kind.startswith("CONFLICT"):
            for path in paths:
                kinds[path] = (*kinds.get(path, ()), kind.removeprefix("CONFLICT").strip(" ()"))
    # A folder that was split in two conflicts without any one file doing so.
    return Merge(tree, conflicts or dict.fromkeys(kinds or ["."], Sides()), kinds)
