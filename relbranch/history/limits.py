"""The most that relbranch takes on. Beyond it a run would not end in useful time, so it is refused at once."""

from relbranch.errors import UsageError

MOST_COMMITS = 200_000
"""In a range."""
MOST_LINES = 2_000_000
"""In a version of a file that is compared line by line."""


def refuse_long_range(commits: int, hint: str = "give a shorter range") -> None:
    if commits > MOST_COMMITS:
        raise UsageError(f"the range holds {commits:,} commits, and the limit is {MOST_COMMITS:,}", hint)


def refuse_long_file(oid: str, data: bytes) -> None:
    if len(data) > MOST_LINES and (lines := data.count(b"\n")) > MOST_LINES:
        raise UsageError(
            f"the file with the id {oid} has {lines:,} lines, and the limit is {MOST_LINES:,}",
            f"`git log --find-object={oid} --name-only` names it; pick what changes it with git itself",
        )
