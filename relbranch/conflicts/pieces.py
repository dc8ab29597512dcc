"""Narrows a conflicting region further than git does: to the lines, and then the words, that both sides changed."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from relbranch.diff.edits import Edit
from relbranch.git.store.diffs import split_lines
from relbranch.pick.regions import Region, shared_start, terminated

Overlap = Literal["none", "words merge", "both add", "branch lacks", "both change"]

_MOST_COMPARISONS = 500_000
# A word takes the space before it along, and a version number is one word.
_WORD = re.compile(rb"\s*(?:[\w\x80-\xff]+(?:\.[0-9]\w*)*|\S|\Z)")
_NAME = re.compile(rb"\w+")


def bare(text: bytes) -> bytes:
    return b"".join(text.split())


def words(text: bytes) -> list[bytes]:
    return list(filter(None, _WORD.findall(text)))


def edits_between(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """Compares lines or words, whitespace aside. What is too long to compare quickly counts as one edit."""
    old, new = list(map(bare, old)), list(map(bare, new))
    if len(old) * len(new) <= _MOST_COMPARISONS:
        opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        edits = [Edit(*opcode[1:]) for opcode in opcodes if opcode[0] != "equal"]
        return _joined(edits, old)
    start = shared_start(old, new)
    end = shared_start(old[start:][::-1], new[start:][::-1])
    if not (start or end):
        return [Edit(0, len(old), 0, len(new))]
    inner = edits_between(old[start : len(old) - end], new[start : len(new) - end])
    return [Edit(*(start + number for number in edit)) for edit in inner]


def _size(edit: Edit) -> int:
    return edit.end - edit.start + edit.new_end - edit.new_start


def _joined(edits: list[Edit], old: list[bytes]) -> list[Edit]:
    """Joins rewrites that share nothing but a bracket or a blank line, which is no sign of a common place."""
    joined = edits[:1]
    for edit in edits[1:]:
        last = joined[-1]
        between = old[last.end : edit.start]
        if len(between) <= 2 and not _NAME.search(b"".join(between)) and min(_size(last), _size(edit)) > 2:
            joined[-1] = Edit(last.start, edit.end, last.new_start, edit.new_end)
        else:
            joined.append(edit)
    return joined


@dataclass(frozen=True)
class Piece:
    """A stretch of the base, and what each side made of it."""

    ours: bytes
    base: bytes
    theirs: bytes

    @functools.cached_property
    def agreed(self) -> bytes | None:
        """Gives the side that changed it, unless both did. One side's new spacing is kept around the other's words."""
        if (exact := self._changed_side(bytes)) is not None or (loose := self._changed_side(bare)) is None:
            return exact
        # Lines that one side wraps anew are left as the other has them: a comment could swallow what follows it.
        respaced = self.ours if loose == self.theirs else self.theirs
        is_rewrapped = list(map(bare, split_lines(respaced))) != list(map(bare, split_lines(self.base)))
        return loose if is_rewrapped or self.by_words is None else self.by_words

    @functools.cached_property
    def by_words(self) -> bytes | None:
        """Gives both sides' edits, unless they change the same words."""
        return self._after_space(lambda rest: _joined_or_none([each._as_word() for each in rest._in_words]))

    @property
    def by_words_or_theirs(self) -> bytes:
        merged = ((each._as_word(), each.theirs) for each in self._in_words)
        return b"".join(theirs if word is None else word for word, theirs in merged)

    @functools.cached_property
    def overlap(self) -> Overlap:
        if self.agreed is not None:
            return "none"
        if not bare(self.base):
            return "both add"
        if not bare(self.ours):
            return "branch lacks"
        return "words merge" if bare(self.theirs) and self.by_words is not None else "both change"

    def their_edits(self) -> Iterator[tuple[Edit, bytes]]:
        """Gives each of the pick's edits of the base's lines, with the text that it puts there."""
        theirs = split_lines(self.theirs)
        for edit in edits_between(split_lines(self.base), theirs):
            yield edit, b"".join(theirs[edit.new_start : edit.new_end])

    def split(self, cut: Callable[[bytes], list[bytes]] = split_lines) -> list[Piece]:
        """Cuts wherever no edit of either side spans the cut. Edits that only neighbour each other fall apart."""
        base, sides = cut(self.base), (cut(self.ours), cut(self.theirs))
        pieces: list[Piece] = []
        done, shifts = 0, [0, 0]

        def take(start: int, end: int, growth: Sequence[int] = (0, 0)) -> None:
            ours, theirs = (
                b"".join(side[start + shift : end + shift + grown])
                for side, shift, grown in zip(sides, shifts, growth, strict=True)
            )
            pieces.append(Piece(ours, b"".join(base[start:end]), theirs))

        for start, end, growth in _clusters([edits_between(base, side) for side in sides]):
            for position in range(done, start):
                take(position, position + 1)
            take(start, end, growth)
            done, shifts = end, [shifts[0] + growth[0], shifts[1] + growth[1]]
        for position in range(done, len(base)):
            take(position, position + 1)
        return pieces

    @functools.cached_property
    def _in_words(self) -> list[Piece]:
        return self.split(words)

    def _changed_side(self, key: Callable[[bytes], bytes]) -> bytes | None:
        ours, base, theirs = map(key, (self.ours, self.base, self.theirs))
        return self.theirs if ours in (base, theirs) else self.ours if theirs == base else None

    def _after_space(self, merge: Callable[[Piece], bytes | None]) -> bytes | None:
        """Merges the leading whitespace by itself, and the rest in the given way."""
        sides = self.ours, self.base, self.theirs
        space = Piece(*(side[: len(side) - len(side.lstrip())] for side in sides))._changed_side(bytes)
        if space is None or not all(map(bare, sides)):
            return merge(self)
        return _joined_or_none([space, merge(Piece(*(side.lstrip() for side in sides)))])

    def _as_word(self) -> bytes | None:
        def changed(piece: Piece) -> bytes | None:
            exact = piece._changed_side(bytes)
            return piece._changed_side(bare) if exact is None else exact

        word = self._after_space(changed)
        return self._as_items() if word is None else word

    def _as_items(self) -> bytes | None:
        """Gives both sides' new items of a list with commas, if that is what they add."""
        ours, theirs = bare(self.ours), bare(self.theirs)
        are_items = ours[:1] == theirs[:1] == b"," or ours[-1:] == theirs[-1:] == b","
        return self.ours + self.theirs if are_items and not self.base else None


