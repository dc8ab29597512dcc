"""Streams a log past the parsers, in constant memory apart from the tests that it names."""

from __future__ import annotations

import codecs
import functools
import gzip
import itertools
import json
import operator
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from relbranch.gates.parsers.actions import ActionsParser
from relbranch.gates.parsers.base import Parser
from relbranch.gates.parsers.bazel import BazelParser
from relbranch.gates.parsers.crashes import CrashParser
from relbranch.gates.parsers.ctest import CtestParser
from relbranch.gates.parsers.doctest import DoctestParser
from relbranch.gates.parsers.googletest import GoogletestParser
from relbranch.gates.parsers.junit import SUITE_ELEMENTS, parse_report, xml_root
from relbranch.gates.parsers.log import MAX_MESSAGE, ParsedLog, TestKey
from relbranch.gates.parsers.pytest import PytestParser
from relbranch.gates.parsers.search import LogPiece, Search
from relbranch.gates.parsers.text import SCRIPT, clean_lines
from relbranch.gates.parsers.unread import UnreadFailureParser
from relbranch.progress import Advance

Patterns = Mapping[str, str]
"""The patterns of a `Search` to look out for, by name."""

PIECE_BYTES = 2**17  # Small enough to stay in the processor's cache through every pass.
HEAD_BYTES = 2**20
"""A report's first element must start within this."""
_LOOKAHEAD_BYTES = 2048
_LINE_BYTES = 2000

# Where two claim the start of a line, the first has it.
PARSERS: tuple[type[Parser], ...] = (
    ActionsParser,
    BazelParser,
    CtestParser,
    CrashParser,
    DoctestParser,
    GoogletestParser,
    UnreadFailureParser,
    PytestParser,
)
_ANY_START = b"|".join(parser.starts for parser in PARSERS)
# This meets every line, and one flat choice is twice as quick as groups. `ctest -V` numbers its tests' lines.
_STARTS = re.compile(rb"\n(?:%s|[0-9]{1,7}: (?:%s))" % (_ANY_START, _ANY_START))
_WHOSE_START = re.compile(
    rb"\n(?:[0-9]{1,7}: )?(?:%s)" % b"|".join(rb"(%s)" % each.starts for each in PARSERS)
)
_ANYWHERE = [(Search(pattern), parser) for parser in PARSERS for pattern in parser.anywhere]
_NUMBERED = re.compile(r"(\d{1,7}): ")


def parse_log(path: Path, patterns: Patterns | None = None, advance: Advance | None = None) -> ParsedLog:
    """Parses a log or a JUnit report, gzipped or not. What cannot be read becomes a gap."""
    errors: list[str] = []
    log = parse_pieces(_pieces_of(path, errors, advance), patterns)
    log.gaps[:0] = errors
    return log


def parse_pieces(pieces: Iterable[bytes], patterns: Patterns | None = None) -> ParsedLog:
    head, rest = _split_head(pieces)
    # Its other answers are no byte order marks, but guesses from NULs, which logs do hold.
    if is_marked := (encoding := json.detect_encoding(head)) in ("utf-8-sig", "utf-16", "utf-32"):
        texts = codecs.iterdecode(itertools.chain([head], rest), encoding, "replace")
        head, rest = _split_head(text.encode(errors="replace") for text in texts)
    # Scripts put blank lines before the XML declaration, where XML allows none.
    if (root := xml_root(head.lstrip())) in SUITE_ELEMENTS:
        return parse_report(itertools.chain([head.lstrip()], rest), "utf-8" if is_marked else None)
    pieces = (head[at : at + PIECE_BYTES] for at in range(0, len(head), PIECE_BYTES))
    log = _Scanner(patterns or {}).scan(clean_lines(itertools.chain(pieces, rest)))
    if root and log.has_runner:
        # It quotes the output of some tests, and may hold the failures of others in its own elements.
        log.add_gap(f"this is XML that starts with <{root[:50]}>, which is no JUnit report")
    return log


