"""A throw-away repository that reads the objects of others in place, and keeps what it writes to itself."""

from __future__ import annotations

import contextlib
import io
import shutil
import subprocess
import tempfile
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from relbranch.environment import cache_home
from relbranch.errors import EnvironmentFault, MissingObject
from relbranch.git.process import Config, SealedGit, as_lines, decode, git_failure
from relbranch.git.store.objects import (
    Commit,
    Differences,
    RawTree,
    Signature,
    format_commit,
    parse_commit,
    parse_tree,
)
from relbranch.git.store.unwritten import Unwritten

_ABANDONED_AFTER_SECONDS = 7 * 24 * 3600
_KEPT_TREES = 1024
_KEPT_BLOB_BYTES = 48 * 2**20
# Most files then cross from git in one piece, without the two processes taking turns.
_PIPE_BYTES = 2**20
_MOST_UNWRITTEN_BYTES = 48 * 2**20
# What git writes here lives for one run, so it is not worth compressing.
_FRUGAL_CONFIG = (("core.looseCompression", "0"), ("core.createObject", "rename"))
# Otherwise glibc returns each file's buffer to the kernel and takes it again, and git writes each commit by itself.
_FRUGAL_ENVIRONMENT = {"MALLOC_TOP_PAD_": str(64 * 2**20), "GIT_FLUSH": "0"}


def lay_out_repository(git_dir: Path, object_format: str, *, bare: bool) -> None:
    """Makes what `git init` would, without a process, a template or the user's defaults."""
    for folder in ("objects/info", "objects/pack", "refs/heads", "info"):
        (git_dir / folder).mkdir(parents=True, exist_ok=True)
    (git_dir / "config").write_text(
        f"[core]\n\trepositoryformatversion = 1\n\tbare = {str(bare).lower()}\n"
        f"[extensions]\n\tobjectformat = {object_format}\n"
    )
    (git_dir / "HEAD").write_text("ref: refs/heads/relbranch\n")


def scratch_folder() -> Path:
    """Makes a new folder in the cache, and removes those that killed runs left long ago."""
    parent = cache_home() / "scratch"
    parent.mkdir(parents=True, exist_ok=True)
    for old in parent.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(old)
    return Path(tempfile.mkdtemp(dir=parent))