def _joined_or_none(texts: list[bytes | None]) -> bytes | None:
    return None if None in texts else b"".join(filter(None, texts))


@functools.lru_cache(256)
def pieces_of(region: Region) -> list[Piece]:
    """Splits a region by lines. Where one side only indents the block, the other's lines are indented too."""
    ours, base, theirs = (terminated(side, region.ending) for side in region.sides)
    if indent := _indentation(base, ours):
        base, theirs = indent(base), indent(theirs)
    elif indent := _indentation(base, theirs):
        base, ours = indent(base), indent(ours)
    return Piece(ours, base, theirs).split()


def _indentation(base: bytes, side: bytes) -> Callable[[bytes], bytes] | None:
    """Gives the change of indentation that the side makes to every line that it keeps, if it makes one."""
    before, after = (
        {
            line.strip(): line[: len(line) - len(line.lstrip())]
            for line in split_lines(text)
            if _NAME.search(line)
        }
        for text in (base, side)
    )
    changes = set()
    for line in before.keys() & after.keys():
        shared = shared_start(before[line], after[line])
        changes.add((before[line][shared:], after[line][shared:]))
    if len(changes) != 1 or changes == {(b"", b"")}:
        return None
    old, new = changes.pop()
    return lambda text: b"".join(
        new + line.removeprefix(old) if line.strip() else line for line in split_lines(text)
    )


def _clusters(sides: list[list[Edit]]) -> list[tuple[int, int, list[int]]]:
    """Gives the spans of the base that overlapping edits cover, with how much each side grows there."""
    clusters: list[tuple[int, int, list[int]]] = []
    for edit, side in sorted((edit, side) for side, edits in enumerate(sides) for edit in edits):
        start, end, growth = edit.start, edit.end, [0, 0]
        if clusters and (start < clusters[-1][1] or (start, end) == clusters[-1][:2]):
            start, last_end, growth = clusters.pop()
            end = max(end, last_end)
        growth[side] += edit.new_end - edit.new_start - (edit.end - edit.start)
        clusters.append((start, end, growth))
    return clusters
