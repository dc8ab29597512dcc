"""Cuts the versions of files into lines, which they share, so that hundreds of versions fit in memory."""

from __future__ import annotations

from itertools import chain

from relbranch.diff.hunks import Text
from relbranch.diff.lines import Lines

_LINE_BYTES = 130
"""What Python takes to hold a line of common length in a table."""
_UNSHARED_LINE_BYTES = 48
_LONGEST_KEPT_PARAGRAPH = 1000
"""A longer one seldom comes again unchanged, so its lines are shared one by one."""


class TextPool(dict[bytes, Lines]):
    """Holds the lines of each paragraph. Most paragraphs are the same in the next version, and are not cut again."""

    def __init__(self) -> None:
        self._lines: dict[bytes, bytes] = {}
        self._bytes = 0

    @property
    def size(self) -> int:
        """Estimates the bytes that the pool and its texts take."""
        return self._bytes + len(self._lines) * _LINE_BYTES

    def text(self, data: bytes) -> Text:
        """Leaves out blank lines."""
        text = Text(chain.from_iterable(map(self.__getitem__, data.split(b"\n\n"))))
        self._bytes += 8 * len(text.lines)
        return text

    def whole_text(self, data: bytes) -> Text:
        """Keeps blank lines. Few versions of a file are read so, and sharing their lines would not pay."""
        text = Text(data.split(b"\n"))
        self._bytes += len(data) + _UNSHARED_LINE_BYTES * len(text.lines)
        return text

    def __missing__(self, paragraph: bytes) -> Lines:
        lines = tuple(filter(bytes.strip, paragraph.split(b"\n")))
        if len(paragraph) > _LONGEST_KEPT_PARAGRAPH:
            return tuple(map(self._lines.setdefault, lines, lines))
        self[paragraph] = lines
        self._bytes += 2 * len(paragraph) + _UNSHARED_LINE_BYTES * len(lines) + _LINE_BYTES
        return lines
