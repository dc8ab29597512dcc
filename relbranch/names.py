"""The names of repositories, pull requests, commits and branches, as people type them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from relbranch.environment import server_url

_SLUG = re.compile(r"[A-Za-z0-9][\w-]*/[\w.-]+", re.ASCII)
_URL = re.compile(r"(?:https?|ssh|git)://[^\s/-][^\s/]*/\S+")
_SCP = re.compile(r"(?:\w[\w.-]*@)?(?P<host>\w[\w.-]+):(?!:|//)(?P<path>\S+)")
_PULL = re.compile(rf"(?:(?P<slug>{_SLUG.pattern})?(?P<sign>[#!]))?(?P<number>[0-9]{{1,9}})", re.ASCII)
_PULL_URL = re.compile(r"(?P<repo>https?://[^/\s]+/[^/\s]+/[^/\s]+)/pull/(?P<number>[0-9]{1,9})(?:[/?#]\S*)?")
_COMMIT_URL = re.compile(
    r"(?P<repo>https?://\S+?)(?:/pull/[0-9]+|/-)?/commits?/(?P<id>[0-9a-fA-F]{7,64})(?:[/?#.]\S*)?"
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
    slug: str | None = field(default=None, compare=False)
    """`owner/name`, for a repository on the GitHub server."""

    @property
    def path(self) -> Path | None:
        return Path(self.location) if self.location.startswith("/") else None

    @property
    def web_url(self) -> str | None:
        return f"{server_url()}/{self.slug}" if self.slug else None

    def __str__(self) -> str:
        return self.text


def parse_repo(text: str, relative_to: Path) -> RepoName:
    """Reads `owner/name`, a URL or a path."""
    if _SLUG.fullmatch(text) and not _is_repository(relative_to / text):
        slug = text.removesuffix(".git")
        return RepoName(slug.lower(), slug, f"{server_url()}/{slug}.git", slug)
    if text.startswith("file://"):
        return _local(text, Path(unquote(text.removeprefix("file://"))))
    if _URL.fullmatch(text):
        try:
            url = urlsplit(text)
        except ValueError:
            raise BadName("this URL cannot be read", "check its host name") from None
        if url.password or (url.username and url.scheme.startswith("http")):
            raise BadName(
                "the URL holds a credential", "remove it, and let a git credential helper supply it"
            )
        return _remote(text, url.netloc.rpartition("@")[2], url.path)
    if scp := _SCP.fullmatch(text):
        return _remote(text, scp["host"], scp["path"])
    if not text or text.startswith("-") or re.search(r"://|::|[\x00-\x1f]", text):
        raise BadName(f"{text!r} is not a repository", "write owner/name, an https or ssh URL, or a path")
    return _local(text, relative_to / os.path.expanduser(text))


def _is_repository(path: Path) -> bool:
    return os.path.exists(path / ".git") or os.path.isdir(path / "objects")


def _local(text: str, path: Path) -> RepoName:
    real = os.path.realpath(path)
    return RepoName(real.removesuffix("/.git"), text, real)


def _remote(text: str, host: str, path: str) -> RepoName:
    name = path.strip("/").removesuffix(".git")
    if host.lower().removeprefix("www.") == urlsplit(server_url()).netloc.lower() and _SLUG.fullmatch(name):
        return RepoName(name.lower(), name, text, name)
    return RepoName(f"{host.lower()}:{name}", text, text)


@dataclass(frozen=True)
class PullRef:
    repo: RepoName
    number: int
    is_merge_request: bool = field(default=False, compare=False)
    """It is GitLab's, and so is written `!12`."""

    def __str__(self) -> str:
        return f"{self.repo.slug or ''}{self.short}"

    @property
    def short(self) -> str:
        return f"{'!' if self.is_merge_request else '#'}{self.number}"

    @property
    def web_url(self) -> str | None:
        # A mirror on GitHub has no page for a merge request.
        has_page = self.repo.web_url and not self.is_merge_request
        return f"{self.repo.web_url}/pull/{self.number}" if has_page else None


def parse_pull(text: str, default: RepoName, *known: RepoName) -> PullRef:
    """Reads `123`, `#123`, `!123`, `owner/repo#123` or a PR's URL. A known repository keeps its spelling."""
    if match := _PULL_URL.fullmatch(text):
        repo = parse_repo(match["repo"], Path(os.devnull))
    elif match := _PULL.fullmatch(text):
        repo = parse_repo(match["slug"], Path(os.devnull)) if match["slug"] else default
    if not match or not int(match["number"]):
        raise BadName(f"{text!r} is not a pull request", 'write its number, "owner/repo#123" or its URL')
    repo = next((name for name in (default, *known) if name == repo), repo)
    return PullRef(repo, int(match["number"]), is_merge_request=match.groupdict().get("sign") == "!")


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
