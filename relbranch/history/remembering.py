"""Verdicts kept in the index. One is used again only if all that it was drawn from is the same."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from relbranch.history.changes import Change
from relbranch.history.history import History
from relbranch.history.presence import Verdict, presence_of_all


class RememberedVerdicts:
    def __init__(self, history: History) -> None:
        self._history = history
        self._context = f"{_rules()} {history.upstream} {history.workspace.access.offline}"
        self._new: dict[str, Verdict] = {}
        self._are_still_missing = functools.cache(
            lambda names: not any(map(history.store.has, names.split()))
        )

    def verdict(self, changes: Sequence[Change], tip: str) -> Verdict:
        question = " ".join([tip, *(f"{change.since or ''}..{change.commit}" for change in changes)])
        row = self._history.index.answer(self._context, question)
        # An object that has been fetched since may be the evidence that was lacking.
        if row and self._are_still_missing(row[1]):
            return Verdict(*json.loads(row[0]))
        self._new[question] = presence_of_all(self._history, changes, tip)
        return self._new[question]

    def save(self) -> None:
        if self._new:
            answers = {question: json.dumps(astuple(verdict)) for question, verdict in self._new.items()}
            self._history.index.keep_answers(
                self._context, answers, " ".join(sorted(self._history.store.missed))
            )


def _rules() -> str:
    """Changes with the code that judges, so that a corrected verdict is never hidden by an old one."""
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("history/*.py"), *package.glob("repo/*.py")])
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
