"""Whether a commit's hunks make, or take back, the edit of another hunk although their lines differ."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice

from relbranch.diff.hunks import Diff, Hunk, HunkPlace, Lines, Text, position_of, stripped

_TOKEN = re.compile(rb"[\w\x80-\xff]+(?:\.[0-9]\w*)*|\S")
_WORD = re.compile(rb"[\w\x80-\xff]")
_WRAP = re.compile(rb"(?<=[,(\[])[ \r]*\n\s*|\n\s*(?=[)\]])")

_LINES_PER_REPLACED = 10

Tokens = Counter[bytes]


def old_lines(hunks: Iterable[Hunk]) -> Lines:
    return tuple(chain.from_iterable([hunk.old for hunk in hunks]))


def new_lines(hunks: Iterable[Hunk]) -> Lines:
    return tuple(chain.from_iterable([hunk.new for hunk in hunks]))


def has_words(line: bytes) -> bool:
    return bool(_WORD.search(line))


def makes_exactly(made: Sequence[Hunk], old: Lines, new: Lines) -> bool:
    """Tells whether the hunks add those very lines, layout aside, and do not merely reword the old ones."""
    removed, added = old_lines(made), new_lines(made)
    if not set(_unspaced(old)) <= set(_unspaced(removed)):
        return False
    if new and all(position_of(read(new), read(added)) is None for read in (_unspaced, _unwrapped)):
        return False
    return bool(new) or _share(_tokens(old), _tokens(removed) - _tokens(added)) > 0.5


def makes_adapted(made: Sequence[Hunk], old: Lines, new: Lines, excused: Collection[bytes] = ()) -> bool:
    """Tells whether the hunks add most of what is new in each line, and remove half of what should go."""
    removed, added = old_lines(made), new_lines(made)
    if not _may_be_adapted(added, old, new, excused):
        return False
    start = position_of(stripped(new), stripped(added))
    # Indentation can carry meaning, so only a whole block may shift.
    pairs = () if start is None else zip(new, added[start:], strict=False)
    if len({_indentation(one) - _indentation(other) for one, other in pairs}) > 1:
        return False
    spare = Counter(stripped(added))
    lacking = []
    for line in new:
        if spare[line.strip()]:
            spare[line.strip()] -= 1
        elif line not in excused:
            lacking.append(line)
    gained, lost = _gained(old, new), _gained(new, old)
    offered = _tokens(spare.elements()) & (_tokens(added) - _tokens(removed))
    unlike = sum(_share(_tokens([line]) & gained, offered) <= 0.5 for line in lacking)
    # A line may give way to quite another, but may not just be left out.
    if not made or unlike > (len(new) // _LINES_PER_REPLACED if len(added) >= len(new) else 0):
        return False
    if gained and removed:
        # Where the branch had other words than upstream, it could not lose upstream's.
        lost = lost & _tokens(removed)
    return _share(lost, _tokens(removed) - _tokens(added)) >= 0.5 and bool(gained or lost or not lacking)


def _may_be_adapted(added: Lines, old: Lines, new: Lines, excused: Collection[bytes]) -> bool:
    """Tells cheaply whether few enough of the new lines lack more than half of their new words."""
    spare = len(new) // _LINES_PER_REPLACED
    lacking = [line for line in new if line not in excused]
    if len(lacking) <= spare:
        return True
    gained, offered = _gained(old, new), _tokens(added)
    unlike = (line for line in lacking if _share(_tokens([line]) & gained, offered) <= 0.5)
    return next(islice(unlike, spare, None), None) is None


@functools.lru_cache(1024)
def _gained(old: Lines, new: Lines) -> Tokens:
    return _tokens(new) - _tokens(old)


def may_make(made: Diff, hunk: Hunk) -> bool:
    """Tells whether any of a diff's hunks could make that one, exactly or adapted, wherever they stand."""
    if not hunk.new:
        return _share(_tokens(hunk.old), _tokens(made.removed)) >= 0.5
    return _may_be_adapted(made.added, hunk.old, hunk.new, made.new.counts)


def token_set(lines: Iterable[bytes]) -> set[bytes]:
    return set(_TOKEN.findall(b"\n".join(lines)))


def lost_words(hunk: Hunk) -> list[bytes]:
    """Gives the words that a hunk takes away, or else its punctuation."""
    lost = _gained(hunk.new, hunk.old) if hunk.old else ()
    return list(filter(has_words, lost)) or list(lost)


def may_bring_back(made: Diff, hunk: Hunk) -> bool:
    lost = lost_words(hunk)
    return bool(lost) and all(map(_tokens(made.added).__contains__, lost))


