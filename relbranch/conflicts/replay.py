"""Turns a resolved tree into the edits of a record, and replays them exactly or not at all."""

from __future__ import annotations

import difflib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from relbranch.conflicts.records import FileRecord, Record, RecordHunk, Replacement
from relbranch.diff.edits import Edit
from relbranch.git.process import decode
from relbranch.git.store.diffs import is_binary, line_edits, split_lines
from relbranch.git.store.objects import SUBMODULE, TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between, edit_tree, leaf_at
from relbranch.pick.drafts import Conflict, Draft
from relbranch.pick.regions import marked_spans, regions_in, with_markers
from relbranch.pick.series import Entry
from relbranch.wording import short

_CONTEXT = 3


class Stale(Exception):
    """The record is about another conflict than this one. The message shows the difference."""


class Records:
    """Resolves a pick with the first of its records that replays exactly."""

    def __init__(self, store: Store, records: Mapping[Path, Record]) -> None:
        self._store, self._records = store, records

    def paths(self) -> set[str]:
        return {file.path for record in self._records.values() for file in record.files}

    def resolve(self, entry: Entry, draft: Draft) -> Draft:
        stale = {}
        # The record of a conflict that is gone is merely unused. An adaptation is always meant.
        meant = [
            (path, record)
            for path, record in self._records.items()
            if record.source == draft.change.key and (draft.conflicts or record.is_adaptation)
        ]
        for path, record in sorted(meant, key=lambda each: not _has_same_regions(each[1], draft)):
            try:
                tree = replay(self._store, record, draft)
            except Stale as difference:
                stale[path] = f"the record {path.parent.name}/{path.name} is stale: {difference}"
                continue
            warnings = (*draft.warnings, *record.warnings)
            return replace(
                draft, tree=tree, conflicts={}, record=path, proposal=record.proposal, warnings=warnings
            )
        held = tuple(file.path for path in stale for file in self._records[path].files)
        return replace(draft, refusals=(*draft.refusals, *stale.values()), held_paths=held)


def _has_same_regions(record: Record, draft: Draft) -> bool:
    now = {path: conflict.regions for path, conflict in draft.conflicts.items()}
    return all(file.regions == now.get(file.path) for file in record.files if file.regions)


def file_records(store: Store, draft: Draft, resolved: str) -> tuple[FileRecord, ...]:
    paths = sorted({*changes_between(store, draft.tree, resolved), *draft.conflicts})
    return tuple(
        _record_file(
            store,
            path,
            draft.conflicts.get(path),
            leaf_at(store, draft.tree, path),
            leaf_at(store, resolved, path),
        )
        for path in paths
    )


def _record_file(
    store: Store, path: str, conflict: Conflict | None, old: TreeEntry | None, new: TreeEntry | None
) -> FileRecord:
    kinds, sides = (conflict.kinds, conflict.sides) if conflict else (None, None)
    if old == new:
        return FileRecord(path, kinds, sides)
    if new is None:
        return FileRecord(path, kinds, sides, replacement=Replacement(old, None))
    has_regions = bool(conflict and conflict.regions)
    supplied = {entry.oid for entry in (old, *(sides or ())) if entry}
    if new.mode == SUBMODULE or (
        new.oid in supplied and not has_regions and not (old and old.is_file and old.oid == new.oid)
    ):
        return FileRecord(path, kinds, sides, replacement=Replacement(old, new.mode, oid=new.oid))
    if old and old.is_file and new.is_file:
        mode = new.mode if new.mode != old.mode else None
        if old.oid == new.oid:
            return FileRecord(path, kinds, sides, mode=mode)
        before, after = store.blob(old.oid), store.blob(new.oid)
        if before and not is_binary(before) and not is_binary(after):
            hunks = tuple(
                hunks_between(store, before, after, list(marked_spans(before)) if has_regions else [])
            )
            return FileRecord(path, kinds, None if has_regions else sides, hunks, mode)
    return FileRecord(path, kinds, sides, replacement=Replacement(old, new.mode, content=store.blob(new.oid)))


def hunks_between(
    store: Store, before: bytes, after: bytes, regions: Sequence[tuple[int, int]] = ()
) -> Iterator[RecordHunk]:
    """Gives an edit context only outside a region, so that the lines around a conflict may change."""
    old, new, edits = split_lines(before), split_lines(after), line_edits(store, before, after)
    groups: list[tuple[int, int, bool]] = []
    spans = [*((*span, True) for span in regions), *((*edit[:2], False) for edit in edits)]
    # A region comes before the edits that start with it, or they would take an edit above into it without context.
    for start, end, anchored in sorted(spans, key=lambda span: span[0]):
        if groups and start - groups[-1][1] <= (0 if anchored or groups[-1][2] else 2 * _CONTEXT):
            first, last, was_anchored = groups.pop()
            start, end, anchored = first, max(last, end), anchored or was_anchored
        groups.append((start, end, anchored))
    places_of, starts = _finder(old), [edit.start for edit in edits]
    for start, end, anchored in groups:
        context = 0 if anchored else _CONTEXT
        while len(places_of(old[max(start - context, 0) : end + context])) > 1:
            context = context * 2 or _CONTEXT
        inside = edits[bisect_left(starts, start) : bisect_right(starts, end)]
        yield tuple(_hunk_lines(old, new, inside, max(start - context, 0), end + context))


def _hunk_lines(
    old: list[bytes], new: list[bytes], edits: list[Edit], start: int, end: int
) -> Iterator[tuple[str, bytes]]:
    for edit in edits:
        yield from ((" ", line) for line in old[start : edit.start])
        yield from (("-", line) for line in old[edit.start : edit.end])
        yield from (("+", line) for line in new[edit.new_start : edit.new_end])
        start = edit.end
    yield from ((" ", line) for line in old[start:end])


