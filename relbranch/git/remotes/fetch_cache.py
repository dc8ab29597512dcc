"""A copy, in the cache, of what was fetched from a project's servers. It is blobless, or adds to a whole clone."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from relbranch.errors import EnvironmentFault
from relbranch.files import folder_name
from relbranch.git.process import (
    Config,
    SealedGit,
    as_lines,
    decode,
    encode,
    git_failure,
    without_credentials,
)
from relbranch.git.remotes.cached import create_in_cache, lock_of
from relbranch.names import RepoName

STALLED_SECONDS = 120

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--stdin")
_NO_BLOBS = "--filter=blob:none"
_OWN_CONFIG = (
    ("fetch.negotiationAlgorithm", "skipping"),
    ("fetch.unpackLimit", "1"),
    # Each fetch leaves a pack. They are joined now and then, while we hold the lock.
    ("maintenance.auto", "true"),
    ("maintenance.strategy", "gc"),
    ("maintenance.autoDetach", "false"),
    ("gc.autoDetach", "false"),
    ("gc.autoPackLimit", "300"),
    ("gc.pruneExpire", "never"),
)
_NO_SUCH_OBJECT = re.compile(rb"not our ref|unadvertised|no such remote ref|did not send all necessary")
_UNFETCHED = re.compile(rb"(?:not our ref|could not fetch) ([0-9a-f]{40,64})")
_NAME_TAKEN = re.compile(rb"exists; cannot create|refname conflict|local refs could not be updated")
_NOT_ADMITTED = re.compile(r"could not read Username|Authentication failed|not found|error: 40[134]")


def over_network(git: SealedGit, transport: Config) -> SealedGit:
    """Gives a git that reaches servers as the user's does, but neither asks for a password nor waits for ever."""
    return git.with_(*_with_time_limit(transport), GIT_TERMINAL_PROMPT="0")


def _with_time_limit(transport: Config) -> Config:
    return (("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", str(STALLED_SECONDS)), *transport)


def server_failure(server: RepoName, stderr: bytes, action: str = "read") -> EnvironmentFault:
    lines = (line.strip().removeprefix("fatal: ") for line in decode(stderr).splitlines())
    cause = without_credentials("; ".join(filter(None, lines)))
    if not _NOT_ADMITTED.search(cause):
        hint = "check the address, the network and your git credentials, and run the command again"
    elif server.server:
        hint = f"check the name, and that your token may {action} it: {server.server.kind.how_to_sign_in}"
    else:
        hint = "check the address, and give git a credential helper for that host"
    if "could not read Username" in cause:
        cause = "it does not exist, or needs credentials"
    return EnvironmentFault(f"cannot {action} {server.location}: {cause}", hint)


def list_server_refs(
    server: RepoName, transport: Config, *patterns: str, peeled: bool = False
) -> dict[str, str]:
    """Gives the refs' ids by name, or with `peeled` their commits. `HEAD` maps to the name of the default branch."""
    # Without --heads the server sends every PR's refs too: tens of thousands, on a large project.
    narrowed = [
        f"--{kind}"
        for kind in ("heads", "tags")
        if all(each.startswith(f"refs/{kind}/") for each in patterns)
    ]
    git = over_network(SealedGit(environment={"GIT_DIR": os.devnull}), transport)
    answer = git.run("ls-remote", "--symref", *narrowed, "--", server.location, *patterns, ok=None)
    if answer.returncode:
        raise server_failure(server, answer.stderr)
    refs: dict[str, str] = {}
    for row in decode(answer.stdout).split("\n")[:-1]:
        target, _, name = row.partition("\t")
        if peeled and name.endswith("^{}"):
            refs[name.removesuffix("^{}")] = target
        elif name == "HEAD" or not (target.startswith("ref: ") or name.endswith("^{}")):
            refs.setdefault(name, target.removeprefix("ref: "))
    return refs


