"""A change's score is the sum of its signals, each times its weight."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import NamedChange
from relbranch.history.ranking.signals import Signal, in_place, read_signals

WEIGHTS = {
    "new": 2.2,
    "age": -0.7,
    "in place": 1.8,
    "word": 1.5,
    "folder": 0.5,
    "author": 0.2,
    "other release": 0.9,
    "fix": 0.5,
    "bug report": 0.6,
    "severe": 0.2,
    "feature": -0.6,
    "chore": -1.3,
}
"""As benchmarks/ranking.py fits them. docs/reference/ranking.md says what each stands for."""

_LEAST_TO_MENTION = 0.2
"""A signal that moves the score by less is not given as a reason."""


@dataclass(frozen=True)
class Rank:
    score: float
    reasons: tuple[str, ...]
    """What speaks for the change, the weightiest first, and then what speaks against it."""
    position: int
    """Its place among the changes, oldest first."""

    def to_json(self) -> dict[str, Any]:
        return {"score": round(self.score, 2), "reasons": list(self.reasons)}


def ranked(branch: Branch, name: str, changes: Sequence[NamedChange]) -> Iterator[tuple[NamedChange, Rank]]:
    """Takes changes oldest first, and gives the highest score first. Of equal scores, the newer comes first.

    Reading hunks is dear, so a change is taken to be wholly in place until that would put it at the top.
    """
    signals = read_signals(branch, name, changes) if changes else []
    queue = [(-_score(each | {"in place": Signal(1)}), -position) for position, each in enumerate(signals)]
    heapq.heapify(queue)
    with branch.repository.progress.task("Ranking", len(changes)) as advance:
        while queue:
            position = -heapq.heappop(queue)[1]
            change, own = changes[position], signals[position]
            if "in place" in own:
                yield change, Rank(_score(own), _reasons(own), position)
            else:
                own["in place"] = in_place(branch, change)
                heapq.heappush(queue, (-_score(own), -position))
                advance(1)


def _score(signals: Mapping[str, Signal]) -> float:
    return sum(weight * signals[name].value for name, weight in WEIGHTS.items())


def _reasons(signals: Mapping[str, Signal]) -> tuple[str, ...]:
    points = {name: WEIGHTS[name] * each.value for name, each in signals.items()}
    ordered = sorted(points, key=lambda name: -points[name])
    reasons = [signals[name].reason for name in ordered if abs(points[name]) >= _LEAST_TO_MENTION]
    return tuple(filter(None, reasons))
