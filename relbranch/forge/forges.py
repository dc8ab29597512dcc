"""Gives each repository its forge, with one connection for each server."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relbranch.forge.github.client import GitHub
from relbranch.git.remotes.project import Access
from relbranch.names import RepoName
from relbranch.servers import GITHUB, GITLAB, Server

if TYPE_CHECKING:
    from relbranch.forge.forge import Forge
    from relbranch.forge.rest import RestApi


class Forges:
    def __init__(self, access: Access) -> None:
        self._access = access
        self.github = GitHub(access)
        """For workflows, which only GitHub has."""
        self._apis: dict[Server, RestApi] = {}
        self._forges: dict[RepoName, Forge] = {}

    def close(self) -> None:
        self.github.close()
        for api in self._apis.values():
            api.close()

    @property
    def requests_sent(self) -> int:
        """Counts each page and each retry."""
        return self.github.requests_sent + sum(api.requests_sent for api in self._apis.values())

    def of(self, repo: RepoName) -> Forge:
        if repo not in self._forges:
            self._forges[repo] = self._open(repo)
        return self._forges[repo]

    def _open(self, repo: RepoName) -> Forge:
        # HTTP libraries are slow to import, and most runs need none.
        if not (server := repo.server) or self._access.offline:
            from relbranch.forge.unknown import UnknownForge

            return UnknownForge(repo)
        if server.kind == GITHUB:
            from relbranch.forge.github.forge import GitHubForge

            return GitHubForge(self.github, repo)
        from relbranch.forge.gitea.forge import GiteaApi, GiteaForge
        from relbranch.forge.gitlab.forge import GitLabApi, GitLabForge

        api, forge = (GitLabApi, GitLabForge) if server.kind == GITLAB else (GiteaApi, GiteaForge)
        if server not in self._apis:
            self._apis[server] = api(server, self._access.token_for(server), self._access.progress)
        return forge(self._apis[server], repo)
