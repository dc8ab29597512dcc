"""GitHub's REST API through PyGithub, with its failures in plain words.

A read is tried again a few times. A write is sent once: its caller looks before it sends another.
"""

from __future__ import annotations

import functools
import itertools
import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urlsplit

from relbranch import __version__
from relbranch.environment import given_api_url, server_url
from relbranch.errors import EnvironmentFault, OutOfReach
from relbranch.git.credentials import HOW_TO_SIGN_IN
from relbranch.git.project import Access

if TYPE_CHECKING:
    from github.Requester import Requester

# The next version drops `merge_commit_sha` from pull requests.
API_VERSION = "2022-11-28"
TIMEOUT_SECONDS = 20
PAUSES_SECONDS = (0.5, 2.0)
"""Before each further try of a read."""
LONGEST_WAIT_SECONDS = 10
"""For a rate limit to lift. A longer one ends the run."""

Json = Any

_AGAIN = "run the command again: it looks at what is there before it writes"


class Refused(EnvironmentFault):
    """GitHub answered no, so nothing was done."""

    def __init__(self, status: int, reason: str, message: str, *hints: str) -> None:
        super().__init__(message, *hints)
        self.status = status
        self.reason = reason
        """In GitHub's own words."""


class RateLimited(Refused):
    pass


class Unanswered(EnvironmentFault):
    """A server error, a time-out or a broken connection. A write may or may not have been carried out."""


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    """With names in lower case."""
    data: Json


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

    def close(self) -> None:
        if "_requester" in vars(self):
            self._requester.close()

    def require_token(self, purpose: str) -> None:
        """`purpose` is a phrase such as `opening a pull request`."""
        if self._access.offline:
            raise OutOfReach(f"{purpose} needs GitHub, and the run is offline", "drop --offline")
        if not self._access.token:
            raise EnvironmentFault(f"{purpose} needs a GitHub token, and there is none", HOW_TO_SIGN_IN)

    def get(self, path: str, **query: str | int) -> Json:
        return self.read(path, query).data

    def find(self, path: str, **query: str | int) -> Json | None:
        """Like `get`, with None for what GitHub says is not there."""
        try:
            return self.get(path, **query)
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    def pages(self, path: str, key: str | None = None, **query: str | int) -> Iterator[Json]:
        """The items of a list, fetched as they are needed. `key` names the list within each page."""
        answer = self.read(path, {**query, "per_page": 100})
        while True:
            yield from answer.data[key] if key else answer.data
            following = re.search(r'<([^>]+)>; *rel="next"', answer.headers.get("link", ""))
            if not following:
                return
            answer = self.read(self._own_path(following[1]))

    def read(self, path: str, query: Mapping[str, str | int] | None = None) -> Answer:
        for pause in PAUSES_SECONDS:
            try:
                answer = self._send("GET", path, query)
            except Unanswered:
                time.sleep(pause)
                continue
            wait = answer.headers.get("retry-after", "")
            if not (_is_rate_limit(answer) and wait.isdecimal() and int(wait) <= LONGEST_WAIT_SECONDS):
                return self._accepted("GET", path, answer)
            time.sleep(int(wait))
        return self._accepted("GET", path, self._send("GET", path, query))

    def write(self, verb: str, path: str, body: Json = None) -> Json | None:
        """Sends it once. Raises Refused if it was not carried out, and Unanswered if that is unknown."""
        self.require_token("writing to GitHub")
        answer = self._send(verb, path, body=body)
        if answer.status == 307:  # The repository was renamed, and nothing was done yet.
            answer = self._send(verb, self._own_path(answer.headers.get("location", "")), body=body)
        return self._accepted(verb, path, answer).data

    def download(self, path: str, into: IO[bytes]) -> None:
        """Saves a log or an artifact. GitHub hands out a link to another host, which gets no token."""
        import requests

        link = self.read(path).headers.get("location")
        if not link:
            raise EnvironmentFault(f"GitHub gave no download link for {path}", "run the command again")
        try:
            # An `auth` that adds nothing keeps requests from reading ~/.netrc.
            with requests.get(link, stream=True, timeout=TIMEOUT_SECONDS, auth=lambda plain: plain) as served:
                served.raise_for_status()
                into.writelines(served.iter_content(2**16))
        except requests.RequestException as error:
            # The link is signed, so it is not shown.
            cause = f"status {error.response.status_code}" if error.response is not None else _cause(error)
            raise Unanswered(f"cannot download {path}: {cause}", "run the command again") from None

    @functools.cached_property
    def _requester(self) -> Requester:
        if self._access.offline:
            raise OutOfReach("this needs GitHub, and the run is offline", "drop --offline")
        if not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", api_url()):
            raise EnvironmentFault(
                "the address of GitHub's API is not a plain http or https URL",
                "check GITHUB_API_URL and GITHUB_SERVER_URL",
            )
        import github  # Slow to import.

        token = self._access.token
        return github.Github(
            auth=github.Auth.Token(token) if token else None,
            base_url=api_url(),
            timeout=TIMEOUT_SECONDS,
            user_agent=f"relbranch/{__version__}",
            retry=None,  # PyGithub's default sends a failed write eleven times.
            seconds_between_requests=None,
            seconds_between_writes=None,
            api_version=API_VERSION,
        ).requester

    def _send(
        self, verb: str, path: str, query: Mapping[str, str | int] | None = None, body: Json = None
    ) -> Answer:
        import requests

        requester, hint = self._requester, "run the command again later" if verb == "GET" else _AGAIN
        headers = {"Accept": "application/vnd.github+json"}
        try:
            status, got, text = requester.requestJson(verb, path, dict(query or {}), headers, body)
        except requests.RequestException as error:
            message = f"{urlsplit(api_url()).netloc} did not answer {verb} {path}: {_cause(error)}"
            raise Unanswered(message, hint) from None
        except RuntimeError:  # PyGithub's way of refusing a redirect to another host, or a circle of them.
            raise _misdirected() from None
        if status >= 500:
            raise Unanswered(f"GitHub failed at {verb} {path}, with status {status}", hint)
        try:
            return Answer(status, got, json.loads(text) if text and not 300 <= status < 400 else None)
        except ValueError:
            if status >= 400:
                return Answer(status, got, None)
            raise Unanswered(
                f"the answer to {verb} {path} is not JSON", "check GITHUB_API_URL and any proxy", hint
            ) from None

    def _own_path(self, url: str) -> str:
        if not url.lower().startswith(f"{api_url().lower()}/"):
            raise _misdirected()
        return url[len(api_url()) :]

    def _accepted(self, verb: str, path: str, answer: Answer) -> Answer:
        status = answer.status
        if status < 300 or (verb == "GET" and status == 302):
            return answer
        token, reason = self._access.token, _reason(answer)
        if token:
            reason = reason.replace(token, "***")
        if _is_rate_limit(answer):
            hints = [_when_to_return(answer), *([] if token else [f"a token raises it: {HOW_TO_SIGN_IN}"])]
            raise RateLimited(status, reason, f"GitHub's rate limit stopped {verb} {path}", *hints)
        message = f"GitHub refused {verb} {path}: {reason} (status {status})"
        raise Refused(status, reason, message, *_hints(verb, answer, has_token=bool(token)))


