"""A manifest together with the repositories that it names, open for one run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from relbranch.forge.forges import Forges
from relbranch.git.clone.clone import Clone
from relbranch.git.process import require_recent_git
from relbranch.git.remotes.project import Access, RelatedRepositories
from relbranch.history.repository import IndexedRepository, Upstream
from relbranch.names import CommitRef, PullRef, RepoName

if TYPE_CHECKING:
    from relbranch.manifest.model import Manifest


class Connections:
    """Opens repositories, and closes them all when the run ends."""

    def __init__(self, access: Access, resources: ExitStack) -> None:
        require_recent_git()
        self.access, self.resources = access, resources
        self.forges = Forges(access)
        resources.callback(self.forges.close)

    def project(self, names: Iterable[RepoName], clone_path: Path | None) -> RelatedRepositories:
        """With no path, the current clone is used if it is a clone of the first name."""
        unique = list(dict.fromkeys(names))
        if clone_path:
            clone: Clone | None = Clone(clone_path.absolute())
        else:
            current = Clone.around(Path.cwd())
            clone = current if current and self.access.is_clone_of(current, unique[0]) else None
        project = RelatedRepositories(unique, clone, self.access)
        self.resources.callback(project.close)
        return project

    def repository(
        self,
        project: RelatedRepositories,
        upstream: Upstream,
        ignore: Sequence[str],
        release_branch: str | None = None,
    ) -> IndexedRepository:
        repository = IndexedRepository(
            project, self.forges, upstream, release_branch=release_branch, ignore=ignore
        )
        self.resources.callback(repository.close)
        return repository


class Workspace:
    def __init__(self, manifest: Manifest, repository: IndexedRepository, connections: Connections) -> None:
        self.manifest, self.repository, self._connections = manifest, repository, connections
        self.project, self.store = repository.project, repository.store
        self.forges, self.github = connections.forges, connections.forges.github
        self.access, self.progress = connections.access, connections.access.progress
        self.resources = connections.resources
        """Whatever is entered here is closed when the run ends."""
        self._others: dict[tuple[RepoName, Path | None], RelatedRepositories] = {}

    def with_manifest(self, manifest: Manifest) -> Workspace:
        """Gives the same repositories with another manifest, such as this one after an edit."""
        return Workspace(manifest, self.repository, self._connections)

    def other_project(self, name: RepoName, clone_path: Path | None = None) -> RelatedRepositories:
        """Opens a repository with a history of its own, such as a consumer."""
        if (name, clone_path) not in self._others:
            self._others[name, clone_path] = self._connections.project([name], clone_path)
        return self._others[name, clone_path]

    def release_tip(self) -> str | None:
        """Gives where the release branch stands, if it exists yet."""
        return self.project.source(self.manifest.repo).branch(self.manifest.branch)


@contextmanager
def open_workspace(
    manifest: Manifest, access: Access, clone_path: Path | None = None, also: Iterable[RepoName] = ()
) -> Iterator[Workspace]:
    """`also` are further repositories to read, for changes that the manifest does not list."""
    sources = (entry.source for entry in manifest.entries)
    named = filter(None, (source.repo for source in sources if isinstance(source, PullRef | CommitRef)))
    place = manifest.place_of("upstream-branch" if manifest.upstream_branch else "upstream")
    upstream = Upstream(manifest.upstream, manifest.upstream_branch, place)
    with ExitStack() as resources:
        connections = Connections(access, resources)
        project = connections.project([manifest.repo, manifest.upstream, *named, *also], clone_path)
        repository = connections.repository(project, upstream, manifest.ignore, manifest.branch)
        yield Workspace(manifest, repository, connections)
