"""When commits landed on a branch, and the dates that a person types."""

from __future__ import annotations

import calendar
import re
import time
from collections.abc import Sequence

from relbranch.errors import UsageError
from relbranch.git.store.graph import first_parent_times, git_date
from relbranch.history.repository import IndexedRepository

_EARLIER_COMMITS = 100
"""How far below the oldest commit in question to look for a later date."""
_CLOCK_ERROR_SECONDS = 24 * 3600


def landed_since(repository: IndexedRepository, tip: str, commits: Sequence[str], since: int) -> list[str]:
    """Keeps those of `tip`'s first parents, given oldest first, that landed at that time or later.

    A commit keeps its dates when it is pushed late, but cannot have landed before its parent did.
    """
    if not commits:
        return []
    times = first_parent_times(repository.store, tip, f"{commits[0]}~{_EARLIER_COMMITS}")
    latest, present, kept = 0, time.time() + _CLOCK_ERROR_SECONDS, set()
    for commit, committed in times:
        # A date in the future says nothing of the commits that follow.
        latest = max(latest, committed) if committed <= present else latest
        if max(latest, committed) >= since:
            kept.add(commit)
    return [commit for commit in commits if commit in kept]


def typed_date(repository: IndexedRepository, date: str) -> int:
    """Reads the value of `--since`."""
    hint = "write 2026-03-01, or '2 weeks ago'"
    if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", date):
        try:
            return calendar.timegm(time.strptime(date, "%Y-%m-%d"))
        except ValueError:
            raise UsageError(f"--since: there is no day {date}", hint) from None
    seconds = git_date(repository.store, date)
    # Git skips the words that it cannot read, and takes what is left out from the present moment.
    if abs(seconds - time.time()) < 5:
        raise UsageError(f"--since: {date!r} is not a date", hint)
    repository.progress.note(
        f"--since is read as {time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(seconds))}"
    )
    return seconds
