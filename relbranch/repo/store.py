"""A throw-away repository that reads the objects of others in place, and keeps what it writes to itself."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from relbranch.errors import EnvironmentFault, MissingObject
from relbranch.files import cache_home
from relbranch.repo.objects import Commit, RawTree, Signature, format_commit, parse_commit, parse_tree
from relbranch.repo.process import Config, SealedGit, decode, git_failure

_ABANDONED_AFTER_SECONDS = 7 * 24 * 3600
_KEPT_TREES = 1024
_KEPT_BLOBS = 256


def lay_out_repository(git_dir: Path, object_format: str, *, bare: bool) -> None:
    """What `git init` makes, without a process, a template or the user's defaults."""
    for folder in ("objects/info", "objects/pack", "refs/heads", "info"):
        (git_dir / folder).mkdir(parents=True, exist_ok=True)
    (git_dir / "config").write_text(
        f"[core]\n\trepositoryformatversion = 1\n\tbare = {str(bare).lower()}\n"
        f"[extensions]\n\tobjectformat = {object_format}\n"
    )
    (git_dir / "HEAD").write_text("ref: refs/heads/relbranch\n")


def scratch_folder() -> Path:
    """A new folder in the cache. Those that killed runs left behind are swept away in time."""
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
        self.borrowed: list[Path] = []
        self.local_git = SealedGit(
            self.work_tree, {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.work_tree)}
        )
        """Never reaches for the network."""
        self.git = self.local_git
        """Fetches the blobs that it lacks, where the store has somewhere to fetch from."""
        self._fetch: Callable[[Sequence[str]], None] | None = None
        self._reader: subprocess.Popen[bytes] | None = None
        self._objects = f"{self.git_dir}/objects"
        self._written: set[str] = set()
        self._commits: dict[str, Commit] = {}
        self.tree = functools.lru_cache(_KEPT_TREES)(self._read_tree)
        self.blob = functools.lru_cache(_KEPT_BLOBS)(self._read_blob)
        self.empty_tree = self.write("tree", b"")
        self.borrow(*borrowed)

    def close(self) -> None:
        self._stop_reader()
        shutil.rmtree(self.folder, ignore_errors=True)

    def borrow(self, *object_folders: Path) -> None:
        self.borrowed += [folder for folder in dict.fromkeys(object_folders) if folder not in self.borrowed]
        (self.git_dir / "objects/info/alternates").write_bytes(
            b"".join(bytes(each) + b"\n" for each in self.borrowed)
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
        """The type of an object at hand, or None."""
        header = self._ask("info", name)
        return header[1] if len(header) == 3 else None

    def has(self, oid: str) -> bool:
        return self.kind(oid) is not None

    def only_commit_starting(self, prefix: str) -> str | None:
        """The full id, if exactly one object at hand starts so and it is a commit."""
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

    def tree_of(self, commit: str | None) -> str:
        """A commit's tree. The parent that a root commit lacks has the empty one."""
        return self.commit(commit).tree if commit else self.empty_tree

    def write(self, kind: str, data: bytes) -> str:
        raw = b"%s %d\0%s" % (kind.encode(), len(data), data)
        oid = hashlib.new(self.object_format, raw).hexdigest()
        if oid not in self._written:
            folder = f"{self._objects}/{oid[:2]}"
            with contextlib.suppress(FileExistsError):
                os.mkdir(folder)
            # Git may have written it already. It is stored uncompressed, as it lives for one run.
            with contextlib.suppress(FileExistsError), open(f"{folder}/{oid[2:]}", "xb") as file:
                file.write(zlib.compress(raw, 0))
            self._written.add(oid)
        return oid

    def write_commit(
        self, tree: str, parents: Sequence[str], author: Signature, committer: Signature, message: str
    ) -> str:
        data = format_commit(tree, parents, author, committer, message)
        oid = self.write("commit", data)
        self._commits[oid] = parse_commit(oid, data)
        return oid

    def _read_tree(self, oid: str) -> RawTree:
        return parse_tree(self._read(oid, "tree"), len(oid) // 2)

    def _read_blob(self, oid: str) -> bytes:
        return self._read(oid, "blob")

    def _read(self, oid: str, kind: str) -> bytes:
        header = self._ask("contents", oid)
        if len(header) != 3 and self._fetch:
            self._fetch([oid])
            header = self._ask("contents", oid)
        if len(header) != 3:
            raise MissingObject(oid, kind)
        assert self._reader and self._reader.stdout
        size = int(header[2])
        data = self._reader.stdout.read(size + 1)
        if len(data) <= size:
            raise self._reader_failure()
        if header[1] != kind:
            raise EnvironmentFault(f"{oid} is a {header[1]}, not a {kind}")
        return data[:-1]

    def _ask(self, command: str, name: str) -> list[str]:
        if self._reader is None:
            with (self.folder / "reader.log").open("wb") as log:
                self._reader = self.local_git.start("cat-file", "--batch-command", stderr=log)
        assert self._reader.stdin and self._reader.stdout
        try:
            self._reader.stdin.write(f"{command} {name}\n".encode())
            self._reader.stdin.flush()
        except BrokenPipeError:
            raise self._reader_failure() from None
        if not (line := self._reader.stdout.readline()):
            raise self._reader_failure()
        return line.decode().split()

    def _reader_failure(self) -> EnvironmentFault:
        self._stop_reader()
        return git_failure("cat-file", decode((self.folder / "reader.log").read_bytes()))

    def _stop_reader(self) -> None:
        if reader := self._reader:
            self._reader = None
            reader.kill()
            reader.communicate()
