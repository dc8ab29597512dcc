"""Takes along the imports that the pick's own lines use, and that the branch's file lacks."""

from __future__ import annotations

from collections import Counter

from relbranch.conflicts.blocks import without_comments
from relbranch.conflicts.items import import_of, merged_import
from relbranch.conflicts.likeness import NAME, paired_edits
from relbranch.git.store.diffs import split_lines
from relbranch.pick.regions import ConflictedText


class NeededImports:
    def __init__(self, text: ConflictedText) -> None:
        self._theirs = split_lines(text.theirs)
        added = b"".join(Counter(self._theirs) - Counter(split_lines(text.base)))
        lacking = set(NAME.findall(without_comments(added))).difference(NAME.findall(text.ours))
        self._imports = [
            (number, name, imported)
            for number, line in enumerate(self._theirs)
            if line.startswith((b"import ", b"from "))
            for name in dict.fromkeys(NAME.findall(line))
            if name in lacking and (imported := import_of(name, line))
        ]

    def added_to(self, merged: bytes) -> bytes:
        for number, name, imported in self._imports:
            lines = split_lines(merged)
            users = [line for line in lines if name in line and name in NAME.findall(line)]
            if users and not any(b"import " in line or line.strip() == name + b"," for line in users):
                merged = b"".join(self._with(imported, number, lines))
        return merged

    def _with(self, imported: bytes, number: int, lines: list[bytes]) -> list[bytes]:
        """Joins an import of the same module, or else stands where the pick's file has it."""
        for at, line in enumerate(lines):
            if joined := merged_import(line, b"", imported):
                return [*lines[:at], joined, *lines[at + 1 :]]
        for edit in paired_edits(self._theirs, lines):
            if edit.start <= number < edit.end:
                return [*lines[: edit.new_start], imported, *lines[edit.new_start :]]
        return lines
