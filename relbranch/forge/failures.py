"""The ways in which a request to a forge fails, and their wording."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from relbranch.errors import EnvironmentFault
from relbranch.servers import ForgeKind

_Found = TypeVar("_Found")

Headers = Mapping[str, str]
"""Names are looked up in lower case."""


class Refused(EnvironmentFault):
    """The server answered no, so nothing was done."""

    def __init__(self, status: int, reason: str, message: str, *hints: str) -> None:
        super().__init__(message, *hints)
        self.status = status
        self.reason = reason
        """The server's own words."""


class RateLimited(Refused):
    seconds: float = 60
    """How long it will be until the limit lifts."""


class Locked(Refused):
    """The conversation of a pull request is closed to comments."""


class Unanswered(EnvironmentFault):
    """A server error, a time-out or a broken connection. A write may or may not have been carried out."""


def find(read: Callable[[], _Found]) -> _Found | None:
    """Gives None where the server says that nothing is there."""
    try:
        return read()
    except Refused as refusal:
        if refusal.status == 404:
            return None
        raise


def seconds_to_wait(headers: Headers) -> float | None:
    """Gives the wait that an answer asks for, read in the order that GitHub's documentation gives."""
    wait, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    if wait.isdecimal():
        return float(wait)
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(float(reset) - time.time(), 0) + 1
    return None


def refusal(
    kind: ForgeKind, request: str, status: int, headers: Headers, data: Any, token: str | None
) -> Refused:
    """Words an error answer of the API. `request` is such as `GET /user`."""
    reason = _reason(data).replace(token, "***") if token else _reason(data)
    if status == 429 or (status == 403 and "rate limit" in reason.lower()):
        limited = RateLimited(status, reason, f"{kind.name}'s rate limit stopped {request}")
        limited.seconds = seconds_to_wait(headers) or limited.seconds
        lifts = time.strftime("%H:%M:%S UTC", time.gmtime(time.time() + min(limited.seconds, 86_400)))
        limited.hints = (f"run the command again after {lifts}",)
        if not token:
            limited.hints += (f"a token raises the limit: {kind.how_to_sign_in}",)
        return limited
    hints = [_hint(kind, request, status, headers, bool(token))] if status in (401, 403, 404) else []
    if "GitHub Actions is not permitted to create" in reason:
        hints = [
            'turn on "Allow GitHub Actions to create and approve pull requests", under Settings, Actions, General',
            "if it cannot be turned on, the organisation's setting overrides it; or give another token",
        ]
    return Refused(status, reason, f"{kind.name} refused {request}: {reason} (status {status})", *hints)


def connection_failure(error: BaseException) -> str:
    """Gives the innermost cause, without the layers that HTTP libraries wrap it in."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return "the connection timed out"
    return getattr(error, "strerror", None) or "the connection was cut"


def _reason(data: Any) -> str:
    data = data if isinstance(data, dict) else {}
    errors = data.get("errors")
    details = (
        each.get("message") or f"{each.get('field')} is {each.get('code')}"
        if isinstance(each, dict)
        else each
        for each in (errors if isinstance(errors, list) else [errors])
    )
    return (
        ": ".join(
            str(part)
            for part in (
                _flat(data.get("message")),
                data.get("error_description") or data.get("error"),
                *details,
            )
            if part
        )
        or "it gave no reason"
    )


def _flat(message: Any) -> str:
    """GitLab's message can be a list, or a list for each field."""
    if isinstance(message, dict):
        return "; ".join(f"{name} {_flat(each)}" for name, each in message.items())
    return ", ".join(map(_flat, message)) if isinstance(message, list) else str(message or "")


def _hint(kind: ForgeKind, request: str, status: int, headers: Headers, has_token: bool) -> str:
    if not has_token:
        return f"check the name; a private repository needs a token: {kind.how_to_sign_in}"
    if status == 401:
        return f"the token is wrong or has expired: {kind.how_to_sign_in}"
    if status == 404:
        return (
            f"check the name, and that the token may {'read' if request.startswith('GET') else 'write to'} it"
        )
    if permissions := headers.get("x-accepted-github-permissions"):
        return f"give the token this permission: {permissions}"
    if scopes := headers.get("x-accepted-oauth-scopes"):
        return f"give the token one of these scopes: {scopes}"
    return "check the token's permissions for this repository"
