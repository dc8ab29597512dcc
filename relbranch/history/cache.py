"""Answers kept in the index. One is used again only if all that it was drawn from is the same."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from relbranch.history.index import Index


class AnswerCache:
    def __init__(self, index: Index, settings: str) -> None:
        """`settings` names whatever can change an answer, beyond its question and the objects at hand."""
        self._index, self._context = index, f"{_rules()} {settings}"
        self._new: dict[str, str] = {}
        self._are_still_missing = functools.cache(lambda names: not any(map(index.store.has, names.split())))

    def get(self, question: str, work_out: Callable[[], object]) -> Any:
        """The answer comes back as JSON gives it, so a tuple is a list."""
        row = self._index.answer(self._context, question)
        # An object that has been fetched since may be the evidence that was lacking.
        if row and self._are_still_missing(row[1]):
            return json.loads(row[0])
        self._new[question] = json.dumps(work_out())
        return json.loads(self._new[question])

    def save(self) -> None:
        if self._new:
            self._index.keep_answers(self._context, self._new, " ".join(sorted(self._index.store.missed)))
            self._new = {}


def _rules() -> str:
    """Changes with the code that judges, so that a corrected answer is never hidden by an old one."""
    package = Path(__file__).parents[1]
    sources = sorted(file for folder in ("git", "history", "pick") for file in package.glob(f"{folder}/*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
