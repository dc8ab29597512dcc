"""Finds and moves a pin that is a git submodule, with a folder of patches for `git am`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from relbranch.errors import ManifestError, Place
from relbranch.git.process import decode, encode
from relbranch.manifest.consumers import Consumer
from relbranch.pins.archives.urls import remote_fields, remote_identity, with_fields
from relbranch.pins.files import ConsumerFiles, Gitlink, Span
from relbranch.pins.model import Copy, Move, Patcher, PatchFile, PatchList, PinFormat, Rewrite
from relbranch.wording import listed

GITMODULES = ".gitmodules"

_LINE = re.compile(
    r"""^[ \t]*(?:\[(?:submodule[ \t]+"(?P<name>[^"\n]*)")?"""
    r"""|(?P<key>path|url|branch)[ \t]*=[ \t]*"?(?P<value>(?![ \t])[^"#;\r\n]*[^"#;\s]))""",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    url: re.Match[str]
    commit: str
    branch: re.Match[str] | None


def submodules_of(files: ConsumerFiles) -> Iterator[Submodule]:
    sections: dict[str | None, dict[str, re.Match[str]]] = {}
    name = None
    for line in _LINE.finditer(decode(files.read(GITMODULES) or b"")):
        if line["key"]:
            sections.setdefault(name, {})[line["key"].lower()] = line
        else:
            name = line["name"]
    for name, keys in sections.items():
        if name and keys.keys() >= {"path", "url"} and (commit := files.gitlink(keys["path"]["value"])):
            yield Submodule(name, keys["path"]["value"], keys["url"], commit, keys.get("branch"))


class SubmodulePin(PinFormat):
    def __init__(self, files: ConsumerFiles, consumer: Consumer, submodule: Submodule) -> None:
        self._submodule = submodule
        self._url = submodule.url["value"]
        if self._url.startswith(("./", "../")):
            # Git reads such a URL as relative to the consumer's own.
            scheme, _, rest = consumer.repo.location.rpartition("://")
            self._url = f"{scheme}://".lstrip(":/") + posixpath.normpath(f"{rest}/{self._url}")
        branch = submodule.branch["value"] if submodule.branch else None
        self.patch_folder = _patch_folder(files, consumer, submodule)
        paths = sorted(
            path
            for path in files.paths
            if path.endswith(".patch") and posixpath.dirname(path) == self.patch_folder
        )
        patches = tuple(PatchFile(path, Place(files.shown(path))) for path in paths)
        self.copies = [
            Copy(
                files.place(GITMODULES, _value_span(submodule.url).start),
                submodule.commit,
                remote_identity(self._url),
                PatchList(patches, Patcher("git-am"), is_folder=True, new_patches_in=self.patch_folder),
                # A dot stands for the consumer's own branch.
                tracked_branch=consumer.branch if branch == "." else branch,
            )
        ]

    def rewrite(self, move: Move) -> Rewrite:
        submodule, spans = self._submodule, {}
        if fields := remote_fields(self._url, move.repo):
            spans[_value_span(submodule.url)] = encode(with_fields(self._url, fields))
        if submodule.branch and move.moves_tracked_branch:
            spans[_value_span(submodule.branch)] = encode(move.branch)
        return Rewrite(
            spans, {submodule.path: Gitlink(move.commit)} if move.commit != submodule.commit else {}
        )


def _value_span(line: re.Match[str]) -> Span:
    start, stop = (len(encode(line.string[:end])) for end in line.span("value"))
    return Span(GITMODULES, start, stop)


def _patch_folder(files: ConsumerFiles, consumer: Consumer, submodule: Submodule) -> str | None:
    if consumer.patches is not None:
        return consumer.patches
    folders = sorted(
        {posixpath.dirname(path) for path in files.paths if path.endswith((".patch", "/series"))}
    )
    names = {submodule.name, posixpath.basename(submodule.path)}
    found = [each for each in folders if "patches" in each.split("/") and posixpath.basename(each) in names]
    if len(found) > 1:
        raise ManifestError(
            f"the patches of {submodule.name} could be those in {listed(found)}",
            "name the folder with the consumer's `patches`",
            place=consumer.place,
        )
    return found[0] if found else None
