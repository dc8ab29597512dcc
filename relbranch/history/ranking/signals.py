"""What speaks for and against backporting a change. Each signal has a value, and says in words what it saw."""

from __future__ import annotations

import math
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import NamedChange
from relbranch.history.ranking.habits import Habit, Habits
from relbranch.history.ranking.hunks import share_in_place
from relbranch.history.ranking.outlines import Outline, outlines
from relbranch.wording import counted, listed

_FIX = re.compile(
    r"\b(?:(?:bug|hot)?fix\w*|bugs?|avoid|prevent|correct(?:ly)?|handle|restore|repair|don.t|do not)\b", re.I
)
_BUG_REPORT = re.compile(
    r"^[ \t*>(\[-]*(?:(?:closes-|partial-|related-)?bug|fix(?:e[sd])?|closes|resolves)\b:? *"
    r"(?:\S*#|https?://|gh-|[0-9a-f]{7}|\d)",
    re.I | re.M,
)
_SEVERE = re.compile(
    r"\b(?:crash\w*|segfault\w*|segv|overflow\w*|underflow|leak\w*|deadlock\w*|hangs?|race|corrupt\w*"
    r"|use.after.free|double.free|out.of.bounds|regress\w*|security|vulnerab\w*|cve-\d+(?:-\d+)?)\b",
    re.I,
)
_FEATURE = re.compile(
    r"\b(?:feat|enh|add(?:s|ed)?|implement|introduce|support|refactor\w*|deprecat\w*|remove|drop|rename|move"
    r"|clean ?up|migrate|simplify)\b",
    re.I,
)
_CHORE = re.compile(
    r"\b(?:bump\w*|translations?|autoupdate|automated|release|typos?)\b|^(?:build|chore)\(deps", re.I
)
_NEWS_FRAGMENT = re.compile(
    r"(?:.*/)?(?:change(?:s|log)[^/]*|news[^/]*|upcoming_changes|releasenotes)/", re.I
)
_FIX_FRAGMENT = re.compile("fix|bug|security")
_FEATURE_FRAGMENT = re.compile("feature|breaking|deprecat|improvement|removal")

_MONTH_SECONDS = 30 * 24 * 3600
_FEWEST_FOR_A_HABIT = 3
"""Fewer changes still count, but are not given as a reason."""


class Signal(NamedTuple):
    value: float
    reason: str = ""


def read_signals(branch: Branch, name: str, changes: Sequence[NamedChange]) -> list[dict[str, Signal]]:
    """Gives each change's signals but `in_place`. No change's depend on which others are given."""
    repository, store = branch.repository, branch.repository.store
    habits, found = Habits(branch, name), []
    outline_of = outlines(repository, [commit for change in changes for commit in change.sources])
    now, last_commit = (store.commit(each).committer.time for each in (repository.upstream_tip, branch.base))
    for change in changes:
        outline = Outline.of_all([outline_of[each] for each in change.sources])
        landed = store.commit(change.sources[-1]).committer.time
        months = max(now - landed, 0) / _MONTH_SECONDS
        others = list(dict.fromkeys(each for one in change.sources for each in habits.taken_by.get(one, ())))
        found.append(
            {
                "new": Signal(landed >= last_commit, "it landed after the branch's last commit"),
                "age": Signal(math.log1p(months), f"but it is {counted(round(months), 'month')} old"),
                "other release": Signal(
                    bool(others), f"it was backported to {listed(others)}" if others else ""
                ),
                **_of_habits(habits.of(change.sources[0], outline)),
                **_of_wording(outline),
            }
        )
    return found


def in_place(branch: Branch, change: NamedChange) -> Signal:
    """Has a value from 0 to 1."""
    share = share_in_place(branch, change.changes)
    if share is None:
        return Signal(0.5)
    if share == 1:
        return Signal(1, "the branch has the lines that it edits")
    return Signal(share, "the branch has most of the lines that it edits" if share > 0.5 else "")


def _of_habits(habits: Mapping[str, list[Habit]]) -> dict[str, Signal]:
    authors, folders, words = (habits.get(kind) or [Habit("", 0, 0)] for kind in ("author", "folder", "word"))
    folder = _of_habit(folders, fmean, "in {}")
    if folder.value < 0 and all(each.expected >= _FEWEST_FOR_A_HABIT for each in folders):
        folder = Signal(folder.value, "but its folders see few backports")
    return {
        "author": _of_habit(authors, max, "by {}"),
        "folder": folder,
        "word": _of_habit(words, max, 'with "{}" in the title'),
    }


def _of_habit(habits: list[Habit], combined: Callable[[list[float]], float], wording: str) -> Signal:
    value = combined([each.lift for each in habits])
    best = max(habits, key=lambda each: each.lift)
    if value <= 0 or best.taken < _FEWEST_FOR_A_HABIT:
        return Signal(value)
    trait = wording.format(best.trait or "the top folder")
    return Signal(value, f"release branches took {best.taken} changes {trait} in the past year")


def _of_wording(outline: Outline) -> dict[str, Signal]:
    fragments = " ".join(posixpath.basename(path) for path in outline.paths if _NEWS_FRAGMENT.match(path))
    says_fix, severe = bool(_FIX.search(outline.title)), _SEVERE.search(outline.message)
    is_feature = _FEATURE_FRAGMENT.search(fragments) or (_FEATURE.search(outline.title) and not says_fix)
    return {
        "fix": Signal(
            says_fix or bool(_FIX_FRAGMENT.search(fragments)),
            "its title reads as a fix" if says_fix else "its news fragment is that of a fix",
        ),
        "bug report": Signal(
            bool(_BUG_REPORT.search(outline.message)), "it names an issue or a bug that it fixes"
        ),
        "severe": Signal(bool(severe), f'its message says "{severe[0]}"' if severe else ""),
        "feature": Signal(bool(is_feature), "but it reads as a feature or a clean-up"),
        "chore": Signal(
            bool(_CHORE.search(outline.title)) or "[bot]" in outline.author,
            "but it reads as a routine update",
        ),
    }
