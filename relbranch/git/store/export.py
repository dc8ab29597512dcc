"""Objects of the store, copied into another repository."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from relbranch.git.process import as_lines
from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between


def copy_objects(store: Store, objects: Path, revisions: Iterable[str]) -> None:
    """Puts what those revisions reach into another repository's object folder, as one pack."""
    # Only a copy that lacks blobs itself, with nowhere to fetch them from, passes the lack on.
    missing = ["--missing=allow-any"] if store.git is store.local_git else []
    options = (
        "--revs",
        "--non-empty",
        "--delta-base-offset",
        "--window=0",
        "--compression=1",
        "-q",
        *missing,
    )
    asked = as_lines(revisions)
    checksums = store.git.text("pack-objects", *options, str(store.folder / "pack"), stdin=asked).split()
    (objects / "pack").mkdir(exist_ok=True)
    # Git sees a pack once its index is there, and prunes what a kill leaves under a tmp_ name.
    for name in (f"pack-{checksum}.{kind}" for checksum in checksums for kind in ("pack", "idx")):
        staged = objects / "pack" / f"tmp_{os.getpid()}_{name}.part"
        try:
            shutil.move(store.folder / name, staged)
            with staged.open("rb") as file:
                os.fsync(file.fileno())
            staged.replace(objects / "pack" / name)
        finally:
            staged.unlink(missing_ok=True)


def share_files(store: Store, objects: Path, head: str, base: str) -> list[str]:
    """Gives the files of the commits on `base` that need no packing, which would cost a sixth of a build.

    The other repository has them already, or gets a hard link to what a merge wrote.
    """
    blobs: set[str] = set()
    while head != base and (parent := store.commit(head).parent):
        changes = changes_between(store, store.tree_of(parent), store.tree_of(head))
        blobs.update(entry.oid for _, entry in changes.values() if entry and entry.is_file)
        head = parent
    shared = held_in(store, objects, blobs)
    for oid in blobs - shared:
        with suppress(OSError):
            if (loose := store.git_dir / "objects" / oid[:2] / oid[2:]).exists():
                if not (folder := objects / oid[:2]).exists():
                    folder.mkdir()
                    shutil.copymode(objects, folder)
                os.link(loose, folder / oid[2:])
                shared.add(oid)
    return sorted(shared)


def held_in(store: Store, objects: Path, oids: Collection[str]) -> set[str]:
    git = store.local_git.with_(GIT_OBJECT_DIRECTORY=str(objects))
    asked = as_lines(oids)
    return set(
        git.text("cat-file", "--batch-check=%(objectname)", "--buffer", stdin=asked).split("\n")
    ) & set(oids)
