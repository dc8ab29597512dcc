"""Resolves a conflict within a text by rules, best first. docs/internals/proposals.md has the figures."""

from __future__ import annotations

import functools
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from relbranch.conflicts.file_form import FileForm
from relbranch.conflicts.items import with_needed_imports, without_repeated_imports
from relbranch.conflicts.likeness import NAME, bare, loose_edits
from relbranch.conflicts.pieces import Overlap, Piece, pieces_of
from relbranch.git.store.diffs import split_lines
from relbranch.pick.regions import ConflictedText, Region

Rule = Callable[[Piece], bytes]

_KEY = re.compile(rb"^[ \t]*([\w.-]+(?:=[\w.-]+)? ?[:=])(?!:)", re.MULTILINE)
_MOST_WORDS_OF_AN_ITEM = 6


def _ours(piece: Piece) -> bytes:
    return piece.ours


def _theirs(piece: Piece) -> bytes:
    return piece.theirs


def _both(piece: Piece, *, theirs_first: bool = False) -> bytes:
    return piece.theirs + piece.ours if theirs_first else piece.ours + piece.theirs


def _as_list(piece: Piece) -> bytes | None:
    """Gives both sides' new lines in order and without repeats, if they read as items of one sorted list."""

    def key(line: bytes) -> bytes:
        return line.strip().lower()

    sides = split_lines(piece.ours), split_lines(piece.theirs)
    items = [*sides[0], *sides[1]]
    indents = {len(line) - len(line.lstrip()) for line in items}
    # Statements must not be sorted. Items end in commas, or are names that start alike, as imports do.
    are_names = not any(b"(" in line or b"=" in line for line in items) and (
        len({line.strip()[:1] for line in items}) == 1 or all(len(line.split()) == 1 for line in items)
    )
    are_alike = are_names or all(line.rstrip().endswith(b",") for line in items)
    are_short = all(0 < len(line.split()) <= _MOST_WORDS_OF_AN_ITEM for line in items)
    if len(indents) == 1 and are_alike and are_short and all(side == sorted(side, key=key) for side in sides):
        return b"".join(sorted({line.strip(): line for line in items}.values(), key=key))
    return None


def _additions(piece: Piece) -> bytes:
    """Keeps what both sides add at one place. Of two versions of one setting or one block, the pick's wins."""
    our_keys, their_keys = (_KEY.findall(side) for side in (piece.ours, piece.theirs))
    if our_keys == their_keys and len(our_keys) == len(split_lines(piece.theirs)) == 1:
        return piece.theirs
    if (as_list := _as_list(piece)) is not None:
        return as_list
    ours, theirs = split_lines(piece.ours), split_lines(piece.theirs)
    our_lines, their_lines = ({bare(line) for line in side if NAME.search(line)} for side in (ours, theirs))
    if len(our_lines & their_lines) * 3 <= min(len(our_lines), len(their_lines)) * 2:
        return _both(piece)
    for edit in reversed(loose_edits(ours, theirs)):
        ours[edit.start : edit.end] = theirs[edit.new_start : edit.new_end] or ours[edit.start : edit.end]
    return b"".join(ours)


def _added_lines(piece: Piece) -> bytes:
    return b"".join(text for _, text in piece.their_edits())


_MERGE: Mapping[Overlap, Rule] = {
    "none": lambda piece: piece.agreed or b"",
    "words merge": lambda piece: piece.by_words or b"",
    "both add": _additions,
    "branch lacks": _ours,
    "words clash": lambda piece: piece.by_words_or_theirs,
    "both change": _theirs,
}
_DECISIONS: Mapping[Overlap, str] = {
    "branch lacks": "edits of lines that the branch lacks are left out",
    "words clash": "the pick wins where both change a word",
    "both change": "the pick wins where both change a line",
}


