"""Text that stays text on GitHub: it closes no issue, notifies nobody and links nowhere by accident."""

import itertools
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from relbranch.wording import printable

# What GitHub turns into a link or a notification, which no backslash prevents.
_REFERENCE = re.compile(
    r"(?:[\w.-]+/[\w.-]+)?#\d+|\bGH-\d+|(?<![\w.])@[\w/-]+|\bhttps?://\S+|\bwww\.\S+", re.IGNORECASE
)
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=^\d)[.)]")


def code(text: object) -> str:
    """A code span, on one line. Inside one, GitHub interprets nothing."""
    line = " ".join(printable(str(text)).split())
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    padding = " " if "`" in line or not line else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def prose(text: str) -> str:
    """Running text on one line, with markup escaped and references put in code spans."""
    line = " ".join(printable(text).split())
    pieces, position = [], 0
    for reference in re.finditer(f"(?:{_REFERENCE.pattern})+", line, re.IGNORECASE):
        pieces += [_MARKUP.sub(r"\\\g<0>", line[position : reference.start()]), code(reference[0])]
        position = reference.end()
    return "".join([*pieces, _MARKUP.sub(r"\\\g<0>", line[position:])])


def sentence(text: str | None) -> str:
    """Our own messages mark commands with backticks. Whatever stands between a pair is safe as a code span."""
    pieces = re.split(r"`([^`]+)`(?=[\s.,;:)]|$)", text or "")
    written = " ".join(
        filter(
            None,
            (
                code(piece) if odd else prose(piece)
                for odd, piece in zip(itertools.cycle((False, True)), pieces)
            ),
        )
    )
    return written if written.endswith((".", "!", "?")) else f"{written}."


def link(label: str, url: str | None) -> str:
    """`label` is Markdown already."""
    return f"[{label}]({quote(url, safe=':/#?=&%')})" if url else label


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already. A pipe ends a cell even inside a code span, unless it is escaped."""

    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |"

    return "\n".join([line(headings), line("---" for _ in headings), *map(line, rows)])
