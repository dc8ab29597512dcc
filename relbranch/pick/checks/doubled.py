"""Finds what a pick adds a second time. Git merges two copies of a line cleanly if they stand a few lines apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise

from relbranch.diff.edits import Edit
from relbranch.diff.lines import edits_between
from relbranch.errors import MissingObject
from relbranch.git.process import decode
from relbranch.git.store.diffs import is_binary
from relbranch.git.store.objects import TreeEntry
from relbranch.pick.checks.model import Problem, TriedPick
from relbranch.pick.checks.outline import Outline, statement, statements, unwrapped

_MOST_SEARCHES = 100


def doubled_lines(pick: TriedPick) -> Iterator[Problem]:
    """Gives the first line in each file that the pick adds to a block where the branch has its own copy."""
    for path, (ours, result) in pick.made.items():
        if ours and result and ours.is_file and result.is_file:
            source = _source_of(pick, path)
            base = pick.wanted[source][0] if source else None
            # A file that no copy has was not merged line by line.
            with suppress(MissingObject):
                if base != ours and (problem := _doubled_in(pick, path, base, ours, result)):
                    yield problem


def _source_of(pick: TriedPick, path: str) -> str | None:
    """Gives the source's name for a file of the branch."""
    wanted, made, delta = pick.wanted, pick.made, pick.branch.repository.contents.file_delta
    if path in wanted:
        return path
    others = [each for each, sides in wanted.items() if each not in made and all(sides)]
    return max(others, key=lambda each: delta(*made[path]).share_in(delta(*wanted[each])), default=None)


def _doubled_in(
    pick: TriedPick, path: str, base: TreeEntry | None, ours: TreeEntry, result: TreeEntry
) -> Problem | None:
    store, contents = pick.branch.repository.store, pick.branch.repository.contents
    added = statements(contents.file_delta(ours, result).added)
    if not added or is_binary(store.blob(ours.oid)) or (base and not base.is_file):
        return None
    if not _has_gained_any(pick, path, base, ours, added):
        return None
    base_lines, old_lines, lines = (
        unwrapped(store.blob(each.oid)) if each else [] for each in (base, ours, result)
    )
    edits = edits_between(old_lines, lines)
    picked = _new_lines(edits)
    in_ours = (number for number in range(len(lines)) if number not in picked)
    replaced = {number for edit in edits for number in range(edit.start, edit.end)}
    kept = (number for number in range(len(old_lines)) if number not in replaced)
    own_in_ours = _new_lines(edits_between(base_lines, old_lines))
    own = {number for number, old in zip(in_ours, kept, strict=False) if old in own_in_ours}

    # A line that the pick only moves is not added.
    new = Counter(statement(lines[number]) for number in picked) - Counter(
        statement(old_lines[each]) for each in replaced
    )
    if not (suspects := new.keys() & statements(lines[number] for number in own)):
        return None
    outline, copies = Outline(b"\n".join(lines)), dict[bytes, list[int]]()
    for number, line in enumerate(lines):
        if statement(line) in suspects:
            copies.setdefault(outline.key(number), []).append(number)
    doubled = (number for each in copies.values() for number in _doubled_among(outline, each, picked, own))
    if (first := min(doubled, default=None)) is None:
        return None
    line = lines[first]
    return Problem("doubled", path, decode(line.strip()), first + 1, _added_by(pick, path, statement(line)))


def _has_gained_any(
    pick: TriedPick, path: str, base: TreeEntry | None, ours: TreeEntry, added: set[bytes]
) -> bool:
    """Tells whether the branch has more of one statement than the source's parent, or than it had when it was cut.

    This is all that most picks cost, so a few statements are counted in the text as a whole.
    """
    branch, repository = pick.branch, pick.branch.repository

    def gained(old: TreeEntry | None, new: TreeEntry | None) -> bool:
        if not new or old == new or not all(each.is_file for each in (old, new) if each):
            return False
        if len(added) > _MOST_SEARCHES:
            return not added.isdisjoint(statements(repository.contents.file_delta(old, new).added))
        before, after = (_unspaced(repository.store.blob(each.oid)) if each else b"" for each in (old, new))
        return any((count := after.count(each)) and count > before.count(each) for each in added)

    when_cut = branch.entry_at(branch.fork_point(repository.start_of(pick.change)), path)
    return gained(base, ours) or gained(when_cut, branch.entry_at(branch.base, path))


def _unspaced(text: bytes) -> bytes:
    return text.translate(None, b" \t\n\r\v\f")


def _doubled_among(outline: Outline, copies: list[int], picked: set[int], own: set[int]) -> Iterator[int]:
    """A block that repeats a statement anyway, as a test does its checks, may well get it from both sides."""
    direct: dict[int | None, list[int]] = {}
    nested: dict[int | None, list[int]] = {}
    for number in copies:
        direct.setdefault(outline.parent(number), []).append(number)
        # A copy under a condition runs too, unless that path leaves the block.
        for block in () if outline.is_followed_by_exit(number) else list(outline.ancestors(number))[1:]:
            nested.setdefault(block, []).append(number)
    for parent, members in direct.items():
        together = members + nested.get(parent, []) if len(members) == 1 else members
        new, old = ([each for each in together if (each in picked) == is_new] for is_new in (True, False))
        if len(new) == 1 and old and own.issuperset(old):
            yield new[0]


def _new_lines(edits: Iterable[Edit]) -> set[int]:
    return {number for edit in edits for number in range(edit.new_start, edit.new_end)}


def _added_by(pick: TriedPick, path: str, wanted: bytes) -> tuple[str, ...]:
    """Gives the branch's last commit that added the statement. There is none if upstream has since removed it."""
    branch, repository = pick.branch, pick.branch.repository
    log = branch.log(path, branch.fork_point(repository.start_of(pick.change)))
    counts = [
        _unspaced(repository.store.blob(each.entry.oid)).count(wanted)
        if each.entry and each.entry.is_file
        else 0
        for each in log
    ]
    for version, (before, after) in reversed(list(zip(log[1:], pairwise(counts), strict=True))):
        if version.commit and after > before:
            return () if version.commit in branch.picks else (version.commit,)
    return ()