class TextMerge:
    def __init__(self, text: ConflictedText) -> None:
        self._files, self._form = text, FileForm.merged(text)
        self._source = self._form.lines_of(text)
        self._regions = [part for part in self._source.parts if isinstance(part, Region)]
        self._pieces = list(map(pieces_of, self._regions))
        self._overlaps = {piece.overlap for region in self._pieces for piece in region}

    @property
    def lossless(self) -> bytes | None:
        """Gives both sides' edits, if no line is changed by both."""
        return self._with() if self._overlaps <= {"none"} else None

    def resolutions(self, *, prefer_theirs: bool) -> Iterator[tuple[str, bytes]]:
        """Gives each with where it comes from. Several may be the same text."""
        theirs = "the pick's side of each conflict", self._text([each.theirs for each in self._regions])
        if prefer_theirs:
            yield theirs
        if (moved := self._where_moved()) is not None:
            yield "both sides' edits, with the pick's put where the branch has those lines", moved
        yield self._description(), self._with()
        yield theirs
        for order, rule in (("before", functools.partial(_both, theirs_first=True)), ("after", _both)):
            yield (
                f"both sides' edits, with the pick's lines {order} the branch's",
                self._with({"both add": rule}),
            )
        yield "the branch's side of each conflict", self._text([each.ours for each in self._regions])
        yield (
            "both sides' edits; the pick wins each line that both change",
            self._with({"words clash": _theirs}),
        )
        yield (
            "both sides' edits, merged by words; the pick wins where both change a word",
            self._with({"both change": lambda piece: piece.by_words_or_theirs}),
        )
        yield "the whole file as the pick has it", self._files.theirs
        yield (
            "the pick's own lines, without those of its missing prerequisites",
            self._with(
                {"branch lacks": _added_lines, "words clash": _added_lines, "both change": _added_lines}
            ),
        )
        yield "the whole file as the branch has it", self._files.ours

    def _description(self) -> str:
        way = "words" if "words merge" in self._overlaps else "lines"
        if any(each.overlap == "both add" and _as_list(each) for region in self._pieces for each in region):
            way += " and as a sorted list"
        decisions = (words for overlap, words in _DECISIONS.items() if overlap in self._overlaps)
        return "; ".join([f"both sides' edits, merged by {way}", *decisions])

    def _with(self, exceptions: Mapping[Overlap, Rule] | None = None) -> bytes:
        rules = {**_MERGE, **(exceptions or {})}
        regions = (
            (
                with_needed_imports(rules[piece.overlap](piece), piece.theirs, self._new_words)
                for piece in region
            )
            for region in self._pieces
        )
        merged = self._text([b"".join(region) for region in regions])
        return without_repeated_imports(merged, (self._source.ours, self._source.theirs))

    @functools.cached_property
    def _new_words(self) -> set[bytes]:
        """Gives the words of the pick's own lines that the branch's file lacks. Its imports do not count."""
        source = self._source
        added = Counter(split_lines(source.theirs)) - Counter(split_lines(source.base))
        used = b"".join(line for line in added if not line.startswith((b"import ", b"from ")))
        return set(NAME.findall(used)) - set(NAME.findall(source.ours))

    def _text(self, resolved: Sequence[bytes]) -> bytes:
        regions = iter(resolved)
        parts = (part if isinstance(part, bytes) else next(regions) for part in self._source.parts)
        return self._form.file_of(b"".join(parts))

    def _where_moved(self) -> bytes | None:
        """Applies the edits that found no lines in their region to the one other place that has those lines."""
        unplaced = [
            each
            for region in self._pieces
            for each in region
            if each.overlap in ("branch lacks", "words clash", "both change")
        ]
        if not unplaced:
            return None
        lines = split_lines(self._with({"words clash": _ours, "both change": _ours}).removeprefix(BOM_UTF8))
        in_base, in_ours = (
            Counter(map(bare, split_lines(text))) for text in (self._source.base, self._source.ours)
        )
        for piece in unplaced:
            base = list(map(bare, split_lines(piece.base)))
            for edit, new in piece.their_edits():
                # New lines go by their neighbours.
                start, end = (
                    max(edit.start - (edit.start == edit.end), 0),
                    edit.end + (edit.start == edit.end),
                )
                old, keys = base[start:end], list(map(bare, lines))
                unique = next((line for line in old if in_base[line] == in_ours[line] == 1), None)
                if unique is None or unique not in keys:
                    return None
                found = keys.index(unique) - old.index(unique)
                if found < 0 or keys[found : found + len(old)] != old:
                    return None
                lines[found + edit.start - start : found + edit.end - start] = split_lines(new)
        return (
            self._form.file_of(b"".join(lines)) if all(line.endswith(b"\n") for line in lines[:-1]) else None
        )
