"""The names of repositories, pull requests, commits and branches, as people type them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from relbranch.servers import GITHUB, GITLAB, Server, github_server, known_servers

_SLUG = re.compile(r"[A-Za-z0-9][\w-]*/[\w.-]+", re.ASCII)
_FULL_NAME = re.compile(r"\w[\w.-]*(?:/(?!\.\.?(?:/|$))[\w.-]+)+", re.ASCII)
_URL = re.compile(r"(?:https?|ssh|git)://[^\s/-][^\s/]*/\S+")
_SCP = re.compile(r"(?:\w[\w.-]*@)?(?P<host>\w[\w.-]+):(?!:|//)(?P<path>\S+)")
_PULL = re.compile(
    r"(?:(?P<name>[A-Za-z0-9_][\w.-]*(?:/[\w.-]+)+)?(?P<sign>[#!]))?(?P<number>[0-9]{1,9})", re.ASCII
)
_PULL_URL = re.compile(
    r"(?P<repo>https?://[^/\s]+(?:/[^/\s]+){2,}?)(?:/-)?/(?P<page>pulls?|merge_requests)/(?P<number>[0-9]{1,9})"
    r"(?:[/?#]\S*)?"
)
_COMMIT_URL = re.compile(
    r"(?P<repo>https?://\S+?)(?:/pulls?/[0-9]+|/-)?/commits?/(?P<id>[0-9a-fA-F]{7,64})(?:[/?#.]\S*)?"
)
_COMMIT_ID = re.compile(r"[0-9a-fA-F]{4,64}")
# The rules of git-check-ref-format, and no leading dash, which git would take for an option.
_NOT_A_BRANCH = re.compile(
    r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/]|[/.]$|(?:^|/)\.|\.lock(?:/|$)|^(?:@|HEAD|)$"
)


class BadName(ValueError):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message, self.hint = message, hint


@dataclass(frozen=True)
class RepoName:
    """A repository. Two spellings of the same one compare equal."""

    identity: str
    text: str = field(compare=False)
    """`owner/name` on the GitHub server, else what the user typed."""
    location: str = field(compare=False)
    """A URL or an absolute path that git can fetch from."""
    full_name: str | None = field(default=None, compare=False)
    """Its path on its host, such as `owner/name` or `group/subgroup/name`."""
    server: Server | None = field(default=None, compare=False)
    """The forge that it is on, if that is known."""

    @property
    def slug(self) -> str | None:
        """Gives `owner/name` where that alone names it, which is on the GitHub server."""
        return self.full_name if self.server and self.server.kind == GITHUB else None

    @property
    def path(self) -> Path | None:
        return Path(self.location) if self.location.startswith("/") else None

    @property
    def public_name(self) -> str:
        """Gives a name for text that is committed or posted, which must hold no path of this machine."""
        return Path(self.identity).name.removesuffix(".git") if self.path else self.full_name or self.text

    @property
    def pull_noun(self) -> str:
        return "merge request" if self.server and self.server.kind.has_merge_requests else "pull request"

    @property
    def web_url(self) -> str | None:
        return f"{self.server.url}/{self.full_name}" if self.server else None

    def commit_url(self, commit: str) -> str | None:
        return f"{self.web_url}/{self.server.kind.commit_page}/{commit}" if self.server else None

    def beside(self, full_name: str) -> RepoName:
        """Gives another repository of the same server."""
        if self.slug or not self.server:
            return parse_repo(full_name, Path(os.devnull))
        return parse_repo(f"{self.server.url}/{full_name}.git", Path(os.devnull))

    def __str__(self) -> str:
        return self.text


def parse_repo(text: str, relative_to: Path) -> RepoName:
    """Reads `owner/name`, a URL or a path."""
    if _SLUG.fullmatch(text) and not _is_repository(relative_to / text):
        url = f"{github_server().url}/{text.removesuffix('.git')}.git"
        return _remote(url, urlsplit(url))
    if text.startswith("file://"):
        return _local(text, Path(unquote(text.removeprefix("file://"))))
    if _URL.fullmatch(text):
        try:
            parts = urlsplit(text)
            _ = parts.port
        except ValueError:
            raise BadName("this URL cannot be read", "check its host name and port") from None
        if parts.password or (parts.username and parts.scheme.startswith("http")):
            raise BadName(
                "the URL holds a credential", "remove it, and let a git credential helper supply it"
            )
        return _remote(text, parts)
    if scp := _SCP.fullmatch(text):
        return _remote(text, SplitResult("ssh", scp["host"], scp["path"], "", ""))
    if not text or text.startswith("-") or re.search(r"://|::|[\x00-\x1f]", text):
        raise BadName(f"{text!r} is not a repository", "write owner/name, an https or ssh URL, or a path")
    return _local(text, relative_to / os.path.expanduser(text))


def _is_repository(path: Path) -> bool:
    return os.path.exists(path / ".git") or os.path.isdir(path / "objects")


def _local(text: str, path: Path) -> RepoName:
    real = os.path.realpath(path)
    return RepoName(real.removesuffix("/.git"), text, real)


def _remote(text: str, url: SplitResult) -> RepoName:
    for server in known_servers():
        if (name := server.full_name_at(url)) and _FULL_NAME.fullmatch(name):
            if server.kind == GITHUB:
                return RepoName(name.lower(), name, text, name, server)
            return RepoName(_identity(urlsplit(f"{server.url}/{name}")), text, text, name, server)
    return RepoName(_identity(url), text, text, url.path.strip("/").removesuffix(".git"))


def _identity(url: SplitResult) -> str:
    return f"{url.netloc.rpartition('@')[2].lower()}:{url.path.strip('/').removesuffix('.git')}"


@dataclass(frozen=True)
class PullRef:
    repo: RepoName
    number: int
    is_merge_request: bool = field(default=False, compare=False)
    """It is GitLab's, and so is written `!12`. That holds in any copy of a repository from there."""
    is_qualified: bool = field(default=False, compare=False)
    """It is written with its repository's name, since a bare number would mean another's. On GitHub all are."""

    def __post_init__(self) -> None:
        if self.repo.server and self.repo.server.kind.has_merge_requests:
            object.__setattr__(self, "is_merge_request", True)

    def __str__(self) -> str:
        return f"{(self.repo.full_name if self.is_qualified else self.repo.slug) or ''}{self.short}"

    @property
    def short(self) -> str:
        return f"{'!' if self.is_merge_request else '#'}{self.number}"

    @property
    def is_on_its_forge(self) -> bool:
        """It is false for a merge request that is read from a mirror on another kind of forge."""
        server = self.repo.server
        return server is not None and server.kind.has_merge_requests == self.is_merge_request

    @property
    def web_url(self) -> str | None:
        if self.repo.server:
            page = f"{self.repo.web_url}/{self.repo.server.kind.pull_page}/{self.number}"
            return page if self.is_on_its_forge else None
        # A link needs no token, so the host's name is ground enough.
        if self.is_merge_request and (home := re.match(r"https://gitlab\.[^/]+", self.repo.location)):
            return f"{home[0]}/{self.repo.full_name}/{GITLAB.pull_page}/{self.number}"
        return None