def _split_head(pieces: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    rest, head = iter(pieces), bytearray()
    while len(head) < HEAD_BYTES and (piece := next(rest, None)) is not None:
        head += piece
    return bytes(head), rest


def _pieces_of(path: Path, errors: list[str], advance: Advance | None) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            if file.peek(4).startswith(b"PK\x03\x04"):
                raise OSError("it is a zip archive; unpack it")
            source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            while piece := source.read(PIECE_BYTES):
                yield piece
                if advance:
                    advance(len(piece))
    except (OSError, EOFError, zlib.error) as error:
        errors.append(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")


class _Scanner:
    def __init__(self, patterns: Patterns) -> None:
        self.log = ParsedLog()
        self.patterns = {name: Search(text.encode()) for name, text in patterns.items()}
        self.ctest, self.bazel = CtestParser(self.log), BazelParser(self.log)
        self.pytest = PytestParser(self.log)
        actions = ActionsParser(self.log, self.pytest)
        self.outer: dict[type[Parser], Parser] = {
            type(each): each for each in (self.ctest, self.bazel, actions)
        }
        self.inner: dict[tuple[type[Parser], str], Parser] = {(PytestParser, ""): self.pytest}

    def scan(self, pieces: Iterable[bytes]) -> ParsedLog:
        text = b""
        for piece in pieces:
            text += piece
            end = max(text.rfind(b"\n", 0, max(len(text) - _LOOKAHEAD_BYTES, 0)), 0)
            self._scan_lines(LogPiece(text, end))
            text = text[end:]
        self._scan_lines(LogPiece(text + b"\n", len(text)))
        self.pytest.feed_last(_decoded(text.rstrip().rpartition(b"\n")[2]), not text.endswith(b"\n"))
        parsers = (*self.inner.values(), *self.outer.values())
        # What the others have found decides whether a failure is unexplained.
        for parser in sorted(parsers, key=lambda parser: isinstance(parser, UnreadFailureParser)):
            parser.finish()
        self._discount_empty_containers()
        return self.log

    def _scan_lines(self, piece: LogPiece) -> None:
        text, end = piece.text, piece.end
        starts = (_WHOSE_START.match(text, match.start()) for match in _STARTS.finditer(text, 0, end + 1))
        hits = [
            (match.start() + 1, PARSERS[match.lastindex - 1]) for match in starts if match and match.lastindex
        ]
        for search, kind in _ANYWHERE:
            hits += [(start, kind) for start, _ in piece.lines(search)]
        for start, kind in sorted(dict.fromkeys(hits), key=operator.itemgetter(0)):
            stop = text.find(b"\n", start)
            line, prefix, within = _decoded(text[start:stop]), "", None
            if line[:1].isdigit() and (numbered := _NUMBERED.match(line)):
                line, prefix, within = line[numbered.end() :], numbered[0], self.ctest.names.get(numbered[1])
            if not (parser := self.outer.get(kind)):
                if line.startswith(("##[script]", "##[group]Run ")):
                    continue
                within = within or self.ctest.showing or self.bazel.showing
                if kind in (CrashParser, UnreadFailureParser) and self._is_quoted(within):
                    continue
                if not (parser := self.inner.get((kind, within))):
                    parser = self.inner[kind, within] = kind(self.log, within)
            parser.feed(line, functools.partial(_following, text, stop, prefix))
        for name, search in self.patterns.items():
            self._match(name, search, piece)

    def _is_quoted(self, within: str) -> bool:
        parsers = (self.inner.get((kind, within)) for kind in PARSERS)
        return self.pytest.is_quoting or any(parser and parser.is_quoting for parser in parsers)

    def _match(self, name: str, search: Search, piece: LogPiece) -> None:
        """Keeps the last value of a group, or the first line that a pattern without one matches."""
        if not search.pattern.groups and name in self.log.matches:
            return
        text = piece.text
        for start, match in piece.lines(search):
            if not text.startswith((SCRIPT, b"##[group]Run "), start):
                if not search.pattern.groups:
                    line = _decoded(text[start : text.find(b"\n", start)])
                    self.log.matches[name] = line.strip()[:MAX_MESSAGE]
                    return
                self.log.matches[name] = _decoded(match[1] or b"")

    def _discount_empty_containers(self) -> None:
        """A test program whose filter matches nothing exits 0, and ctest or Bazel calls that a pass."""
        log = self.log
        busy = {suite.within for suite, passes in log.unnamed_passes.items() if passes}
        busy.update(key.within for key, tally in log.tests.items() if tally.runs)
        for within in {suite.within for suite in log.unnamed_passes} - busy:
            with suppress(KeyError):
                container = log.tests[TestKey("", within)]
                container.runs = container.failures and container.runs


def _decoded(line: bytes) -> str:
    # A bound on the length keeps every parser's patterns quick. Runners write at either end of a line.
    if len(line) > _LINE_BYTES:
        line = line[: _LINE_BYTES // 2] + line[-_LINE_BYTES // 2 :]
    return line.decode("utf-8", "replace")


def _following(text: bytes, stop: int, prefix: str) -> list[str]:
    lines = text[stop + 1 : stop + _LOOKAHEAD_BYTES].decode("utf-8", "replace").split("\n")
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]
