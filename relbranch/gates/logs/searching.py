"""Finds the lines of a piece of a log that match a pattern."""

from __future__ import annotations

import re
from collections.abc import Iterator

_NEEDED_WORD = re.compile(rb"\(\?#needs ([^)]+)\)")


class Search:
    """A pattern that starts with `(?#needs WORD)` is tried only on text that holds that word."""

    def __init__(self, pattern: bytes) -> None:
        self.pattern = re.compile(pattern, re.MULTILINE)
        # A search for a rare first letter is quicker than one that stops at every line or colon.
        word = _NEEDED_WORD.match(pattern)
        self._word = re.compile(re.escape(word[1])) if word else None

    def lines(self, text: bytes, end: int) -> Iterator[tuple[int, re.Match[bytes]]]:
        """The start of each line before `end` that matches, with its first match."""
        if self._word and not self._word.search(text):
            return
        search, position = self.pattern.search, 0
        while position < end and (match := search(text, position, end + 1)) and (at := match.start()) < end:
            yield text.rfind(b"\n", 0, at + 1) + 1, match
            position = text.find(b"\n", at + 1)
