"""The files and hunks of a unified diff. Git applies it; this reads what git would guess at or pass over."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, field

from relbranch.git.process import decode

_HUNK_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@ ?(.*)")
_NAME_END = re.compile(rb"\t|(?<! ) +\d{4}-\d\d-\d\d \d\d:|\r?\n")
_FUNCTION_START = re.compile(rb"[A-Za-z_$]")
_CONTEXT_LINES = 3


@dataclass(frozen=True)
class PatchHunk:
    start: int
    """The number of its first old line."""
    heading: bytes
    """The function that `diff -p` says it is in."""
    lines: list[bytes]
    offset: int
    """How many lines of the diff come before its own."""
    counts: tuple[int, int]
    """How many old and new lines its `@@` line says it has."""

    @property
    def old_lines(self) -> list[bytes]:
        return [
            (line[1:] if line[:1] in b" -" else line).removesuffix(b"\n")
            for line in self.lines
            if line[:1] not in b"+\\"
        ]

    @property
    def has_context(self) -> bool:
        return any(line[:1] not in b"+-\\" for line in self.lines)

    def places_in(self, lines: list[bytes]) -> list[int]:
        """Gives the line numbers at which a file has the hunk's old lines, nearest first, as git tries them."""
        old = self.old_lines
        found = [
            index + 1
            for index, line in enumerate(lines)
            if old and line == old[0] and lines[index : index + len(old)] == old
        ]
        return sorted(found, key=lambda number: (abs(number - self.start), number < self.start))

    def is_under_its_heading(self, lines: list[bytes], number: int) -> bool:
        above = next(filter(_FUNCTION_START.match, reversed(lines[: number - 1])), b"")
        return bool(self.heading) and above.startswith(self.heading)


@dataclass(frozen=True)
class PatchedFile:
    names: tuple[str, ...]
    """Those of its `---` and `+++` lines as they are written, without /dev/null."""
    hunks: list[PatchHunk] = field(default_factory=list)

    @property
    def is_new(self) -> bool:
        return not any(hunk.old_lines for hunk in self.hunks)

    def paths(self, strip: int) -> list[str]:
        return [name.split("/", strip)[-1] for name in self.names]


def file_diffs(diff: bytes) -> list[PatchedFile]:
    lines = io.BytesIO(diff).readlines()
    files: list[PatchedFile] = []
    index = 0
    while index < len(lines):
        line, index = lines[index], index + 1
        if line.startswith(b"--- ") and index < len(lines) and lines[index].startswith(b"+++ "):
            names = (decode(_NAME_END.split(each[4:])[0]).strip('" ') for each in (line, lines[index]))
            files.append(PatchedFile(tuple(name for name in names if name != "/dev/null")))
        elif files and (header := _HUNK_HEADER.match(line)):
            counts = int(header[2] or 1), int(header[3] or 1)
            end = _end_of_hunk(lines, index, *counts)
            files[-1].hunks.append(
                PatchHunk(int(header[1]), header[4].strip(), lines[index:end], index, counts)
            )
            index = end
    return files


def _end_of_hunk(lines: list[bytes], index: int, old: int, new: int) -> int:
    while index < len(lines) and (old > 0 or new > 0 or lines[index].startswith(b"\\")):
        old -= lines[index][:1] not in b"+\\"
        new -= lines[index][:1] not in b"-\\"
        index += 1
    return index


def with_its_end(diff: bytes) -> bytes:
    """Puts back what an editor trimmed: the last line's end, and the last hunk's blank lines of context."""
    diff += b"" if diff.endswith(b"\n") else b"\n"
    if not (hunks := [hunk for file in file_diffs(diff) for hunk in file.hunks]):
        return diff
    last = hunks[-1]
    old = last.counts[0] - len(last.old_lines)
    new = last.counts[1] - sum(line[:1] not in b"-\\" for line in last.lines)
    return diff + b" \n" * old if old == new <= _CONTEXT_LINES else diff


def with_crlf(diff: bytes, hunks: list[PatchHunk]) -> bytes:
    """Ends the lines of those hunks with CRLF."""
    lines = io.BytesIO(diff).readlines()
    for hunk in hunks:
        for index, line in enumerate(hunk.lines):
            is_unended = b"".join(hunk.lines[index + 1 : index + 2]).startswith(b"\\")
            if not (is_unended or line.startswith(b"\\") or line.endswith(b"\r\n")):
                lines[hunk.offset + index] = (line.removesuffix(b"\n") or b" ") + b"\r\n"
    return b"".join(lines)


def unplaced_hunk(file: PatchedFile, content: bytes) -> PatchHunk | None:
    """Gives a hunk that fits several places in the file, where nothing says that the one git takes is meant."""
    lines = content.split(b"\n")
    places = [(hunk, hunk.places_in(lines)) for hunk in file.hunks]
    shifts = {found[0] - hunk.start for hunk, found in places if len(found) == 1} or {0}
    for hunk, found in places:
        if len(found) > 1:
            headed = [number for number in found if hunk.is_under_its_heading(lines, number)]
            is_meant = found[0] in (headed or found) and (len(headed) == 1 or found[0] - hunk.start in shifts)
            if not is_meant:
                return hunk
    return None
