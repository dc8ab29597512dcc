"""GitHub's REST API for one run: it gives PyGithub's objects, and does the little that they cannot.

A write is sent once. After Unanswered, its caller looks at what is there before it sends another.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import IO, TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from relbranch.environment import given_api_url, server_url
from relbranch.errors import EnvironmentFault, OutOfReach
from relbranch.forge.failures import Refused, Unanswered
from relbranch.git.remotes.project import Access
from relbranch.names import RepoName
from relbranch.servers import GITHUB, github_server

if TYPE_CHECKING:
    from github.GithubObject import GithubObject
    from github.Repository import Repository

    from relbranch.forge.github.transport import ApiRequester

_Object = TypeVar("_Object", bound="GithubObject")

MAX_DOWNLOAD_BYTES = 16 * 2**30


def api_url() -> str:
    if given := given_api_url():
        return given.rstrip("/")
    server = urlsplit(server_url())
    if server.netloc == "github.com" or server.netloc.endswith(".ghe.com"):
        return f"{server.scheme}://api.{server.netloc}"
    return f"{server_url()}/api/v3"


class GitHub:
    """Paths start at the API's root, as in `/repos/OWNER/NAME/pulls`. The caller quotes their parts."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._requester: ApiRequester | None = None

    def close(self) -> None:
        if self._requester:
            self._requester.close()

    @property
    def requests_sent(self) -> int:
        """Counts each page and each retry."""
        return self._requester.requests_sent if self._requester else 0

    def require_token(self, purpose: str) -> None:
        """`purpose` is a phrase such as `opening a pull request`."""
        if self._access.offline:
            raise OutOfReach(f"{purpose} needs GitHub, and the run is offline", "drop --offline")
        if not self._access.token_for(github_server()):
            raise EnvironmentFault(
                f"{purpose} needs a GitHub token, and there is none", GITHUB.how_to_sign_in
            )

    def repository(self, repo: RepoName) -> Repository:
        """Gives PyGithub's object. It and those it leads to send a request only when a field is first read."""
        requester = self._connected()
        from github.Repository import Repository

        return Repository(requester, url=f"/repos/{repo.slug}")

    def signed_in_as(self) -> str | None:
        """Gives None for the token of an app or a workflow, which GitHub does not name."""
        from github.AuthenticatedUser import AuthenticatedUser

        try:
            return AuthenticatedUser(self._connected(), url="/user").login
        except Refused as refusal:
            if type(refusal) is Refused and refusal.status == 403:
                return None
            raise

    def pages(
        self, kind: type[_Object], path: str, optional: Sequence[str] = (), **query: str | int
    ) -> Iterable[_Object]:
        """Gives a list. An item may lack the `optional` fields, for which PyGithub would ask again."""
        from github.PaginatedList import PaginatedList

        absent = dict.fromkeys(optional)
        return PaginatedList(
            kind, self._connected(), path, query, attributesTransformer=lambda item: absent | item
        )

    def post(self, path: str, body: dict[str, Any]) -> None:
        self._connected().requestJsonAndCheck("POST", path, input=body)

    def mutate(self, mutation: str, argument: dict[str, Any]) -> None:
        """Does what only the GraphQL API can. That answers a refusal with status 200."""
        requester, body = self._connected(), {"query": mutation, "variables": {"input": argument}}
        if errors := (requester.requestJsonAndCheck("POST", requester.graphql_url, input=body)[1] or {}).get(
            "errors"
        ):
            reason = "; ".join(str(each.get("message")) for each in errors)
            raise Refused(422, reason, f"GitHub refused: {reason}")

    def download(self, path: str, into: IO[bytes]) -> None:
        """Saves a log or an artifact. GitHub hands out a signed link to another host."""
        link = self._connected().requestJsonAndCheck("GET", path)[0].get("location")
        if not link:
            raise EnvironmentFault(f"GitHub gave no download link for {path}", "run the command again")
        from relbranch.forge.transport import download

        try:
            download(link, into, self._access.progress, name=path, limit=MAX_DOWNLOAD_BYTES, is_signed=True)
        except Refused as refusal:  # The link has run out, and the next run gets a new one.
            raise Unanswered(refusal.message, "run the command again") from None

    def _connected(self) -> ApiRequester:
        if self._access.offline:
            raise OutOfReach("this needs GitHub, and the run is offline", "drop --offline")
        if not self._requester:
            if not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", api_url()):
                raise EnvironmentFault(
                    "the address of GitHub's API is not a plain http or https URL",
                    "check GITHUB_API_URL and GITHUB_SERVER_URL",
                )
            from relbranch.forge.github.transport import ApiRequester  # Slow to import.

            token = self._access.token_for(github_server())
            self._requester = ApiRequester(api_url(), token.secret if token else None, self._access.progress)
        return self._requester
