"""Finds the digest that stands beside a commit in a text file of any language."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator, Sequence

from relbranch.pins.formats.text.digests import DIGEST, ENCODED_DIGEST
from relbranch.pins.formats.text.patterns import Word, words_in

URL = re.compile(r"""https?://(?:\{\{[^{}\n]{0,80}\}\}|\$\([^()\n]{0,80}\)|[^\s"'`<>;,()])+""", re.ASCII)
HEXADECIMAL = re.compile(r"(?<![0-9A-Za-z])[0-9a-fA-F]{7,128}(?![0-9A-Za-z])")

# A long value under such a key is a digest, though of no kind that is known here.
_OTHER_DIGEST = re.compile(
    r"""(?i)(?:hash|sum|digest|integrity)["']?[ \t]{0,20}[:=][ \t]{0,20}["']?([\w+/=.:-]{27,200})"""
)
_VARIABLE_USE = re.compile(r"[$@{(%+=][ \t]?([A-Za-z_]\w*)\b(?![ \t]?(?:=|: ))", re.ASCII)
_DOWNLOAD = re.compile(r"(?i)ur[li]|https?:|\.(?:tar|tgz|zip)\b")
_DIGEST_NAME = re.compile(r"(?i)[_-](?:sha\d*|hash|sum|checksum|digest|integrity)\W*$")
_DIGEST_LENGTHS = (32, 56, 64, 96, 128)
_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
# These words say what kind of value a name holds. The rest of the name says whose value it is.
_COMMON_WORDS = re.compile(
    r"set|export|arg|env|readonly|local|const|let|var|global|define|git|commit|rev|revision|ref|tag|id|hash"
    r"|sha\d*(?:sums?)?|(?:md5|b2)(?:sums?)?|blake2[bs]|narhash|sum|checksum|digest|integrity|ur[li]|expected|version|archive|tarball|source|src|"
)
_FARTHEST_LINES = 12
_LONGEST_NAME = 200
_FORMAT_ARGUMENTS = 20


def block_of(text: str, word: Word) -> Word:
    """Gives the lines of the paragraph, call or item of a list that holds the word."""
    lines, own = text.split("\n"), text.count("\n", 0, word.start)
    numbers = sorted(_block_around(lines, own))
    start = sum(len(line) + 1 for line in lines[: numbers[0]])
    return Word(start, "\n".join(lines[numbers[0] : numbers[-1] + 1]))


def is_in_comment(text: str, word: Word) -> bool:
    lead = text[max(word.start - _LONGEST_NAME, 0) : word.start].rpartition("\n")[2]
    return lead.lstrip(" \t\xef\xbb\xbf").startswith(("#", "//"))


def digests_beside(text: str, anchors: Sequence[Word], name: str) -> tuple[list[Word], bool]:
    """Gives the digests that may belong to the anchors, and whether that is certain.

    The anchors are the pin's ids and the URLs of its archive. `name` is that of the pinned repository.
    A digest is left out only if something shows whose it is, since a stale one would break the consumer's build.
    """
    layout = _Layout(text, anchors, _owner(name))
    ours, others = layout.anchor_lines, layout.other_sources
    digests = [each for each in layout.digests if not layout.is_named_for_another(each)]
    blocks = {line: set(_block_around(layout.lines, line)) for line in set(map(layout.line_of, digests))}
    around = {each: blocks[layout.line_of(each)] for each in digests}
    on_line = [each for each in digests if layout.line_of(each) in ours]
    if on_line and not others & ours:
        return on_line, not layout.has_several_records(layout.line_of(on_line[0]))
    in_block = [each for each in digests if around[each] & ours]
    if in_block and not any(around[each] & others for each in in_block):
        return in_block, not any(map(layout.has_another_name, in_block))
    named = [each for each in in_block or digests if layout.owner_of(each) in layout.owners]
    if named and not layout.owners & layout.other_owners:
        return named, True
    unclaimed = in_block or [each for each in digests if not around[each] & others]
    return unclaimed, not others and all(
        len(around[each]) == 1 and not layout.owner_of(each) for each in unclaimed
    )


