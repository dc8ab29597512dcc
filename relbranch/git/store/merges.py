"""Three-way merges of trees, with the result that `git cherry-pick` gives and no checkout."""

from __future__ import annotations

import functools
import re
import shutil
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from relbranch.git.process import SealedGit, decode, encode, git_failure
from relbranch.git.store.objects import FILE, Signature, TreeEntry, entry_of
from relbranch.git.store.store import Store
from relbranch.git.store.trees import (
    changes_between,
    differences,
    edit_tree,
    entry_at,
    folders_above,
    leaf_at,
    list_tree,
    prefetch_differences,
)

# Git names a conflict's sides after what it was asked to merge. Refs give the same names every time.
OURS_LABEL = "branch"
THEIRS_LABEL = "pick"
LONG_MARKER = 61
"""A marker length that no real file's text is mistaken for."""

DRIVER = "merge driver"
"""The kind of conflict of a file that merges cleanly as text, while its attributes name a program to merge it."""

_ATTRIBUTES = ".gitattributes"
_CUSTOM_DRIVER = re.compile(rb"\smerge=(?!(?:text|binary|union)(?:\s|\Z))([^\s\0]+)")
_NOBODY = Signature("relbranch <relbranch@localhost>", 0)


class Sides(NamedTuple):
    base: TreeEntry | None = None
    ours: TreeEntry | None = None
    theirs: TreeEntry | None = None


@dataclass(frozen=True)
class Merge:
    tree: str
    """With markers, where there are conflicts."""
    conflicts: Mapping[str, Sides] = field(default_factory=dict)
    kinds: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Git's words for each conflict, such as `contents` or `modify/delete`."""


@dataclass
class _Split:
    """Their changes, by what we did at the same paths."""

    edits: dict[str, TreeEntry | None] = field(default_factory=dict)
    """Those that we did not touch."""
    contested: dict[str, Sides] = field(default_factory=dict)
    """The files that both edited in place."""
    may_have_renames: bool = False
    """There is something else, and only that can involve a rename."""


class _MergedFile(NamedTuple):
    entry: TreeEntry | None
    kinds: tuple[str, ...]
    """Empty if it merged cleanly."""


_Rules = tuple[tuple[str, TreeEntry], ...]


def real_path(path: str) -> str:
    """Gives the path that a file came from, if git moved it aside for a folder of the same name."""
    return path.removesuffix(f"~{OURS_LABEL}").removesuffix(f"~{THEIRS_LABEL}")


def names_a_driver(attributes: bytes) -> bool:
    return bool(_CUSTOM_DRIVER.search(attributes))


