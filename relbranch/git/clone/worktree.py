"""A small repository of its own in which a person resolves one conflict.

It borrows nothing, so deleting the cache or pruning the clone cannot harm the work in it.
"""

from __future__ import annotations

import itertools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from relbranch import environment
from relbranch.errors import Finding
from relbranch.git.process import Config, SealedGit, decode, encode
from relbranch.git.store.export import copy_objects
from relbranch.git.store.merges import Sides
from relbranch.git.store.objects import SUBMODULE, Signature, TreeEntry
from relbranch.git.store.store import Store, lay_out_repository
from relbranch.git.store.trees import edit_tree, leaf_at, list_tree
from relbranch.progress import Progress
from relbranch.wording import listed

_TOOL_KEYS = re.compile(r"merge\.(gui)?tool$|mergetool\.|diff\.(gui)?tool$|difftool\.|core\.editor$")
# What is recorded is the bytes in the folder, so nothing may convert them on the way in or out.
_NO_CONVERSION = "* -text -filter -ident -working-tree-encoding\n"
_LITTER = "*.orig\n*~\n.*.sw?\n.DS_Store\n" + "".join(
    f"*_{side}_[0-9]*\n" for side in ("BACKUP", "BASE", "LOCAL", "REMOTE")
)


def available_files(store: Store, tree: str, paths: Collection[str] | None, progress: Progress) -> str:
    """Gives a tree of those paths, or of all. Files that no local copy has are left out."""
    entries = (
        list_tree(store, tree)
        if paths is None
        else {path: entry for path in paths if (entry := leaf_at(store, tree, path))}
    )
    blobs = {path: entry.oid for path, entry in entries.items() if entry.mode != SUBMODULE}
    store.prefetch(blobs.values())
    if missing := [path for path, oid in blobs.items() if not store.has(oid)]:
        progress.note(f"left out, as no local copy has them: {listed(missing)}")
    if paths is None:
        return edit_tree(store, tree, dict.fromkeys(missing))
    return edit_tree(store, store.empty_tree, {**entries, **dict.fromkeys(missing)})


def users_variables() -> dict[str, str]:
    """Gives the environment for a user's own command, less what would point its git at another repository."""
    pointers = "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"
    return {name: value for name, value in environment.variables().items() if name not in pointers}


