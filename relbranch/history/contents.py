"""What the files of two trees differ in, as line deltas and as hunks. Each answer is worked out once."""

from __future__ import annotations

import functools
import gc
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from relbranch.diff.adaptations import has_words, new_lines, old_lines
from relbranch.diff.deltas import LineDelta, lines_among
from relbranch.diff.hunks import Diff, Hunk, Lines, Text, has_passage
from relbranch.diff.texts import TextPool
from relbranch.errors import MissingObject
from relbranch.git.store.diffs import blob_edits, find_renames, is_binary
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import Changes
from relbranch.history.limits import refuse_long_file

DiffKind = Literal["lines", "blank lines", "existence", "mode", "id"]
"""What is read from a file. Each is given as lines, so one mechanism follows them all."""

_MOST_HELD_BYTES = 84 * 2**20


@dataclass(frozen=True, eq=False)
class FileDiff:
    path: str
    """The file's name after the change."""
    kind: DiffKind
    old_path: str | None
    """Its name before, or None for a new file."""
    make_diff: Callable[[], Diff]
    """Most changes are judged by `delta` alone, which is several times cheaper than cutting a file into lines."""
    before: TreeEntry | None = None
    delta: LineDelta | None = None
    """For the kind `lines`, those that grow more or less frequent. The hunks hold at least these."""

    @functools.cached_property
    def diff(self) -> Diff:
        return self.make_diff()

    @property
    def is_diffed(self) -> bool:
        return "diff" in vars(self)

    def with_diff(self, diff: Diff) -> FileDiff:
        return FileDiff(self.path, self.kind, self.old_path, lambda: diff)

    @property
    def size(self) -> int:
        return sum(hunk.size for hunk in self.diff.hunks)

    @functools.cached_property
    def significant_lines(self) -> dict[Hunk, tuple[set[bytes], set[bytes]]]:
        """Gives the lines that each hunk adds and removes, less bare punctuation and those that only move."""
        old, new = Counter(old_lines(self.diff.hunks)), Counter(new_lines(self.diff.hunks))
        added, removed = set(filter(has_words, new - old)), set(filter(has_words, old - new))
        return {
            hunk: (added.intersection(hunk.new), removed.intersection(hunk.old)) for hunk in self.diff.hunks
        }

    def significant_lines_of(self, hunk: Hunk) -> tuple[set[bytes], set[bytes]] | None:
        """Gives None for a hunk that no line tells from others, which must be found by its place."""
        return lines if self.kind == "lines" and any(lines := self.significant_lines[hunk]) else None