class Merger:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._attributes: Mapping[str, TreeEntry] = {}
        self._last_listed: tuple[str, dict[str, TreeEntry]] | None = None
        self._files: dict[object, _MergedFile] = {}
        self.merge = functools.lru_cache(4096)(self._merge)

    def _merge(self, base: str, ours: str, theirs: str) -> Merge:
        """Asks git only about what both sides changed, or about everything if a file may have moved."""
        if base == ours:
            return Merge(theirs)
        if theirs in (base, ours):
            return Merge(ours)
        store = self.store
        split = self._split(base, ours, theirs)
        if split.may_have_renames:
            return self._ask_git((base, ours, theirs), self._attributes_in(ours))
        contested, merged = split.contested, self._merge_each(split.contested, ours)
        edits = split.edits | {path: file.entry for path, file in merged.items()}
        conflicts = {path: contested[path] for path, file in merged.items() if file.kinds}
        return Merge(
            edit_tree(store, ours, edits), conflicts, {path: merged[path].kinds for path in conflicts}
        )

    def clean_merge(self, base: str, ours: str, theirs: str) -> str | None:
        """Gives the merged tree, or None if there are conflicts."""
        split = None if ours in (base, theirs) else self._split(base, ours, theirs)
        # The search for renames costs ten times as much as merging lines, and cannot mend a conflict in those.
        if split and any(file.kinds for file in self._merge_each(split.contested, ours).values()):
            return None
        merge = self.merge(base, ours, theirs)
        return None if merge.conflicts else merge.tree

    def prefetch(self, ours: str, picks: Sequence[tuple[str, str]]) -> None:
        """Does the line merges that these picks, each a tree before and after, are likely to need on `ours`.

        Files merge independently, so each call to git takes the next merge of every file. A wrong guess costs
        only time, as a merge is reused for exactly the same three files and attributes.
        """
        store = self.store
        prefetch_differences(store, picks)
        pending: dict[str, deque[tuple[TreeEntry | None, TreeEntry | None]]] = {}
        for before, after in picks:
            for path, change in changes_between(store, before, after).items():
                pending.setdefault(path, deque()).append(change)
        current = {path: leaf_at(store, ours, path) for path in pending}
        while pending:
            wave: dict[str, Sides] = {}
            for path, changes in pending.items():
                while changes and path not in wave:
                    old, new = changes.popleft()
                    sides = Sides(old, current[path], new)
                    if sides.ours in (old, new):
                        current[path] = new
                    elif all(entry and entry.is_file for entry in sides):
                        wave[path] = sides
            # One of these picks may have turned a file into a folder, and one tree cannot hold both.
            wave = {
                path: sides for path, sides in wave.items() if wave.keys().isdisjoint(folders_above(path))
            }
            current |= {
                path: file.entry for path, file in self._merge_each(wave, ours).items() if not file.kinds
            }
            pending = {path: changes for path, changes in pending.items() if changes}

    def marked_text(self, base: bytes, ours: bytes, theirs: bytes, *, with_base: bool) -> bytes:
        """Merges three texts, with long markers around each conflict."""
        store = self.store
        sides = Sides(*(TreeEntry(FILE, store.write("blob", text)) for text in (base, ours, theirs)))
        rule = TreeEntry(FILE, store.write("blob", b"* merge=text conflict-marker-size=%d\n" % LONG_MARKER))
        merged = self._merge_files({"file": sides}, {_ATTRIBUTES: rule}, "diff3" if with_base else "merge")
        entry = entry_at(store, merged.tree, "file")
        assert entry
        return store.blob(entry.oid)

    def remerge(self, oid: str) -> str | None:
        """Gives the tree that git makes of a merge commit's parents, markers and all, or None if it makes none."""
        store, parents = self.store, self.store.commit(oid).parents
        self._obey(self._attributes_in(store.tree_of(parents[0])))
        answer = store.git.run("merge-tree", "--write-tree", "--no-messages", *parents, ok=None)
        tree = decode(answer.stdout).partition("\n")[0]
        return tree if len(parents) == 2 and store.is_full_id(tree) else None

    def with_a_driver(self, attributes: bytes, paths: Sequence[str]) -> list[str]:
        """Gives those of the paths to which the text of an attributes file gives a custom merge driver."""
        if not paths:
            return []
        self._obey({_ATTRIBUTES: TreeEntry(FILE, self.store.write("blob", attributes))})
        fields = self.store.git("check-attr", "-z", "--stdin", "merge", stdin=encode("\0".join(paths))).split(
            b"\0"
        )
        drivers = _CUSTOM_DRIVER.findall(attributes)
        return [
            decode(path) for path, name in zip(fields[::3], fields[2::3], strict=False) if name in drivers
        ]

    def _split(self, base: str, ours: str, theirs: str) -> _Split:
        split = _Split()

        def take_folder(base: str, ours: str, theirs: str, prefix: str) -> None:
            records = self.store.tree(ours)
            for name, old, their in differences(self.store, base, theirs):
                path, our = prefix + decode(name), entry_of(records.get(name))
                if our == old:
                    split.edits[path] = their
                elif old and our and their and old.is_folder and our.is_folder and their.is_folder:
                    take_folder(old.oid, our.oid, their.oid, path + "/")
                elif not (old and our and their and old.is_file and our.is_file and their.is_file):
                    split.may_have_renames = True
                elif our != their:
                    split.contested[path] = Sides(old, our, their)

        take_folder(base, ours, theirs, "")
        return split

    def _merge_each(self, files: Mapping[str, Sides], ours: str) -> dict[str, _MergedFile]:
        """Merges files that stand at one path on all three sides, under the attributes of `ours`."""
        rules = {path: self._attributes_above(ours, path) for path in files}
        keys = {path: (sides, rules[path] and (path, rules[path])) for path, sides in files.items()}
        if unknown := [path for path in files if keys[path] not in self._files]:
            # Where no attribute applies the path does not matter, and a flat tree is the cheapest to write.
            is_flat = not any(rules[path] for path in unknown)
            names = {path: str(number) if is_flat else path for number, path in enumerate(unknown)}
            attributes = dict(rule for path in unknown for rule in rules[path])
            merge = self._merge_files({names[path]: files[path] for path in unknown}, attributes)
            for path, name in names.items():
                kinds = merge.kinds.get(name, ("contents",)) if name in merge.conflicts else ()
                self._files[keys[path]] = _MergedFile(entry_at(self.store, merge.tree, name), kinds)
        return {path: self._files[keys[path]] for path in files}

    def _merge_files(
        self, files: Mapping[str, Sides], attributes: Mapping[str, TreeEntry], style: str = "merge"
    ) -> Merge:
        store = self.store
        store.prefetch(entry.oid for sides in files.values() for entry in sides if entry)
        trees = [
            edit_tree(store, store.empty_tree, {path: sides[side] for path, sides in files.items()})
            for side in range(3)
        ]
        return self._ask_git(trees, attributes, style)

    def _attributes_in(self, tree: str) -> dict[str, TreeEntry]:
        """Lists a whole tree only once, since each tree that follows differs little from the last."""
        files: dict[str, TreeEntry | None]
        if self._last_listed:
            last, known = self._last_listed
            files = known | {path: new for path, (_, new) in changes_between(self.store, last, tree).items()}
        else:
            files = dict(list_tree(self.store, tree))
        found = {
            path: each for path, each in files.items() if each and path.rpartition("/")[2] == _ATTRIBUTES
        }
        self._last_listed = tree, found
        return found

    def _attributes_above(self, tree: str, path: str) -> _Rules:
        rules, prefix = [], ""
        for name in path.split("/"):
            records = self.store.tree(tree)
            if (entry := entry_of(records.get(encode(_ATTRIBUTES)))) and not entry.is_folder:
                rules.append((prefix + _ATTRIBUTES, entry))
            if not ((inner := entry_of(records.get(encode(name)))) and inner.is_folder):
                break
            tree, prefix = inner.oid, f"{prefix}{name}/"
        return tuple(rules)

    def _obey(self, attributes: Mapping[str, TreeEntry]) -> None:
        """Puts the attribute files in the work tree, which is the only place where git reads them."""
        if attributes == self._attributes:
            return
        work_tree = self.store.work_tree
        for old in work_tree.iterdir():
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        self._attributes = {}
        for path, entry in attributes.items():
            if entry.is_file and not {"", ".", ".."} & set(path.split("/")):
                (work_tree / path).parent.mkdir(parents=True, exist_ok=True)
                (work_tree / path).write_bytes(self.store.blob(entry.oid))
        self._attributes = attributes

    def _ask_git(
        self, trees: Iterable[str], attributes: Mapping[str, TreeEntry], style: str = "merge"
    ) -> Merge:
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
        # Each file is read once, so a large cache of delta bases would only cost page faults.
        git = store.git.with_(("merge.conflictStyle", style), ("core.deltaBaseCacheLimit", "4m"))
        files = (store.blob(entry.oid) for entry in attributes.values() if entry.is_file)
        if not (drivers := {decode(name) for text in files for name in _CUSTOM_DRIVER.findall(text)}):
            return self._merge_refs(git)
        # A driver is the user's config, so its result would differ by machine. One that fails shows where it is due.
        refused = self._merge_refs(git.with_(*((f"merge.{name}.driver", "false") for name in drivers)))
        if not refused.conflicts:
            return refused
        as_text = self._merge_refs(git)
        driven = {path: sides for path, sides in refused.conflicts.items() if path not in as_text.conflicts}
        return Merge(
            as_text.tree,
            {**as_text.conflicts, **driven},
            {**as_text.kinds, **dict.fromkeys(driven, (DRIVER,))},
        )

    def _merge_refs(self, git: SealedGit) -> Merge:
        answer = git.run("merge-tree", "--write-tree", "-z", OURS_LABEL, THEIRS_LABEL, ok=(0, 1))
        tree, *rows = decode(answer.stdout).split("\0")
        if not self.store.is_full_id(tree) or b"unable to read" in answer.stderr:
            raise git_failure("merge-tree", decode(answer.stderr))
        return _conflicted(tree, rows) if answer.returncode else Merge(tree)


def _conflicted(tree: str, rows: list[str]) -> Merge:
    end = rows.index("")
    conflicts: dict[str, Sides] = {}
    for row in rows[:end]:
        details, _, path = row.partition("\t")
        mode, oid, stage = details.split()
        side = Sides._fields[int(stage) - 1]
        conflicts[path] = conflicts.get(path, Sides())._replace(**{side: TreeEntry(mode, oid)})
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
