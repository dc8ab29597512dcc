"""Resolves a conflict within a text by rules, best first. docs/internals/proposals.md has the figures."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from relbranch.conflicts.blocks import leaves_block, without_comments
from relbranch.conflicts.file_form import FileForm
from relbranch.conflicts.items import without_repeated_imports
from relbranch.conflicts.likeness import NAME, bare, loose_edits
from relbranch.conflicts.pieces import Overlap, Piece, pieces_of
from relbranch.conflicts.proposals.imports import Imports
from relbranch.conflicts.proposals.moved import MovedLines
from relbranch.conflicts.proposals.successors import successors
from relbranch.conflicts.renames import renamed, renames
from relbranch.conflicts.versions import Version, steps_in_other_series, versions_in
from relbranch.git.process import decode
from relbranch.git.store.diffs import split_lines
from relbranch.pick.regions import ConflictedText, Region

Rule = Callable[[Piece], bytes]

_KEY = re.compile(rb"^[ \t]*([\w.-]+(?:=[\w.-]+)? ?[:=])(?!:)", re.MULTILINE)
_MOST_WORDS_OF_AN_ITEM = 6
_MOST_REGIONS_PARSED = 20
_MOST_PIECES_FOLLOWED = 50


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
        goes_first = leaves_block(piece.ours, piece.theirs) and not leaves_block(piece.theirs, piece.ours)
        return _both(piece, theirs_first=goes_first)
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


def _merged(piece: Piece) -> bytes:
    return _MERGE[piece.overlap](piece)


class TextMerge:
    def __init__(self, text: ConflictedText) -> None:
        self._files, self._form = text, FileForm.merged(text)
        self._source = self._form.lines_of(text)
        self._regions = [part for part in self._source.parts if isinstance(part, Region)]
        self._pieces = list(map(pieces_of, self._regions))
        self._successors = {each for region in self._pieces for each in successors(region)}
        self._imports = Imports(self._source)
        self._all_pieces = [piece for region in self._pieces for piece in region]
        self._overlaps = {piece.overlap for piece in self._all_pieces}

    @property
    def lossless(self) -> bytes | None:
        """Gives both sides' edits, if no line is changed by both."""
        return self._with() if self._overlaps <= {"none"} and not self._successors else None

    def foreign_versions(self, *, may_catch_up: bool) -> set[Version]:
        """Gives the versions to which the pick steps within a series that the branch is not on."""
        lacking = (each for each in self._all_pieces if each.overlap == "branch lacks")
        return {
            version
            for each in lacking
            for version in steps_in_other_series(each.ours, each.base, each.theirs, may_catch_up=may_catch_up)
        }

    def resolutions(
        self, *, prefer_theirs: bool, parses: Callable[[bytes], bool], is_foreign_bump: bool = False
    ) -> Iterator[tuple[str, bytes]]:
        """Gives each with where it comes from. Several may be the same text."""
        theirs = "the pick's side of each conflict", self._text([each.theirs for each in self._regions])
        if is_foreign_bump:
            yield (
                "both sides' edits; the branch wins where both change a line, as the pick bumps another series",
                self._with({"words clash": _ours, "both change": _ours}),
            )
        elif prefer_theirs and not (self._brings_too_much or self.foreign_versions(may_catch_up=True)):
            yield theirs
        if names := renames(self._files):
            spelled = ", ".join(f"`{decode(new)}` for `{decode(old)}`" for old, new in names.items())
            merges = TextMerge(renamed(self._files, names))._merges()
            for source, content in islice((each for each in merges if parses(each[1])), 1):
                yield f"{source}; with the branch's {spelled}", content
        yield from self._merges()
        if (mended := self._where_parsing(parses)) is not None:
            yield "both sides' edits where they parse, and one side of each other conflict", mended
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

    def _merges(self) -> Iterator[tuple[str, bytes]]:
        if (moved := self._where_moved()) is not None:
            yield "both sides' edits, each put where the other side has those lines", moved
        yield self._description(), self._with()

    @property
    def _brings_too_much(self) -> bool:
        """The pick's side would bring more than upstream's wording of the lines that the pick edits."""

        def wording(text: bytes) -> bytes:
            return bare(without_comments(text)).lower()

        return any(
            (each.overlap == "branch lacks" and not bare(each.ours))
            or (each.overlap == "words merge" and versions_in(_merged(each)) != versions_in(each.theirs))
            for each in self._all_pieces
        ) or (
            self._overlaps <= {"none", "both add"}
            and any(wording(each.ours) != wording(each.base) for each in self._regions)
        )

    def _description(self) -> str:
        way = "words" if "words merge" in self._overlaps else "lines"
        if any(each.overlap == "both add" and _as_list(each) for each in self._all_pieces):
            way += " and as a sorted list"
        decisions = (words for overlap, words in _DECISIONS.items() if overlap in self._overlaps)
        return "; ".join([f"both sides' edits, merged by {way}", *decisions])

    def _with(self, exceptions: Mapping[Overlap, Rule] | None = None) -> bytes:
        rules = {**_MERGE, **(exceptions or {})}
        return self._form.file_of(self._with_imports(self._resolved(lambda each: rules[each.overlap](each))))

    def _resolved(self, rule: Rule) -> list[bytes]:
        return [
            b"".join(each.theirs if each in self._successors else rule(each) for each in region)
            for region in self._pieces
        ]

    def _with_imports(self, resolved: Sequence[bytes]) -> bytes:
        merged = self._imports.fitted(self._joined(resolved))
        return without_repeated_imports(merged, (self._source.ours, self._source.theirs))

    def _text(self, resolved: Sequence[bytes]) -> bytes:
        return self._form.file_of(self._joined(resolved))

    def _joined(self, resolved: Sequence[bytes]) -> bytes:
        regions = iter(resolved)
        return b"".join(part if isinstance(part, bytes) else next(regions) for part in self._source.parts)

    def _where_moved(self) -> bytes | None:
        """Applies the edits that found no lines in their region where the other side has those lines."""
        unplaced = [each for each in self._all_pieces if each.overlap in _DECISIONS]
        lacking = [
            each
            for each in self._all_pieces
            if not bare(each.ours) and bare(each.base) not in (b"", bare(each.theirs))
        ]
        if not 0 < len({*unplaced, *lacking}) <= _MOST_PIECES_FOLLOWED:
            return None
        moved, ours = MovedLines(self._source.base, self._source.ours), split_lines(self._source.ours)
        followed = [
            each for each in unplaced if each.overlap == "branch lacks" or moved.apply(each, list(ours))
        ]
        before = self._with_imports(
            self._resolved(lambda each: each.ours if each in followed else _merged(each))
        )
        lines = split_lines(before)
        # What the pick moves may hold lines of upstream's, which stay out at the new place too.
        moved_by_pick = MovedLines(self._source.base, self._source.theirs)
        overwritten = (each for each in unplaced if each.overlap == "both change" and each not in followed)
        for each in (*lacking, *overwritten):
            moved_by_pick.shorten(Piece(each.theirs, each.base, each.ours), lines)
        for piece in followed:
            moved.apply(piece, lines)
        if b"".join(lines) == before or not all(line.endswith(b"\n") for line in lines[:-1]):
            return None
        return self._form.file_of(self._imports.fitted(b"".join(lines)))

    def _where_parsing(self, parses: Callable[[bytes], bool]) -> bytes | None:
        """Where the merge breaks the syntax, only the regions at fault fall back to one side."""
        if len(self._regions) > _MOST_REGIONS_PARSED or parses(self._with()):
            return None
        chosen = [each.theirs for each in self._regions]
        if not parses(self._text(chosen)):
            chosen = [each.ours for each in self._regions]
        for number, (region, merged) in enumerate(zip(self._regions, self._resolved(_merged), strict=True)):
            trials = (
                [*chosen[:number], each, *chosen[number + 1 :]]
                for each in (merged, Piece(*region.sides).by_words, *_sides_by_loss(region))
                if each is not None
            )
            chosen = next((each for each in trials if parses(self._text(each))), chosen)
        return self._form.file_of(self._with_imports(chosen))


def _sides_by_loss(region: Region) -> tuple[bytes, bytes]:
    """The pick's side comes first, unless it would undo far more of the branch than the pick changes."""
    ours, base, theirs = (Counter(NAME.findall(side)) for side in region.sides)
    own, picked = (((side - base) + (base - side)).total() for side in (ours, theirs))
    return (region.ours, region.theirs) if own > picked * 2 else (region.theirs, region.ours)
