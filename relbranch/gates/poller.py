"""Waiting for a forge, within its rate limit and through its outages."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from relbranch.forge.failures import RateLimited, Unanswered
from relbranch.forge.forges import Forges
from relbranch.progress import Progress

POLL_SECONDS = 20.0
# A workflow's token gets 1,000 requests an hour. These leave room for one more poll, and for other commands.
FREE_REQUESTS = 250
REQUESTS_AN_HOUR = 600
_MOST_FAILED_POLLS = 30

_Result = TypeVar("_Result")


def poll(
    look: Callable[[], _Result],
    is_final: Callable[[_Result], bool],
    seconds: float,
    forges: Forges,
    progress: Progress,
) -> _Result:
    """Looks until the result is final. Once the free requests are spent, the pauses grow to hold the hourly rate."""
    allowance, rate = float(FREE_REQUESTS), REQUESTS_AN_HOUR / 3600
    failed_polls, has_looked = 0, False
    while True:
        started, sent, pause = time.monotonic(), forges.requests_sent, seconds
        try:
            if is_final(result := look()):
                return result
            failed_polls, has_looked = 0, True
        except (RateLimited, Unanswered) as error:
            failed_polls += 1
            # A wait of hours outlasts most outages, but a server that never answered may be the wrong one.
            if failed_polls > _MOST_FAILED_POLLS or not (has_looked or isinstance(error, RateLimited)):
                raise
            if isinstance(error, RateLimited):
                pause = max(pause, error.seconds + 1)
                progress.note(f"the forge's rate limit is reached, so the next look is in {pause:,.0f} s")
        allowance -= forges.requests_sent - sent
        time.sleep(max(pause, -allowance / rate))
        allowance = min(allowance + (time.monotonic() - started) * rate, FREE_REQUESTS)
