"""A pin that is a git submodule, with a folder of patches for `git am`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from relbranch.errors import ManifestError, Place
from relbranch.git.process import decode, encode
from relbranch.manifest.consumers import Consumer
from relbranch.names import RepoName
from relbranch.pins.files import ConsumerFiles, Edits, Gitlink
from relbranch.pins.model import Copy, Patcher, PatchFile, Pin, Series
from relbranch.pins.urls import Archive, remote_fields, remote_identity, with_fields
from relbranch.wording import listed

GITMODULES = ".gitmodules"

_LINE = re.compile(
    r"""^[ \t]*(?:\[(?:submodule[ \t]+"(?P<name>[^"\n]*)")?"""
    r"""|(?P<key>path|url)[ \t]*=[ \t]*"?(?P<value>[^"#;\r\n]*[^"#;\s]))""",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    url: re.Match[str]
    commit: str


def submodules_of(files: ConsumerFiles) -> Iterator[Submodule]:
    sections: dict[str | None, dict[str, re.Match[str]]] = {}
    name = None
    for line in _LINE.finditer(decode(files.read(GITMODULES) or b"")):
        if line["key"]:
            sections.setdefault(name, {})[line["key"].lower()] = line
        else:
            name = line["name"]
    for name, keys in sections.items():
        if name and len(keys) == 2 and (commit := files.gitlink(keys["path"]["value"])):
            yield Submodule(name, keys["path"]["value"], keys["url"], commit)


class SubmodulePin(Pin):
    def __init__(self, files: ConsumerFiles, consumer: Consumer, submodule: Submodule) -> None:
        self._submodule = submodule
        self._url = submodule.url["value"]
        if self._url.startswith(("./", "../")):
            # Git reads such a URL as relative to the consumer's own.
            scheme, _, rest = consumer.repo.location.rpartition("://")
            self._url = f"{scheme}://".lstrip(":/") + posixpath.normpath(f"{rest}/{self._url}")
        line = submodule.url.string.count("\n", 0, submodule.url.end()) + 1
        paths = _patch_paths(files, consumer, submodule)
        series = Series(tuple(PatchFile(path, Place(files.shown(path))) for path in paths), Patcher("git-am"))
        place = Place(files.shown(GITMODULES), line)
        self.copies = [Copy(place, submodule.commit, remote_identity(self._url), series)]

    def moved(
        self, repo: RepoName, commit: str, digests: Mapping[Archive, str], dropped: Collection[str] = ()
    ) -> Edits:
        edits: dict[str, bytes | Gitlink | None] = dict.fromkeys(dropped)
        if commit != self._submodule.commit:
            edits[self._submodule.path] = Gitlink(commit)
        if fields := remote_fields(self._url, repo):
            line = self._submodule.url
            url = (*line.span("value"), with_fields(self._url, fields))
            edits[GITMODULES] = encode(with_fields(line.string, [url]))
        return edits


def _patch_paths(files: ConsumerFiles, consumer: Consumer, submodule: Submodule) -> list[str]:
    folders: dict[str, list[str]] = {}
    for path in sorted(files.paths):
        if path.endswith(".patch"):
            folders.setdefault(posixpath.dirname(path), []).append(path)
    if consumer.patches is not None:
        if not any(path.startswith(f"{consumer.patches}/".lstrip("/")) for path in files.paths):
            raise ManifestError(
                f"{consumer.repo} has no folder {consumer.patches}",
                "correct `patches`, or remove it if no patch is left",
                place=consumer.place,
            )
        return folders.get(consumer.patches, [])
    names = {submodule.name, posixpath.basename(submodule.path)}
    found = [each for each in folders if "patches" in each.split("/") and posixpath.basename(each) in names]
    if len(found) > 1:
        raise ManifestError(
            f"the patches of {submodule.name} could be those in {listed(found)}",
            "name the folder with the consumer's `patches`",
            place=consumer.place,
        )
    return folders[found[0]] if found else []
