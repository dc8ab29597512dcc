"""Finds what a pick adds a second time. Git merges two copies of a line cleanly if they stand a few lines apart."""

from __future__ import annotations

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
from relbranch.pick.checks.outline import Outline, statement, statements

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
    if not (suspects := _gained_by_branch(pick, path, base, ours, added)):
        return None
    outline, old_lines = Outline(store.blob(result.oid)), store.blob(ours.oid).split(b"\n")
    edits = edits_between(old_lines, outline.lines)
    picked = _new_lines(edits)
    in_ours = (number for number in range(len(outline.lines)) if number not in picked)
    replaced = {number for edit in edits for number in range(edit.start, edit.end)}
    kept = (number for number in range(len(old_lines)) if number not in replaced)
    own_in_ours = _new_lines(edits_between(store.blob(base.oid).split(b"\n") if base else [], old_lines))
    own = {number for number, old in zip(in_ours, kept, strict=False) if old in own_in_ours}

    if suspects.isdisjoint(statement(outline.lines[number]) for number in own):
        return None
    copies: dict[bytes, list[int]] = {}
    starts = {each[0] for each in suspects}
    for number, line in enumerate(_unspaced(store.blob(result.oid)).split(b"\n")):
        if line and line[0] in starts and statement(outline.lines[number]) in suspects:
            copies.setdefault(outline.key(number), []).append(number)
    doubled = (number for each in copies.values() for number in _doubled_among(outline, each, picked, own))
    if (first := min(doubled, default=None)) is None:
        return None
    line = outline.lines[first]
    return Problem("doubled", path, decode(line.strip()), first + 1, _added_by(pick, path, statement(line)))


def _gained_by_branch(
    pick: TriedPick, path: str, base: TreeEntry | None, ours: TreeEntry, added: set[bytes]
) -> set[bytes]:
    """Gives those statements that the branch has more of than the source's parent, or than it had when it was cut.

    This is all that most picks cost, so a few statements are counted in the text as a whole.
    """
    branch, repository = pick.branch, pick.branch.repository

    def gained(old: TreeEntry | None, new: TreeEntry | None) -> set[bytes]:
        if old == new or not all(each.is_file for each in (old, new) if each):
            return set()
        if len(added) > _MOST_SEARCHES:
            return added & statements(repository.contents.file_delta(old, new).added)
        after = _unspaced(b"\n" + repository.store.blob(new.oid)) if new else b""
        counts = {each: count for each in added if (count := after.count(b"\n" + each))}
        before = _unspaced(b"\n" + repository.store.blob(old.oid)) if old and counts else b""
        return {each for each, count in counts.items() if count > before.count(b"\n" + each)}

    when_cut = branch.entry_at(branch.fork_point(repository.start_of(pick.change)), path)
    return gained(base, ours) | gained(when_cut, branch.entry_at(branch.base, path))


def _unspaced(text: bytes) -> bytes:
    return text.translate(None, b" \t\r\v\f")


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
    for old, new in reversed(list(pairwise(log))):
        if new.commit and wanted in statements(repository.contents.file_delta(old.entry, new.entry).added):
            return () if new.commit in branch.picks else (new.commit,)
    return ()
