"""Tells from indentation and brackets which lines make sense without their neighbours."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from relbranch.conflicts.likeness import NAME, bare
from relbranch.git.store.diffs import split_lines

# Such a line goes on with what is above it.
_GOES_ON = re.compile(rb"\s*(?:[)\]}{.?:|&+]|(?:else|elif|except|finally|catch)\b|#\s*(?:el|endif))")
_SECTION = re.compile(rb"\[[\w\[].*\]\s*$")
_COMMENT = re.compile(rb"(?m)(?:^|\s)(?://.*|#(?=\s).*|/\*(?s:.*?)\*/)")
# Such a line is about what follows it.
_LEADS_IN = re.compile(rb"\s*(?:@|//|/\*|\*[ /]|#(?:\s|$))")


def _depth(line: bytes) -> int:
    text = line.expandtabs()
    return len(text) - len(text.lstrip())


def unclosed(text: bytes) -> list[int]:
    return [text.count(opening) - text.count(closing) for opening, closing in (b"()", b"[]", b"{}")]


def whole_block(lines: Sequence[bytes], start: int, end: int) -> tuple[int, int] | None:
    """Gives where new lines stand as a block that is inside none of the others, and that none of them needs."""
    return next((span for span in _slides(lines, start, end) if _stands_alone(lines, *span)), None)


def _slides(lines: Sequence[bytes], start: int, end: int) -> Iterator[tuple[int, int]]:
    """A diff may start a new block with the end of the last one, if both end alike."""
    while start and bare(lines[start - 1]) == bare(lines[end - 1]):
        start, end = start - 1, end - 1
    yield start, end
    while end < len(lines) and bare(lines[start]) == bare(lines[end]):
        start, end = start + 1, end + 1
        yield start, end


def _stands_alone(lines: Sequence[bytes], start: int, end: int) -> bool:
    above, block, below = (
        [line for line in part if line.strip()] for part in (lines[:start], lines[start:end], lines[end:])
    )
    if not any(map(NAME.search, block)) or any(unclosed(b"".join(block))):
        return False
    level = _depth(block[0])
    return not (
        any(_depth(line) < level for line in (*above, *block) if not line.startswith(b"#"))
        or (any(map(_SECTION.match, above)) and not _SECTION.match(block[0]))
        or _GOES_ON.match(block[0])
        or _LEADS_IN.match(block[-1])
        or any(line.rstrip().endswith(b"\\") for line in (*above[-1:], block[-1]))
        or (above and above[-1].lstrip().startswith(b"@"))
        or (below and _depth(below[0]) > level)
    )


def leaves_block(first: bytes, second: bytes) -> bool:
    """Tells whether the second text, put after the first, would be in another block or under its last comment."""
    lines, (head, *_) = ([line for line in split_lines(each) if line.strip()] for each in (first, second))
    if _LEADS_IN.match(lines[-1]) and not _LEADS_IN.match(second.rstrip().rpartition(b"\n")[2]):
        return True
    if _GOES_ON.match(head) or without_comments(lines[-1]).rstrip().endswith((b":", b"{", b"(", b"[")):
        return True
    return any(_depth(line) < _depth(head) for line in lines if not line.startswith(b"#"))


def without_comments(text: bytes) -> bytes:
    return _COMMENT.sub(b"", text)