def _finder(lines: list[bytes]) -> Callable[[list[bytes]], list[int]]:
    """Gives a search for the first two places of a run of lines. It goes by the run's rarest line."""
    numbers: dict[bytes, list[int]] = {}
    for number, line in enumerate(lines):
        numbers.setdefault(line, []).append(number)

    def places(wanted: list[bytes]) -> list[int]:
        if not wanted:
            return []
        offset = min(range(len(wanted)), key=lambda each: len(numbers.get(wanted[each], ())))
        starts = (number - offset for number in numbers.get(wanted[offset], ()) if number >= offset)
        return list(islice((start for start in starts if lines[start : start + len(wanted)] == wanted), 2))

    return places


def replay(store: Store, record: Record, draft: Draft) -> str:
    """Gives the resolved tree. Raises Stale if the record is about another conflict."""
    recorded = {file.path: file for file in record.files if file.kinds is not None}
    for path in sorted(recorded.keys() ^ draft.conflicts.keys()):
        raise Stale(f"{path} {'no longer conflicts' if path in recorded else 'now conflicts too'}")
    edits = {file.path: replay_file(store, file, draft) for file in record.files}
    tree = edit_tree(store, draft.tree, edits)
    # A new file can land on what has become a folder, or the other way round.
    for path in sorted(changes_between(store, draft.tree, tree).keys() - edits.keys()):
        raise Stale(f"{path} is in the way of a file that the record writes")
    return tree


def replay_file(store: Store, file: FileRecord, draft: Draft) -> TreeEntry | None:
    """Gives what one file becomes. Raises Stale if its conflict is another now."""
    entry = leaf_at(store, draft.tree, file.path)
    conflict = draft.conflicts[file.path] if file.kinds is not None else None
    if conflict and file.sides is not None:
        names = "its base", "the branch's side", "the pick's side"
        for side, then, now in zip(names, file.sides, conflict.sides, strict=True):
            if then != now:
                raise Stale(f"in {file.path}, {side} was {_described(then)} and is now {_described(now)}")
    elif conflict:
        text = _resolved_text(file, conflict)
        return entry and TreeEntry(file.mode or entry.mode, store.write("blob", text))
    return _edited(store, file, entry)


def _resolved_text(file: FileRecord, conflict: Conflict) -> bytes:
    text = conflict.text
    if text and file.regions == conflict.regions:
        return _patched(file, with_markers(text.parts))
    if text and (regions := regions_in(file.regions)) and (parts := text.divided_at(regions)):
        return _patched(file, with_markers(parts))
    then, now = (decode(each).split("\n") for each in (file.regions, conflict.regions or b""))
    difference = difflib.unified_diff(then, now, "recorded", "now", lineterm="")
    raise Stale("\n".join([f"the conflict in {file.path} has changed:", *difference]))


def _described(entry: TreeEntry | None) -> str:
    return f"{short(entry.oid)} (mode {entry.mode})" if entry else "absent"


def _edited(store: Store, file: FileRecord, entry: TreeEntry | None) -> TreeEntry | None:
    if whole := file.replacement:
        if entry != whole.old:
            raise Stale(f"{file.path} was {_described(whole.old)} and is now {_described(entry)}")
        return TreeEntry(whole.mode, whole.oid or store.write("blob", whole.content)) if whole.mode else None
    if not (file.hunks or file.mode):
        return entry
    if not entry or not entry.is_file:
        raise Stale(f"{file.path}, which the record edits, is gone")
    oid = store.write("blob", _patched(file, store.blob(entry.oid))) if file.hunks else entry.oid
    return TreeEntry(file.mode or entry.mode, oid)


def _expected(hunk: RecordHunk) -> list[bytes]:
    return [line for sign, line in hunk if sign != "+"]


def _as_partly_made(hunk: RecordHunk) -> Iterator[RecordHunk]:
    """Gives the hunk, and then its forms for a file that already has one of the insertions, between the same lines."""
    yield hunk
    runs = [tuple(run) for _, run in groupby(hunk, key=lambda line: line[0])]
    for number, run in enumerate(runs[1:], 1):
        if run[0][0] == "+" and runs[number - 1][0][0] == " ":
            kept = tuple((" ", line) for _, line in run)
            yield tuple(line for each in (*runs[:number], kept, *runs[number + 1 :]) for line in each)


def _patched(file: FileRecord, text: bytes) -> bytes:
    lines = split_lines(text)
    places_of = _finder(lines)
    removed: set[int] = set()
    added: dict[int, list[bytes]] = {}
    for hunk in file.hunks:
        hunk = next((each for each in _as_partly_made(hunk) if places_of(_expected(each))), hunk)
        expected = _expected(hunk)
        places = places_of(expected)
        if len(places) != 1:
            shown = "".join(f"\n  {decode(line).rstrip()}" for line in expected)
            raise Stale(f"{file.path} has these lines {'more than once' if places else 'no more'}:{shown}")
        position = places[0]
        for sign, line in hunk:
            if sign == "+":
                added.setdefault(position, []).append(line)
            else:
                removed.update([position] if sign == "-" else [])
                position += 1
    result = [
        piece
        for position, line in enumerate([*lines, b""])
        for piece in (*added.get(position, ()), b"" if position in removed else line)
        if piece
    ]
    if not all(line.endswith(b"\n") for line in result[:-1]):
        raise Stale(f"{file.path} has grown past the end that the record edits")
    return b"".join(result)
