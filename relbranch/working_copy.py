"""The user's clone with the repositories behind its remotes: what a command works in when it has no manifest."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from relbranch.errors import RelbranchError, UsageError
from relbranch.git.clone.clone import Clone
from relbranch.history.repository import IndexedRepository, Upstream
from relbranch.manifest.defaults import Defaults, read_defaults
from relbranch.names import BadName, RepoName, parse_branch, parse_repo, repositories_named
from relbranch.workspace import Connections, Workspace

if TYPE_CHECKING:
    from relbranch.manifest.model import Manifest
    from relbranch.manifest.writer import NewManifest


class WorkingCopy:
    def __init__(
        self,
        clone_path: Path | None,
        connections: Connections,
        repository: str | None,
        upstream: str | None,
        upstream_branch: str | None,
    ) -> None:
        """What the user does not say of the repositories is read from the clone."""
        self.clone_path, self._connections, self.access = clone_path, connections, connections.access
        self.forges = connections.forges
        self.clone = Clone(clone_path.absolute()) if clone_path else Clone.around(Path.cwd())
        self.defaults = read_defaults(self.clone.path) if self.clone else Defaults()
        try:
            self._repo, self._upstream = self._names(repository, upstream)
            given = upstream_branch and parse_branch(upstream_branch)
        except BadName as error:
            raise UsageError(error.message, error.hint) from None
        self._repo_is_a_guess = not repository
        self.upstream_branch = given or self.defaults.upstream_branch
        self._opened: dict[tuple[tuple[RepoName, ...], str | None], IndexedRepository] = {}

    @property
    def is_named(self) -> bool:
        """The clone, a mirror or an option says which repository this is."""
        return self._repo is not None

    @property
    def repo(self) -> RepoName:
        if self._repo is None:
            raise UsageError(
                f"{Path.cwd()} is not in a git clone",
                "run this in a clone, or name one with --repo DIR, or a repository with --repository OWNER/NAME",
            )
        return self._repo

    @property
    def upstream(self) -> RepoName:
        return self._upstream or self.repo

    def seen_branches(self) -> dict[RepoName, list[str]]:
        """Gives the branches of the repository and then of upstream. It looks only at what is on this machine."""
        found = {}
        with suppress(RelbranchError), ExitStack() as resources:
            offline = Connections(replace(self.access, offline=True), resources)
            project = offline.project([self.repo, self.upstream], self.clone_path)
            for name in dict.fromkeys([self.repo, self.upstream]):
                with suppress(RelbranchError):
                    found[name] = project.source(name).branch_names()
        return found

    def repository(
        self, refs: Iterable[str] = (), home: RepoName | None = None, branch: str | None = None
    ) -> IndexedRepository:
        """`refs` may name further repositories. `home` has the release `branch`, if the clone's origin does not."""
        others = repositories_named(refs, self.upstream, self.repo)
        names = tuple(dict.fromkeys([home or self.repo, self.repo, self.upstream, *others]))
        if (names, branch) not in self._opened:
            project = self._connections.project(names, self.clone_path)
            upstream = Upstream(self.upstream, self.upstream_branch)
            self._opened[names, branch] = self._connections.repository(
                project, upstream, self.defaults.ignore, branch
            )
            self._opened[names, branch].repo_is_a_guess = self._repo_is_a_guess
        return self._opened[names, branch]

    def workspace(self, manifest: Manifest, repository: IndexedRepository) -> Workspace:
        """Serves a manifest that was made from `new_manifest`."""
        return Workspace(manifest, repository, self._connections)

    def new_manifest(self, path: Path, branch: str, home: RepoName | None = None) -> NewManifest:
        """Has the project's defaults written out, since a build never reads them."""
        from relbranch.manifest.writer import NewManifest  # `where` has no use for YAML.

        return NewManifest(
            path,
            home or self.repo,
            self.upstream,
            branch,
            self.upstream_branch,
            ignore=self.defaults.ignore,
            message=self.defaults.message,
            checks_names=self.defaults.checks_names,
        )

    def _names(self, repository: str | None, upstream: str | None) -> tuple[RepoName | None, RepoName | None]:
        remotes, mirrors = self.clone.remotes if self.clone else {}, self.access.mirrors

        def names_of(remote: RepoName | None) -> list[RepoName]:
            """A remote that points at a mirror stands for the repositories that it mirrors."""
            return [name for name, mirror in mirrors.items() if mirror == remote] or (
                [remote] if remote else []
            )

        origin = remotes.get("origin") or next(iter((*remotes.values(), *mirrors.values())), None)
        names = names_of(origin) or ([parse_repo(os.fspath(self.clone.path), Path())] if self.clone else [])
        repo = parse_repo(repository, Path()) if repository else next(iter(names), None)
        others = (name for name in (*names_of(remotes.get("upstream")), *names[1:]) if name != repo)
        return repo, parse_repo(upstream, Path()) if upstream else next(others, None)
