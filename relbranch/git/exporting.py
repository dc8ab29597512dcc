"""Objects of the store, copied into another repository."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from relbranch.git.process import as_lines
from relbranch.git.store import Store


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


def held_in(store: Store, objects: Path, oids: Collection[str]) -> set[str]:
    git = store.local_git.with_(GIT_OBJECT_DIRECTORY=str(objects))
    asked = as_lines(oids)
    return set(
        git.text("cat-file", "--batch-check=%(objectname)", "--buffer", stdin=asked).split("\n")
    ) & set(oids)