class Store:
    def __init__(self, object_format: str, borrowed: Iterable[Path] = ()) -> None:
        self.object_format = object_format
        self.folder = scratch_folder()
        self.git_dir = self.folder / "git"
        self.work_tree = self.folder / "tree"
        """Empty but for the attribute files that the current merge obeys."""
        self.work_tree.mkdir()
        lay_out_repository(self.git_dir, object_format, bare=False)
        (self.git_dir / "own/pack").mkdir(parents=True)
        self.borrowed: list[Path] = []
        self._unwritten = Unwritten(self.git_dir / "own", object_format)
        self._bare_git = SealedGit(self.work_tree, _FRUGAL_ENVIRONMENT, _FRUGAL_CONFIG).with_(
            GIT_DIR=str(self.git_dir), GIT_WORK_TREE=str(self.work_tree)
        )
        self.missed: set[str] = set()
        """The ids, whole or short, that were sought in vain, here or by a git command."""
        self.local_git = replace(self._bare_git, prepare=self._unwritten.flush, on_missing=self.missed.add)
        """Never reaches for the network."""
        self.git = self.local_git
        """Fetches the blobs that it lacks, where the store has somewhere to fetch from."""
        self._fetch: Callable[[Sequence[str]], None] | None = None
        self._reader: subprocess.Popen[bytes] | None = None
        self._commits: dict[str, Commit] = {}
        self._trees: dict[str, RawTree] = {}
        self.differences: dict[tuple[str | None, str | None], Differences] = {}
        """What `trees.differences` has found."""
        self._blobs: OrderedDict[str, bytes] = OrderedDict()
        self._blob_bytes = 0
        self.empty_tree = self.write("tree", b"")
        self.borrow(*borrowed)

    def close(self) -> None:
        self._stop_reader()
        shutil.rmtree(self.folder, ignore_errors=True)

    def borrow(self, *object_folders: Path) -> None:
        self.borrowed += [folder for folder in dict.fromkeys(object_folders) if folder not in self.borrowed]
        (self.git_dir / "objects/info/alternates").write_bytes(
            b"".join(bytes(each) + b"\n" for each in (self._unwritten.folder, *self.borrowed))
        )
        self._stop_reader()

    def fetch_on_demand(self, promisors: Config, packs: Path, fetch: Callable[[Sequence[str]], None]) -> None:
        """Lets missing objects be fetched, into `packs` so that the next run has them."""
        self.git = self.local_git.with_(*promisors)
        self._fetch = fetch
        own_packs = self.git_dir / "objects/pack"
        if not own_packs.is_symlink():
            own_packs.rmdir()
            own_packs.symlink_to(packs)

    def kind(self, name: str) -> str | None:
        """Gives the type of an object in the store, or None."""
        if name in self._commits:
            return "commit"
        if name in self._blobs:
            return "blob"
        if waiting := self._unwritten.get(name):
            return waiting[0]
        header = self._ask("info", name)
        return header[1] if len(header) == 3 else None

    def has(self, oid: str) -> bool:
        return self.kind(oid) is not None

    def only_commit_starting(self, prefix: str) -> str | None:
        """Gives the full id, if exactly one object in the store starts so and it is a commit."""
        if prefix in self._commits:
            return prefix
        header = self._ask("info", prefix)
        return header[0] if header[1] == "commit" and header[0].startswith(prefix) else None

    def is_full_id(self, text: str) -> bool:
        return len(text) == len(self.empty_tree)

    def prefetch(self, oids: Iterable[str]) -> None:
        """Gets in one request what would otherwise come one object at a time."""
        if self._fetch and (missing := [oid for oid in dict.fromkeys(oids) if not self.has(oid)]):
            self._fetch(missing)

    def commit(self, oid: str) -> Commit:
        if oid not in self._commits:
            self._commits[oid] = parse_commit(oid, self._read(oid, "commit"))
        return self._commits[oid]

    def read_commits(self, oids: Iterable[str]) -> None:
        """Reads many in one request, since a request costs more than a commit does."""
        unread = [oid for oid in oids if oid not in self._commits]
        output = io.BytesIO(self.local_git("cat-file", "--batch", "--buffer", stdin=as_lines(unread)))
        for oid in unread:
            _, kind, *size = output.readline().split()
            data = output.read(int(size[0]) + 1)[:-1] if size else b""
            if kind == b"commit":
                self._commits[oid] = parse_commit(oid, data)

    def tree_of(self, commit: str | None) -> str:
        """Gives a commit's tree. The parent that a root commit lacks has the empty one."""
        return self.commit(commit).tree if commit else self.empty_tree

    def tree(self, oid: str) -> RawTree:
        """Gives a tree's records. Callers share them, so copy before changing."""
        return self._keep_tree(
            oid, self._trees.pop(oid, {}) or parse_tree(self._read(oid, "tree"), len(oid) // 2)
        )

    def blob(self, oid: str) -> bytes:
        if oid in self._blobs:
            self._blobs.move_to_end(oid)
            return self._blobs[oid]
        data = self._blobs[oid] = self._read(oid, "blob")
        self._blob_bytes += len(data)
        while self._blob_bytes > _KEPT_BLOB_BYTES and len(self._blobs) > 4:
            self._blob_bytes -= len(self._blobs.popitem(last=False)[1])
        return data

    def write(self, kind: str, data: bytes) -> str:
        oid = self._unwritten.add(kind, data)
        if self._unwritten.size > _MOST_UNWRITTEN_BYTES:
            self._unwritten.flush()
        return oid

    def write_tree(self, records: RawTree) -> str:
        """Writes a tree whose records are in git's order."""
        oid = self.write("tree", b"".join(records.values()))
        self._keep_tree(oid, records)
        return oid

    def write_commit(
        self, tree: str, parents: Sequence[str], author: Signature, committer: Signature, message: str
    ) -> str:
        data = format_commit(tree, parents, author, committer, message)
        oid = self.write("commit", data)
        self._commits[oid] = parse_commit(oid, data)
        return oid

    def _keep_tree(self, oid: str, records: RawTree) -> RawTree:
        self._trees[oid] = records
        if len(self._trees) > _KEPT_TREES:
            del self._trees[next(iter(self._trees))]
        return records

    def _read(self, oid: str, kind: str) -> bytes:
        if (waiting := self._unwritten.get(oid)) and waiting[0] == kind:
            return waiting[1]
        header = self._ask("contents", oid)
        if len(header) != 3 and self._fetch:
            self._fetch([oid])
            header = self._ask("contents", oid)
        if len(header) != 3:
            raise MissingObject(oid, kind)
        assert self._reader and self._reader.stdout
        size = int(header[2])
        data = self._reader.stdout.read(size)
        if not self._reader.stdout.read(1):
            raise self._reader_failure()
        if header[1] != kind:
            raise EnvironmentFault(f"{oid} is a {header[1]}, not a {kind}")
        return data

    def _ask(self, command: str, name: str) -> list[str]:
        if self._reader is None:
            with (self.folder / "reader.log").open("wb") as log:
                self._reader = self._bare_git.start(
                    "cat-file", "--batch-command", stderr=log, pipe_size=_PIPE_BYTES
                )
        assert self._reader.stdin and self._reader.stdout
        try:
            self._reader.stdin.write(f"{command} {name}\n".encode())
            self._reader.stdin.flush()
        except BrokenPipeError:
            raise self._reader_failure() from None
        if not (line := self._reader.stdout.readline()):
            raise self._reader_failure()
        if len(header := line.decode().split()) != 3:
            self.missed.add(name)
        return header

    def _reader_failure(self) -> EnvironmentFault:
        self._stop_reader()
        return git_failure("cat-file", decode((self.folder / "reader.log").read_bytes()))

    def _stop_reader(self) -> None:
        if reader := self._reader:
            self._reader = None
            reader.kill()
            reader.communicate()
