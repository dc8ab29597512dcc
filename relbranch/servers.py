"""The forges that this run knows, and how each spells its addresses.

Only the environment adds a server or gives it a token, so no file of a repository can choose where a token goes.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from relbranch.environment import server_url, url_in
from relbranch.errors import UsageError

_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class ForgeKind:
    name: str
    pull_page: str
    commit_page: str
    how_to_sign_in: str
    has_merge_requests: bool = False
    """Its pull requests are called merge requests, and are numbered `!12`."""
    has_subgroups: bool = False


GITHUB = ForgeKind("GitHub", "pull", "commit", "set GH_TOKEN or GITHUB_TOKEN, or run `gh auth login`")
GITEA = ForgeKind("Gitea", "pulls", "commit", "set GITEA_URL and GITEA_TOKEN")
GITLAB = ForgeKind(
    "GitLab",
    "-/merge_requests",
    "-/commit",
    "set GITLAB_URL and GITLAB_TOKEN",
    has_merge_requests=True,
    has_subgroups=True,
)


@dataclass(frozen=True)
class Server:
    kind: ForgeKind
    url: str
    token_variables: tuple[str, ...] = field(default=(), compare=False)
    """Where its token may stand, the first choice first."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.lower()

    def full_name_at(self, url: SplitResult) -> str | None:
        """Gives the `owner/name` of the repository at that address, if it is one of this server's."""
        own, path = urlsplit(self.url), url.path.strip("/").removesuffix(".git")
        host = (url.hostname or "").removeprefix("www.")
        if url.scheme in _DEFAULT_PORTS:
            folder = f"{own.path.strip('/')}/".lstrip("/")
            if _port(url) != _port(own) or not path.startswith(folder):
                return None
            path = path.removeprefix(folder)
        else:
            # SSH has a port of its own, and knows nothing of the folder under which the site is served.
            host = _SSH_HOSTS.get(host, host)
        is_name = path.count("/") == 1 or (self.kind.has_subgroups and "/" in path)
        return path if is_name and host == (own.hostname or "").removeprefix("www.") else None


def _port(url: SplitResult) -> int | None:
    return None if url.port == _DEFAULT_PORTS.get(url.scheme) else url.port


def github_server() -> Server:
    """As for `gh`, an Enterprise Server has variables of its own, so that it need not see the token for github.com."""
    url, usual = _checked_url("GITHUB_SERVER_URL") or server_url(), ("GH_TOKEN", "GITHUB_TOKEN")
    host = urlsplit(url).netloc
    if host == "github.com" or host.endswith(".ghe.com"):
        return Server(GITHUB, url, usual)
    return Server(GITHUB, url, ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", *usual))


def known_servers() -> list[Server]:
    """Those that the user named come first, since Gitea's Actions give their own address as GitHub's."""
    gitlab, gitea, pipeline = map(_checked_url, ("GITLAB_URL", "GITEA_URL", "CI_SERVER_URL"))
    job_token = ("CI_JOB_TOKEN",)
    servers = [
        Server(GITLAB, gitlab, ("GITLAB_TOKEN", *(job_token if gitlab == pipeline else ()))),
        Server(GITEA, gitea, ("GITEA_TOKEN",)),
        github_server(),
        Server(GITLAB, pipeline, job_token if gitlab else ("GITLAB_TOKEN", *job_token)),
        Server(GITLAB, "https://gitlab.com"),
        Server(GITEA, "https://codeberg.org"),
    ]
    by_url: dict[str, Server] = {}
    for server in servers:
        by_url.setdefault(server.url, server)
    return [server for url, server in by_url.items() if url]


def _checked_url(variable: str) -> str:
    if not (text := url_in(variable)):
        return ""
    text = text if "://" in text else f"https://{text}"
    try:
        url = urlsplit(text)
        is_plain = url.scheme in _DEFAULT_PORTS and url.hostname and url.port != 0
    except ValueError:
        is_plain = False
    if not is_plain or any(each in "@?#" or not "!" <= each <= "~" for each in text):
        # The value is not shown, since it may hold a credential.
        raise UsageError(
            f"{variable} is not the plain address of a server",
            "write it as in https://git.example.com, with no user name or token in it",
        )
    return text.removesuffix("/api/v4").removesuffix("/api/v1")
