"""Reads a patch as Bazel does, oddities included.

Bazel collects lines until one that it does not know, and takes them for one file's change. So a second file's
header with nothing before it joins the first's hunk. Before Bazel 9.3, a marker for a missing newline
cuts a hunk short.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from relbranch.pins.model import Rejected

_HUNK_HEADER = re.compile(r"@@\s+-(\d{1,9})(?:,(\d{1,9}))?\s+\+(\d{1,9})(?:,(\d{1,9}))?\s+@@", re.ASCII)
_GIT_LINE = re.compile(
    r"(old mode|new mode|deleted file mode|new file mode|copy from|copy to|rename from|rename to"
    r"|rename old|rename new|similarity index|dissimilarity index|index) (.*)",
    re.DOTALL,
)
_LONGEST_PATH = 4096
_BLANKS = "".join(map(chr, range(33)))


def lines_of(data: bytes) -> list[str]:
    """A line ends at LF, CR or both, and a byte that is not UTF-8 is lost."""
    lines = data.decode("utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


@dataclass
class UnifiedHunk:
    header: str
    old_start: int
    new_start: int
    lines: list[str] = field(default_factory=list)

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]

    @property
    def marks(self) -> str:
        return "".join(line[0] for line in self.lines)


@dataclass
class Section:
    """The change to one file. A name is None for /dev/null."""

    old_name: str | None = None
    new_name: str | None = None
    hunks: list[UnifiedHunk] = field(default_factory=list)
    git_lines: dict[str, str] = field(default_factory=dict)
    headers: list[str] = field(default_factory=list)
    """`---`, `+++` and `@@`, as they came."""
    flaw: Rejected | None = None
    """Why Bazel cannot read it."""
    oversight: str | None = None
    """What Bazel passes over."""
    start: int = 0
    body: int = 0
    end: int = 0
    """The patch's lines `start:end` are this change, and its hunks begin at `body`."""

    @property
    def name(self) -> str | None:
        return self.new_name or self.old_name

    @property
    def is_rename(self) -> bool:
        return "rename from" in self.git_lines and "rename to" in self.git_lines

    @property
    def takes_effect(self) -> bool:
        return bool(self.headers or self.is_rename or self.git_lines.keys() & {"new mode", "new file mode"})


def is_empty(patch: bytes) -> bool:
    """Tells a placeholder from a patch gone wrong: it holds only comments, or a note that it may be empty."""
    lines = [line for line in lines_of(patch) if line.strip() and not line.startswith("#")]
    has_diff = any(line.startswith(("+", "-", "@@", "diff ", "<", ">", "*")) for line in lines)
    return not lines or (not has_diff and re.search(rb"(?i)\bempty\b", patch) is not None)


def read_sections(patch: bytes, strip: int, *, reads_markers: bool) -> list[Section]:
    return list(_Parser(lines_of(patch), strip, reads_markers, parts_files=False).sections())


def intended_sections(patch: bytes, strip: int) -> list[Section]:
    """Reads the patch as its author meant it, but for the last newline of a file."""
    return list(_Parser(lines_of(patch), strip, True, parts_files=True).sections())


