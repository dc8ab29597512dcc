"""Git LFS objects, which must be on a server before the commits that point to them."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from relbranch.environment import search_path
from relbranch.errors import Finding
from relbranch.files import write_atomically
from relbranch.git.local import LocalRepository
from relbranch.git.process import SealedGit, as_lines, decode, without_credentials
from relbranch.git.remotes.fetch_cache import over_network
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between, read_file
from relbranch.names import RepoName

_LARGEST_POINTER = 1024
_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize [1-9]"
)


def uses_lfs(store: Store, commit: str) -> bool:
    return b"filter=lfs" in (read_file(store, store.tree_of(commit), ".gitattributes") or b"")


def new_pointers(store: Store, steps: Iterable[tuple[str | None, str]]) -> dict[str, tuple[str, str]]:
    """Gives each LFS object that a step from one commit to another adds, with a path and the pointer's blob."""
    paths = {
        new.oid: path
        for before, after in steps
        for path, (_, new) in changes_between(store, store.tree_of(before), store.tree_of(after)).items()
        if new and new.is_file
    }
    store.prefetch(paths)
    rows = store.git.text("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=as_lines(paths))
    sizes = (row.split() for row in rows.splitlines())
    small = (blob for blob, size in sizes if size.isdecimal() and int(size) < _LARGEST_POINTER)
    found = ((_POINTER.match(store.blob(blob)), blob) for blob in small)
    return {pointer[1].decode(): (paths[blob], blob) for pointer, blob in found if pointer}


def send_objects(
    project: RelatedRepositories, server: RepoName, head: str, pointers: Mapping[str, tuple[str, str]]
) -> None:
    """Sees to it that the server has each object, or raises a Finding."""
    folders = [each.git_dir / "lfs" for each in project.copies]
    target = LocalRepository.at(server.path).git_dir / "lfs" if server.path else None
    others = [project.server_of(name) for name in project.names if name != server and not name.path]
    with project.access.progress.task(f"Sending LFS objects to {server}", len(pointers)) as advance:
        for oid, (path, blob) in pointers.items():
            transfer = _Transfer(project, head, oid, path, blob)
            if not (target and _file(target, oid).exists()):
                file = next(filter(Path.exists, (_file(folder, oid) for folder in folders)), None)
                # If it can be downloaded from the server, then it is there already.
                if file or target or not transfer.download(server):
                    transfer.send(
                        file or next(filter(None, map(transfer.download, others)), None), server, target
                    )
            advance(1)


def _file(folder: Path, oid: str) -> Path:
    return folder / "objects" / oid[:2] / oid[2:4] / oid


class _Transfer:
    """Moves one object. It runs git-lfs in the store, so that nothing is written into the user's clone."""

    def __init__(self, project: RelatedRepositories, head: str, oid: str, path: str, pointer: str) -> None:
        self._project, self._head, self._oid, self._path, self._pointer = project, head, oid, path, pointer
        self._folder = project.store.folder / "lfs"
        self._file = _file(self._folder, oid)
        self._is_installed = bool(shutil.which("git-lfs", path=search_path()))

    def download(self, server: RepoName) -> Path | None:
        if self._is_installed and not self._project.access.offline:
            self._file.unlink(missing_ok=True)
            self._git(server).run("lfs", "smudge", stdin=self._project.store.blob(self._pointer), ok=None)
        return self._file if self._file.exists() else None

    def send(self, file: Path | None, server: RepoName, folder: Path | None) -> None:
        """`folder` is where a repository on this machine keeps its objects."""
        if not (self._is_installed or (file and folder)):
            raise self._failure(server, "git-lfs is not installed", "install git-lfs")
        if not file:
            hint = "fetch it into your clone with `git lfs fetch --all REMOTE`"
            raise self._failure(server, "no copy or server has it", hint)
        if folder:
            write_atomically(_file(folder, self._oid), file.read_bytes())
            return
        if file != self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self._file)
        answer = self._git(server).run("lfs", "push", "--object-id", "origin", self._oid, ok=None)
        if answer.returncode:
            cause = " ".join(without_credentials(decode(answer.stderr)).split())
            raise self._failure(server, cause, "check that you may upload LFS objects there")

    def _failure(self, server: RepoName, cause: str, hint: str) -> Finding:
        return Finding(
            f"{self._path} is in Git LFS, and its content cannot be given to {server}: {cause}",
            f"the branch was not pushed; {hint}, and run the command again",
        )

    def _git(self, server: RepoName) -> SealedGit:
        project, store = self._project, self._project.store
        # A project can keep its objects on a server apart. The user's own settings win, as for git-lfs.
        shared = store.git.run("config", "--blob", f"{self._head}:.lfsconfig", "lfs.url", ok=None)
        config = [("lfs.url", decode(shared.stdout).strip())] if not shared.returncode else []
        config += (each for each in project.user_config.items if each[0].startswith("lfs."))
        return over_network(store.git, project.transport).with_(
            *config,
            ("lfs.storage", str(self._folder)),
            ("lfs.allowincompletepush", "false"),
            ("lfs.locksverify", "false"),
            ("remote.origin.url", server.location),
            # git-lfs installs its hooks whenever it runs.
            ("core.hooksPath", str(self._folder / "hooks")),
        )