class WorkTree:
    def __init__(self, folder: Path) -> None:
        self.folder, self.git_dir = folder, folder / ".git"
        self._git = SealedGit(folder, {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(folder)})

    def create(
        self,
        store: Store,
        before: str,
        shown: str,
        conflicts: Mapping[str, Sides],
        message: str,
        user_config: Config,
    ) -> None:
        """Puts the tree `before` at HEAD and `shown` in the folder, with the conflicts unmerged in the index."""
        git = self._git
        lay_out_repository(self.git_dir, store.object_format, bare=False)
        (self.git_dir / "info/attributes").write_text(_NO_CONVERSION)
        (self.git_dir / "info/exclude").write_text(_LITTER)
        tools = [(key, value) for key, value in user_config if _TOOL_KEYS.match(key)]
        for key, value in (*tools, ("mergetool.keepBackup", "false"), ("gc.auto", "0")):
            git("config", "--file", str(self.git_dir / "config"), "--", key, value)
        nobody = Signature("relbranch <relbranch@localhost>", 0)
        head = store.write_commit(before, [], nobody, nobody, message)
        stages = [
            (path, stage, entry)
            for path, sides in conflicts.items()
            for stage, entry in enumerate(sides, 1)
            if entry
        ]
        copy_objects(
            store,
            self.git_dir / "objects",
            [head, shown, *(entry.oid for _, _, entry in stages if store.has(entry.oid))],
        )
        git("update-ref", "HEAD", head)
        git("read-tree", "--reset", "-u", shown)
        rows = [f"0 {'0' * len(head)}\t{path}\0" for path in dict.fromkeys(path for path, _, _ in stages)]
        rows += (f"{entry.mode} {entry.oid} {stage}\t{path}\0" for path, stage, entry in stages)
        git("update-index", "-z", "--index-info", stdin=encode("".join(rows)))

    def put(self, store: Store, files: Mapping[str, TreeEntry | None]) -> None:
        """Writes or deletes files, and leaves the index as it is."""
        written = {path: entry for path, entry in files.items() if entry}
        for file in (self.folder / path for path in files.keys() - written.keys()):
            if not file.is_dir() or file.is_symlink():
                file.unlink(missing_ok=True)
        if written:
            tree = edit_tree(store, store.empty_tree, written)
            copy_objects(store, self.git_dir / "objects", [tree])
            git = self._git.with_(GIT_INDEX_FILE=str(store.folder / "written-index"))
            git("read-tree", tree)
            git("checkout-index", "--all", "--force")
        for path, entry in files.items():
            # A submodule has no file, so only the index can hold the choice.
            if entry and entry.mode == SUBMODULE:
                self._git("update-index", "--add", "--cacheinfo", entry.mode, entry.oid, path)
            elif not entry and (self.folder / path).is_dir():
                self._git("update-index", "--force-remove", "--", path)

    def mark_resolved(self, path: str) -> None:
        if not (self.folder / path).is_dir() or (self.folder / path).is_symlink():
            self._git("update-index", "--add", "--remove", "--", path)

    def back_up(self, path: str) -> None:
        """Copies a file to a new name that git ignores here."""
        names = (self.folder / f"{path}.{number}.orig" for number in itertools.count(1))
        shutil.copy(self.folder / path, next(name for name in names if not os.path.lexists(name)))

    def run_editor(self, path: str) -> None:
        """Hands the terminal to the editor that git would start."""
        script = 'editor=$(git var GIT_EDITOR) && eval "$editor \\"\\$1\\""'
        self._run_as_user(["sh", "-c", script, "sh", f"./{path}"], "the editor")

    def run_mergetool(self, path: str) -> None:
        self._run_as_user(
            ["git", "--literal-pathspecs", "mergetool", "--no-prompt", "--", path], "git mergetool"
        )

    def _run_as_user(self, command: list[str], name: str) -> None:
        if status := subprocess.run(command, cwd=self.folder, env=users_variables()).returncode:
            raise Finding(f"{name} exited with status {status}")

    def unmerged_paths(self) -> set[str]:
        return {
            row.partition("\t")[2] for row in decode(self._git("ls-files", "-u", "-z")).split("\0") if row
        }

    def tracks(self, path: str) -> bool:
        return bool(self._git("ls-files", "--", path))

    def set_ignored_files_aside(self) -> list[Path]:
        """Keeps what is not recorded, since it may be hand work. It replaces what the last resolution left."""
        listing = self._git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        names = [os.fsdecode(name) for name in listing.split(b"\0") if name]
        aside = self.folder.with_name(f"{self.folder.name}.ignored")
        if names:
            shutil.rmtree(aside, ignore_errors=True)
        for name in names:
            # A folder that holds only ignored files is listed along with them.
            if os.path.lexists(self.folder / name):
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / name).rename(aside / name)
        return [aside / name for name in names]

    def snapshot(self, store: Store) -> str:
        """Gives the tree of the files as they stand, staged or not, readable from the store."""
        index = store.folder / "work_tree-index"
        shutil.copy2(self.git_dir / "index", index)
        git = self._git.with_(GIT_INDEX_FILE=str(index))
        # An undecided submodule has no checkout to be read from, so it keeps the branch's side for now.
        rows = (row for row in git("ls-files", "-u", "-z").split(b"\0") if re.match(rb"160000 \w+ 2\t", row))
        git(
            "update-index",
            "-z",
            "--index-info",
            stdin=b"".join(row.replace(b" 2\t", b" 0\t", 1) + b"\0" for row in rows),
        )
        git("add", "--all")
        tree = git.text("write-tree")
        store.borrow(self.git_dir / "objects")
        return tree

    def remove(self) -> None:
        """Moves the folder aside first, so that a kill cannot leave half of it looking like open work."""
        aside = Path(tempfile.mkdtemp(dir=self.folder.parent, prefix=".removed-"))
        os.rename(self.folder, aside / "work_tree")
        shutil.rmtree(aside)
