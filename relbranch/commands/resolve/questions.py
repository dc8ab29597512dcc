"""What the walk asks a person, and what it tells them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from relbranch.commands.add import Added
from relbranch.commands.resolve.results import FileReview, Recorded
from relbranch.errors import RelbranchError
from relbranch.pick.checks.names.check import Undefined
from relbranch.pick.result import Advice

Action = Literal[
    "accept",
    "next",
    "upstream",
    "prerequisites",
    "edit",
    "markers",
    "mergetool",
    "allow",
    "leave out",
    "skip",
    "quit",
]


@dataclass(frozen=True)
class Question:
    """About one conflicted file."""

    entry: str
    subject: str
    open_conflicts: int
    file: FileReview
    file_number: int
    file_count: int
    shown: int
    """Which of the file's proposals is on offer, counted from 0."""
    prerequisites: Advice | None
    refusals: tuple[str, ...]
    actions: tuple[Action, ...]


@dataclass(frozen=True)
class NamesQuestion:
    """About an entry that applies, and uses names which the branch lacks."""

    entry: str
    subject: str
    undefined: tuple[Undefined, ...]
    suppliers: tuple[str, ...]
    """The label and title of each commit that brings some of them."""
    actions: tuple[Action, ...]


@dataclass(frozen=True)
class KeySet:
    """An entry of the manifest has got a key."""

    manifest: Path
    entry: str
    key: str


class Prompter(Protocol):
    def ask(self, question: Question | NamesQuestion) -> Action:
        """Gives one of the question's actions."""

    def tell(self, news: Recorded | Added | KeySet | RelbranchError) -> None: ...
