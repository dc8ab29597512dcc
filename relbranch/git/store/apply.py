"""`git apply` on a tree.

Git applies a diff to an index. Reading a large tree into one and writing it back costs ten times what applying does,
so the index holds only the diff's paths, and is written and read here. See `git help format-index`.
"""

from __future__ import annotations

import hashlib
import re
import struct
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from relbranch.errors import EnvironmentFault
from relbranch.git.process import decode, encode
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import edit_tree, entry_at, folders_above, leaf_at, list_tree

_HEADER = struct.Struct(">4sII")
_MODE = struct.Struct(">24xI12x")
_NOT_IN_INDEX = re.compile(r"^error: (.*): does not exist in index$", re.MULTILINE)


def changed_paths(store: Store, diff: bytes, strip: int | None = None) -> tuple[str, ...]:
    """Gives the paths that the diff writes, or raises ValueError with git's reason. `strip` is git's -p."""
    listing = store.git.run("apply", "--numstat", "-z", *_strip_option(strip), stdin=diff, ok=None)
    if not listing.returncode:
        return tuple(row.split("\t", 2)[-1] for row in decode(listing.stdout).split("\0") if row)
    if strip is None and b"leading pathname" in listing.stderr:
        return changed_paths(store, diff, 0)
    raise ValueError(decode(listing.stderr).strip().removeprefix("error: "))


def _strip_option(strip: int | None) -> list[str]:
    return [] if strip is None else [f"-p{strip}"]


def apply_diff(
    store: Store,
    tree: str,
    diff: bytes,
    paths: Collection[str],
    *,
    reverse: bool = False,
    strip: int | None = None,
) -> str | None:
    """Gives the tree with the diff applied, or None if it does not apply. `paths` are those that the diff writes."""
    index, before = store.folder / "patch-index", _files_around(store, tree, paths)
    _write_index(store, index, before)
    options = ["--cached", "--whitespace=nowarn", *_strip_option(strip), *(["--reverse"] if reverse else [])]
    answer = store.git.with_(GIT_INDEX_FILE=str(index)).run("apply", *options, stdin=diff, ok=None)
    if not answer.returncode:
        return edit_tree(store, tree, dict.fromkeys(before) | _read_index(store, index))
    # A rename or a copy also reads its source.
    named = _NOT_IN_INDEX.findall(decode(answer.stderr))
    sources = [path for path in named if path not in before and leaf_at(store, tree, path)]
    return (
        apply_diff(store, tree, diff, [*paths, *sources], reverse=reverse, strip=strip) if sources else None
    )


def original_files(store: Store, diff: bytes, strip: int | None = None) -> str | None:
    """Gives a tree of just the files that the diff was made against, by the ids on its `index` lines."""
    options = _strip_option(strip)
    if originals := _named_files(store, diff, *options):
        return originals
    # Undoing the diff on the files that it led to writes the old ones. Asking again checks their ids.
    results = _named_files(store, diff, "--reverse", *options)
    if results and apply_diff(store, results, diff, list_tree(store, results), reverse=True, strip=strip):
        return _named_files(store, diff, *options)
    return None


def _named_files(store: Store, diff: bytes, *options: str) -> str | None:
    index = store.folder / "patch-index"
    if store.git.run("apply", f"--build-fake-ancestor={index}", *options, stdin=diff, ok=None).returncode:
        return None
    files = _read_index(store, index)
    # Git takes a full id on trust, and no server may have it either.
    blobs = [entry.oid for entry in files.values() if entry and entry.is_file]
    with suppress(EnvironmentFault):
        store.prefetch(blobs)
    return edit_tree(store, store.empty_tree, files) if all(map(store.has, blobs)) else None


def _files_around(store: Store, tree: str, paths: Collection[str]) -> dict[str, TreeEntry]:
    """Gives the files at those paths, and those that would stand in the way of a file there."""
    files = {}
    for path in {*paths, *(folder for each in paths for folder in folders_above(each))}:
        if (entry := entry_at(store, tree, path)) and not entry.is_folder:
            files[path] = entry
        elif entry and path in paths:
            files |= {f"{path}/{name}": file for name, file in list_tree(store, entry.oid).items()}
    return files


def _write_index(store: Store, index: Path, files: Mapping[str, TreeEntry]) -> None:
    """Written by hand, as that is 25 times cheaper than `git update-index`, and four times cheaper than dulwich."""
    records = [_HEADER.pack(b"DIRC", 2, len(files))]
    for name, entry in sorted((encode(path), entry) for path, entry in files.items()):
        record = _MODE.pack(int(entry.mode, 8)) + bytes.fromhex(entry.oid)
        record += min(len(name), 0xFFF).to_bytes(2, "big") + name
        records.append(record + bytes(8 - len(record) % 8))
    data = b"".join(records)
    index.unlink(missing_ok=True)
    index.write_bytes(data + hashlib.new(store.object_format, data).digest())


def _read_index(store: Store, index: Path) -> dict[str, TreeEntry | None]:
    data, start = index.read_bytes(), _HEADER.size
    files: dict[str, TreeEntry | None] = {}
    for _ in range(_HEADER.unpack_from(data)[2]):
        flags = start + _MODE.size + len(store.empty_tree) // 2
        end = data.index(b"\0", flags + 2)
        mode, oid = f"{_MODE.unpack_from(data, start)[0]:o}", data[start + _MODE.size : flags].hex()
        files[decode(data[flags + 2 : end])] = TreeEntry(mode, oid)
        start = end + 8 - (end - start) % 8
    return files