def parse_pull(text: str, default: RepoName, *known: RepoName) -> PullRef:
    """Reads `123`, `#123`, `!123`, `owner/repo#123` or a PR's URL. A known repository keeps its spelling."""
    repo, is_merge_request = None, False
    if match := _PULL_URL.fullmatch(text):
        repo, is_merge_request = (
            parse_repo(match["repo"], Path(os.devnull)),
            match["page"] == "merge_requests",
        )
    elif match := _PULL.fullmatch(text):
        is_merge_request = match["sign"] == "!"
        repo = _named(match["name"], is_merge_request, default, *known) if match["name"] else default
    if not (match and repo and int(match["number"])):
        raise BadName(f"{text!r} is not a pull request", 'write its number, "owner/repo#123" or its URL')
    repo = next((name for name in (default, *known) if name == repo), repo)
    return PullRef(repo, int(match["number"]), is_merge_request, is_qualified=repo != default)


def _named(full_name: str, is_merge_request: bool, *known: RepoName) -> RepoName | None:
    """`owner/name` is a known repository's name, else that of one on their forge, else of one on GitHub."""
    hosts = [
        each for each in known if each.server and each.server.kind.has_merge_requests == is_merge_request
    ]
    for each in (*hosts, *(each for each in known if is_merge_request or not each.server)):
        if (each.full_name or "").lower() == full_name.lower():
            return each
    if hosts and (is_merge_request or _SLUG.fullmatch(full_name)):
        return hosts[0].beside(full_name)
    return parse_repo(full_name, Path(os.devnull)) if _SLUG.fullmatch(full_name) else None


def parse_commit_id(text: str) -> str:
    """Reads a commit id or a commit's URL. A branch name would move, so it is refused."""
    if url := _COMMIT_URL.fullmatch(text):
        return url["id"].lower()
    if not _COMMIT_ID.fullmatch(text):
        raise BadName(f"{text!r} is not a commit id", "write at least 4 hexadecimal digits of the id")
    return text.lower()


@dataclass(frozen=True)
class CommitRef:
    """One commit, or the range `since..commit`."""

    commit: str
    since: str | None = None
    repo: RepoName | None = field(default=None, compare=False)
    """The repository that its URL names."""

    def __str__(self) -> str:
        return f"{self.since}..{self.commit}" if self.since else self.commit


def parse_commits(text: str) -> CommitRef:
    since, dots, commit = text.rpartition("..")
    repo = None
    if url := _COMMIT_URL.fullmatch(commit):
        with contextlib.suppress(BadName):
            repo = parse_repo(url["repo"], Path(os.devnull))
    return CommitRef(parse_commit_id(commit), parse_commit_id(since) if dots else None, repo)


def parse_change(text: str, default: RepoName, *known: RepoName) -> PullRef | CommitRef:
    """Reads a command-line argument. Seven digits or more are a commit: write `#1234567` for such a PR."""
    if re.search("#|![0-9]", text) and not _COMMIT_URL.fullmatch(text):
        return parse_pull(text, default, *known)
    if (text.isdigit() and len(text) < 7) or (_PULL_URL.fullmatch(text) and not _COMMIT_URL.fullmatch(text)):
        return parse_pull(text, default, *known)
    try:
        return parse_commits(text)
    except BadName:
        raise BadName(
            f"{text!r} is neither a pull request nor a commit",
            "give a PR's number or URL, a commit id or A..B",
        ) from None


def as_typed(change: object, default: RepoName) -> str:
    """Gives a change as a command line names it. A PR of the default repository needs only its number."""
    if isinstance(change, PullRef) and change.repo == default and change.number < 10**6:
        return str(change.number)
    return str(change)


def parse_branch(text: str) -> str:
    if _NOT_A_BRANCH.search(text):
        raise BadName(f"{text!r} is not a valid name for a branch or tag", "see `git help check-ref-format`")
    return text.removeprefix("refs/heads/")


def repositories_named(texts: Iterable[str], default: RepoName, *known: RepoName) -> list[RepoName]:
    """Gives the repositories of the changes that a command line names, so that they can be opened first."""
    found = []
    for text in texts:
        with contextlib.suppress(BadName):
            found.append(parse_change(text.strip(), default, *known).repo)
    return list(filter(None, found))
