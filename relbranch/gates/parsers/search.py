"""Finds the lines of a piece of a log that match a pattern."""

from __future__ import annotations

import re
from collections.abc import Iterator

_NEEDED_WORD = re.compile(rb"\(\?#needs ([^)]+)\)")


class Search:
    """A pattern that starts with `(?#needs WORD)` is tried only on text that holds that word."""

    def __init__(self, pattern: bytes) -> None:
        self.pattern = re.compile(pattern, re.MULTILINE)
        # Looking for a rare first letter is quicker than stopping at every line or colon.
        word = _NEEDED_WORD.match(pattern)
        self.word = re.compile(re.escape(word[1])) if word else None


class LogPiece:
    """The lines that start before `end`, where a newline stands, and some text after them."""

    def __init__(self, text: bytes, end: int) -> None:
        self.text, self.end = text, end
        self._holds: dict[re.Pattern[bytes], bool] = {}

    def lines(self, search: Search) -> Iterator[tuple[int, re.Match[bytes]]]:
        """The start of each line that matches, with its first match."""
        text, end, position = self.text, self.end, 0
        if word := search.word:
            # One pass answers every pattern that needs this word.
            if word not in self._holds:
                self._holds[word] = bool(word.search(text))
            if not self._holds[word]:
                return
        find = search.pattern.search
        while position < end and (match := find(text, position, end + 1)) and (at := match.start()) < end:
            yield text.rfind(b"\n", 0, at + 1) + 1, match
            position = text.find(b"\n", at + 1)
