"""What belongs to a file as a whole, and is merged apart from its lines: its BOM, line ends and last newline."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from dataclasses import dataclass, replace
from typing import TypeVar

from relbranch.pick.regions import ConflictedText

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class FileForm:
    has_bom: bool
    ending: bytes | None
    """None where the line ends are mixed, and so stay as they are."""
    has_last_newline: bool

    @staticmethod
    def of(text: bytes) -> FileForm:
        endings = set(re.findall(rb"\r?\n", text))
        ending = endings.pop() if len(endings) == 1 else None
        return FileForm(text.startswith(BOM_UTF8), ending, text.endswith(b"\n") or not text)

    @staticmethod
    def merged(text: ConflictedText) -> FileForm:
        base, ours, theirs = map(FileForm.of, (text.base, text.ours, text.theirs))
        return FileForm(
            _changed(base.has_bom, ours.has_bom, theirs.has_bom),
            _changed(base.ending, ours.ending, theirs.ending),
            _changed(base.has_last_newline, ours.has_last_newline, theirs.has_last_newline),
        )

    def lines_of(self, text: ConflictedText) -> ConflictedText:
        """Gives the three texts without a BOM and with these line ends, so that only their lines differ."""
        sides = text.base, text.ours, text.theirs
        base, ours, theirs = (self._with_endings(side.removeprefix(BOM_UTF8)) for side in sides)
        return text if (base, ours, theirs) == sides else replace(text, base=base, ours=ours, theirs=theirs)

    def file_of(self, lines: bytes) -> bytes:
        """Merged lines may all end in a newline, even where the file does not."""
        if not self.has_last_newline and lines.endswith(b"\n"):
            lines = lines[:-1] if self.ending == b"\n" else lines[:-1].removesuffix(b"\r")
        return BOM_UTF8 * self.has_bom + lines

    def _with_endings(self, text: bytes) -> bytes:
        return re.sub(rb"\r?\n", self.ending, text) if self.ending else text


def _changed(base: _Value, ours: _Value, theirs: _Value) -> _Value:
    return theirs if ours == base else ours
