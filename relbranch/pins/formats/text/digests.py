"""Finds the digest that stands beside a commit in a text file of any language."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator, Sequence

from relbranch.pins.formats.text.patterns import Word

URL = re.compile(r"""https?://(?:\{\{[^{}\n]{0,80}\}\}|\$\([^()\n]{0,80}\)|[^\s"'`<>;,()])+""", re.ASCII)
HEXADECIMAL = re.compile(r"(?<![0-9A-Za-z])[0-9a-fA-F]{7,128}(?![0-9A-Za-z])")

_INTEGRITY = re.compile(r"sha256-[A-Za-z0-9+/]{43}=|sha(?:384|512)-[A-Za-z0-9+/]{64,86}=?=?")
_DIGEST_LENGTHS = (32, 64, 96, 128)
_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
# These words say what kind of value a name holds. The rest of the name says whose value it is.
_COMMON_WORDS = re.compile(
    r"set|export|arg|env|readonly|local|const|let|var|global|define|git|commit|rev|revision|ref|tag|id|hash"
    r"|sha\d*(?:sums?)?|md5|sum|checksum|digest|integrity|ur[li]|expected|version|archive|tarball|source|src|"
)
_FARTHEST_LINES = 12
_LONGEST_NAME = 200


def is_sha256(digest: str) -> bool:
    return len(digest) == 64 or digest.startswith("sha256-")


def digests_beside(text: str, anchors: Sequence[Word]) -> tuple[list[Word], bool]:
    """Gives the digests that belong to the anchors, and whether that is certain.

    The anchors are the pin's ids and the URLs of its archive.
    """
    layout = _Layout(text, anchors)
    digests = [each for each in layout.digests if not layout.is_named_for_another(each)]
    on_line = [each for each in digests if layout.line_of(each) in layout.anchor_lines]
    if on_line and not layout.other_sources & layout.anchor_lines:
        return on_line, True
    block = {number for line in layout.anchor_lines for number in layout.block_around(line)}
    in_block = [each for each in digests if layout.line_of(each) in block]
    if in_block and not layout.other_sources & block:
        return in_block, True
    named = [each for each in in_block or digests if layout.owner_of(each) in layout.owners]
    if named and not layout.owners & layout.other_owners:
        return named, True
    if in_block:
        return in_block, False
    return ([], True) if layout.other_sources else (digests, True)


class _Layout:
    def __init__(self, text: str, anchors: Sequence[Word]) -> None:
        self._text, self._lines = text, text.split("\n")
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self.anchor_lines = set(map(self.line_of, anchors))
        self.owners = set(map(self.owner_of, anchors)) - {""}
        values = {anchor.value.lower() for anchor in anchors}
        words = [
            Word(each.start(), each[0])
            for each in HEXADECIMAL.finditer(text)
            if each[0].lower() not in values
        ]
        urls = [Word(each.start(), each[0]) for each in URL.finditer(text)]
        url_lines = set(map(self.line_of, urls)) & self.anchor_lines
        self.digests = [word for word in words if self._is_digest(word, url_lines)]
        ids = {word for word in words if len(word.value) == 40} - set(self.digests)
        self.digests += [Word(each.start(), each[0]) for each in _INTEGRITY.finditer(text)]
        others = [*ids, *(url for url in urls if self._is_other_download(url, values))]
        self.other_sources = set(map(self.line_of, others))
        """The lines on which something else is pinned or downloaded."""
        self.other_owners = set(map(self.owner_of, others))
        plain = set(range(len(self._lines))) - self.anchor_lines - set(map(self.line_of, self.digests))
        self._defined = {_owner(self._lines[number].partition("=")[0][:_LONGEST_NAME]) for number in plain}

    def line_of(self, word: Word) -> int:
        return bisect.bisect(self._starts, word.start) - 1

    def owner_of(self, word: Word) -> str:
        """Gives `llvm` for the value of LLVM_COMMIT or of LLVM_SHA256."""
        return _owner(self._lead(word))

    def is_named_for_another(self, digest: Word) -> bool:
        """Tells ZLIB_SHA256 by a line such as ZLIB_VERSION."""
        owner = self.owner_of(digest)
        return bool(owner and self.owners) and owner not in self.owners and owner in self._defined

    def block_around(self, line: int) -> Iterator[int]:
        """Gives the lines of the same paragraph, call or item of a list."""
        lines, depth = self._lines, _indent(self._lines[line])
        for number in range(line, max(line - _FARTHEST_LINES, -1), -1):
            if number < line and (not lines[number].strip() or _opened(lines[number]) < 0):
                break
            yield number
            if _opened(lines[number]) > 0 or _is_item(lines[number], depth) or _indent(lines[number]) < depth:
                break
        for number in range(line + 1, min(line + _FARTHEST_LINES, len(lines))):
            if _opened(lines[number - 1]) < 0 or not lines[number].strip() or _opened(lines[number]) > 0:
                break
            if _is_item(lines[number], depth) or _indent(lines[number]) < depth:
                break
            yield number

    def _lead(self, word: Word) -> str:
        return self._text[max(self._starts[self.line_of(word)], word.start - _LONGEST_NAME) : word.start]

    def _is_digest(self, word: Word, url_lines: set[int]) -> bool:
        lead = self._lead(word)
        if len(word.value) == 40:
            is_after_url = self.line_of(word) in url_lines and not lead.endswith(("/", "-"))
            return is_after_url or re.search(r"(?i)(?<!\w)sha1\W{0,5}$", lead) is not None
        # A container image's digest is no archive's.
        return len(word.value) in _DIGEST_LENGTHS and not lead.endswith("@sha256:")

    def _is_other_download(self, url: Word, values: set[str]) -> bool:
        """A URL in a comment downloads nothing, and one that has the pin's id in it is a mirror."""
        is_ours = url.value.lower() in values or any(
            value[:7] in url.value for value in values if "/" not in value
        )
        return not is_ours and not self._lead(url).lstrip().startswith(("#", "//"))


def _owner(lead: str) -> str:
    for name in _NAME.findall(lead.partition("http")[0].lower()):
        if words := [word for word in re.split("[_-]", name) if not _COMMON_WORDS.fullmatch(word)]:
            return " ".join(words)
    return ""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t-"))


def _is_item(line: str, depth: int) -> bool:
    """Tells whether the line begins an item of a YAML list, no deeper than the pin, or a table of TOML."""
    return line.startswith("[") or (line.lstrip().startswith("- ") and _indent(line) <= depth)


def _opened(line: str) -> int:
    return sum(map(line.count, "({")) - sum(map(line.count, ")}"))
