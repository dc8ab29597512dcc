"""Reads the URLs by which a pin names a repository and a commit, and says what they become when it moves."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, field, replace
from typing import Literal

from relbranch.environment import server_url
from relbranch.errors import Finding
from relbranch.forge.archives import folder_names_the_revision, github_api
from relbranch.names import RepoName

Form = Literal["web", "api", "codeload", "gitlab"]
Field = tuple[int, int, str]
"""A range of a string, and what belongs there."""

_REPOSITORY = r"/(?P<owner>[^/]+)/(?P<name>[^/]+)"
_SERVER = r"(?P<server>https?://.+?)"
_FORMS: dict[Form, re.Pattern[str]] = {
    "gitlab": re.compile(
        rf"{_SERVER}{_REPOSITORY}/-/archive/(?P<revision>[^/]+)(?P<leaf>/[^/]+)\.(?P<format>tar\.gz|tar\.bz2|zip)"
    ),
    "web": re.compile(
        rf"{_SERVER}{_REPOSITORY}/archive/(?P<revision>[0-9a-f]{{40}}(?=/)|.+(?=\.(?:tar\.gz|zip)$))"
        r"(?P<leaf>/[^/]+|)\.(?P<format>tar\.gz|zip)"
    ),
    "api": re.compile(rf"{_SERVER}/repos{_REPOSITORY}/(?P<format>tarball|zipball)/(?P<revision>[^?]+)"),
    "codeload": re.compile(rf"{_SERVER}{_REPOSITORY}/(?P<format>tar\.gz|zip)/(?P<revision>[^?]+)"),
}
_PUBLIC_SERVERS = ("https://github.com", "https://api.github.com", "https://codeload.github.com")
_REMOTE = re.compile(r"(?P<server>.+[/:])(?P<owner>[^/:]+)/(?P<name>[^/]+?)(?:\.git)?/?")
_MAX_URL_LENGTH = 1000


@dataclass(frozen=True)
class Archive:
    form: Form
    server: str
    owner: str
    name: str
    revision: str
    format: str
    leaf: str = ""
    """A slash and a file name after the revision, which only names the download."""
    spelt_folder: str = field(default="", compare=False)
    """The top folder as the pin or the server spells it. It counts if it is one that the archive `may_hold`."""
    is_assumed: bool = field(default=False, compare=False)
    """No URL says for certain what the pin's digest is of, so this is only the likeliest archive."""

    @staticmethod
    def parse(url: str) -> Archive | None:
        for form, pattern in _FORMS.items():
            if len(url) <= _MAX_URL_LENGTH and (match := pattern.fullmatch(url)):
                return Archive(form, **match.groupdict())  # type: ignore[arg-type]
        return None

    @property
    def url(self) -> str:
        repository, revision = f"{self.owner}/{self.name}", self.revision
        path = {
            "web": f"{repository}/archive/{revision}{self.leaf}.{self.format}",
            "api": f"repos/{repository}/{self.format}/{revision}",
            "codeload": f"{repository}/{self.format}/{revision}",
            "gitlab": f"{repository}/-/archive/{revision}{self.leaf}.{self.format}",
        }
        return f"{self.server}/{path[self.form]}"

    @property
    def is_zip(self) -> bool:
        return self.format.startswith("zip")

    @property
    def is_on_github(self) -> bool:
        return self.server in (*_PUBLIC_SERVERS, server_url(), github_api())

    @property
    def repository(self) -> str:
        server = server_url() if self.server == github_api() else self.server
        server = _PUBLIC_SERVERS[0] if server in _PUBLIC_SERVERS else server
        return remote_identity(f"{server}/{self.owner}/{self.name}")

    @property
    def names_commit(self) -> bool:
        return is_commit_id(self.revision)

    @property
    def top_folder(self) -> str:
        """Gives the one folder that the archive of a commit holds."""
        return "-".join(self.folder_parts)

    @property
    def folder_parts(self) -> tuple[str, ...]:
        if not folder_names_the_revision(self.server):
            return (self.spelt_folder if self.may_hold(self.spelt_folder) else self.name,)
        names = [self.owner, self.name] if self.form == "api" else [self.name]
        if not self.may_hold(folder := self.spelt_folder):
            return *names, self.revision[:7] if self.form == "api" else self.revision
        ends = [len("-".join(names[: number + 1])) for number in range(len(names))]
        spelt = (folder[end - len(name) : end] for name, end in zip(names, ends, strict=True))
        return *spelt, self.revision[: len(folder) - ends[-1] - 1]

    def may_hold(self, folder: str) -> bool:
        """A URL may differ from the folder in its capitals. The API gives a signed-in user the whole id."""
        if not folder_names_the_revision(self.server):
            return folder.lower() == self.name.lower()
        whole = f"{self.name}-{self.revision}"
        spellings = [f"{self.owner}-{whole}", f"{self.owner}-{self.name}-{self.revision[:7]}"]
        return folder.lower() in map(str.lower, spellings if self.form == "api" else [whole])

    def moved(self, repo: RepoName, commit: str) -> Archive:
        """Gives the archive of another commit, spelt as this one is wherever that is still right."""
        bumped = replace(self, revision=commit, leaf=self.leaf.replace(self.revision, commit))
        if repo.slug:
            bumped = bumped._in(repo, *repo.slug.split("/"))
        elif not (repo.path or self.is_assumed) and remote_identity(repo.location) != self.repository:
            raise Finding(
                f"the pin fetches an archive of {self.repository}, and {repo} is not on GitHub",
                f"write the URL of an archive of {repo} into the pin once, by hand",
            )
        if not folder_names_the_revision(self.server):
            return bumped
        *names, digits = self.folder_parts
        if repo.slug and not self.may_hold(self.spelt_folder):
            names = repo.slug.split("/")[-len(names) :]
        is_short = self.form == "api" and not is_commit_id(digits)
        return replace(bumped, spelt_folder="-".join([*names, commit[:7] if is_short else commit]))

    def _in(self, repo: RepoName, owner: str, name: str) -> Archive:
        if self.form == "gitlab" or (self.form == "codeload" and server_url() != _PUBLIC_SERVERS[0]):
            raise Finding(
                f"the server of {repo} has no URL like {self.url}",
                f"write the URL of an archive of {repo} into the pin once, by hand",
            )
        # Any other server is a proxy of the consumer's choosing.
        server = self.server
        if server in _PUBLIC_SERVERS and server_url() != _PUBLIC_SERVERS[0]:
            server = github_api() if self.form == "api" else server_url()
        if (owner.lower(), name.lower()) == (self.owner.lower(), self.name.lower()):
            return replace(self, server=server)
        return replace(self, server=server, owner=owner, name=name)


