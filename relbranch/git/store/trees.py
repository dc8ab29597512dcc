"""Looking into, comparing and editing trees, without an index or a checkout."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from relbranch.git.process import decode, encode
from relbranch.git.store.objects import FOLDER, Differences, TreeEntry, entry_of, in_git_order, record_of
from relbranch.git.store.store import Store

Changes = dict[str, tuple[TreeEntry | None, TreeEntry | None]]
"""Each changed path's entry before and after. Folders are not listed."""

_RAW_ROW = re.compile(rb"(\w+) (\w+)\n|:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0")


def folders_above(path: str) -> list[str]:
    return [path[:end] for end, character in enumerate(path) if character == "/"]


def entry_at(store: Store, tree: str, path: str) -> TreeEntry | None:
    entry: TreeEntry | None = TreeEntry(FOLDER, tree)
    for name in encode(path).split(b"/"):
        if entry is None or not entry.is_folder:
            return None
        entry = entry_of(store.tree(entry.oid).get(name))
    return entry


def leaf_at(store: Store, tree: str, path: str) -> TreeEntry | None:
    """Gives the file, link or submodule at a path. A folder there counts as nothing."""
    entry = entry_at(store, tree, path)
    return None if entry is None or entry.is_folder else entry


def read_file(store: Store, tree: str, path: str) -> bytes | None:
    entry = entry_at(store, tree, path)
    return store.blob(entry.oid) if entry and entry.is_file else None


def list_tree(store: Store, tree: str) -> dict[str, TreeEntry]:
    """Gives every file, link and submodule below a tree."""
    rows = (row.split("\t", 1) for row in decode(store.git("ls-tree", "-r", "-z", tree)).split("\0")[:-1])
    return {path: TreeEntry(*details.split()[::2]) for details, path in rows}


def changes_between(store: Store, old: str, new: str) -> Changes:
    return {path: (before, after) for path, before, after in _changed_leaves(store, old, new, "")}


def _changed_leaves(
    store: Store, old: str | None, new: str | None, prefix: str
) -> Iterator[tuple[str, TreeEntry | None, TreeEntry | None]]:
    for name, *entries in differences(store, old, new):
        path = prefix + decode(name)
        old_leaf, new_leaf = (entry if entry and not entry.is_folder else None for entry in entries)
        old_folder, new_folder = (entry.oid if entry and entry.is_folder else None for entry in entries)
        if old_leaf != new_leaf:
            yield path, old_leaf, new_leaf
        if old_folder != new_folder:
            yield from _changed_leaves(store, old_folder, new_folder, path + "/")


def differences(store: Store, old: str | None, new: str | None) -> Differences:
    """Compares two folders, one level deep."""
    if (old, new) not in store.differences:
        before, after = (store.tree(oid) if oid else {} for oid in (old, new))
        names = sorted({name for name, _ in before.items() ^ after.items()})
        store.differences[old, new] = [
            (name, entry_of(before.get(name)), entry_of(after.get(name))) for name in names
        ]
    return store.differences[old, new]


def prefetch_differences(store: Store, pairs: Sequence[tuple[str, str]]) -> None:
    """Has git compare many trees at once, which is far cheaper than reading each of them here."""
    asked = "".join(f"{old} {new}\n" for old, new in pairs).encode()
    output = store.git("diff-tree", "--stdin", "-r", "-t", "-z", "--no-renames", stdin=asked)
    found: list[tuple[tuple[str, str], dict[bytes, list[TreeEntry | None]]]] = []
    for old, new, *details, path in _RAW_ROW.findall(output):
        if old:
            found.append(((old.decode(), new.decode()), {}))
            continue
        # A file that became a folder comes as two rows, one for each side.
        entries = found[-1][1].setdefault(path, [None, None])
        for side in (0, 1):
            if mode := details[side].lstrip(b"0"):
                entries[side] = TreeEntry(mode.decode(), details[side + 2].decode())
    for roots, rows in found:
        levels: dict[bytes, Differences] = {}
        for path, (before, after) in sorted(rows.items()):
            folder, _, name = path.rpartition(b"/")
            levels.setdefault(folder, []).append((name, before, after))
        for folder, level in levels.items():
            old, new = (
                (entry.oid if entry and entry.is_folder else None for entry in rows[folder])
                if folder
                else roots
            )
            store.differences[old, new] = level


def edit_tree(store: Store, tree: str, edits: Mapping[str, TreeEntry | None]) -> str:
    """Gives the tree with each path set to its entry, or removed for None. Folders come and go as needed."""
    records = dict(store.tree(tree))
    deeper: dict[bytes, dict[str, TreeEntry | None]] = {}
    here: dict[bytes, TreeEntry | None] = {}
    for path, entry in edits.items():
        name, slash, rest = path.partition("/")
        if slash:
            deeper.setdefault(encode(name), {})[rest] = entry
        else:
            here[encode(name)] = entry
    for folder, inner_edits in deeper.items():
        old = entry_of(records.get(folder))
        was_folder = old is not None and old.is_folder
        inner = edit_tree(store, old.oid if old and was_folder else store.empty_tree, inner_edits)
        if inner != store.empty_tree:
            here[folder] = TreeEntry(FOLDER, inner)
        elif was_folder:
            here.setdefault(folder, None)
    changed = [
        (key, old, entry) for key, entry in here.items() if (old := entry_of(records.get(key))) != entry
    ]
    for key, _, entry in changed:
        if entry is None:
            del records[key]
        else:
            records[key] = record_of(key, entry)
    reorder = any(new and (old is None or old.is_folder != new.is_folder) for _, old, new in changed)
    edited = store.write_tree(in_git_order(records) if reorder else records)
    store.differences[tree, edited] = sorted(changed)
    return edited
