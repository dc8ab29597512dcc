"""What a project's release branches took in the past year, beside all that landed upstream in that time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from relbranch.git.store.graph import commits_between
from relbranch.history.presence.branches import Branch
from relbranch.history.ranking.backported import backported, other_releases
from relbranch.history.ranking.outlines import Outline, outlines

_YEAR_SECONDS = 365 * 24 * 3600
_SAMPLED_COMMITS = 1000

Trait = tuple[Literal["author", "folder", "word"], str]


class Habit(NamedTuple):
    trait: str
    taken: int
    expected: float
    """How many changes with the trait the branches would have taken, had they chosen by chance."""

    @property
    def lift(self) -> float:
        # One is added to each side, so that a rare trait says little.
        return math.log((self.taken + 1) / (self.expected + 1))


class Habits:
    def __init__(self, branch: Branch, name: str) -> None:
        repository = branch.repository
        main = repository.upstream_tip
        since = max(repository.store.commit(main).committer.time - _YEAR_SECONDS, 0)
        others = other_releases(repository, name)
        self.taken_by: dict[str, list[str]] = {}
        """The other release branches that took each of upstream's first parents."""
        with repository.progress.task("Reading past backports", len(others) + 1) as advance:
            for other, tip in others.items():
                for commit in backported(repository, tip, since):
                    self.taken_by.setdefault(commit, []).append(other)
                advance(1)
            self._taken = {*self.taken_by, *backported(repository, branch.base, since)}
            advance(1)
        year = commits_between(repository.store, [], main, "--first-parent", f"--max-age={since}")
        sample = year[:: math.ceil(len(year) / _SAMPLED_COMMITS)] if self._taken else []
        self._among_taken, self._among_all = (
            Counter(trait for each in outlines(repository, commits).values() for trait in _traits(each))
            for commits in (sorted(self._taken), sample)
        )
        self._scale = len(self._taken) / max(len(sample), 1)

    def of(self, commit: str, outline: Outline) -> dict[str, list[Habit]]:
        """Gives the habits that bear on a change, by the kind of trait. A change is no precedent for itself."""
        found: dict[str, list[Habit]] = {}
        for trait in _traits(outline):
            taken = max(self._among_taken[trait] - (commit in self._taken), 0)
            expected = self._among_all[trait] * self._scale
            found.setdefault(trait[0], []).append(Habit(trait[1], taken, expected))
        return found


def _traits(outline: Outline) -> Iterator[Trait]:
    yield "author", outline.author
    yield from (("folder", each) for each in sorted(outline.folders))
    yield from (("word", each) for each in sorted(outline.words))
