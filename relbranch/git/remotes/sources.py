"""The refs of a repository that a manifest names, wherever they can be read from."""

from __future__ import annotations

import fnmatch
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from relbranch.git.local import LocalRepository
from relbranch.git.remotes.fetch_cache import FetchCache, list_server_refs
from relbranch.names import RepoName
from relbranch.progress import Progress
from relbranch.wording import short


def _matching(branches: dict[str, str], globs: Sequence[str]) -> dict[str, str]:
    return {
        name: oid for name, oid in branches.items() if any(fnmatch.fnmatchcase(name, glob) for glob in globs)
    }


class Source(ABC):
    """Any id that a source gives can be read from the project's store."""

    name: RepoName
    is_current: bool
    """False for what an earlier fetch left: a ref that is not there may still exist."""

    @abstractmethod
    def ref(self, name: str) -> str | None:
        """Gives the id of a ref such as `refs/pull/1/head`."""

    @abstractmethod
    def branches(self, *globs: str) -> dict[str, str]: ...

    @abstractmethod
    def tags(self, *globs: str) -> dict[str, str]:
        """Gives the commit of each tag whose name matches."""

    def branch_names(self) -> list[str]:
        """Fetches nothing."""
        return list(self.branches("*"))

    @abstractmethod
    def default_branch(self) -> str | None: ...

    def branch(self, name: str) -> str | None:
        return self.ref(f"refs/heads/{name}")

    def holds_refs(self, prefix: str) -> bool:
        """Tells whether a copy on this machine has a ref under a name such as `refs/pull`. No server is asked."""
        return False

    def fetch_commit(self, oid: str) -> None:
        """Tries to get a commit that no ref read so far leads to, with its history."""
        return

    def fetch_branches(self) -> None:
        """Gets every branch, for a commit that cannot be asked for by its full id."""
        return

    def refresh(self) -> None:
        """Forgets what was read, for use after a push or a wait."""
        return


@dataclass(frozen=True)
class RefView:
    """Where a local repository keeps another's refs."""

    repository: LocalRepository
    branches: str
    """Stands for `refs/heads/`."""
    head: str
    others: str | None
    """Stands for `refs/`, if tags and PR heads are kept."""

    @staticmethod
    def own(repository: LocalRepository) -> RefView:
        return RefView(repository, "refs/heads/", "HEAD", "refs/")

    @staticmethod
    def tracking(repository: LocalRepository, remote: str, *, with_others: bool = True) -> RefView:
        prefix = f"refs/remotes/{remote}/"
        return RefView(repository, prefix, f"{prefix}HEAD", "refs/" if with_others else None)


class LocalSource(Source):
    """The first view that has a ref gives it."""

    def __init__(self, name: RepoName, views: Sequence[RefView], *, is_current: bool) -> None:
        self.name, self.views, self.is_current = name, views, is_current

    def ref(self, name: str) -> str | None:
        places: dict[LocalRepository, list[str]] = {}
        for view in self.views:
            kind, prefix = (
                ("refs/heads/", view.branches) if name.startswith("refs/heads/") else ("refs/", view.others)
            )
            if prefix:
                places.setdefault(view.repository, []).append(prefix + name.removeprefix(kind))
        found = (oid for repository, refs in places.items() for oid in map(repository.refs(*refs).get, refs))
        return next(filter(None, found), None)

    def branches(self, *globs: str) -> dict[str, str]:
        found: dict[str, str] = {}
        for view in reversed(self.views):
            refs = view.repository.refs(view.branches)
            found |= {ref.removeprefix(view.branches): oid for ref, oid in refs.items() if ref != view.head}
        return _matching(found, globs)

    def tags(self, *globs: str) -> dict[str, str]:
        found: dict[str, str] = {}
        for repository, others in dict.fromkeys(
            (view.repository, view.others) for view in reversed(self.views)
        ):
            refs = repository.refs(f"{others}tags/") if others else {}
            tags = {ref.removeprefix(f"{others}tags/"): oid for ref, oid in refs.items()}
            found |= repository.peeled(_matching(tags, globs))
        return found

    def holds_refs(self, prefix: str) -> bool:
        places = {(view.repository, view.others) for view in self.views}
        return any(each.has_refs(prefix.replace("refs/", others, 1)) for each, others in places if others)

    def default_branch(self) -> str | None:
        # A clone's own HEAD is only whatever is checked out, so what it recorded of its remote comes first.
        for view in sorted(self.views, key=lambda view: view.head == "HEAD"):
            target = view.repository.symbolic_ref(view.head) or ""
            if target.startswith(view.branches) and self.branch(name := target.removeprefix(view.branches)):
                return name
        return None