def url_fields(url: str, old: Archive, new: Archive) -> list[Field]:
    """Gives what to replace in one of a rule's URLs, which is that of `old` or of a mirror of it."""
    match = _FORMS[old.form].fullmatch(url) if len(url) <= _MAX_URL_LENGTH else None
    mentions = [(*found.span(), new.revision) for found in re.finditer(re.escape(old.revision), url)]
    if not match:
        return mentions
    fields = [(*match.span(part), getattr(new, part)) for part in ("owner", "name", "revision")]
    old_host, new_host = (archive.server.partition("://")[2] for archive in (old, new))
    if match["server"] == old.server:
        fields.append((*match.span("server"), new.server))
    elif match["server"].endswith(f"/{old_host}"):
        fields.append((match.end("server") - len(old_host), match.end("server"), new_host))
    return fields + [mention for mention in mentions if mention[0] >= match.end("revision")]


def prefix_fields(prefix: str, old: Archive, new: Archive) -> list[Field]:
    """Gives what to replace in a `strip_prefix`. It is matched by its shape: it may name a stale commit."""
    top = prefix.partition("/")[0]
    if not folder_names_the_revision(new.server):
        return [(0, len(top), new.top_folder)]
    named = "-".join(f"({re.escape(part)})" for part in old.folder_parts[:-1])
    if match := re.fullmatch(f"{named}-(.+)", top, re.IGNORECASE):
        return [(*match.span(number), part) for number, part in enumerate(new.folder_parts, 1)]
    if match := re.fullmatch(r"(.+)-([0-9a-f]{7,64})", top):
        return [(*match.span(1), "-".join(new.folder_parts[:-1])), (*match.span(2), new.folder_parts[-1])]
    return [(0, len(top), new.top_folder)]


def remote_fields(remote: str, repo: RepoName) -> list[Field]:
    """Gives what to replace in a git URL. Its protocol stays where the server does."""
    old, new = remote_identity(remote), remote_identity(repo.location)
    if repo.path or old == new:
        return []
    match = _REMOTE.fullmatch(remote) if len(remote) <= _MAX_URL_LENGTH else None
    if match and repo.slug and old.rsplit("/", 2)[0] == new.rsplit("/", 2)[0]:
        owner, name = repo.slug.split("/")
        return [(*match.span("owner"), owner), (*match.span("name"), name)]
    return [(0, len(remote), repo.location)]


def remote_identity(remote: str) -> str:
    """Gives `host/owner/name`, for any spelling of a repository's URL."""
    bare = re.sub(r"^(?:\w+://)?(?:[^/@]+@)?(?:www\.)?", "", remote.lower()).rstrip("/").removesuffix(".git")
    return bare if "://" in remote else bare.replace(":", "/", 1)


def with_fields(text: str, fields: list[Field]) -> str:
    for start, stop, value in sorted(fields, reverse=True):
        text = text[:start] + value + text[stop:]
    return text


def is_commit_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text) is not None


def integrity_of(digest: str, algorithm: str = "sha256") -> str:
    return f"{algorithm}-{base64.b64encode(bytes.fromhex(digest)).decode()}"
