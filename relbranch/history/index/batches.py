"""Many commits read in one call to git: their ancestry, and a table of the ids and numbers in their messages.

Reading a message's references takes several times as long as git takes to print it. So the table only says which
commits may have a reference, and those few are then read in full. For XLA's messages, making the table costs
three fifths of SQLite's full-text index, and as much as one `git log --grep`.
"""

from __future__ import annotations

import json
import re
import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import accumulate

_WORD_BYTES = 7
# Each pattern starts with fixed text, which is several times quicker to seek than a choice of texts.
_WORDS = [
    re.compile(rb"%s0*(\d{1,7})" % start)
    for start in (b"#", b"!", b"l/", b"_requests/", b"pr ", b"changelist ")
]
_WORDS.append(re.compile(rb"id: *(?![ ]|[0-9a-f]{7})([\w\x80-\xff]{1,7})"))
# An author date of seven digits or more is taken for a commit id.
_WORDS.append(re.compile(rb"\0(\d{1,6}) "))
_HEX_AS_X = bytes(ord("x" if chr(byte) in "0123456789abcdef" else " ") for byte in range(256))
_RUN_OF_X = re.compile(rb"xxxxxxxx*")
_NUMBER_IN_SUBJECT = re.compile(
    rb"\d* (?:(?:PR|Merge pull request) #(\d{1,9})\b|[^\n]*\(#(\d{1,9})\)$)", re.MULTILINE
)

LOG_FORMAT = "%H %P%n%at %B"


@dataclass(frozen=True)
class Batch:
    commits: list[str]
    """The first parents come first, newest first."""
    length: int
    """The number of those first parents."""
    parents: dict[str, list[str]]
    """Leaves out a first parent whose only parent is the next in `commits`."""
    merged_by: dict[str, int]
    """The position of the first parent that merged each other commit."""
    pulls: list[tuple[int, int]]
    """The position of each first parent whose subject has a PR's number, with that number."""
    words: array[int]
    """Sorted. Each item holds a word's hash in its high half, and where it stands in the messages in its low half."""
    ends: array[int]
    """Where each commit's message ends."""

    @staticmethod
    def parse(log: Iterable[bytes], start: str | None = None, ends: Container[str] = ()) -> Batch:
        """Reads a log. With `start`, keeps its first parents above any of `ends`, and what they merged."""
        parents, messages = {}, {}
        for record in log:
            ids, _, message = record.partition(b"\n")
            commit, *its_parents = ids.decode().split()
            parents[commit], messages[commit] = its_parents, message
        if not start:
            return Batch(list(parents), 0, parents, {}, [], *_words(list(messages.values())))
        line = [start]
        while (first := parents[line[-1]]) and first[0] in parents:
            line.append(first[0])
        merged_by = _merged_by(line, parents) if len(line) < len(parents) else {}
        length = next((position for position in range(1, len(line)) if line[position] in ends), len(line))
        merged_by = {commit: position for commit, position in merged_by.items() if position < length}
        commits = [*line[:length], *merged_by]
        kept = [line[length - 1], *merged_by, *(each for each in line[:length] if len(parents[each]) > 1)]
        subjects = enumerate(_NUMBER_IN_SUBJECT.match(messages[commit]) for commit in line[:length])
        return Batch(
            commits,
            length,
            {commit: parents[commit] for commit in kept},
            merged_by,
            [(position, int(match[1] or match[2])) for position, match in subjects if match],
            *_words([messages[commit] for commit in commits]),
        )

    def commits_with(self, word_hash: int) -> list[str]:
        words, found = self.words, []
        position = bisect_left(words, word_hash << 32)
        while position < len(words) and words[position] >> 32 == word_hash:
            found.append(self.commits[bisect_right(self.ends, words[position] & 0xFFFFFFFF)])
            position += 1
        return found

    def to_bytes(self) -> bytes:
        fields = json.dumps([self.commits, self.length, self.parents, self.merged_by, self.pulls])
        # Not compressed, but with a checksum.
        return zlib.compress(b"%s\n%s" % (fields.encode(), (self.ends + self.words).tobytes()), 0)

    @staticmethod
    def from_bytes(data: bytes) -> Batch:
        fields, _, numbers = zlib.decompress(data).partition(b"\n")
        commits, length, parents, merged_by, pulls = json.loads(fields)
        both = array("Q", numbers)
        return Batch(commits, length, parents, merged_by, pulls, both[len(commits) :], both[: len(commits)])


def hash_of_key(key: str) -> int:
    """Gives the hash of the word that a message must have to be filed under one of `References.index_keys`."""
    word = key.rpartition(" ")[2].removeprefix("#")
    return zlib.crc32(word.encode().lower()[:_WORD_BYTES])


def _words(messages: list[bytes]) -> tuple[array[int], array[int]]:
    text = b"\0".join([b"", *messages]).lower()
    items = [
        zlib.crc32(match[1]) << 32 | match.start() for pattern in _WORDS for match in pattern.finditer(text)
    ]
    starts = map(re.Match.start, _RUN_OF_X.finditer(text.translate(_HEX_AS_X)))
    items += [zlib.crc32(text[start : start + _WORD_BYTES]) << 32 | start for start in starts]
    return array("Q", sorted(items)), array("Q", accumulate(len(message) + 1 for message in messages))


def _merged_by(line: list[str], parents: dict[str, list[str]]) -> dict[str, int]:
    unmerged, merged_by = parents.keys() - line, {}
    for position in reversed(range(len(line))):
        pending = parents[line[position]][1:]
        while pending:
            if (commit := pending.pop()) in unmerged:
                unmerged.remove(commit)
                merged_by[commit] = position
                pending += parents[commit]
    return merged_by
