"""What an expression can stand for. A string remembers where each part of it is written."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from relbranch.pins.files import Span

MAX_ITEMS = 100_000

Value = Any
"""A class of this module, a function, or None, a bool, an int, a list, or a dict whose keys are plain."""


class Substring(NamedTuple):
    value: str
    span: Span | None = None
    """None unless the file holds exactly these characters."""


@dataclass(frozen=True)
class String:
    value: str
    pieces: tuple[Substring, ...] = field(compare=False)
    listed_at: Span | None = field(default=None, compare=False)
    """The list item that it is the value of."""

    @staticmethod
    def of(value: str, span: Span | None = None) -> String:
        return String(value, (Substring(value, span),))

    @staticmethod
    def joined(parts: Iterable[String]) -> String:
        pieces: list[Substring] = []
        size = 0
        for part in parts:
            pieces += (piece for piece in part.pieces if piece.value)
            size += len(part.value)
            if size > MAX_ITEMS:
                raise ValueError("the string is too long")
        return String("".join(piece.value for piece in pieces), tuple(pieces))

    def sliced(self, start: int | None, stop: int | None = None) -> String:
        start, stop, _ = slice(start, stop).indices(len(self.value))
        kept, ends = [], self._ends
        for number in range(bisect.bisect(ends, start), min(bisect.bisect_left(ends, stop) + 1, len(ends))):
            value, span = self.pieces[number]
            position = ends[number] - len(value)
            first, last = max(start - position, 0), min(stop - position, len(value))
            if first < last:
                inner = span and Span(span.path, span.start + first, span.start + last)
                kept.append(Substring(value[first:last], inner))
        return String(self.value[start:stop], tuple(kept))

    @functools.cached_property
    def _ends(self) -> list[int]:
        return list(itertools.accumulate(len(piece.value) for piece in self.pieces))

    @property
    def span(self) -> Span | None:
        """Gives where the whole string is written, if that is one place."""
        whole = self.pieces[0].span if self.pieces else None
        for _, span in self.pieces[1:]:
            if not (whole and span) or (span.path, span.start) != (whole.path, whole.stop):
                return None
            whole = whole._replace(stop=span.stop)
        return whole


class Unknown:
    """Stands for a value that only running Bazel could tell."""


UNKNOWN = Unknown()


@dataclass(frozen=True)
class Struct:
    fields: dict[str, Value]


@dataclass(frozen=True)
class Rule:
    """A repository rule that the files define themselves."""

    implementation: Value
    list_attributes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Foreign:
    """Something built into Bazel, or loaded from a file that is not available."""

    name: str
    label: str = ""


def plain(value: Value) -> Value:
    """Gives the value as Python's own, for comparing. Raises ValueError if part of it is not known."""
    if isinstance(value, String):
        return value.value
    if isinstance(value, list) and not any(isinstance(item, list) for item in value):
        return [plain(item) for item in value]
    if value is None or isinstance(value, int | str):
        return value
    raise ValueError("the value is not known")


def truth(value: Value) -> bool | None:
    if isinstance(value, Unknown | Foreign) or (isinstance(value, list) and UNKNOWN in value):
        return None
    return bool(value.value if isinstance(value, String) else value)
