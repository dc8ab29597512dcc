"""What the check asks of each language."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Protocol

from relbranch.pick.checks.names.trees import SourceTree


class Unreadable(Exception):
    """A file is beyond this check, such as one in a newer syntax."""


@dataclass(frozen=True)
class Comparison:
    """Some lines of a file, to be resolved in two trees. Only what resolves there and not here is missing.

    A resolver's own errors then cancel out, and names from outside the repository never alarm.
    """

    here: SourceTree
    path: str
    lines: Collection[int]
    """Counted from 1."""
    there: SourceTree
    path_there: str
    before: SourceTree | None = None
    """For new lines, the tree before them. What it already used is taken to be defined."""
    removed: Collection[bytes] = ()
    """For old lines, the only names to look at."""
    upstream: bytes = b""
    """For old lines, the file as the pick's source has it."""


@dataclass(frozen=True)
class MissingName:
    name: str
    line: int
    defining_path: str
    """The file that defines it there."""
    is_defined_by: Callable[[bytes], bool] | None = None
    """Tells whether a version of that file defines it. None if the file itself is what is missing."""
    is_call: bool = False
    """The name is defined, but does not take those arguments."""


class Language(Protocol):
    def reads(self, path: str) -> bool: ...

    def missing(self, comparison: Comparison) -> Iterable[MissingName]: ...

    def exported(self, tree: SourceTree, path: str, words: Collection[bytes]) -> Iterable[bytes]:
        """Gives those of the words that the file defines for other files."""
