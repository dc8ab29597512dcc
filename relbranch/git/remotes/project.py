"""Repositories that share one history (a fork and its upstream), seen through one store."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from relbranch.environment import cache_home
from relbranch.errors import EnvironmentFault, OutOfReach, UsageError
from relbranch.files import folder_name
from relbranch.git.clone.clone import Clone, UserConfig
from relbranch.git.local import LocalRepository
from relbranch.git.process import Config, as_lines
from relbranch.git.remotes.cached import BESIDE_A_CLONE, create_in_cache, find_in_cache
from relbranch.git.remotes.credentials import Token, find_token, with_tokens
from relbranch.git.remotes.fetch_cache import FetchCache, PersistentGit, list_server_refs, refs_of
from relbranch.git.remotes.sources import LastSeenSource, LocalSource, NetworkSource, RefView, Source
from relbranch.git.store.graph import is_ancestor
from relbranch.git.store.store import Store
from relbranch.names import BadName, RepoName, parse_repo
from relbranch.progress import Progress
from relbranch.servers import Server, known_servers
from relbranch.wording import listed, short


@dataclass(frozen=True)
class Access:
    """How this run may reach repositories."""

    mirrors: Mapping[RepoName, RepoName] = field(default_factory=dict)
    offline: bool = False
    progress: Progress = field(default_factory=Progress)
    _tokens: dict[Server, Token | None] = field(default_factory=dict, init=False, repr=False, compare=False)

    @staticmethod
    def of(mirrors: Mapping[str, str | Path], offline: bool, progress: Progress) -> Access:
        """Reads mirrors as a user gives them: `owner/name`, and a path or a URL."""
        table = {}
        for name, location in ((name, str(location)) for name, location in mirrors.items()):
            if not location:
                raise UsageError(f"the mirror {name!r} has no location", "write OWNER/NAME=PATH_OR_URL")
            is_path = ":" not in location and not location.startswith(("/", "~"))
            try:
                table[parse_repo(name, Path(os.devnull))] = parse_repo(
                    f"./{location}" if is_path else location, Path()
                )
            except BadName as error:
                raise UsageError(f"the mirror of {name}: {error.message}", error.hint) from None
        return Access(table, offline, progress)

    def token_for(self, server: Server | None) -> Token | None:
        if server and server not in self._tokens:
            self._tokens[server] = None if self.offline else find_token(server)
        return self._tokens[server] if server else None

    def read_from(self, name: RepoName) -> RepoName:
        return self.mirrors.get(name, name)

    def is_clone_of(self, clone: Clone, name: RepoName) -> bool:
        is_itself = name.identity == str(clone.repository.git_dir).removesuffix("/.git")
        return is_itself or not {name, self.read_from(name)}.isdisjoint(clone.remotes.values())


class RelatedRepositories:
    def __init__(self, names: Sequence[RepoName], clone: Clone | None, access: Access) -> None:
        """`names[0]` is the repository that `clone`, if given, is a clone of."""
        self.name, self.names, self.access, self.user_clone = names[0], names, access, clone
        if clone:
            clone.require_trusted()
        self.cache = cache_home() / "projects" / folder_name(self.name.text, self.name.identity)
        locations = {name: access.mirrors.get(name) or self.server_of(name) for name in names}
        paths = dict.fromkeys(location.path for location in locations.values() if location.path)
        self._local = {path: LocalRepository.at(path) for path in paths}
        copies = [*([clone.repository] if clone else []), *self._local.values()]
        servers = [each for each in dict.fromkeys(locations.values()) if not each.path]
        self._fetched = self._open_fetch_cache(copies, servers) if servers and not access.offline else None
        self._last_fetched = self._find_last_fetched() if servers and access.offline else None
        copies += filter(None, [self._fetched.repository if self._fetched else self._last_fetched])
        if len({repository.object_format for repository in copies}) > 1:
            raise EnvironmentFault("the repositories mix SHA-1 and SHA-256 ids", "check --repo and --mirror")
        self._sources = {name: self._open_source(name, location) for name, location in locations.items()}
        object_format = copies[0].object_format if copies else "sha1"
        self.store = Store(object_format, (repository.objects for repository in copies))
        if self._fetched:
            packs = self._fetched.repository.objects / "pack"
            self.store.fetch_on_demand(self._fetched.promisors, packs, self._fetched.fetch_objects)
            git = self.store.git
            self.store.git = PersistentGit(
                git.cwd, git.environment, git.config, git.prepare, fetch=self._fetched.fetch_objects
            )
        self._shallow = sorted({oid for repository in copies for oid in repository.shallow_commits()})
        self.copies = list(dict.fromkeys(copies))
        """The repositories on this machine that lend their objects."""

    def close(self) -> None:
        self.store.close()

    def source(self, name: RepoName) -> Source:
        if source := self._sources[name]:
            return source
        raise OutOfReach(
            f"{name} is out of reach offline",
            f"give a local copy with --mirror {name}=PATH, or drop --offline",
        )

    @functools.cached_property
    def user_config(self) -> UserConfig:
        return self.user_clone.config if self.user_clone else UserConfig(Path("/"))

    @functools.cached_property
    def transport(self) -> Config:
        """Gives the git config under which this project's servers are reached."""
        tokens = {server: token for server in known_servers() if (token := self.access.token_for(server))}
        return with_tokens(self.user_config.transport, tokens)

    def server_of(self, name: RepoName) -> RepoName:
        """Gives the address to use. Without a token, the clone's own is the one that is known to work."""
        if not name.server or not self.user_clone or self.access.token_for(name.server):
            return name
        return next((remote for remote in self.user_clone.remotes.values() if remote == name), name)

    @functools.cached_property
    def clone(self) -> Clone:
        """Gives the clone where branches are written: the user's, or else one in the cache."""
        if self.user_clone:
            return self.user_clone
        repository = create_in_cache(self.cache / "work.git", self.store.object_format, self.store.borrowed)
        return Clone(repository.git_dir, in_cache=True)

    def shallow_boundary(self) -> list[str]:
        """Gives the commits at which a shallow copy's history ends and no other copy carries it on.

        Call this before walking history: it also tells git where to stop.
        """
        store = self.store

        def lacks_parents(oid: str) -> bool:
            return not all(map(store.has, store.commit(oid).parents))

        for source in filter(None, self._sources.values()):
            for oid in filter(lacks_parents, self._shallow):
                source.fetch_commit(oid)
        boundary = list(filter(lacks_parents, self._shallow))
        if boundary:
            (store.git_dir / "shallow").write_bytes(as_lines(boundary))
        else:
            (store.git_dir / "shallow").unlink(missing_ok=True)
        return boundary

    def on_other_remotes(self, branch: str) -> list[tuple[str, RepoName, str]]:
        """Gives each remote of the clone that is none of this project's names, with the branch as last fetched."""
        if not (clone := self.user_clone):
            return []
        own = {*self.names, *map(self.access.read_from, self.names)}
        others = {
            f"refs/remotes/{remote}/{branch}": remote
            for remote, repo in clone.remotes.items()
            if repo not in own
        }
        tips = clone.repository.refs(*others) if others else {}
        return [(remote, clone.remotes[remote], tips[ref]) for ref, remote in others.items() if ref in tips]

    def merges_on_branches(self, main: str | None) -> dict[str, list[str]]:
        """Gives the merges among the first parents of every branch on this machine, by the commit that they merged.

        Those of `main` are left out, and nothing is fetched.
        """
        prefixes = ("refs/heads", "refs/remotes", "refs/*/heads/**")
        tips = {oid for copy in self.copies for oid in copy.refs(*prefixes).values()}
        options = (
            "--merges",
            "--parents",
            "--first-parent",
            "--exclude-first-parent-only",
            "--ignore-missing",
        )
        revisions = as_lines([*sorted(tips), *([f"^{main}"] if main else [])])
        found: dict[str, list[str]] = {}
        for row in self.store.local_git.text("rev-list", *options, "--stdin", stdin=revisions).splitlines():
            merge, _, head = row.split()[:3]
            found.setdefault(head, []).append(merge)
        return found

    def find_commit(self, text: str) -> str:
        """Gives the full id of a commit, given all or the start of it. It is fetched if need be."""
        sources = [source for source in self._sources.values() if source]
        by_id: list[Callable[[], None]] = [functools.partial(source.fetch_commit, text) for source in sources]
        # An abbreviated id cannot be asked for, so it has to come with some branch.
        by_branch = [source.fetch_branches for source in sources]
        found = self._commits_starting(text)
        for fetch in [*by_id, *by_branch] if self.store.is_full_id(text) else by_branch:
            if not found:
                fetch()
                found = self._commits_starting(text)
        if len(found) == 1:
            return found[0]
        if found:
            choices = (f"{oid[: len(text) + 6]} ({self.store.commit(oid).subject})" for oid in found)
            raise UsageError(
                f"commit {text} is ambiguous: it could be {listed(choices)}", "give more of the id"
            )
        where = listed(map(str, self._sources))
        if len(sources) < len(self._sources) or not all(source.is_current for source in sources):
            raise OutOfReach(
                f"commit {text} is not in the local copies of {where}",
                "fetch it, use --mirror, or drop --offline",
            )
        if boundary := self.shallow_boundary():
            raise EnvironmentFault(
                f"commit {text} is not in {where}, whose history is cut at {short(boundary[0])}",
                "deepen the shallow copy: git fetch --unshallow",
            )
        raise UsageError(
            f"there is no commit {text} in {where}", "check the id; one on no branch needs its full id"
        )

    def find_revision(self, name: RepoName, text: str) -> str:
        """Gives the commit that an id, a branch, a tag or a full ref of that repository stands for."""
        is_hexadecimal = re.fullmatch(r"[0-9a-fA-F]{4,64}", text)
        # As in git, a ref wins over an abbreviated id, and a full id over a ref.
        if is_hexadecimal and (self.store.is_full_id(text) or not self._sources[name]):
            return self.find_commit(text.lower())
        source = self.source(name)
        for ref in [text] if text.startswith("refs/") else [f"refs/heads/{text}", f"refs/tags/{text}"]:
            if oid := source.ref(ref):
                return self.store.git.text("rev-parse", "--verify", f"{oid}^{{commit}}")
        if is_hexadecimal:
            return self.find_commit(text.lower())
        if not source.is_current:
            raise OutOfReach(
                f"the local copy of {name} has no branch or tag {text}", "fetch it, or drop --offline"
            )
        raise UsageError(f"{name} has no branch or tag {text}", "check the name")

    def _commits_starting(self, prefix: str) -> list[str]:
        if oid := self.store.only_commit_starting(prefix):
            return [oid]
        if self.store.is_full_id(prefix) and not self.store.has(prefix):
            return []
        candidates: Iterable[str] = self.store.local_git.text("rev-parse", f"--disambiguate={prefix}").split()
        return [oid for oid in candidates if self.store.kind(oid) == "commit"]

    def _fetched_copy(self) -> tuple[Path, list[Path]]:
        """Gives its folder, and what it borrows. Beside a whole clone, a copy of its own gets only what that lacks."""
        if self.user_clone and not self.user_clone.repository.shallow_commits():
            objects = self.user_clone.repository.objects
            return self.cache / f"{BESIDE_A_CLONE}{folder_name('clone', str(objects))}.git", [objects]
        return self.cache / "fetched.git", []

    def _find_last_fetched(self) -> LocalRepository | None:
        folders = [self._fetched_copy()[0], *sorted(self.cache.glob("fetched*.git"))]
        return next(filter(None, map(find_in_cache, folders)), None)

    def _open_fetch_cache(self, copies: Sequence[LocalRepository], servers: Sequence[RepoName]) -> FetchCache:
        git_dir, borrowed = self._fetched_copy()
        if found := next(iter(copies), None) or find_in_cache(git_dir):
            object_format = found.object_format
        else:
            tips = list_server_refs(servers[0], self.transport, "refs/heads/*").values()
            object_format = "sha256" if any(len(oid) == 64 for oid in tips) else "sha1"
        return FetchCache(git_dir, object_format, self.transport, servers, borrowed)

    def _open_source(self, name: RepoName, location: RepoName) -> Source | None:
        if location.path:
            repository = self._local[location.path]
            is_checkout = repository.git_dir.name == ".git"
            tracking = [RefView.tracking(repository, "origin")] if is_checkout else []
            return LocalSource(name, [RefView.own(repository), *tracking], is_current=True)
        if self._fetched:
            return NetworkSource(name, location, self._fetched, self.access.progress)
        views = self._views_of_clone(name, location)
        cloned = LocalSource(name, views, is_current=False)
        if self._last_fetched and self._last_fetched.refs(prefix := refs_of(location)):
            view = RefView(self._last_fetched, f"{prefix}heads/", f"{prefix}HEAD", prefix)
            return LastSeenSource(cloned, LocalSource(name, [view], is_current=False), self._is_ancestor)
        return cloned if views else None

    def _is_ancestor(self, older: str, newer: str) -> bool:
        self.shallow_boundary()
        return is_ancestor(self.store, older, newer)

    def _views_of_clone(self, name: RepoName, location: RepoName) -> list[RefView]:
        if not (clone := self.user_clone):
            return []
        remotes = [remote for remote, target in clone.remotes.items() if target in (name, location)]
        if name != self.name:
            # The clone's PR heads are numbered by its own repository, not by this one.
            return [RefView.tracking(clone.repository, remote, with_others=False) for remote in remotes]
        tracking = [RefView.tracking(clone.repository, remote) for remote in remotes or ["origin"]]
        return [*tracking, RefView.own(clone.repository)]
