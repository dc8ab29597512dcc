"""Says what a resolution loses of the branch or of the change, and what it brings in that is of neither."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from itertools import product
from operator import attrgetter

from relbranch.conflicts.file_form import FileForm
from relbranch.conflicts.items import merged_import
from relbranch.conflicts.likeness import bare
from relbranch.conflicts.pieces import Piece, pieces_of
from relbranch.conflicts.problems import HarmKind, ProposalProblem
from relbranch.conflicts.renames import has_any, renamed, renames
from relbranch.git.process import decode
from relbranch.git.store.diffs import split_lines
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.store import Store
from relbranch.pick.drafts import Conflict
from relbranch.pick.regions import ConflictedText, Region

_MOST_QUOTED = 80


def losses(store: Store, conflict: Conflict, resolved: TreeEntry | None) -> tuple[ProposalProblem, ...]:
    if conflict.text and resolved and resolved.is_file:
        return tuple(_LineCount(conflict.text, store.blob(resolved.oid)).losses())
    return tuple(_of_file(conflict, resolved))


def brought_in(store: Store, conflict: Conflict, resolved: TreeEntry | None) -> Iterator[ProposalProblem]:
    """Tells of lines that neither the branch nor the change has."""
    if conflict.text and resolved and resolved.is_file:
        count = _LineCount(conflict.text, store.blob(resolved.oid))
        if count.brought_in:
            name, quoted, number = _quoted(count.resolved, count.brought_in)
            yield ProposalProblem("loses-branch", f"brings in {quoted} from outside the change", name, number)


def _of_file(conflict: Conflict, resolved: TreeEntry | None) -> Iterator[ProposalProblem]:
    base, ours, theirs = conflict.sides
    if ours and ours not in (base, resolved):
        yield ProposalProblem("loses-branch", "drops the branch's own version of the file")
    elif resolved and base and not ours:
        yield ProposalProblem("loses-branch", "brings in the whole file, which the branch lacks")
    if theirs not in (base, resolved):
        what = "leaves out the change to this file" if theirs else "keeps the file, which the change deletes"
        yield ProposalProblem("loses-pick", what)


def _lines(text: bytes) -> Counter[bytes]:
    return Counter(filter(None, map(bare, split_lines(text))))


def _quoted(text: bytes, lines: Counter[bytes]) -> tuple[str, str, int | None]:
    """Gives the first of the lines that has words, how to cite them all, and its number in the text."""
    found = [(number, line) for number, line in enumerate(split_lines(text), 1) if bare(line) in lines]
    number, line = min(
        found, key=lambda each: not any(map(str.isalnum, decode(each[1]))), default=(None, min(lines))
    )
    name = decode(line.strip())
    cut = name if len(name) <= _MOST_QUOTED else f"{name[:_MOST_QUOTED]}..."
    return name, f"`{cut}`{' and more' * (lines.total() > 1)}", number


class _LineCount:
    """Counts each line, whitespace aside, in the three sides and in the result."""

    def __init__(self, text: ConflictedText, resolved: bytes) -> None:
        # A line of the pick's that has the branch's names is neither lost nor foreign.
        if (names := renames(text)) and not has_any(resolved, names):
            text = renamed(text, names)
        self._text = text = FileForm.merged(text).lines_of(text)
        self.resolved = resolved.removeprefix(BOM_UTF8)
        self._regions = [part for part in text.parts if isinstance(part, Region)]
        # What git merged cleanly counts as part of all three, or an edit elsewhere could hide a loss here.
        self._ours, self._base, self._theirs = (
            _lines(b"\n".join(part if isinstance(part, bytes) else part.sides[side] for part in text.parts))
            for side in range(3)
        )
        self._result, self._undeleted = _lines(self.resolved), Counter[bytes]()
        for region in self._regions:
            for piece in pieces_of(region):
                self._take_in(piece)
        self._extra = self._result - self._ours - (self._theirs - self._base)
        self.brought_in = self._extra & (self._result - _lines(text.ours))

    def _take_in(self, piece: Piece) -> None:
        """A side's edit may be there, though the line that holds it is that of neither side."""
        ours, base, theirs = map(_lines, (piece.ours, piece.base, piece.theirs))
        sides = [(self._base, base), (self._theirs, theirs), (self._ours, ours)]
        if piece.overlap == "words clash":
            merged, sides = piece.by_words_or_theirs, [(self._theirs, theirs)]
        elif piece.overlap == "words merge" or (piece.overlap == "none" and base not in (ours, theirs)):
            merged = piece.agreed or piece.by_words or b""
        else:
            if piece.overlap != "none" and not theirs:
                self._undeleted += (ours - base) & (self._result - self._theirs)
            return
        if _lines(merged) <= self._result:
            for lines, side in sides:
                lines.subtract(side)
                lines.update(_lines(merged))

    def losses(self) -> Iterator[ProposalProblem]:
        text, ours, base, theirs, result = self._text, self._ours, self._base, self._theirs, self._result
        dropped = (ours - result - (base - theirs)) & (_lines(text.ours) - result)
        dropped -= self._widened_imports()
        left_out = (theirs - result - (base - ours)) & (_lines(text.theirs) - result)
        undeleted = self._undeleted + ((base - theirs) & (result - theirs - (ours - base)))
        undeleted += self._extra - self.brought_in
        if dropped:
            name, quoted, _ = _quoted(text.ours, dropped)
            yield ProposalProblem("loses-branch", f"drops the branch's {quoted}", name)
        if left_out:
            name, quoted, _ = _quoted(text.theirs, left_out)
            yield ProposalProblem("loses-pick", f"leaves out the change's {quoted}", name)
        elif undeleted:
            name, quoted, number = _quoted(self.resolved, undeleted)
            yield ProposalProblem("loses-pick", f"keeps {quoted}, which the change removes", name, number)
        if not (dropped or left_out or undeleted):
            yield from self._of_layout()

    def _widened_imports(self) -> Counter[bytes]:
        """Gives the branch's imports to which the result only adds names."""
        ours, result = (
            {line for line in split_lines(text) if line.startswith(b"from ")}
            for text in (self._text.ours, self.resolved)
        )
        return Counter(
            bare(old)
            for old, new in product(ours - result, result - ours)
            if merged_import(new, b"", old) == new
        )

    def _of_layout(self) -> Iterator[ProposalProblem]:
        """Finds what a count of lines misses: a new order or a new indentation."""
        regions = [Piece(*region.sides) for region in self._regions]
        pieces, resolved = [piece for region in regions for piece in region.split()], b"\n" + self.resolved
        sides: dict[HarmKind, tuple[str, str, str]] = {
            "loses-branch": ("drops the branch's", "ours", "theirs"),
            "loses-pick": ("leaves out the change's", "theirs", "ours"),
        }
        for kind, (whose, *names) in sides.items():
            for each in (*regions, *pieces):
                own, other = attrgetter(*names)(each)
                is_layout = _lines(own) == _lines(each.base) and own != each.base
                if is_layout and b"\n" + own not in resolved and b"\n" + other in resolved:
                    yield ProposalProblem(kind, f"{whose} new spacing or order of lines")
                    break
