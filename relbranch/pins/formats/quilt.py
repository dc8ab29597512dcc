"""Gives a pin of another form the patches that a quilt `series` lists."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from relbranch.git.process import decode, encode
from relbranch.pins.files import ConsumerFiles, Edits, Span
from relbranch.pins.model import Move, Patcher, PatchFile, PatchList, PinFormat, Rewrite

_LINE = re.compile(rb"(?m)^[ \t]*(?P<name>[^#\s]\S*)(?P<options>(?:[ \t]+[^#\s]\S*)*)(?P<comment>[^\n]*)\n?")


def series_in(files: ConsumerFiles, path: str | None) -> str | None:
    """Gives the series that a path names, by itself or by its folder."""
    candidates = [] if path is None else [posixpath.join(path, "series"), path]
    return next((each for each in candidates if files.read(each) is not None), None)


class QuiltSeries(PinFormat):
    def __init__(self, files: ConsumerFiles, path: str, pin: PinFormat) -> None:
        self._files, self._path, self._pin = files, path, pin
        self._data, self._folder = files.read(path) or b"", posixpath.dirname(path)
        self._lines = list(_LINE.finditer(self._data))
        patches = tuple(
            PatchFile(self._path_of(line), files.place(path, line.start()), comment=decode(line["comment"]))
            for line in self._lines
        )
        first, *others = sorted(pin.copies, key=lambda copy: copy.names_branch)
        self._list = PatchList(patches, from_archive=first.archive is not None, new_patches_in=self._folder)
        self._level, *more = {decode(line["options"]).strip() or "-p1" for line in self._lines} or {"-p1"}
        if more or not re.fullmatch("-p[0-9]", self._level):
            self._list = replace(
                self._list, why_no_patcher=f"the lines of {path} have options other than one -p"
            )
        else:
            # dpkg-source allows no fuzz, and removes a file that a patch empties.
            options = ("-F0", "-E") if "debian" in path.split("/") else ()
            self._list = replace(self._list, patcher=Patcher.gnu(self._level, "-f", *options))
        self.copies = [replace(first, patch_list=self._list), *others]

    def rewrite(self, move: Move) -> Rewrite:
        rewrite = self._pin.rewrite(move)
        return replace(rewrite, spans={**rewrite.spans, **self._removals(move.dropped)})

    def require_movable(self, commit: str) -> None:
        self._pin.require_movable(commit)

    def without_patches(self, paths: Collection[str]) -> Edits:
        return self._files.spliced(self._removals(paths))

    def with_patches(self, added: Callable[[PatchList], Sequence[str]]) -> Edits:
        newline = b"\r\n" if b"\r\n" in self._data else b"\n"
        option = "" if self._level == "-p1" else f" {self._level}"
        names = (posixpath.relpath(path, self._folder or ".") for path in added(self._list))
        lines = b"".join(encode(name + option) + newline for name in names)
        is_open = self._data and not self._data.endswith(b"\n")
        return {self._path: self._data + newline * bool(is_open) + lines} if lines else {}

    def _removals(self, paths: Collection[str]) -> dict[Span, bytes]:
        return {Span(self._path, *line.span()): b"" for line in self._lines if self._path_of(line) in paths}

    def _path_of(self, line: re.Match[bytes]) -> str:
        return posixpath.normpath(posixpath.join(self._folder, decode(line["name"])))
