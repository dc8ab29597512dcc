"""Looking into, comparing and editing trees, without an index or a checkout."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from relbranch.repo.objects import FOLDER, Item, RawTree, in_git_order, item_of, record_of
from relbranch.repo.process import decode, encode
from relbranch.repo.store import Store

Changes = dict[str, tuple[Item | None, Item | None]]
"""Each changed path's item before and after. Folders are not listed."""


def item_at(store: Store, tree: str, path: str) -> Item | None:
    item: Item | None = Item(FOLDER, tree)
    for name in encode(path).split(b"/"):
        if item is None or not item.is_folder:
            return None
        item = item_of(store.tree(item.oid).get(name))
    return item


def leaf_at(store: Store, tree: str, path: str) -> Item | None:
    """The file, link or submodule at a path. A folder there counts as nothing."""
    item = item_at(store, tree, path)
    return None if item is None or item.is_folder else item


def read_file(store: Store, tree: str, path: str) -> bytes | None:
    item = item_at(store, tree, path)
    return store.blob(item.oid) if item and item.is_file else None


def list_tree(store: Store, tree: str) -> dict[str, Item]:
    """Every file, link and submodule below a tree."""
    rows = (row.split("\t", 1) for row in decode(store.git("ls-tree", "-r", "-z", tree)).split("\0")[:-1])
    return {path: Item(*details.split()[::2]) for details, path in rows}


def changes_between(store: Store, old: str, new: str) -> Changes:
    return {path: (before, after) for path, before, after in _differences(store, old, new, "")}


def _differences(
    store: Store, old: str | None, new: str | None, prefix: str
) -> Iterator[tuple[str, Item | None, Item | None]]:
    if old == new:
        return
    before, after = (store.tree(oid) if oid else {} for oid in (old, new))
    for name in differing_names(before, after):
        path = prefix + decode(name)
        items = item_of(before.get(name)), item_of(after.get(name))
        old_leaf, new_leaf = (item if item and not item.is_folder else None for item in items)
        old_folder, new_folder = (item.oid if item and item.is_folder else None for item in items)
        if old_leaf != new_leaf:
            yield path, old_leaf, new_leaf
        yield from _differences(store, old_folder, new_folder, path + "/")


def differing_names(one: RawTree, other: RawTree) -> list[bytes]:
    return sorted({name for name, _ in one.items() ^ other.items()})


def edit_tree(store: Store, tree: str, edits: Mapping[str, Item | None]) -> str:
    """The tree with each path set to its item, or removed for None. Folders come and go as needed."""
    records = dict(store.tree(tree))
    deeper: dict[bytes, dict[str, Item | None]] = {}
    here: dict[bytes, Item | None] = {}
    for path, item in edits.items():
        name, slash, rest = path.partition("/")
        if slash:
            deeper.setdefault(encode(name), {})[rest] = item
        else:
            here[encode(name)] = item
    for folder, inner_edits in deeper.items():
        old = item_of(records.get(folder))
        was_folder = old is not None and old.is_folder
        inner = edit_tree(store, old.oid if old and was_folder else store.empty_tree, inner_edits)
        if inner != store.empty_tree:
            here[folder] = Item(FOLDER, inner)
        elif was_folder:
            here.setdefault(folder, None)
    reorder = False
    for entry, item in here.items():
        if item is None:
            records.pop(entry, None)
        else:
            old = item_of(records.get(entry))
            reorder = reorder or old is None or old.is_folder != item.is_folder
            records[entry] = record_of(entry, item)
    return store.write("tree", b"".join((in_git_order(records) if reorder else records).values()))
