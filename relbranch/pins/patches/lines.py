"""Holds a file's lines while hunks are applied to it."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from relbranch.errors import EnvironmentFault


class TooManyLines(EnvironmentFault):
    pass


class Lines:
    """One character stands for each line, so that a search is `str.find`, which is linear even in like lines."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._codes: dict[str, str] = {}
        self._text = self._coded(lines)

    def __len__(self) -> int:
        return len(self._text)

    def has(self, wanted: Sequence[str], first: int, last: int | None = None) -> bool:
        """Tells whether the lines start at `first`, or anywhere from there to `last`."""
        stop = (first if last is None else last) + len(wanted)
        return self._text.find(self._coded(wanted), max(first, 0), max(stop, 0)) >= 0

    def nearest(
        self, wanted: Sequence[str], expected: int, lowest: int = 0, enough: int | None = None
    ) -> int | None:
        """Gives where the lines start, at `lowest` or later. Of two places that are equally near, the earlier.

        It need not look further away than `enough`.
        """
        if not all(line in self._codes for line in wanted):
            return None
        text, needle, reach = self._text, self._coded(wanted), 16
        expected = min(expected, len(text))
        while True:
            start = max(expected - reach, min(lowest, expected))
            above = text[start : expected + len(needle)]
            before, after = (
                above[::-1].find(needle[::-1]),
                text.find(needle, expected, expected + reach + len(needle)),
            )
            found = [start + len(above) - before - len(needle)] * (before >= 0) + [after] * (after >= 0)
            if found or reach > (len(text) if enough is None else enough):
                return min(found, key=lambda position: abs(position - expected), default=None)
            reach *= 8

    def replace(self, position: int, count: int, lines: Sequence[str]) -> None:
        self._text = self._text[:position] + self._coded(lines) + self._text[position + count :]

    def joined(self) -> bytes:
        """Gives the file as Bazel writes it, with LF after every line."""
        lines = [f"{line}\n" for line in self._codes]
        return "".join([lines[ord(code)] for code in self._text]).encode()

    def _coded(self, lines: Sequence[str]) -> str:
        codes = self._codes
        try:
            return "".join([codes.get(line) or codes.setdefault(line, chr(len(codes))) for line in lines])
        except ValueError:
            raise TooManyLines(
                f"a file has over {sys.maxunicode:,} different lines, which is the limit"
            ) from None