class LastSeenSource(Source):
    """Offline: the clone's copy of a ref or the cache's, whichever is further on."""

    is_current = False

    def __init__(self, clone: Source, cache: Source, is_ancestor: Callable[[str, str], bool]) -> None:
        self.name, self._clone, self._cache, self._is_ancestor = clone.name, clone, cache, is_ancestor

    def ref(self, name: str) -> str | None:
        cloned, cached = self._clone.ref(name), self._cache.ref(name)
        return self._later(cloned, cached) if cloned else cached

    def branches(self, *globs: str) -> dict[str, str]:
        cached = self._cache.branches(*globs)
        cloned = self._clone.branches(*globs)
        return cached | {name: self._later(oid, cached.get(name)) for name, oid in cloned.items()}

    def tags(self, *globs: str) -> dict[str, str]:
        return self._cache.tags(*globs) | self._clone.tags(*globs)

    def branch_names(self) -> list[str]:
        return list(dict.fromkeys([*self._cache.branch_names(), *self._clone.branch_names()]))

    def default_branch(self) -> str | None:
        return self._cache.default_branch() or self._clone.default_branch()

    def holds_refs(self, prefix: str) -> bool:
        return self._clone.holds_refs(prefix) or self._cache.holds_refs(prefix)

    def _later(self, cloned: str, cached: str | None) -> str:
        return cached if cached and cached != cloned and self._is_ancestor(cloned, cached) else cloned


class NetworkSource(Source):
    is_current = True

    def __init__(self, name: RepoName, server: RepoName, cache: FetchCache, progress: Progress) -> None:
        self.name, self._server, self._cache, self._progress = name, server, cache, progress
        self._fetched: dict[str, str | None] = {}
        self._listings: dict[str, dict[str, str]] = {}

    def ref(self, name: str) -> str | None:
        if name not in self._fetched:
            with self._progress.task(f"Fetching {name.removeprefix('refs/heads/')} of {self.name}"):
                self._fetched[name] = self._cache.fetch_ref(self._server, name)
        return self._fetched[name]

    def branches(self, *globs: str) -> dict[str, str]:
        with self._progress.task(f"Fetching branches of {self.name}"):
            return self._fetch_matching("heads", globs)

    def tags(self, *globs: str) -> dict[str, str]:
        with self._progress.task(f"Fetching tags of {self.name}"):
            return self._cache.repository.peeled(self._fetch_matching("tags", globs))

    def branch_names(self) -> list[str]:
        return list(self._listing("heads"))

    def _listing(self, kind: str) -> dict[str, str]:
        if kind not in self._listings:
            refs = list_server_refs(self._server, self._cache.transport, f"refs/{kind}/*")
            self._listings[kind] = {ref.removeprefix(f"refs/{kind}/"): oid for ref, oid in refs.items()}
        return self._listings[kind]

    def _fetch_matching(self, kind: str, globs: Sequence[str]) -> dict[str, str]:
        found = _matching(self._listing(kind), globs)
        self._cache.fetch_listed(self._server, kind, self._listing(kind), list(found))
        return found

    def default_branch(self) -> str | None:
        return self._default_branch

    @functools.cached_property
    def _default_branch(self) -> str | None:
        target = list_server_refs(self._server, self._cache.transport, "HEAD").get("HEAD", "")
        if not target.startswith("refs/heads/"):
            return None
        self._cache.remember_default_branch(self._server, target)
        return target.removeprefix("refs/heads/")

    def fetch_commit(self, oid: str) -> None:
        with self._progress.task(f"Fetching {short(oid)} from {self.name}"):
            self._cache.fetch_commit(self._server, oid)

    def fetch_branches(self) -> None:
        self.branches("*")

    def refresh(self) -> None:
        self._fetched.clear()
        self._listings.clear()
