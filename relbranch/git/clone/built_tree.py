"""A real checkout of a commit that exists only in a store."""

from pathlib import Path

from relbranch.errors import MissingObject
from relbranch.git.process import SealedGit
from relbranch.git.store.objects import SUBMODULE
from relbranch.git.store.store import Store, lay_out_repository
from relbranch.git.store.trees import list_tree


def check_out(store: Store, commit: str, folder: Path) -> None:
    """Makes `folder` a repository with a detached HEAD. It borrows the store's objects, so it is short-lived."""
    files = {path: entry.oid for path, entry in list_tree(store, commit).items() if entry.mode != SUBMODULE}
    store.prefetch(files.values())
    for path, oid in files.items():
        if not store.has(oid):
            raise MissingObject(oid, f"the file {path}, blob")
    git_dir = folder / ".git"
    lay_out_repository(git_dir, store.object_format, bare=False)
    (git_dir / "objects/info/alternates").write_bytes(bytes(store.git_dir / "objects") + b"\n")
    (git_dir / "HEAD").write_text(f"{commit}\n")
    if (shallow := store.git_dir / "shallow").exists():
        (git_dir / "shallow").write_bytes(shallow.read_bytes())
    SealedGit(folder)("read-tree", "-u", "--reset", commit)