def needed_words(hunk: Hunk, text: Text) -> tuple[list[bytes], set[bytes]]:
    """Gives some lines that the text lacks, and words of theirs of which `may_make` needs one while it does."""
    gained, needed = _gained(hunk.old, hunk.new), len(hunk.new) // _LINES_PER_REPLACED + 1
    lacking = [line for line in hunk.new if line not in text.counts and gained.keys() & _tokens([line])]
    if len(lacking) < needed:
        return [], set()
    shared = (gained.keys() & _tokens([line]) for line in lacking[:needed])
    return lacking[:needed], set().union(*(set(filter(has_words, each)) or each for each in shared))


def resembles(line: bytes, lines: Lines) -> bool:
    return _share(_tokens([line]), _tokens(lines)) >= 0.5


def shares_a_word(one: Lines, other: Lines) -> bool:
    return any(map(has_words, _tokens(one) & _tokens(other)))


def keeps_old_lines(hunk: Hunk, place: HunkPlace, made: Sequence[Hunk]) -> bool:
    """Tells whether a line that the hunk takes out of its file still stands at its place."""
    kept = set(hunk.old).intersection(place.lines).difference(old_lines(made))
    return bool(kept and kept.difference(hunk.diff.new.lines))


def brings_back(made: Sequence[Hunk], hunk: Hunk) -> bool:
    """Tells whether the hunks restore all the words that the hunk removed, and take away those that it added."""
    if not (hunk.old and made):
        return False
    added = _tokens(new_lines(made))
    if not all(map(added.__contains__, lost_words(hunk))):
        return False
    removed, old, new = map(_tokens, (old_lines(made), hunk.old, hunk.new))
    lost, gained = old - new, new - old
    return bool(lost) and _share(lost, added - removed) == 1 and _share(gained, removed - added) == 1


def only_drops(made: Sequence[Hunk], lines: Collection[bytes]) -> bool:
    """Tells whether the hunks remove some of those lines, and rewrite none of them."""
    touching = [hunk for hunk in made if any(line in lines and has_words(line) for line in hunk.old)]
    taken = [line for line in old_lines(touching) if line in lines and has_words(line)]
    others = [line for line in old_lines(touching) if line not in lines]
    # As many new lines as there were neighbours may be just those neighbours, edited.
    if not taken or len(new_lines(touching)) > len(others):
        return False
    # The hunks may rewrite a whole file, so their words are counted once for all who ask.
    removed, added = old_lines(made), _tokens(new_lines(made))
    lost, own = _tokens(removed), _tokens(filter(lines.__contains__, removed))
    kept = +Counter({token: added[token] - lost[token] + number for token, number in own.items()})
    return all(_share(_tokens([line]), kept) <= 0.5 for line in taken)


def may_be_astray(hunk: Hunk, other: Hunk) -> bool:
    """Tells whether the other hunk is in another block, or between the same neighbours elsewhere."""
    return _heading(hunk) != _heading(other) or hunk.neighbours == other.neighbours


def is_in_block(hunk: Hunk, place: HunkPlace) -> bool:
    """Tells whether the hunk is indented, and no line between it and the place is indented less."""
    depth, ends = min(map(_indentation, hunk.new)), (hunk.edit.new_start, place.start)
    between = place.text.lines[min(ends) : max(ends)]
    return (
        depth > 0
        and place.text.lines == hunk.diff.new.lines
        and all(_indentation(line) >= depth for line in between)
    )


def _heading(hunk: Hunk) -> bytes | None:
    """Gives the nearest line above the hunk that is indented less."""
    depth = min(map(_indentation, hunk.new), default=0)
    above = hunk.diff.new.lines[hunk.edit.new_start - 1 : 0 : -1]
    return next((line for line in above if _indentation(line) < depth), None)


def _indentation(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _unspaced(lines: Lines) -> Lines:
    return tuple(line[: _indentation(line)] + b" ".join(_TOKEN.findall(line)) for line in lines)


def _unwrapped(lines: Lines) -> Lines:
    """Joins lines that break at a comma or a bracket, where indentation means nothing."""
    return _unspaced(tuple(_WRAP.sub(b" ", b"\n".join(lines)).split(b"\n")))


def _tokens(lines: Iterable[bytes]) -> Tokens:
    """Callers share the result, and must not change it."""
    return _tokens_in(tuple(lines))


@functools.lru_cache(4096)
def _tokens_in(lines: Lines) -> Tokens:
    return Counter(_TOKEN.findall(b"\n".join(lines)))


def _share(wanted: Tokens, found: Tokens) -> float:
    """Gives the share of the wanted tokens that are found. Punctuation counts only where there are no words."""
    wanted = Counter({token: number for token, number in wanted.items() if has_words(token)}) or wanted
    return (wanted & found).total() / wanted.total() if wanted else 1
