"""A conflicted text as runs of agreed lines and regions in conflict."""

from __future__ import annotations

import re
from dataclasses import dataclass

from relbranch.git.diffs import split_lines
from relbranch.git.merging import LONG_MARKER, Merger

MARKER = re.compile(rb"(?:<{7}|\|{7}|>{7})(?: |\r?$)|={7}\r?$")

_LONG_MARKERS = {
    sign * LONG_MARKER: side for sign, side in ((b"<", "ours"), (b"|", "base"), (b"=", "theirs"))
}
_REGION = re.compile(
    rb"^<{7} branch, conflict (\d+)\r?\n.*?^>{7} pick, conflict \1\r?\n", re.DOTALL | re.MULTILINE
)


@dataclass
class Region:
    ours: bytes = b""
    base: bytes = b""
    theirs: bytes = b""
    ending: bytes = b"\n"


def conflict_hunks(
    merger: Merger, base: bytes, ours: bytes, theirs: bytes, *, with_base: bool
) -> list[bytes | Region]:
    parts: list[bytes | Region] = []
    region, side = None, ""
    for line in split_lines(merger.marked_text(base, ours, theirs, with_base=with_base)):
        if line[:LONG_MARKER] in _LONG_MARKERS:
            side = _LONG_MARKERS[line[:LONG_MARKER]]
            if side == "ours":
                parts.append(region := Region(ending=b"\r\n" if line.endswith(b"\r\n") else b"\n"))
        elif line.startswith(b">" * LONG_MARKER):
            region = None
        elif region:
            setattr(region, side, getattr(region, side) + line)
        else:
            parts.append(line)
    if parts and isinstance(last := parts[-1], Region):
        # Git ends each side with a newline so that a marker can follow, even where the file had none.
        for side, text in (("ours", ours), ("base", base), ("theirs", theirs)):
            if not text.endswith(b"\n"):
                setattr(last, side, getattr(last, side).removesuffix(last.ending))
    return parts


def terminated(text: bytes, ending: bytes) -> bytes:
    return text + ending if text and not text.endswith(b"\n") else text


def with_markers(parts: list[bytes | Region]) -> bytes:
    """The text that a person edits. Its labels hold no ids, and the numbers tell equal regions apart."""
    text, number = [], 0
    for part in parts:
        if isinstance(part, bytes):
            text.append(part)
            continue
        number += 1
        pieces = (
            b"<<<<<<< branch, conflict %d" % number,
            part.ours,
            b"||||||| before the pick",
            part.base,
            b"=======",
            part.theirs,
            b">>>>>>> pick, conflict %d" % number,
        )
        text += (terminated(piece, part.ending) for piece in pieces)
    return b"".join(text)


def marked_spans(text: bytes) -> list[tuple[int, int]]:
    """The line ranges of the regions that `with_markers` wrote."""
    return [
        (text.count(b"\n", 0, each.start()), text.count(b"\n", 0, each.end()))
        for each in _REGION.finditer(text)
    ]


def marked_regions(text: bytes) -> bytes:
    return b"".join(region[0] for region in _REGION.finditer(text))
