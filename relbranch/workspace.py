"""A manifest together with the repositories that it names, open for one run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from relbranch.git.clone import Clone
from relbranch.git.process import require_recent_git
from relbranch.git.project import Access, Project
from relbranch.github.client import GitHub
from relbranch.history.repository import Repository, Upstream
from relbranch.manifest.model import Manifest
from relbranch.names import RepoName
from relbranch.pick.series import PatchRef


class Workspace:
    def __init__(
        self, manifest: Manifest, access: Access, clone_path: Path | None, resources: ExitStack
    ) -> None:
        self.manifest, self.access, self.progress = manifest, access, access.progress
        self.resources = resources
        """Whatever is entered here is closed when the run ends."""
        self._others: dict[tuple[RepoName, Path | None], Project] = {}
        names = (entry.change.repo for entry in manifest.entries if not isinstance(entry.change, PatchRef))
        self.project = self._open([manifest.repo, manifest.upstream, *filter(None, names)], clone_path)
        self.store = self.project.store
        self.github = GitHub(access)
        resources.callback(self.github.close)
        place = manifest.place_of("upstream-branch" if manifest.upstream_branch else "upstream")
        self.repository = Repository(
            self.project,
            self.github,
            Upstream(manifest.upstream, manifest.upstream_branch, place),
            release_branch=manifest.branch,
            ignore=manifest.ignore,
        )
        resources.callback(self.repository.close)

    def other_project(self, name: RepoName, clone_path: Path | None = None) -> Project:
        """A repository with a history of its own, such as a consumer."""
        if (name, clone_path) not in self._others:
            self._others[name, clone_path] = self._open([name], clone_path)
        return self._others[name, clone_path]

    def release_tip(self) -> str | None:
        """Where the release branch stands, if it exists yet."""
        return self.project.source(self.manifest.repo).branch(self.manifest.branch)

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
