"""Text that stays text on a forge: it closes no issue, notifies nobody and links nowhere by accident."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from relbranch.wording import printable

# What a forge turns into a link or a notification, which no backslash prevents.
# A repository's name is tried only from the start of a word, or a long word would take quadratic time.
_REFERENCES = re.compile(
    r"((?:(?<![\w./-])[\w.-]+(?:/[\w.-]+)+[#!]\d+|[#!]\d+|\bGH-\d+|"
    r"(?<![\w.])@[\w/-]+|\bhttps?://\S+|\bwww\.\S+)+)",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_CODE_SPAN = re.compile(r"(?<!`)(``?)([^`]+)\1(?![\w`])")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](?: |$))")


def code(text: object) -> str:
    """Gives a code span, on one line. Inside one, a forge interprets nothing."""
    line = " ".join(printable(str(text)).split())
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    padding = " " if "`" in line or not line else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def prose(text: str) -> str:
    """Gives running text on one line, with markup escaped and references put in code spans."""
    pieces = _REFERENCES.split(" ".join(printable(text).split()))
    line = "".join(code(each) if n % 2 else _MARKUP.sub(r"\\\g<0>", each) for n, each in enumerate(pieces))
    return _LIST_NUMBER.sub(r"\g<0>\\", line)


def sentence(text: str | None) -> str:
    """Gives a message as prose that ends with a full stop. What stands between backticks becomes a code span."""
    line, pieces = "", _CODE_SPAN.split(text or "")
    del pieces[1::3]  # The fences.
    for n, piece in enumerate(pieces):
        written = code(piece) if n % 2 else prose(piece)
        if not n % 2:
            written = " " * piece[:1].isspace() + written + " " * (bool(written) and piece[-1].isspace())
        # Backticks that touched would make a longer fence.
        line += f" {written}" if line.endswith("`") and written.startswith("`") else written
    line = line.strip()
    return line if line.endswith((".", "!", "?")) else _LIST_NUMBER.sub(r"\g<0>\\", f"{line}.")


def link(label: str, url: str | None) -> str:
    """Gives a link, or the label alone if there is no URL. `label` is Markdown already."""
    return f"[{label}]({quote(url, safe=':/#?=&%')})" if url else label


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Takes cells that are Markdown already. A pipe ends a cell even inside a code span, unless it is escaped."""

    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |"

    return "\n".join([line(headings), line("---" for _ in headings), *map(line, rows)])
