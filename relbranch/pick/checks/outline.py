"""A file's statements and blocks, read from its indentation, so that one rule serves every language."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator

_COMMENT = re.compile(rb"\s*(?://|/\*|#(?!\s*(?:include|define|import)\b))|\s+\*(?:\s|/|$)")
_TRAILING_COMMENT = re.compile(rb"\s(?://|/\*|#\s).*")
# These belong to the line that follows them, or only open, close or leave a block.
_NO_STATEMENT = re.compile(
    rb"@|template\b|(?:\}\s*)?(?:else|finally|try|do|namespace|public|private|protected|default)\b"
    rb"|(?:return|break|continue|pass|goto|then|fi|done|esac|end|endif)\b|static [\w *]+$"
)
_CONDITION = re.compile(rb"(?:\}\s*)?(?:if|elif|for|while|switch|case|with|except|catch)\b")
_EXIT = re.compile(rb"\s*(?:return|goto|raise|throw|break|continue|exit)\b")
_WRAPPED = re.compile(rb"[(,=]\r?\n(?:[^\n;{}#/]*\n){0,6}[^\n;{}#/]*;")
_LETTER = re.compile(rb"[A-Za-z\x80-\xff]")
_TWO_WORDS = re.compile(rb"\w\W+\w")
_LABEL = re.compile(rb" ?\w+:\s*$|#")
_SECTION = re.compile(rb"\[[\w\[].*\]\s*$")


def statement(line: bytes) -> bytes:
    """Gives a line without its spaces and its comment, or nothing if it says nothing by itself."""
    if _COMMENT.match(line):
        return b""
    text = _TRAILING_COMMENT.sub(b"", line.strip())
    return b"" if _NO_STATEMENT.match(text) or not _LETTER.search(text) else b"".join(text.split())


def statements(lines: Iterable[bytes]) -> set[bytes]:
    return set(map(statement, lines)) - {b""}


def unwrapped(text: bytes) -> list[bytes]:
    """Gives the lines, with each wrapped statement that ends in a semicolon on its first, and the others empty."""

    def joined(rest: re.Match[bytes]) -> bytes:
        return b" ".join(rest[0].split()) + b"\n" * rest[0].count(b"\n")

    return (_WRAPPED.sub(joined, text) if b";" in text else text).split(b"\n")


class Outline:
    """Lines are counted from 0."""

    def __init__(self, text: bytes) -> None:
        self.lines = text.split(b"\n")

    def parent(self, number: int) -> int | None:
        """Gives the line that opens the block, or None at the top level."""
        return self._parents.get(number)

    def ancestors(self, number: int) -> Iterator[int]:
        while (parent := self.parent(number)) is not None:
            yield (number := parent)

    def is_followed_by_exit(self, number: int) -> bool:
        """Tells whether a later statement of its block returns, or jumps elsewhere."""
        return self._last_exits.get(self.parent(number), -1) > number

    def key(self, number: int) -> bytes:
        """Gives what tells a statement from others. A definition's first line does, but `if (error) {` does not."""
        line, children = self.lines[number].strip(), self._children.get(number)
        is_definition = (
            line.endswith((b":", b"{", b")")) and _TWO_WORDS.search(line) and not _CONDITION.match(line)
        )
        if not children or is_definition or _SECTION.match(line):
            return statement(line)
        first = next((each for each in children if self.lines[each].strip() != b"{"), None)
        first = self._children.get(children[0], children)[0] if first is None else first
        return b"%s\n%s" % (statement(line), b"".join(self.lines[first].split()))

    @functools.cached_property
    def _last_exits(self) -> dict[int | None, int]:
        return {parent: number for number, parent in self._parents.items() if _EXIT.match(self.lines[number])}

    @functools.cached_property
    def _children(self) -> dict[int | None, list[int]]:
        children: dict[int | None, list[int]] = {}
        for number, parent in self._parents.items():
            children.setdefault(parent, []).append(number)
        return children

    @functools.cached_property
    def _parents(self) -> dict[int, int | None]:
        parents: dict[int, int | None] = {}
        blocks: list[tuple[int, int]] = []
        in_braces = False
        for number, line in enumerate(self.lines):
            if not line.strip() or _COMMENT.match(line):
                continue
            # C puts labels and directives in the margin, whatever block they are in.
            if in_braces and _LABEL.match(line):
                parents[number] = blocks[0][1]
                continue
            text = line.expandtabs()
            indent = -1 if _SECTION.match(line) else len(text) - len(text.lstrip())
            while blocks and blocks[-1][0] >= indent:
                blocks.pop()
            parents[number] = blocks[-1][1] if blocks else None
            blocks.append((indent, number))
            in_braces = line.rstrip().endswith(b"{") if len(blocks) == 1 else in_braces
        return parents