class FetchCache:
    def __init__(
        self,
        git_dir: Path,
        object_format: str,
        transport: Config,
        servers: Sequence[RepoName],
        borrowed: Sequence[Path] = (),
    ) -> None:
        """What the `borrowed` object folders hold is not fetched."""
        self.repository = create_in_cache(git_dir, object_format, borrowed)
        self.transport, self._servers = transport, servers
        # From git 2.48 on, a filtered fetch would copy all of a whole repository's history in beside it.
        is_whole = borrowed and not any(any(folder.glob("pack/*.promisor")) for folder in borrowed)
        self._filter = "--no-filter" if is_whole else _NO_BLOBS

    @property
    def promisors(self) -> Config:
        """Gives the config under which git fetches a missing object from these servers."""
        # A store shares our packs. Repacking there would drop them all, as copies of an alternate's.
        config = [*_with_time_limit(self.transport), ("maintenance.auto", "false")]
        for server in self._servers:
            settings = {"url": server.location, "promisor": "true", "partialclonefilter": "blob:none"}
            config += [(f"remote.{_remote_name(server)}.{key}", value) for key, value in settings.items()]
        return config

    def fetch_ref(self, server: RepoName, ref: str) -> str | None:
        """Gives the ref's id on the server now, or None if the server has no such ref."""
        local = refs_of(server) + ref.removeprefix("refs/")
        with self._exclusively() as git:
            answer = self._fetch_into_refs(git, server, {local: ref})
            if b"couldn't find remote ref" in answer.stderr:
                git.run("update-ref", "-d", local, ok=None)
                return None
            if answer.returncode:
                raise server_failure(server, answer.stderr)
            return self.repository.refs(local).get(local)

    def fetch_listed(
        self, server: RepoName, kind: str, listing: Mapping[str, str], wanted: Sequence[str]
    ) -> None:
        """Fetches the ids that a listing of all `heads` or `tags` gave, so it stays true if the server moves on."""
        prefix = f"{refs_of(server)}{kind}/"
        known = {ref.removeprefix(prefix): oid for ref, oid in self.repository.refs(prefix).items()}
        moved = {prefix + name: listing[name] for name in wanted if known.get(name) != listing[name]}
        with self._exclusively() as git:
            _delete_refs(git, [prefix + name for name in known if name not in listing])
            if moved and (answer := self._fetch_into_refs(git, server, moved)).returncode:
                raise server_failure(server, answer.stderr)

    def fetch_commit(self, server: RepoName, oid: str) -> bool:
        with self._exclusively() as git:
            return _found(server, self._fetch_into_refs(git, server, {f"refs/kept/{oid}": oid}))

    def fetch_objects(self, oids: Sequence[str]) -> None:
        """Asks each server in turn. Whoever reads the objects reports those that none had."""
        wanted = as_lines(oids)
        with self._exclusively() as git:
            blind = git.with_(("fetch.negotiationAlgorithm", "noop"))
            for server in self._servers:
                if _found(server, blind.run(*_FETCH, _NO_BLOBS, _remote_name(server), stdin=wanted, ok=None)):
                    return
        if len(oids) > 1 and len(self._servers) > 1:
            # A server refuses a whole request for one object that only another has.
            self.fetch_objects(oids[: len(oids) // 2])
            self.fetch_objects(oids[len(oids) // 2 :])

    def remember_default_branch(self, server: RepoName, ref: str) -> None:
        with self._exclusively() as git:
            git("symbolic-ref", f"{refs_of(server)}HEAD", refs_of(server) + ref.removeprefix("refs/"))

    def _fetch_into_refs(
        self, git: SealedGit, server: RepoName, sources: Mapping[str, str]
    ) -> subprocess.CompletedProcess[bytes]:
        refspecs = encode("".join(f"+{source}:{local}\n" for local, source in sources.items()))
        command = (*_FETCH, self._filter, _remote_name(server))
        answer = git.run(*command, stdin=refspecs, ok=None)
        if not _NAME_TAKEN.search(answer.stderr):
            return answer
        # A branch `a` that the server has deleted stands in the way of its new `a/b`, and the reverse.
        in_the_way = [
            old
            for old in self.repository.refs(refs_of(server))
            if any(new.startswith(f"{old}/") or old.startswith(f"{new}/") for new in sources)
        ]
        _delete_refs(git, in_the_way)
        return git.run(*command, stdin=refspecs, ok=None) if in_the_way else answer

    @contextmanager
    def _exclusively(self) -> Iterator[SealedGit]:
        git_dir = self.repository.git_dir
        with lock_of(git_dir):
            # We hold the only way in, so any lock of git's was left by a killed run.
            for stale in (*git_dir.glob("*.lock"), *git_dir.glob("refs/**/*.lock")):
                stale.unlink(missing_ok=True)
            environment = {"GIT_DIR": str(git_dir), "GIT_TERMINAL_PROMPT": "0"}
            yield SealedGit(environment=environment, config=(*self.promisors, *_OWN_CONFIG))


@dataclass(frozen=True)
class PersistentGit(SealedGit):
    """Git asks one server for all the objects that it lacks. Where none has them all, this helps it on."""

    fetch: Callable[[Sequence[str]], None] = field(kw_only=True)

    def run(
        self, *arguments: str, stdin: bytes = b"", ok: Collection[int] | None = (0,), finish: bool = False
    ) -> subprocess.CompletedProcess[bytes]:
        tried: set[bytes] = set()
        while True:
            answer = super().run(*arguments, stdin=stdin, ok=None, finish=finish)
            unfetched = set(_UNFETCHED.findall(answer.stderr)) - tried
            if not (answer.returncode and unfetched):
                break
            tried |= unfetched
            self.fetch(sorted(map(decode, unfetched)))
        if ok is not None and answer.returncode not in ok:
            raise git_failure(arguments[0], decode(answer.stderr))
        return answer


def refs_of(server: RepoName) -> str:
    """Gives what stands for `refs/` in the cache's names of that server's refs."""
    return f"refs/{_remote_name(server)}/"


def _remote_name(server: RepoName) -> str:
    return folder_name("server", server.identity)


def _found(server: RepoName, answer: subprocess.CompletedProcess[bytes]) -> bool:
    if answer.returncode and not _NO_SUCH_OBJECT.search(answer.stderr):
        raise server_failure(server, answer.stderr)
    return not answer.returncode


def _delete_refs(git: SealedGit, refs: Sequence[str]) -> None:
    if refs:
        git("update-ref", "--stdin", stdin=encode("".join(f"delete {ref}\n" for ref in refs)))
