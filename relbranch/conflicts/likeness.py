"""Compares lines and words loosely, to tell which are versions of each other."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product

from relbranch.diff.edits import Edit
from relbranch.diff.lines import edits_between

_MOST_COMPARISONS = 2500
_ALIKE = 0.5
"""The share of their words that two versions of one line have in common."""
_PLAINLY_ALIKE = 0.75
# A word takes the space before it along, and a comparison is one word. So is a version, also from `git describe`.
_WORD = re.compile(rb"\s*(?:[\w\x80-\xff]+(?:\.[0-9]\w*)*(?:-[0-9]+-g[0-9a-f]+)?|[<>=!~]=|->|\S|\Z)")
NAME = re.compile(rb"\w+")


def bare(text: bytes) -> bytes:
    return b"".join(text.split())


def words(text: bytes) -> list[bytes]:
    return list(filter(None, _WORD.findall(text)))


def loose_edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """Compares lines or words, whitespace aside."""
    old, new = list(map(bare, old)), list(map(bare, new))
    return _joined([part for edit in edits_between(old, new) for part in _in_place(edit, old, new)], old)


def word_edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """A list's new last item takes the comma before it, since the other side may have none after its last."""
    edits: list[Edit] = []
    for edit in loose_edits(old, new):
        start, end, _, new_end = edit
        is_last_item = (
            start == end > (edits[-1].end if edits else 0)
            and bare(b"".join(old[start - 1 : start + 1])) in (b",)", b",]", b",}")
            and bare(new[new_end - 1]) == b","
        )
        edits.append(Edit(*(each - 1 for each in edit)) if is_last_item else edit)
    return edits


def _in_place(edit: Edit, old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[Edit]:
    """Cuts an edit that keeps its length at what stays in place. The differ pairs nothing as common as a comma."""
    shift = edit.new_start - edit.start
    if edit.new_end - edit.end != shift:
        yield edit
        return
    for differs, run in groupby(range(edit.start, edit.end), lambda at: old[at] != new[at + shift]):
        if differs:
            numbers = list(run)
            yield Edit(numbers[0], numbers[-1] + 1, numbers[0] + shift, numbers[-1] + 1 + shift)


def paired_edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """Cuts each rewrite of several lines at those that are plainly versions of each other."""
    old_words, new_words = ([Counter(NAME.findall(line)) for line in side] for side in (old, new))
    pending, found = edits_between(list(map(bare, old)), list(map(bare, new))), []
    while pending:
        start, end, new_start, new_end = edit = pending.pop()
        is_small = (end - start) * (new_end - new_start) <= _MOST_COMPARISONS
        pairs = product(range(start, end), range(new_start, new_end)) if is_small else ()
        likeness, one, other = max(
            ((_likeness(old_words[a], new_words[b]), -a, -b) for a, b in pairs), default=(0, 0, 0)
        )
        if likeness < _ALIKE:
            found += [edit] if _size(edit) else []
            continue
        one, other = -one, -other
        found.append(Edit(one, one + 1, other, other + 1))
        pending += [Edit(start, one, new_start, other), Edit(one + 1, end, other + 1, new_end)]
    return sorted(found)


def are_alike(one: bytes, other: bytes) -> bool:
    return _likeness(Counter(NAME.findall(one)), Counter(NAME.findall(other))) >= _ALIKE


def has_most_of(text: bytes, part: bytes) -> bool:
    names = Counter(NAME.findall(part))
    return (names & Counter(NAME.findall(text))).total() >= _ALIKE * names.total()


def _likeness(one: Counter[bytes], other: Counter[bytes]) -> float:
    return 2 * (one & other).total() / (one.total() + other.total() or 1)


def _size(edit: Edit) -> int:
    return edit.end - edit.start + edit.new_end - edit.new_start


def _joined(edits: list[Edit], old: list[bytes]) -> list[Edit]:
    """Joins rewrites that share nothing but a bracket or a blank line, which is no sign of a common place."""
    joined = edits[:1]
    for edit in edits[1:]:
        last = joined[-1]
        between = old[last.end : edit.start]
        if len(between) <= 2 and not NAME.search(b"".join(between)) and min(_size(last), _size(edit)) > 2:
            joined[-1] = Edit(last.start, edit.end, last.new_start, edit.new_end)
        else:
            joined.append(edit)
    return joined


def has_alike_words(one: bytes, other: bytes) -> bool:
    """Punctuation counts too, which tells more in a line with few names."""
    return _likeness(Counter(map(bare, words(one))), Counter(map(bare, words(other)))) >= _ALIKE


def most_alike(line: bytes, others: Sequence[bytes]) -> bytes | None:
    """Gives the one of the others that is plainly a version of the line."""
    names = Counter(NAME.findall(line))
    found = [each for each in others if _likeness(names, Counter(NAME.findall(each))) >= _PLAINLY_ALIKE]
    return found[0] if len(found) == 1 else None


def joints(text: bytes) -> set[tuple[bytes, bytes]]:
    """Gives the pairs of marks that follow each other without a name between them."""
    return {pair for pair in pairwise(map(bare, words(text))) if not NAME.search(b"".join(pair))}
