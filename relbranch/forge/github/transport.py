"""HTTP for the API and for downloads. A read is tried again by urllib3, and a write is sent once.

The libraries that this loads are slow to import, so `client` imports it at the first request.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import IO, Any
from urllib.parse import urlsplit

import requests
from github import Auth
from github.Requester import Requester
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import HTTPError, MaxRetryError

from relbranch import __version__
from relbranch.errors import EnvironmentFault
from relbranch.forge.github.failures import Refused, Unanswered, connection_failure, refusal, seconds_to_wait
from relbranch.progress import Progress
from relbranch.servers import GITHUB

# The next version drops `merge_commit_sha` from pull requests.
API_VERSION = "2022-11-28"
TIMEOUT_SECONDS = 20
BACKOFF_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 61
"""A read sleeps this long for a rate limit to lift. A longer limit raises RateLimited."""


def read_retry(progress: Progress, on_retry: Callable[[], None] = lambda: None) -> Retry:
    """Gives the one policy for trying again. PyGithub's own sends a failed write eleven times."""

    class ReadRetry(Retry):
        def increment(
            self, method: str | None = None, url: str | None = None, *rest: Any, **named: Any
        ) -> Any:
            answer = named.get("response")
            if answer and answer.status < 500:
                wait = self.get_retry_after(answer)
                if wait is None or wait > LONGEST_WAIT_SECONDS:
                    raise MaxRetryError(named["_pool"], url)  # The caller then gets this answer.
            return super().increment(method, url, *rest, **named)

        def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
            wait = seconds_to_wait(response.headers)
            return wait if response.status < 500 or (wait or 0) <= LONGEST_WAIT_SECONDS else None

        def sleep(self, response: BaseHTTPResponse | None = None) -> None:
            if response and (wait := self.get_retry_after(response)):
                progress.note(f"the server asks for a pause: waiting {math.ceil(wait)} s")
            super().sleep(response)
            on_retry()

    return ReadRetry(
        total=2,
        other=0,
        allowed_methods={"GET"},
        status_forcelist={403, 429, *range(500, 600)},
        backoff_factor=BACKOFF_SECONDS,
        raise_on_status=False,
    )


class ApiRequester(Requester):
    """Sends every request of PyGithub's objects and of ours, and words the failures."""

    def __init__(self, api_url: str, token: str | None, progress: Progress) -> None:
        self._api_url, self._token, self._progress = api_url, token, progress
        self.requests_sent = 0
        super().__init__(
            auth=Auth.Token(token) if token else None,
            base_url=api_url,
            timeout=TIMEOUT_SECONDS,
            user_agent=f"relbranch/{__version__}",
            per_page=100,
            verify=True,
            retry=read_retry(progress, self._count),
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
            status, got, text = _whole(self._progress, lambda: send(path)) if verb == "GET" else send(path)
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
        raise refusal(request, status, got, data, self._token)

    def _count(self) -> None:
        self.requests_sent += 1

    def _own_path(self, url: str) -> str:
        """Gives the path that a URL has in the API. The server may know itself by another name than we do."""
        if url.startswith("/"):
            return url
        if url.lower().startswith(f"{self._api_url.lower()}/"):
            return url[len(self._api_url) :]
        if path := re.search(r"(?<!/)/(?:repos|repositories)/.*", url):
            return path[0]
        raise self._misdirected()

    def _misdirected(self) -> EnvironmentFault:
        message = f"{self._api_url} pointed to an address outside the API, which was not followed"
        return EnvironmentFault(message, "check GITHUB_API_URL")


def download(
    url: str,
    into: IO[bytes],
    progress: Progress,
    *,
    name: str,
    limit: int,
    token: str | None = None,
    is_signed: bool = False,
) -> None:
    """Saves a file, or raises Refused or Unanswered. Messages call it `name`, since a URL can hold a secret.

    The bytes are kept as they were sent, for a digest. A link that GitHub signed gets no credentials, not even
    those of ~/.netrc, and its content encoding is undone.
    """
    failure = f"cannot download {name}"
    # Requests drops the token at a redirect to another host.
    headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token}"} if token else {})

    def fetch() -> None:
        into.seek(0)
        into.truncate()
        # GitHub packs a large tree while the request waits.
        with session.get(url, headers=headers, stream=True, timeout=3 * TIMEOUT_SECONDS) as served:
            _require_success(served.status_code, failure)
            length = served.headers.get("Content-Length", "")
            total = int(length) if length.isdecimal() else None
            with progress.task(f"Downloading {name}", total, in_bytes=True) as advance:
                for chunk in served.raw.stream(2**16, decode_content=is_signed):
                    advance(into.write(chunk))
                    if into.tell() > limit:
                        raise EnvironmentFault(f"{failure}: it is over {limit / 2**30:.3g} GiB")

    with requests.Session() as session:
        session.auth = Requester.noopAuth if is_signed else None
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=read_retry(progress)))
        try:
            _whole(progress, fetch)
        except (requests.RequestException, HTTPError) as error:
            hint = "check the network, and run the command again"
            raise Unanswered(f"{failure}: {connection_failure(error)}", hint) from None


def _require_success(status: int, failure: str) -> None:
    reason = f"the server answered {status}"
    if status >= 500 or status == 429:
        raise Unanswered(f"{failure}: {reason}", "run the command again later")
    if status != 200:
        raise Refused(status, reason, f"{failure}: {reason}")


def _whole(progress: Progress, read: Callable[[], Any]) -> Any:
    """Applies the policy to a body that breaks off. By itself, urllib3 covers an answer only up to its headers."""
    retry = read_retry(progress)
    while True:
        try:
            return read()
        except (requests.exceptions.ChunkedEncodingError, HTTPError):
            if not retry.total:
                raise
            retry = retry.increment("GET")
            retry.sleep()
