"""Small pieces of English that messages share."""

import re
from collections import Counter
from collections.abc import Iterable

# Control characters and direction overrides, with which a commit message could repaint the screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def short(oid: str) -> str:
    return oid[:10]


def short_ids(text: str) -> str:
    return re.sub(r"\b[0-9a-f]{11,}\b", lambda oid: short(oid[0]), text)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def tally(words: Iterable[str], order: Iterable[str]) -> str:
    """Gives counts such as `3 picked, 1 present`."""
    counts = Counter(words)
    return ", ".join(f"{counts[word]} {word}" for word in order if word in counts)


def listed(items: Iterable[str], most: int = 5) -> str:
    """Gives `a, b and c`, or `a, b and 7 more`."""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)
