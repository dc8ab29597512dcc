"""A JSON API over HTTP, for GitLab and Gitea. The token goes to the server's own address and nowhere else."""

from __future__ import annotations

import itertools
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import urljoin, urlsplit

import requests

from relbranch import __version__
from relbranch.errors import EnvironmentFault
from relbranch.forge import transport
from relbranch.forge.failures import Unanswered, connection_failure, refusal
from relbranch.git.remotes.credentials import Token
from relbranch.progress import Progress
from relbranch.servers import Server

_MOST_REDIRECTS = 5


class _Fields(dict[str, Any]):
    """An object of an answer. Another program at that address, or an old server, may leave a field out."""

    def __missing__(self, name: str) -> Any:
        raise EnvironmentFault(
            f"the forge's answer lacks the field `{name}`",
            "check that GITLAB_URL or GITEA_URL names that kind of server, and that it is up to date",
        )


class RestApi(ABC):
    """Paths start at the API's root. The caller quotes their parts."""

    root: ClassVar[str]
    page_size: ClassVar[Mapping[str, int]]
    """The query that asks for the largest page."""

    def __init__(self, server: Server, token: Token | None, progress: Progress) -> None:
        self.server, self.token, self._progress = server, token, progress
        self._url = server.url + self.root
        self.requests_sent = 0
        self._session = requests.Session()
        self._session.auth = transport.no_netrc
        self._session.headers.update({"User-Agent": f"relbranch/{__version__}", "Accept": "application/json"})
        self._session.headers.update(self._signed_in(token) if token else {})
        retry = transport.read_retry(progress, self._count)
        self._session.mount(
            f"{urlsplit(self._url).scheme}://", requests.adapters.HTTPAdapter(max_retries=retry)
        )

    @abstractmethod
    def _signed_in(self, token: Token) -> dict[str, str]:
        """Gives the header that carries the token."""

    def close(self) -> None:
        self._session.close()

    def require_token(self, purpose: str) -> None:
        kind = self.server.kind
        if not self.token:
            raise EnvironmentFault(
                f"{purpose} needs a {kind.name} token, and there is none", kind.how_to_sign_in
            )
        if self.token.is_a_jobs:
            raise EnvironmentFault(
                f"{purpose} needs an access token, since CI_JOB_TOKEN may only read",
                "set GITLAB_TOKEN to a project access token with the scopes `api` and `write_repository`",
            )

    def get(self, path: str, **query: str | int) -> Any:
        return self._exchange("GET", path, query)[1]

    def pages(self, path: str, **query: str | int) -> Iterator[Any]:
        """Gives a whole list. Pages are asked for by number, since a server may link to itself by another name."""
        seen, last = 0, None
        for page in itertools.count(1):
            answer, items = self._exchange("GET", path, {**query, **self.page_size, "page": page})
            # Some lists come whole, whatever page is asked for.
            if not items or items == last:
                return
            if not isinstance(items, list):
                raise Unanswered(f"the answer to GET {path} is not a list", "check the server's address")
            yield from items
            seen, last = seen + len(items), items
            total = answer.headers.get("X-Total-Count", "")
            if "next" not in answer.links and not (total.isdecimal() and seen < int(total)):
                return

    def send(self, verb: str, path: str, /, **body: object) -> Any:
        self.require_token(f"writing to {self.server.kind.name}")
        return self._exchange(verb, path, {}, body)[1]

    def _exchange(
        self, verb: str, path: str, query: Mapping[str, str | int], body: object = None
    ) -> tuple[requests.Response, Any]:
        request, name = f"{verb} {path}", self.server.kind.name
        hint = "run the command again" + (" later" if verb == "GET" else ": it looks before it writes")
        try:
            answer = self._following_moves(verb, self._url + path, query, body)
        except requests.RequestException as error:
            message = f"{self.server.host} did not answer {request}: {connection_failure(error)}"
            raise Unanswered(message, hint) from None
        if answer.status_code >= 500:
            raise Unanswered(f"{name} failed at {request}, with status {answer.status_code}", hint)
        try:
            data = json.loads(answer.content or b"null", object_hook=_Fields)
        except ValueError:
            if answer.ok:
                message = f"the answer to {request} is not JSON"
                raise Unanswered(message, f"check that {self.server.url} is a {name} server", hint) from None
            data = None
        if not answer.ok:
            secret = self.token.secret if self.token else None
            raise refusal(self.server.kind, request, answer.status_code, answer.headers, data, secret)
        return answer, data

    def _following_moves(
        self, verb: str, url: str, query: Mapping[str, str | int], body: object
    ) -> requests.Response:
        """A repository that was renamed redirects. A write follows only if it is told to send the same again."""

        def send() -> requests.Response:
            self._count()
            timeout = transport.TIMEOUT_SECONDS
            return self._session.request(verb, url, query, json=body, timeout=timeout, allow_redirects=False)

        for _ in range(_MOST_REDIRECTS):
            answer: requests.Response = (
                transport.read_whole(self._progress, send) if verb == "GET" else send()
            )
            if not 300 <= answer.status_code < 400:
                return answer
            url = urljoin(url, answer.headers.get("Location", "/")).partition("?")[0]
            if not url.startswith(f"{self._url}/") or not (verb == "GET" or answer.status_code in (307, 308)):
                break
        raise EnvironmentFault(
            f"{self._url} pointed to another address, which was not followed",
            "give the server's own address, with https if it has that, and the repository's present name",
        )

    def _count(self) -> None:
        self.requests_sent += 1
