"""Downloading a source archive, byte for byte as Bazel would receive it."""

from __future__ import annotations

import time
from typing import IO

from relbranch.environment import server_url
from relbranch.errors import EnvironmentFault
from relbranch.git.process import without_credentials
from relbranch.git.project import Access
from relbranch.github import client

MAX_ARCHIVE_BYTES = 16 * 2**30
# GitHub packs a large tree while the request waits.
_TIMEOUT_SECONDS = 3 * client.TIMEOUT_SECONDS


def download_archive(url: str, into: IO[bytes], access: Access) -> None:
    """Tries again after a server error or a cut connection."""
    for pause in client.PAUSES_SECONDS:
        try:
            return _download(url, into, access)
        except client.Unanswered:
            time.sleep(pause)
    return _download(url, into, access)


def _download(url: str, into: IO[bytes], access: Access) -> None:
    import requests  # Slow to import.
    import urllib3

    into.seek(0)
    into.truncate()
    failure = f"cannot download {without_credentials(url)}"
    headers = {"Accept-Encoding": "identity"}
    # The token is for our own server alone; requests drops it at a redirect to another.
    if url.startswith((f"{server_url()}/", f"{client.api_url()}/")) and access.token:
        headers["Authorization"] = f"Bearer {access.token}"
    try:
        with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as served:
            _require_success(served.status_code, failure)
            length = served.headers.get("Content-Length", "")
            total = int(length) if length.isdecimal() else None
            with access.progress.task("Downloading the archive", total, in_bytes=True) as advance:
                for chunk in served.raw.stream(2**16, decode_content=False):
                    advance(into.write(chunk))
                    if into.tell() > MAX_ARCHIVE_BYTES:
                        raise EnvironmentFault(f"{failure}: it is over {MAX_ARCHIVE_BYTES >> 30} GiB")
    except (requests.RequestException, urllib3.exceptions.HTTPError):
        raise client.Unanswered(
            f"{failure}: the connection failed or was cut", "check the network, and run the command again"
        ) from None
    if total not in (None, into.tell()):
        raise client.Unanswered(f"{failure}: the connection was cut", "run the command again")


def _require_success(status: int, failure: str) -> None:
    if status >= 500 or status == 429:
        raise client.Unanswered(f"{failure}: the server answered {status}", "run the command again later")
    if status != 200:
        raise EnvironmentFault(
            f"{failure}: the server answered {status}",
            "the commit must be on the server first: `relbranch publish` pushes the work branch",
            "a private repository needs a token",
        )