class _Layout:
    def __init__(self, text: str, anchors: Sequence[Word], name: str) -> None:
        self._text, self.lines, self._name = text, text.split("\n"), name
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self.owners = set(map(self.owner_of, anchors)) - {""}
        self._variables = set(map(self._variable_of, anchors))
        self.anchor_lines = {*map(self.line_of, anchors), *self._downloads_by_variable()}
        values = {anchor.value.lower() for anchor in anchors}
        words = [word for word in words_in(text, HEXADECIMAL) if word.value.lower() not in values]
        urls = words_in(text, URL)
        url_lines = set(map(self.line_of, urls)) & self.anchor_lines
        self.digests = [word for word in words if self._is_digest(word, url_lines)]
        ids = {word for word in words if len(word.value) == 40} - set(self.digests)
        self.digests += words_in(text, ENCODED_DIGEST)
        self.digests += [
            Word(match.start(1), match[1])
            for match in _OTHER_DIGEST.finditer(text)
            if not re.fullmatch(f"(?:\\w+[:=/])?(?:{DIGEST})", match[1])
            and re.search(r"\d.*\d.*\d.*\d", match[1])
            and "//" not in match[1]
        ]
        others = [*ids, *(url for url in urls if self._is_other_download(url, values))]
        self.other_sources = set(map(self.line_of, others))
        """The lines on which something else is pinned or downloaded."""
        self.other_owners = set(map(self.owner_of, others))
        plain = set(range(len(self.lines))) - self.anchor_lines - set(map(self.line_of, self.digests))
        self._defined = {_owner(self.lines[number].partition("=")[0][:_LONGEST_NAME]) for number in plain}

    def line_of(self, word: Word) -> int:
        return bisect.bisect(self._starts, word.start) - 1

    def owner_of(self, word: Word) -> str:
        """Gives `llvm` for the value of LLVM_COMMIT or of LLVM_SHA256."""
        return _owner(self._lead(word))

    def has_another_name(self, digest: Word) -> bool:
        """Tells whether it has a name such as ZLIB_SHA256, which is not the pin's."""
        is_ours = self.owner_of(digest) in {"", self._name, *self.owners}
        return not is_ours and _DIGEST_NAME.search(self._lead(digest)) is not None

    def is_named_for_another(self, digest: Word) -> bool:
        """Tells ZLIB_SHA256 by a line such as ZLIB_VERSION."""
        return bool(self.owners) and self.has_another_name(digest) and self.owner_of(digest) in self._defined

    def has_several_records(self, line: int) -> bool:
        """Tells whether the line holds several objects, as one of compact JSON does."""
        return "}," in self.lines[line]

    def _variable_of(self, word: Word) -> str:
        """Gives the name that the word is the value of, or a part of the value of."""
        lead = re.split(r"https?:|\$", self._lead(word), maxsplit=1)[0]
        return ["", *re.findall(r"(?a)\w+", lead)][-1]

    def _downloads_by_variable(self) -> Iterator[int]:
        """Gives the lines that put a URL together from the pin's variable, or that use such a URL's variable."""
        seen = set()
        for use in _VARIABLE_USE.finditer(self._text):
            word = Word(use.start(), use[0])
            if use[1] in self._variables and (line := self.line_of(word)) not in seen:
                seen.add(line)
                if _DOWNLOAD.search(self.lines[line]):
                    self._variables.add(self._variable_of(word))
                    yield line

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
        uses = _VARIABLE_USE.findall(self._text, url.start, url.stop + _FORMAT_ARGUMENTS)
        if self._lead(url).endswith("git+"):
            return not is_ours  # A clone has no digest, so one beside it is of something else.
        is_ours = is_ours or (self.line_of(url) in self.anchor_lines and not self._variables.isdisjoint(uses))
        return not is_ours and not is_in_comment(self._text, url)


def _block_around(lines: Sequence[str], line: int) -> Iterator[int]:
    depth = _indent(lines[line])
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
