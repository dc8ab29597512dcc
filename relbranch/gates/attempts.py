"""The attempts at each job of a cell, and which of them count."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from relbranch.gates.parsers.reading import Reading
from relbranch.gates.parsers.scanning import Watches, read_log
from relbranch.gates.records import Attempt
from relbranch.progress import Advance

Jobs = Mapping[str, Sequence[Attempt]]

UNRECOGNISED = "no output of pytest, googletest, ctest, doctest or Bazel, and no JUnit report, was found"


def saved_logs(paths: Sequence[Path], watches: Watches | None = None, advance: Advance | None = None) -> Jobs:
    """Logs on disk, as repeats of one job."""
    attempts = [Attempt(read_log(path, watches, advance), log=str(path)) for path in paths]
    for attempt in attempts:
        if not attempt.reading.has_runner and not attempt.reading.gaps:
            attempt.unread = f"{attempt.log} is not recognised: {UNRECOGNISED}"
        elif len(attempts) > 1:
            attempt.reading.gaps = [f"{attempt.log}: {gap}" for gap in attempt.reading.gaps]
    return {"": attempts} if attempts else {}


def flaws_of(jobs: Jobs) -> list[str]:
    """Why the results of these jobs are not whole."""
    attempts = (attempt for each in jobs.values() for attempt in decisive(each))
    return [flaw for attempt in attempts for flaw in (attempt.unread, *attempt.reading.gaps) if flaw]


def decisive(attempts: Sequence[Attempt]) -> Sequence[Attempt]:
    """A new attempt makes up for a cancelled or cut one, though never for a failure. Saved logs all count."""
    return attempts if attempts[-1].ending is None else attempts[-1:]


def readings_of(attempts: Sequence[Attempt]) -> list[Reading]:
    return [attempt.reading for attempt in attempts]


def has_tests(attempts: Sequence[Attempt]) -> bool:
    return any(attempt.reading.has_runner for attempt in attempts)
