"""A small repository of its own in which a person resolves one conflict.

It borrows nothing, so deleting the cache or pruning the clone cannot harm the work in it.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from relbranch.git.exporting import copy_objects
from relbranch.git.merging import Sides
from relbranch.git.objects import Signature
from relbranch.git.process import Config, SealedGit, decode, encode
from relbranch.git.store import Store, lay_out_repository

_TOOL_KEYS = re.compile(r"merge\.(gui)?tool$|mergetool\.|diff\.(gui)?tool$|difftool\.")
# What is recorded is the bytes in the folder, so nothing may convert them on the way in or out.
_NO_CONVERSION = "* -text -filter -ident -working-tree-encoding\n"
_LITTER = "*.orig\n*~\n.*.sw?\n.DS_Store\n" + "".join(
    f"*_{side}_[0-9]*\n" for side in ("BACKUP", "BASE", "LOCAL", "REMOTE")
)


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
        """HEAD has the tree `before`, and the files are those of `shown`, with the conflicts unmerged in the index."""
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
            (path, stage, item)
            for path, sides in conflicts.items()
            for stage, item in enumerate(sides, 1)
            if item
        ]
        copy_objects(
            store,
            self.git_dir / "objects",
            [head, shown, *(item.oid for _, _, item in stages if store.has(item.oid))],
        )
        git("update-ref", "HEAD", head)
        git("read-tree", "--reset", "-u", shown)
        rows = [f"0 {'0' * len(head)}\t{path}\0" for path in dict.fromkeys(path for path, _, _ in stages)]
        rows += (f"{item.mode} {item.oid} {stage}\t{path}\0" for path, stage, item in stages)
        git("update-index", "-z", "--index-info", stdin=encode("".join(rows)))

    def unmerged_paths(self) -> set[str]:
        return {
            row.partition("\t")[2] for row in decode(self._git("ls-files", "-u", "-z")).split("\0") if row
        }

    def tracks(self, path: str) -> bool:
        return bool(self._git("ls-files", "--", path))

    def set_ignored_files_aside(self) -> list[Path]:
        """They are not recorded, yet one may be hand work. Those of the resolution before make way."""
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
        """The tree of the files as they stand, staged or not, readable from the store."""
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
        """Moved aside first, so that a kill cannot leave half of it looking like open work."""
        aside = Path(tempfile.mkdtemp(dir=self.folder.parent, prefix=".removed-"))
        os.rename(self.folder, aside / "work_tree")
        shutil.rmtree(aside)
