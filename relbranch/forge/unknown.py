"""Stands in where there is no forge to ask: the run is offline, or the repository is on none that is known."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from relbranch.errors import OutOfReach, UsageError
from relbranch.forge.forge import Forge
from relbranch.forge.model import PullRequest
from relbranch.names import RepoName


class UnknownForge(Forge):
    """What history can do without is not known. Anything else is refused, with the reason."""

    is_known = False

    def require_token(self, purpose: str) -> NoReturn:
        if server := self.repo.server:
            raise OutOfReach(f"{purpose} needs {server.kind.name}, and the run is offline", "drop --offline")
        raise UsageError(
            f"{purpose} needs a forge, and {self.repo} is not on GitHub, GitLab or Gitea",
            "if it is, name the repository by its address there, and the server with GITLAB_URL or GITEA_URL",
        )

    def facts(self, number: int) -> None:
        return None

    def pulls_from(self, head_repo: RepoName, branch: str, base: str) -> list[PullRequest]:
        return []

    def pulls_with(self, labels: Sequence[str], milestone: str | None) -> NoReturn:
        self.require_token("a search by label or milestone")

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        self.require_token("this")

    _facts = pull = open_heads = _open_pull = edit = _close = _ever_given = add_labels = _refuse
    request_review = turn_on_auto_merge = _comments = _comment = _refuse
    statuses = release_url = draft_release = _refuse
