"""A blobless copy, in the cache, of what was fetched from a project's servers."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from relbranch.errors import EnvironmentFault
from relbranch.files import folder_name
from relbranch.repo.local import LocalRepository
from relbranch.repo.process import Config, SealedGit, decode, encode, without_credentials
from relbranch.repo.store import lay_out_repository, scratch_folder

_FETCH = (
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-write-fetch-head",
    "--recurse-submodules=no",
    "--filter=blob:none",
)


def create_in_cache(git_dir: Path, object_format: str) -> LocalRepository:
    """Makes a bare repository unless a whole one is there. It appears all at once, so two runs can race."""
    if not all(
        (git_dir / part).exists() for part in ("HEAD", "config", "refs", "objects/pack", "objects/info")
    ):
        shutil.rmtree(git_dir, ignore_errors=True)
        staged = scratch_folder()
        lay_out_repository(staged, object_format, bare=True)
        git_dir.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.rename(git_dir)
        except OSError:
            shutil.rmtree(staged)
    return LocalRepository(git_dir, object_format)


def server_failure(url: str, stderr: bytes) -> EnvironmentFault:
    return EnvironmentFault(
        without_credentials(f"cannot read {url}: {decode(stderr).strip()}"),
        "check the name, the network and your git credentials, or give a local copy with --mirror",
    )


def list_server_refs(url: str, transport: Config, *patterns: str) -> dict[str, str]:
    """Ref names and ids. `HEAD` maps to the name of the default branch."""
    # Without --heads the server sends every PR's refs too: tens of thousands, on a large project.
    narrowed = ["--heads"] if all(pattern.startswith("refs/heads/") for pattern in patterns) else []
    git = SealedGit(environment={"GIT_DIR": os.devnull}, config=transport)
    answer = git.run("ls-remote", "--symref", *narrowed, "--", url, *patterns, ok=None)
    if answer.returncode:
        raise server_failure(url, answer.stderr)
    refs: dict[str, str] = {}
    for row in decode(answer.stdout).split("\n")[:-1]:
        target, _, name = row.partition("\t")
        refs.setdefault(name, target.removeprefix("ref: "))
    return refs


class FetchCache:
    def __init__(self, git_dir: Path, object_format: str, transport: Config) -> None:
        self.repository = create_in_cache(git_dir, object_format)
        self.transport = transport
        self._remotes: dict[str, str] = {}

    def remote_name(self, url: str) -> str:
        return self._remotes.setdefault(url, folder_name("server", url))

    def prefix(self, url: str) -> str:
        """Stands for `refs/` in the names of that server's refs."""
        return f"refs/{self.remote_name(url)}/"

    @property
    def promisors(self) -> Config:
        """Config under which git fetches a missing object from these servers."""
        config = [*self.transport, ("fetch.negotiationAlgorithm", "skipping"), ("gc.autoDetach", "false")]
        for url, name in self._remotes.items():
            settings = {"url": url, "promisor": "true", "partialclonefilter": "blob:none"}
            config += [(f"remote.{name}.{key}", value) for key, value in settings.items()]
        return config

    def fetch_ref(self, url: str, ref: str) -> str | None:
        """The ref's id on the server now, or None if the server has no such ref."""
        local = self.prefix(url) + ref.removeprefix("refs/")
        with self._exclusively() as git:
            answer = git.run(*_FETCH, self.remote_name(url), f"+{ref}:{local}", ok=None)
            if b"couldn't find remote ref" in answer.stderr:
                git("update-ref", "-d", local)
            elif answer.returncode:
                raise server_failure(url, answer.stderr)
        return self.repository.refs(local).get(local)

    def fetch_refs(self, url: str, refs: Mapping[str, str]) -> None:
        """Fetches the ids that a listing gave, so that the listing stays true if the server moves on."""
        prefix, known = self.prefix(url), self.repository.refs(self.prefix(url))
        wanted = {prefix + ref.removeprefix("refs/"): oid for ref, oid in refs.items()}
        refspecs = "".join(f"+{oid}:{local}\n" for local, oid in wanted.items() if known.get(local) != oid)
        if refspecs:
            with self._exclusively() as git:
                answer = git.run(*_FETCH, "--stdin", self.remote_name(url), stdin=encode(refspecs), ok=None)
            if answer.returncode:
                raise server_failure(url, answer.stderr)

    def fetch_commit(self, url: str, oid: str) -> bool:
        with self._exclusively() as git:
            answer = git.run(*_FETCH, self.remote_name(url), f"+{oid}:refs/kept/{oid}", ok=None)
        if answer.returncode and not re.search(
            rb"not our ref|unadvertised|no such remote ref", answer.stderr
        ):
            raise server_failure(url, answer.stderr)
        return not answer.returncode

    def fetch_objects(self, oids: Sequence[str]) -> None:
        """Asks each server in turn. Whoever reads the objects reports those that none had."""
        wanted = "".join(f"{oid}\n" for oid in oids).encode()
        with self._exclusively() as git:
            for name in self._remotes.values():
                blind = git.with_(("fetch.negotiationAlgorithm", "noop"))
                if not blind.run(*_FETCH, "--stdin", name, stdin=wanted, ok=None).returncode:
                    return

    def remember_default_branch(self, url: str, ref: str) -> None:
        with self._exclusively() as git:
            git("symbolic-ref", f"{self.prefix(url)}HEAD", self.prefix(url) + ref.removeprefix("refs/"))

    @contextmanager
    def _exclusively(self) -> Iterator[SealedGit]:
        from filelock import FileLock  # Slow to import, and offline runs have no use for it.

        git_dir = self.repository.git_dir
        with FileLock(git_dir.with_suffix(".lock")):
            # We hold the only way in, so any lock of git's was left by a killed run.
            for stale in (*git_dir.glob("*.lock"), *git_dir.glob("refs/**/*.lock")):
                stale.unlink()
            yield SealedGit(environment={"GIT_DIR": str(git_dir)}, config=self.promisors)