def _misdirected() -> EnvironmentFault:
    return EnvironmentFault(
        f"{api_url()} pointed to an address outside the API, which was not followed", "check GITHUB_API_URL"
    )


def _cause(error: BaseException) -> str:
    """The innermost reason, without the layers that HTTP libraries wrap it in."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return f"timed out after {TIMEOUT_SECONDS} s"
    return getattr(error, "strerror", None) or "the connection broke"


def _reason(answer: Answer) -> str:
    data = answer.data if isinstance(answer.data, dict) else {}
    errors = data.get("errors")
    details = (
        each.get("message") or f"{each.get('field')} is {each.get('code')}"
        if isinstance(each, dict)
        else each
        for each in (errors if isinstance(errors, list) else [errors])
    )
    words = itertools.chain([data.get("message")], details)
    return ": ".join(str(part) for part in words if part) or "it gave no reason"


def _is_rate_limit(answer: Answer) -> bool:
    return answer.status == 429 or (answer.status == 403 and "rate limit" in _reason(answer).lower())


def _when_to_return(answer: Answer) -> str:
    wait, reset = answer.headers.get("retry-after", ""), answer.headers.get("x-ratelimit-reset", "")
    if wait.isdecimal():
        return f"run the command again in {wait} s"
    if answer.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return f"run the command again after {time.strftime('%H:%M:%S UTC', time.gmtime(int(reset)))}"
    return "run the command again in a minute or more"


def _hints(verb: str, answer: Answer, *, has_token: bool) -> list[str]:
    if answer.status not in (401, 403, 404):
        return []
    if not has_token:
        return [f"check the name; a private repository needs a token: {HOW_TO_SIGN_IN}"]
    if answer.status == 401:
        return [f"the token is wrong or has expired: {HOW_TO_SIGN_IN}"]
    if answer.status == 404:
        return [f"check the name, and that the token may {'read' if verb == 'GET' else 'write to'} it"]
    if permissions := answer.headers.get("x-accepted-github-permissions"):
        return [f"give the token this permission: {permissions}"]
    if scopes := answer.headers.get("x-accepted-oauth-scopes"):
        return [f"give the token one of these scopes: {scopes}"]
    return ["check the token's permissions for this repository"]
