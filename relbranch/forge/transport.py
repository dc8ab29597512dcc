"""HTTP for the API and for downloads. A read is tried again by urllib3, and a write is sent once.

The libraries that this loads are slow to import, so it is imported at the first request.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import IO, Any

import requests
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import HTTPError, MaxRetryError

from relbranch.errors import EnvironmentFault
from relbranch.forge.failures import Refused, Unanswered, connection_failure, seconds_to_wait
from relbranch.progress import Progress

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


def no_netrc(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """As a session's `auth`, keeps requests from putting a password of ~/.netrc in the token's place."""
    return request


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
        session.auth = no_netrc if is_signed or token else None
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=read_retry(progress)))
        try:
            read_whole(progress, fetch)
        except (requests.RequestException, HTTPError) as error:
            hint = "check the network, and run the command again"
            raise Unanswered(f"{failure}: {connection_failure(error)}", hint) from None


def _require_success(status: int, failure: str) -> None:
    reason = f"the server answered {status}"
    if status >= 500 or status == 429:
        raise Unanswered(f"{failure}: {reason}", "run the command again later")
    if status != 200:
        raise Refused(status, reason, f"{failure}: {reason}")


def read_whole(progress: Progress, read: Callable[[], Any]) -> Any:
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
