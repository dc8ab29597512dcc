"""Finds the names that the pick's new lines use, and that the branch spells otherwise throughout the file."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from relbranch.conflicts.blocks import without_comments
from relbranch.diff.lines import edits_between
from relbranch.git.store.diffs import split_lines
from relbranch.pick.regions import ConflictedText

_JOINT = rb"(?:[./]|->|::)"
_TOKEN = re.compile(rb"\w+(?:%s\w+)*|\S" % _JOINT)
_PART = re.compile(rb"%s?\w+" % _JOINT)
# Plain words are left alone, since prose and unrelated variables share them. So are versions.
_IDENTIFIER = re.compile(rb"(?!v?[0-9]).*(?:[_./>:]|[a-z][A-Z])")
_FEWEST_NEIGHBOURS = 4
_FEWEST_PLACES = 2
"""One place alone may only call another function."""


@functools.lru_cache(8)
def renames(text: ConflictedText) -> Mapping[bytes, bytes]:
    """Gives the branch's spelling by upstream's."""
    base, theirs = (split_lines(without_comments(side)) for side in (text.base, text.theirs))
    added = b"\n".join(set(theirs).difference(base))
    spellings: dict[bytes, Counter[bytes]] = {}
    for old, new in _replaced_names(text.base, text.ours):
        if old in added and _IDENTIFIER.match(old):
            spellings.setdefault(old, Counter())[new] += 1
    found = {}
    for old, votes in spellings.items():
        ((new, count),) = votes.most_common(1)
        if count < _FEWEST_PLACES or count * 2 <= votes.total():
            continue
        uses = _pattern(old)
        # A name that the pick has beside the old one is another thing, and a plain name may be declared.
        is_free = not _pattern(new).search(uses.sub(b"", text.theirs))
        fits = _PART.fullmatch(new) or not _PART.fullmatch(old)
        if uses.search(added) and not uses.search(text.ours) and is_free and fits:
            found[old] = new
    return found


def renamed(text: ConflictedText, names: Mapping[bytes, bytes]) -> ConflictedText:
    pattern = _pattern(*sorted(names, key=len, reverse=True))
    base, theirs = (pattern.sub(lambda each: names[each[0]], side) for side in (text.base, text.theirs))
    return replace(text, base=base, theirs=theirs)


def has_any(text: bytes, names: Iterable[bytes]) -> bool:
    return bool(_pattern(*names).search(text))


def _pattern(*names: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\b(?:%s)\b" % b"|".join(map(re.escape, names)))


def _replaced_names(base: bytes, side: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Gives each name that stands in another's place among words that are the same."""
    old_lines, new_lines = split_lines(base), split_lines(side)
    for start, end, new_start, new_end in edits_between(old_lines, new_lines):
        old = _TOKEN.findall(b"".join(old_lines[start:end]))
        new = _TOKEN.findall(b"".join(new_lines[new_start:new_end]))
        edits = edits_between(old, new)
        ends, starts = [0, *(each.end for each in edits)], [*(each.start for each in edits), len(old)][1:]
        for edit, last_end, next_start in zip(edits, ends, starts, strict=False):
            is_one = edit.end - edit.start == edit.new_end - edit.new_start == 1
            if is_one and next_start - last_end > _FEWEST_NEIGHBOURS:
                yield from _with_shared_ends_cut(old[edit.start], new[edit.new_start])


def _with_shared_ends_cut(old: bytes, new: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Of `a.b` and `x.b`, gives those and then `a` and `x`."""
    one, other = _PART.findall(old), _PART.findall(new)
    while one and other and not other[0].isdigit():
        yield b"".join(one), b"".join(other)
        if one.pop() != other.pop():
            break
