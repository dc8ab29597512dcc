"""Downloads a source archive, byte for byte as Bazel would receive it."""

from __future__ import annotations

from contextlib import suppress
from typing import IO

from relbranch.environment import server_url
from relbranch.errors import EnvironmentFault
from relbranch.forge.failures import Refused
from relbranch.forge.github.client import api_url
from relbranch.git.process import without_credentials
from relbranch.git.remotes.project import Access
from relbranch.servers import GITEA, GITHUB, github_server, known_servers

MAX_ARCHIVE_BYTES = 16 * 2**30

_PUBLIC_API = "https://api.github.com/"


def github_api() -> str:
    """Gives the address under which the GitHub server's `/tarball/` URLs stand."""
    return api_url()


def folder_names_the_revision(server: str) -> bool:
    """Tells whether the top folder of that server's archives is `NAME-REVISION`. Gitea's is `NAME` alone."""
    return not any(each.url == server and each.kind == GITEA for each in known_servers())


def download_archive(url: str, into: IO[bytes], access: Access, *, anonymous_first: bool = False) -> None:
    """The API may pack another archive for a signed-in user. With `anonymous_first`, the token is a last resort."""
    from relbranch.forge.transport import download  # Slow to import.

    name = without_credentials(url)
    if url.startswith(_PUBLIC_API) and server_url() == "https://github.com":
        url = f"{api_url()}/{url.removeprefix(_PUBLIC_API)}"
    is_api = url.startswith(f"{api_url()}/")
    server = (
        github_server()
        if is_api
        else next((each for each in known_servers() if url.startswith(f"{each.url}/")), None)
    )
    found = access.token_for(server)
    token = found.secret if found and not found.is_a_jobs else None
    if token and anonymous_first:
        with suppress(Refused):
            return download(url, into, access.progress, name=name, limit=MAX_ARCHIVE_BYTES)
    try:
        return download(url, into, access.progress, name=name, limit=MAX_ARCHIVE_BYTES, token=token)
    except Refused as refusal:
        if not token:
            private = (
                f"a private repository needs a token: {(server.kind if server else GITHUB).how_to_sign_in}"
            )
        elif is_api or (server and server.kind != GITHUB):
            private = "for a private repository, the token needs read access to its contents"
        else:
            private = (
                "for a private repository, GitHub refuses fine-grained and App tokens at /archive/ URLs: use a "
                "classic token, predict the digest with --offline, or pin the API's /tarball/ URL"
            )
        published = "the commit must be on the server first: `relbranch publish` pushes the work branch"
        raise EnvironmentFault(refusal.message, published, private) from None
