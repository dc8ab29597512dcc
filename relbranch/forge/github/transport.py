"""Sends PyGithub's requests under our own policy. It is slow to import, so that waits for the first request."""

from __future__ import annotations

import json
import re
from typing import Any
from urllib.parse import urlsplit

import requests
from github import Auth
from github.Requester import Requester

from relbranch import __version__
from relbranch.errors import EnvironmentFault
from relbranch.forge import transport
from relbranch.forge.failures import Unanswered, connection_failure, refusal
from relbranch.progress import Progress
from relbranch.servers import GITHUB

# The next version drops `merge_commit_sha` from pull requests.
API_VERSION = "2022-11-28"


class ApiRequester(Requester):
    """Sends every request of PyGithub's objects and of ours, and words the failures."""

    def __init__(self, api_url: str, token: str | None, progress: Progress) -> None:
        self._api_url, self._token, self._progress = api_url, token, progress
        self.requests_sent = 0
        super().__init__(
            auth=Auth.Token(token) if token else None,
            base_url=api_url,
            timeout=transport.TIMEOUT_SECONDS,
            user_agent=f"relbranch/{__version__}",
            per_page=100,
            verify=True,
            retry=transport.read_retry(progress, self._count),
            pool_size=None,
            lazy=True,
            api_version=API_VERSION,
        )

    def requestJsonAndCheck(
        self,
        verb: str,
        url: str,
        parameters: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        input: Any | None = None,
        follow_302_redirect: bool = False,
    ) -> tuple[dict[str, Any], Any]:
        if verb != "GET" and not self._token:
            raise EnvironmentFault(
                "writing to GitHub needs a GitHub token, and there is none", GITHUB.how_to_sign_in
            )
        path = self._own_path(url)
        request = f"{verb} {path.partition('?')[0]}"
        hint = "run the command again" + (" later" if verb == "GET" else ": it looks before it writes")

        def send(path: str) -> tuple[int, dict[str, Any], str]:
            self._count()
            return self.requestJson(verb, path, parameters, {"Accept": "application/vnd.github+json"}, input)

        try:
            status, got, text = (
                transport.read_whole(self._progress, lambda: send(path)) if verb == "GET" else send(path)
            )
            if status == 307:  # The repository was renamed, and nothing was done yet.
                status, got, text = send(self._own_path(got.get("location", "")))
        except requests.RequestException as error:
            host = urlsplit(self._api_url).netloc
            raise Unanswered(f"{host} did not answer {request}: {connection_failure(error)}", hint) from None
        except RuntimeError:  # This is how PyGithub refuses a redirect to another host, or a circle of them.
            raise self._misdirected() from None
        if status >= 500:
            raise Unanswered(f"GitHub failed at {request}, with status {status}", hint)
        try:
            data = json.loads(text) if text else None
        except ValueError:
            if status < 300:
                message = f"the answer to {request} is not JSON"
                raise Unanswered(message, "check GITHUB_API_URL and any proxy", hint) from None
            data = None
        if status < 300 or (verb, status) == ("GET", 302):
            return got, data
        raise refusal(GITHUB, request, status, got, data, self._token)

    def _count(self) -> None:
        self.requests_sent += 1

    def _own_path(self, url: str) -> str:
        """Gives the path that a URL has in the API. The server may know itself by another name than we do."""
        if url.startswith("/") or url == self.graphql_url:
            return url
        if url.lower().startswith(f"{self._api_url.lower()}/"):
            return url[len(self._api_url) :]
        if path := re.search(r"(?<!/)/(?:repos|repositories)/.*", url):
            return path[0]
        raise self._misdirected()

    def _misdirected(self) -> EnvironmentFault:
        message = f"{self._api_url} pointed to an address outside the API, which was not followed"
        return EnvironmentFault(message, "check GITHUB_API_URL")
