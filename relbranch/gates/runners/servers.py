"""The servers on which CI runs, and the commit there that has the tested tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from relbranch.errors import ManifestError
from relbranch.forge.forges import Forges
from relbranch.forge.github.actions import Actions
from relbranch.gates.tested_commits import TestedCommit
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.remotes.remote import Remote
from relbranch.manifest.gate_model import Gate
from relbranch.names import RepoName


@dataclass(frozen=True)
class PublishedCommit:
    commit: str
    """It has the tested tree. Signing or a squash gives it another id."""
    branch: str | None


class GitServer:
    """Asks git what `Actions` asks of GitHub's API. The other forges' APIs give no trees."""

    def __init__(self, project: RelatedRepositories, repo: RepoName) -> None:
        self._store, self._remote = project.store, Remote(project, repo)

    def branch_tip(self, branch: str) -> str | None:
        return self._remote.tips(branch).get(branch)

    def tree_of(self, commit: str) -> str | None:
        return self._store.tree_of(commit) if self._remote.obtain(commit) else None


class CiServers:
    """Keeps one client for each repository, so that what cannot change is asked only once."""

    def __init__(self, forges: Forges) -> None:
        self.forges = forges
        self._actions: dict[str, Actions] = {}
        self._git: dict[RepoName, GitServer] = {}

    def actions_of(self, repo: RepoName) -> Actions | None:
        if not repo.slug:
            return None
        return self._actions.setdefault(repo.slug, Actions(self.forges.github, repo))

    def workflows_of(self, repo: RepoName, gate: Gate) -> Actions:
        if not (actions := self.actions_of(repo)):
            raise ManifestError(
                f"gate {gate.name}: `workflow` gates run only on GitHub, and {repo} is not there",
                "use a `checks` or a `run` gate; for an Enterprise Server, set GITHUB_SERVER_URL",
                place=gate.place,
            )
        return actions

    def commits_of(self, tested: TestedCommit) -> Actions | GitServer:
        repo = tested.repo
        return self.actions_of(repo) or self._git.setdefault(repo, GitServer(tested.project, repo))

    def published(self, tested: TestedCommit, known: str | None = None) -> PublishedCommit | None:
        """Finds a commit on the server that has the tested tree. `known` is one that had it before."""
        server = self.commits_of(tested)
        for branch in tested.branches:
            if (tip := server.branch_tip(branch)) and server.tree_of(tip) == tested.tree:
                return PublishedCommit(tip if branch == tested.branches[0] else known or tip, branch)
        fitting = (commit for commit in self._in_forks(tested) if server.tree_of(commit) == tested.tree)
        commit = known or next(fitting, None)
        return PublishedCommit(commit, None) if commit else None

    def _in_forks(self, tested: TestedCommit) -> Iterator[str]:
        """The branch may be in a fork, whose commits the server lends to the repository that has the PR."""
        # Git would find the built commit on this machine, whether or not the server has it.
        if self.actions_of(tested.repo):
            yield tested.commit
        if (forge := self.forges.of(tested.repo)).is_known:
            yield from forge.open_heads(tested.branches[0], tested.branches[-1])
