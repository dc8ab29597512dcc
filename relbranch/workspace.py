"""A manifest together with the repositories that it names, open for one run."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from relbranch.errors import ManifestError, OutOfReach
from relbranch.forge.client import GitHub
from relbranch.forge.facts import PullFacts, read_pull_facts
from relbranch.manifest.model import Manifest
from relbranch.manifest.names import PullRef, RepoName
from relbranch.repo.clone import Clone
from relbranch.repo.process import require_recent_git
from relbranch.repo.project import Access, Project


class Workspace:
    def __init__(
        self, manifest: Manifest, access: Access, clone_path: Path | None, resources: ExitStack
    ) -> None:
        self.manifest, self.access, self.progress = manifest, access, access.progress
        self.resources = resources
        """Whatever is entered here is closed when the run ends."""
        self._others: dict[tuple[RepoName, Path | None], Project] = {}
        pulls = (entry.change.repo for entry in manifest.entries if isinstance(entry.change, PullRef))
        self.project = self._open([manifest.repo, manifest.upstream, *pulls], clone_path)
        self.store = self.project.store
        self.github = GitHub(access)
        resources.callback(self.github.close)
        self._facts: dict[PullRef, PullFacts | None] = {}

    def pull_facts(self, pull: PullRef) -> PullFacts | None:
        """What GitHub says of a PR. None offline, or if GitHub does not have it."""
        if self.access.offline or not pull.repo.slug:
            return None
        if pull not in self._facts:
            self._facts[pull] = read_pull_facts(self.github, pull)
        return self._facts[pull]

    def other_project(self, name: RepoName, clone_path: Path | None = None) -> Project:
        """A repository with a history of its own, such as a consumer."""
        if (name, clone_path) not in self._others:
            self._others[name, clone_path] = self._open([name], clone_path)
        return self._others[name, clone_path]

    def release_tip(self) -> str | None:
        """Where the release branch stands, if it exists yet."""
        return self.project.source(self.manifest.repo).branch(self.manifest.branch)

    @functools.cached_property
    def upstream_branch(self) -> str:
        manifest = self.manifest
        if name := manifest.upstream_branch or self.project.source(manifest.upstream).default_branch():
            return name
        raise ManifestError(
            f"cannot tell the default branch of {manifest.upstream}",
            "name it with `upstream-branch`",
            place=manifest.place_of("upstream"),
        )

    @functools.cached_property
    def upstream_tip(self) -> str:
        source = self.project.source(self.manifest.upstream)
        if tip := source.branch(self.upstream_branch):
            return tip
        if not source.is_current:
            message = f"the local copy of {source.name} has no branch {self.upstream_branch}"
            raise OutOfReach(message, "fetch it, use --mirror, or drop --offline")
        raise ManifestError(
            f"{source.name} has no branch {self.upstream_branch}",
            "correct `upstream-branch`",
            place=self.manifest.place_of("upstream-branch"),
        )

    def _open(self, names: list[RepoName], clone_path: Path | None) -> Project:
        if clone_path:
            clone: Clone | None = Clone(clone_path.absolute())
        else:
            current = Clone.around(Path.cwd())
            clone = current if current and self.access.is_clone_of(current, names[0]) else None
        project = Project(list(dict.fromkeys(names)), clone, self.access)
        self.resources.callback(project.close)
        return project


@contextmanager
def open_workspace(manifest: Manifest, access: Access, clone_path: Path | None = None) -> Iterator[Workspace]:
    require_recent_git()
    with ExitStack() as resources:
        yield Workspace(manifest, access, clone_path, resources)
