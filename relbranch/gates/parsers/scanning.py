"""Streams a log past the readers, in constant memory apart from the tests that it names."""

from __future__ import annotations

import functools
import gzip
import itertools
import operator
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from relbranch.gates.parsers.actions import ActionsReader
from relbranch.gates.parsers.bazel import BazelReader
from relbranch.gates.parsers.ctest import CtestReader
from relbranch.gates.parsers.deaths import DeathReader
from relbranch.gates.parsers.doctest import DoctestReader
from relbranch.gates.parsers.googletest import GoogletestReader
from relbranch.gates.parsers.junit import is_junit, read_junit
from relbranch.gates.parsers.pytest import PytestReader
from relbranch.gates.parsers.reader import Reader
from relbranch.gates.parsers.reading import MAX_MESSAGE, Reading, TestKey
from relbranch.gates.parsers.searching import Piece, Search
from relbranch.gates.parsers.text import SCRIPT, as_utf8, clean_lines
from relbranch.progress import Advance

Watches = Mapping[str, str]
"""The patterns of a `Search` to look out for, by name."""

_PIECE_BYTES = 2**17  # Small enough to stay in the processor's cache through every pass.
_LOOKAHEAD_BYTES = 2048
_LINE_BYTES = 2000

# Where two claim the start of a line, the first has it.
_READERS: tuple[type[Reader], ...] = (
    ActionsReader,
    BazelReader,
    CtestReader,
    DeathReader,
    DoctestReader,
    GoogletestReader,
    PytestReader,
)
_ANY_START = b"|".join(reader.starts for reader in _READERS)
# This meets every line, and one flat choice is twice as quick as groups. `ctest -V` numbers its tests' lines.
_STARTS = re.compile(rb"\n(?:%s|[0-9]{1,7}: (?:%s))" % (_ANY_START, _ANY_START))
_WHOSE_START = re.compile(
    rb"\n(?:[0-9]{1,7}: )?(?:%s)" % b"|".join(rb"(%s)" % each.starts for each in _READERS)
)
_ANYWHERE = [(Search(pattern), reader) for reader in _READERS for pattern in reader.anywhere]
_NUMBERED = re.compile(r"(\d{1,7}): ")


def read_log(path: Path, watches: Watches | None = None, advance: Advance | None = None) -> Reading:
    """Reads a log or a JUnit report, gzipped or not. What cannot be read becomes a gap."""
    faults: list[str] = []
    reading = read_pieces(_pieces_of(path, faults, advance), watches)
    reading.gaps[:0] = faults
    return reading


def read_pieces(pieces: Iterable[bytes], watches: Watches | None = None) -> Reading:
    stream = as_utf8(pieces)
    head = next(stream)
    whole = itertools.chain([head], stream)
    return read_junit(whole) if is_junit(head) else _Scanner(watches or {}).scan(clean_lines(whole))


def _pieces_of(path: Path, faults: list[str], advance: Advance | None) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            if file.peek(4).startswith(b"PK\x03\x04"):
                raise OSError("it is a zip archive; unpack it")
            source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            while piece := source.read(_PIECE_BYTES):
                yield piece
                if advance:
                    advance(len(piece))
    except (OSError, EOFError, zlib.error) as error:
        faults.append(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")


class _Scanner:
    def __init__(self, watches: Watches) -> None:
        self.reading = Reading()
        self.watches = {name: Search(text.encode()) for name, text in watches.items()}
        self.ctest, self.bazel = CtestReader(self.reading), BazelReader(self.reading)
        self.pytest = PytestReader(self.reading)
        actions = ActionsReader(self.reading, self.pytest)
        self.outer: dict[type[Reader], Reader] = {
            type(each): each for each in (self.ctest, self.bazel, actions)
        }
        self.inner: dict[tuple[type[Reader], str], Reader] = {(PytestReader, ""): self.pytest}

    def scan(self, pieces: Iterable[bytes]) -> Reading:
        text = b""
        for piece in pieces:
            text += piece
            end = max(text.rfind(b"\n", 0, max(len(text) - _LOOKAHEAD_BYTES, 0)), 0)
            self._scan_lines(Piece(text, end))
            text = text[end:]
        self._scan_lines(Piece(text + b"\n", len(text)))
        self.pytest.feed_last(_decoded(text.rstrip().rpartition(b"\n")[2]), not text.endswith(b"\n"))
        for reader in (*self.inner.values(), *self.outer.values()):
            reader.finish()
        self._discount_empty_containers()
        return self.reading

    def _scan_lines(self, piece: Piece) -> None:
        text, end = piece.text, piece.end
        starts = (_WHOSE_START.match(text, match.start()) for match in _STARTS.finditer(text, 0, end + 1))
        hits = [
            (match.start() + 1, _READERS[match.lastindex - 1])
            for match in starts
            if match and match.lastindex
        ]
        for search, kind in _ANYWHERE:
            hits += [(start, kind) for start, _ in piece.lines(search)]
        for start, kind in sorted(dict.fromkeys(hits), key=operator.itemgetter(0)):
            stop = text.find(b"\n", start)
            line, prefix, within = _decoded(text[start:stop]), "", None
            if line[:1].isdigit() and (numbered := _NUMBERED.match(line)):
                line, prefix, within = line[numbered.end() :], numbered[0], self.ctest.names.get(numbered[1])
            if not (reader := self.outer.get(kind)):
                if line.startswith(("##[script]", "##[group]Run ")):
                    continue
                within = within or self.ctest.showing or self.bazel.showing
                if kind is DeathReader and self._is_quoted(within):
                    continue
                if not (reader := self.inner.get((kind, within))):
                    reader = self.inner[kind, within] = kind(self.reading, within)
            reader.feed(line, functools.partial(_following, text, stop, prefix))
        for name, search in self.watches.items():
            self._watch(name, search, piece)

    def _is_quoted(self, within: str) -> bool:
        readers = (self.inner.get((kind, within)) for kind in _READERS)
        return self.pytest.is_quoting or any(reader and reader.is_quoting for reader in readers)

    def _watch(self, name: str, search: Search, piece: Piece) -> None:
        """Keeps the last value of a group, or the first line that a pattern without one matches."""
        if not search.pattern.groups and name in self.reading.sightings:
            return
        text = piece.text
        for start, match in piece.lines(search):
            if not text.startswith((SCRIPT, b"##[group]Run "), start):
                if not search.pattern.groups:
                    line = _decoded(text[start : text.find(b"\n", start)])
                    self.reading.sightings[name] = line.strip()[:MAX_MESSAGE]
                    return
                self.reading.sightings[name] = _decoded(match[1] or b"")

    def _discount_empty_containers(self) -> None:
        """A test program whose filter matches nothing exits 0, and ctest or Bazel calls that a pass."""
        reading = self.reading
        busy = {suite.within for suite, passes in reading.unnamed_passes.items() if passes}
        busy.update(key.within for key, tally in reading.tests.items() if tally.runs)
        for within in {suite.within for suite in reading.unnamed_passes} - busy:
            with suppress(KeyError):
                container = reading.tests[TestKey("", within)]
                container.runs = container.failures and container.runs


def _decoded(line: bytes) -> str:
    # A bound on the length keeps every reader's patterns quick. Runners write at either end of a line.
    if len(line) > _LINE_BYTES:
        line = line[: _LINE_BYTES // 2] + line[-_LINE_BYTES // 2 :]
    return line.decode("utf-8", "replace")


def _following(text: bytes, stop: int, prefix: str) -> list[str]:
    lines = text[stop + 1 : stop + _LOOKAHEAD_BYTES].decode("utf-8", "replace").split("\n")
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]