class Contents:
    def __init__(self, store: Store, changes: Callable[[str, str], Changes]) -> None:
        """`changes` compares two trees."""
        self.store = store
        self.changes = functools.lru_cache(4096)(changes)
        self.blob_edits = functools.lru_cache(4096)(functools.partial(blob_edits, store))
        self.renames = functools.lru_cache(1024)(self._renames)
        self._data = functools.lru_cache(4)(self._read)
        self._framed = functools.lru_cache(32)(self._frame)
        self.text = functools.cache(self._text)
        self.diff = functools.cache(self._diff)
        self.has_passage = functools.lru_cache(2048)(self._has_passage)
        self.file_delta = functools.lru_cache(2**13)(self._file_delta)
        self.file_diffs = functools.lru_cache(256)(self._file_diffs)
        self._deltas = functools.lru_cache(256)(self._delta)
        self._pool = TextPool()
        self.most_held_bytes = _MOST_HELD_BYTES
        """Beyond this, all texts and diffs are dropped, and made again as they are needed."""

    def delta(self, old: str, new: str, paths: Iterable[str] | None = None) -> LineDelta:
        """Compares two trees, in all files or in some. Callers share the result, and must not change it."""
        return self._deltas(old, new, None if paths is None else tuple(paths))

    def _delta(self, old: str, new: str, paths: tuple[str, ...] | None) -> LineDelta:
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
        return lines_among(lines, self._framed_or_id(entry))

    def novel_worded_lines(self, before: TreeEntry | None, after: TreeEntry | None) -> set[bytes]:
        """Gives the lines with words that one version of a file has, and the version before had nowhere."""
        added = set(filter(has_words, self.file_delta(before, after).added))
        return added - self.lines_among(added, before)

    def has_text(self, entry: TreeEntry | None, text: bytes) -> bool:
        return text in self._framed(entry)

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

    def _read(self, entry: TreeEntry) -> bytes:
        data = self.store.blob(entry.oid) if entry.is_file else b"\0"
        if is_binary(data):
            return b"\0" + entry.oid.encode()
        refuse_long_file(entry.oid, data)
        return data

    def _file_delta(self, before: TreeEntry | None, after: TreeEntry | None) -> LineDelta:
        return LineDelta.between(self._framed_or_id(before), self._framed_or_id(after))

    def _has_passage(self, entry: TreeEntry | None, passage: Lines) -> bool:
        return has_passage(self._data(entry) if entry else b"", passage)

    def _text(self, entry: TreeEntry | None, kind: DiffKind) -> Text:
        if entry is None:
            return Text()
        if kind in ("lines", "blank lines"):
            self._make_room()
            return (self._pool.text if kind == "lines" else self._pool.whole_text)(self._data(entry))
        return Text([b"\0" + {"existence": "exists", "mode": entry.mode, "id": entry.oid}[kind].encode()])

    def whole_text(self, entry: TreeEntry | None) -> Text | None:
        """Gives the lines, from which the very bytes can be joined again. None unless it is text that can be read."""
        try:
            is_text = not entry or (entry.is_file and not is_binary(self.store.blob(entry.oid)))
        except MissingObject:
            return None
        return self.text(entry, "blank lines") if is_text else None

    def _make_room(self) -> None:
        if self._pool.size > self.most_held_bytes:
            self._pool = TextPool()
            for cached in (self.text, self.diff, self.file_diffs):
                cached.cache_clear()
            # A diff and its hunks refer to each other.
            gc.collect()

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

        def add(kind: DiffKind, path: str, old_path: str | None, *sides: TreeEntry | None) -> None:
            diff = functools.partial(self.diff, *sides, kind)
            (blank if kind == "blank lines" else found).append(FileDiff(path, kind, old_path, diff, sides[0]))

        for path, (before, after) in changes.items():
            source = sources.get(path, before and path)
            if not (before and after and before.mode == after.mode):
                kind: DiffKind = "mode" if after and not (source and not before) else "existence"
                add(kind, path, before and path, before, after)
            if (
                not before
                and source
                and after
                and (before := changes[source][0])
                and before.mode != after.mode
            ):
                add("mode", path, source, before, after)
            if not after or after.oid == (before and before.oid):
                continue
            try:
                delta = self._lines_delta(before, after)
            except MissingObject:
                add("id", path, source, before, after)
                continue
            if delta.size or self.diff(before, after, "lines").hunks:
                diff = functools.partial(self.diff, before, after, "lines")
                found.append(FileDiff(path, "lines", source, diff, before, delta))
            else:
                add("blank lines", path, source, before, after)
        return found or blank

    def _lines_delta(self, before: TreeEntry | None, after: TreeEntry) -> LineDelta:
        """Unlike `file_delta`, leaves out the mode, and fails if no copy has a version."""
        if before and before.mode == after.mode:
            for entry in (before, after):
                self._framed(entry)
            return self.file_delta(before, after)
        return LineDelta.between(
            *(b"\n%s\n" % self._data(each) if each else b"\n" for each in (before, after))
        )

    def novel_lines(self, file: FileDiff) -> set[bytes]:
        """Gives the lines that a file has after the change, and had nowhere before."""
        if file.delta is None:
            return set(file.diff.added).difference(file.diff.old.lines)
        return file.delta.added.keys() - self.lines_among(file.delta.added, file.before)

    def standing(self, lines: Collection[bytes], entry: TreeEntry | None, kind: DiffKind) -> set[bytes]:
        """Gives those of the lines that a version has. It fails if no copy has that version."""
        if kind != "lines":
            return set(lines).intersection(self.text(entry, kind).lines)
        self._framed(entry)
        return self.lines_among(lines, entry)
