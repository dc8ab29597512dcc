"""The bare repositories that the cache holds. One that is damaged is thrown away and made again."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from relbranch.errors import EnvironmentFault
from relbranch.files import remove, write_atomically
from relbranch.git.local import LocalRepository
from relbranch.git.store.store import lay_out_repository, scratch_folder

BESIDE_A_CLONE = "fetched-"
"""Starts the name of a copy whose history goes on in a user's clone."""
_LOCKED_AT_MOST_SECONDS = 600


def lock_of(git_dir: Path) -> AbstractContextManager[object]:
    from filelock import FileLock  # Slow to import, and offline runs have no use for it.

    return FileLock(git_dir.with_suffix(".lock"))


def find_in_cache(git_dir: Path) -> LocalRepository | None:
    """Gives the repository if it is there and sound, and otherwise clears its place."""
    if not os.path.lexists(git_dir):
        return None
    if repository := _if_sound(git_dir):
        return repository
    # Another run may be in the middle of a fetch, or of this very repair.
    with lock_of(git_dir):
        if not (repository := _if_sound(git_dir)):
            remove(git_dir)
    return repository


def create_in_cache(git_dir: Path, object_format: str, borrowed: Sequence[Path] = ()) -> LocalRepository:
    """Makes the repository unless a sound one is there. It appears all at once, so two runs can race."""
    alternates, text = Path("objects/info/alternates"), b"".join(bytes(each) + b"\n" for each in borrowed)
    with suppress(OSError, EnvironmentFault):
        if git_dir.is_dir() and not (
            (git_dir / alternates).exists() and (git_dir / alternates).read_bytes() == text
        ):
            write_atomically(git_dir / alternates, text)
    if not find_in_cache(git_dir):
        staged = scratch_folder()
        lay_out_repository(staged, object_format, bare=True)
        (staged / alternates).write_bytes(text)
        git_dir.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.rename(git_dir)
        except OSError:
            remove(staged)
    return LocalRepository(git_dir, object_format)


def _if_sound(git_dir: Path) -> LocalRepository | None:
    with suppress(EnvironmentFault, OSError):
        repository = LocalRepository.at(git_dir)
        answer = repository.git.run("for-each-ref", "--format=%(tree)")
        if git_dir.name.startswith(BESIDE_A_CLONE):
            # The clone may have been pruned or replaced since.
            repository.git("rev-list", "--count", "--all", "--not", "--alternate-refs")
        has_folders = all((repository.objects / name).is_dir() for name in ("pack", "info"))
        is_bare = b"bare = true" in (git_dir / "config").read_bytes()
        if has_folders and is_bare and not answer.stderr and all(map(_is_whole, git_dir.rglob("*"))):
            return repository
    return None


def _is_whole(file: Path) -> bool:
    """Finds what a crash or a full disk leaves, and git would notice only later. A stale lock is removed."""
    with suppress(FileNotFoundError):
        if file.suffix == ".lock" and time.time() - file.stat().st_mtime > _LOCKED_AT_MOST_SECONDS:
            file.unlink()
        if file.suffix in (".pack", ".idx") and file.name.startswith("pack-"):
            # A pack is named after the checksum that ends it, and that its index repeats.
            with file.open("rb") as stream:
                stream.seek(max(file.stat().st_size - 64, 0))
                return file.stem.removeprefix("pack-") in stream.read().hex()
        is_object = len(file.parent.name) == 2 and len(file.name) >= 38
        return not (is_object and file.stat().st_size == 0)
    return True
