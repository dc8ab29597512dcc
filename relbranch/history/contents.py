"""What the files of two trees differ in, as line deltas and as hunks. Each answer is worked out once."""

from __future__ import annotations

import functools
import gc
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from relbranch.diff.adaptations import has_words, new_lines, old_lines
from relbranch.diff.deltas import LineDelta
from relbranch.diff.hunks import Diff, Hunk, Lines, Text, has_passage
from relbranch.errors import MissingObject
from relbranch.git.store.diffs import blob_edits, find_renames, is_binary
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import Changes, changes_between

DiffKind = Literal["lines", "blank lines", "existence", "mode", "id"]
"""What is read from a file. Each is given as lines, so one mechanism follows them all."""

_FEW_LINES = 8
_LINE_BYTES = 150
_MOST_HELD_BYTES = 100 * 2**20


@dataclass(frozen=True)
class FileDiff:
    path: str
    """The file's name after the change."""
    kind: DiffKind
    diff: Diff
    old_path: str | None
    """Its name before, or None for a new file."""

    @functools.cached_property
    def significant_lines(self) -> dict[Hunk, tuple[set[bytes], set[bytes]]]:
        """Gives the lines that each hunk adds and removes, less bare punctuation and those that only move."""
        old, new = Counter(old_lines(self.diff.hunks)), Counter(new_lines(self.diff.hunks))
        added, removed = set(filter(has_words, new - old)), set(filter(has_words, old - new))
        return {
            hunk: (added.intersection(hunk.new), removed.intersection(hunk.old)) for hunk in self.diff.hunks
        }


class Contents:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.changes = functools.lru_cache(4096)(functools.partial(changes_between, store))
        self.blob_edits = functools.lru_cache(4096)(functools.partial(blob_edits, store))
        self.renames = functools.lru_cache(1024)(self._renames)
        self._framed = functools.lru_cache(32)(self._frame)
        self.text = functools.cache(self._text)
        self.diff = functools.cache(self._diff)
        self.has_passage = functools.lru_cache(2**15)(self._has_passage)
        self.file_delta = functools.lru_cache(2048)(self._file_delta)
        self.file_diffs = functools.cache(self._file_diffs)
        self._lines: dict[bytes, bytes] = {}
        """The versions of a file share their lines, so that hundreds fit in memory."""
        self._held_bytes = 0

    def delta(self, old: str, new: str, paths: Iterable[str] | None = None) -> LineDelta:
        """Compares two trees, in all files or in some."""
        changes = self.changes(old, new)
        chosen = {path: changes[path] for path in (changes if paths is None else paths) if path in changes}
        self.prefetch(entry for sides in chosen.values() for entry in sides)
        return LineDelta.total(self.file_delta(*sides) for sides in chosen.values())

    def delta_near(self, old: str, new: str, paths: Iterable[str]) -> LineDelta:
        """Compares those files, or their namesakes where they have moved."""
        changes, wanted = self.changes(old, new), set(paths)
        moved = {path.rpartition("/")[2] for path in wanted if path not in changes}
        return self.delta(
            old, new, (path for path in changes if path in wanted or path.rpartition("/")[2] in moved)
        )

    def prefetch(self, entries: Iterable[TreeEntry | None]) -> None:
        self.store.prefetch(entry.oid for entry in entries if entry and entry.is_file)

    def lines_among(self, lines: Collection[bytes], entry: TreeEntry | None) -> set[bytes]:
        """Gives those of the lines that stand anywhere in a file."""
        text = self._framed_or_id(entry)
        if len(lines) > _FEW_LINES:
            return set(lines).intersection(text.split(b"\n"))
        return {line for line in lines if b"\n%s\n" % line in text}

    def count(self, line: bytes, entry: TreeEntry | None) -> int:
        """Tells how often a line stands in a file, equal neighbours aside."""
        return self._framed(entry).count(b"\n%s\n" % line)

    def _frame(self, entry: TreeEntry | None) -> bytes:
        """Gives a file's mode and its lines between newlines."""
        return b"\n\0%s\n%s\n" % (entry.mode.encode(), self._data(entry)) if entry else b"\n"

    def _framed_or_id(self, entry: TreeEntry | None) -> bytes:
        """Gives a file's lines, or its id if no copy has the file."""
        try:
            return self._framed(entry)
        except MissingObject as error:
            return b"\n\0%s\n" % error.oid.encode()

    def _data(self, entry: TreeEntry) -> bytes:
        data = self.store.blob(entry.oid) if entry.is_file else b"\0"
        return b"\0" + entry.oid.encode() if is_binary(data) else data

    def _file_delta(self, before: TreeEntry | None, after: TreeEntry | None) -> LineDelta:
        return LineDelta.between(self._framed_or_id(before), self._framed_or_id(after))

    def _has_passage(self, entry: TreeEntry | None, passage: Lines) -> bool:
        return has_passage(self._data(entry) if entry else b"", passage)

    def _text(self, entry: TreeEntry | None, kind: DiffKind) -> Text:
        if entry is None:
            return Text()
        if kind in ("lines", "blank lines"):
            lines = self._data(entry).split(b"\n")
            return self._shared(lines if kind == "blank lines" else list(filter(bytes.strip, lines)))
        return Text([b"\0" + {"existence": "exists", "mode": entry.mode, "id": entry.oid}[kind].encode()])

    def _shared(self, lines: list[bytes]) -> Text:
        if self._held_bytes + len(self._lines) * _LINE_BYTES > _MOST_HELD_BYTES:
            self._lines, self._held_bytes = {}, 0
            for cached in (self.text, self.diff, self.file_diffs):
                cached.cache_clear()
            # A diff and its hunks refer to each other.
            gc.collect()
        self._held_bytes += 8 * len(lines)
        return Text(list(map(self._lines.setdefault, lines, lines)))

    def _diff(self, before: TreeEntry | None, after: TreeEntry | None, kind: DiffKind) -> Diff:
        return Diff(self.text(before, kind), self.text(after, kind))

    def _renames(self, old: str, new: str) -> dict[str, str]:
        """Gives each renamed file's new path by its old one, as git pairs them."""
        sides = self.changes(old, new).values()
        if any(before is None for before, _ in sides) and any(after is None for _, after in sides):
            with suppress(MissingObject):
                return find_renames(self.store, old, new)
        return {}

    def _file_diffs(self, old: str, new: str) -> list[FileDiff]:
        """Gives the diff of each file. Blank lines count only in a change that does nothing else."""
        changes: Changes = self.changes(old, new)
        self.prefetch(entry for sides in changes.values() for entry in sides)
        sources = {path: source for source, path in self.renames(old, new).items()}
        found: list[FileDiff] = []
        blank: list[FileDiff] = []
        for path, (before, after) in changes.items():
            source = sources.get(path, before and path)
            if not (before and after and before.mode == after.mode):
                kind: DiffKind = "mode" if after and not (source and not before) else "existence"
                found.append(FileDiff(path, kind, self.diff(before, after, kind), before and path))
            if (
                not before
                and source
                and after
                and (before := changes[source][0])
                and before.mode != after.mode
            ):
                found.append(FileDiff(path, "mode", self.diff(before, after, "mode"), source))
            if after and after.oid != (before and before.oid):
                try:
                    file = FileDiff(path, "lines", self.diff(before, after, "lines"), source)
                except MissingObject:
                    file = FileDiff(path, "id", self.diff(before, after, "id"), source)
                if file.diff.hunks:
                    found.append(file)
                else:
                    blank.append(
                        FileDiff(path, "blank lines", self.diff(before, after, "blank lines"), source)
                    )
        return found or blank