class _Parser:
    def __init__(self, lines: list[str], strip: int, reads_markers: bool, *, parts_files: bool) -> None:
        self._lines, self._strip = lines, strip
        self._reads_markers, self._parts_files = reads_markers, parts_files
        self._section = Section()
        self._is_git = False
        self._awaited: tuple[int, int] | None = None
        """The old and new lines that the open hunk still lacks."""

    def sections(self) -> Iterator[Section]:
        for number, line in enumerate([*self._lines, "$"]):
            is_next_file = (
                self._parts_files and self._section.hunks and not self._awaited and line[:4] == "--- "
            )
            if is_next_file or not self._take(number, line):
                section = self._finished(number, line)
                if section.takes_effect or section.git_lines or section.oversight:
                    yield section
                self._begin(number, line)
                if is_next_file:
                    self._take_file_header(line)

    def _take(self, number: int, line: str) -> bool:
        section = self._section
        if header := _HUNK_HEADER.match(line):
            old_start, old_size, new_start, new_size = (int(each or 1) for each in header.groups())
            section.body = section.body if section.hunks else number
            section.hunks.append(UnifiedHunk(header[0], old_start, new_start))
            section.headers.append("@@")
            self._awaited = old_size, new_size
        elif line.startswith("\\"):
            return self._reads_markers and bool(section.hunks)
        elif self._awaited:
            if line[:1] not in " +-":
                return False
            self._take_hunk_line(line or " ", *self._awaited)
        elif line.startswith(("--- ", "+++ ")):
            self._take_file_header(line)
        elif self._is_git and (git_line := _GIT_LINE.match(line)):
            self._take_git_line(*git_line.groups())
        else:
            return False
        return True

    def _take_git_line(self, key: str, value: str) -> None:
        section = self._section
        section.git_lines[key] = value
        if key == "rename from" and not section.old_name:
            section.old_name = self._inside(value.strip(_BLANKS))
        elif key == "rename to" and not section.new_name:
            section.new_name = self._inside(value.strip(_BLANKS))
        elif key in ("new mode", "new file mode") and not re.match("...[0-7]", value):
            self._refuse(f"Bazel cannot read the line `{key} {value}`")

    def _take_hunk_line(self, line: str, old: int, new: int) -> None:
        old, new = old - (line[0] != "+"), new - (line[0] != "-")
        self._section.hunks[-1].lines.append(line)
        if min(old, new) < 0:
            self._refuse("the hunk does not have the number of lines that its header says")
        self._awaited = (old, new) if old > 0 or new > 0 else None

    def _take_file_header(self, line: str) -> None:
        section = self._section
        if section.hunks:
            section.hunks[-1].lines.append(line)
            section.oversight = "Bazel needs a `diff` line, or any other, between two files"
        section.headers.append(line[:3])
        given = line[4:].partition("\t")[0].strip(_BLANKS)
        name = None if given == "/dev/null" else self._inside(self._stripped(given))
        if not name and given != "/dev/null":
            self._refuse(f"no file name is left of `{given}` with -p{self._strip}")
        if line.startswith("-"):
            section.old_name = name
        else:
            section.new_name = name

    def _finished(self, number: int, line: str) -> Section:
        section = self._section
        section.body, section.end = section.body if section.hunks else number, number
        if section.headers and section.headers[:2] != ["---", "+++"]:
            self._refuse("Bazel finds no `---` and `+++` lines for it: look at the line before it")
        elif section.headers and not section.hunks:
            self._refuse("Bazel finds `---` and `+++` lines with no hunk after them")
        elif section.headers[2:3] not in ([], ["@@"]):
            self._refuse("Bazel finds a second `---` or `+++` line before the first hunk")
        elif self._awaited and any(self._awaited):
            is_marker = line.startswith("\\")
            self._refuse(
                "Bazel before 9.3 cannot read a `\\ No newline at end of file` line inside a hunk"
                if is_marker
                else "the hunk has fewer lines than its header says"
            )
        if self._is_git and line.startswith(("GIT binary patch", "Binary files ")):
            section.oversight = "Bazel ignores binary changes"
        elif section.hunks and self._changes_follow(number):
            section.oversight = f"Bazel ignores the lines beyond the count in `{section.hunks[-1].header}`"
        section.hunks = sorted(
            (hunk for hunk in section.hunks if hunk.lines), key=lambda hunk: hunk.old_start
        )
        return section

    def _changes_follow(self, number: int) -> bool:
        while number < len(self._lines) and self._lines[number].startswith(" "):
            number += 1
        line = self._lines[number] if number < len(self._lines) else ""
        # Two dashes begin a mail's signature, and three the header of a file.
        return (
            line.startswith(("+", "-")) and line.strip() not in ("--", "---") and not line.startswith("--- ")
        )

    def _begin(self, number: int, line: str) -> None:
        start = number if line.lstrip("\ufeff").startswith(("diff ", "--- ")) else number + 1
        if line.startswith("====") and self._lines[number - 1].startswith("Index: "):
            start = number - 1
        self._section, self._awaited = Section(start=start), None
        self._is_git = line.startswith("diff --git ")
        if self._is_git and len(words := line.split(" ")) >= 4:
            self._section.old_name = self._inside(self._stripped(words[2]))
            self._section.new_name = self._inside(self._stripped(words[3]))

    def _stripped(self, name: str) -> str:
        return "/".join(name.split("/")[self._strip :])

    def _inside(self, name: str) -> str | None:
        path = posixpath.normpath(name)
        if len(path) > _LONGEST_PATH:
            self._refuse(f"a file's name is longer than {_LONGEST_PATH} characters")
            return None
        if path.split("/")[0] in ("", ".."):
            self._refuse(f"{name} lies outside the repository")
            return None
        return path if name else None

    def _refuse(self, reason: str) -> None:
        section = self._section
        hunk = section.hunks[-1].header if section.hunks else None
        section.flaw = section.flaw or Rejected(reason, section.name, hunk)
