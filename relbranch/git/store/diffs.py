"""Differences as git's own diff sees them, for code whose result must agree with git's merge or with a record.

All other code compares lines in memory, with `diff/lines.py`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.diff.edits import Edit
from relbranch.git.process import decode
from relbranch.git.store.store import Store
from relbranch.wording import counted

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Size:
    files: int = 0
    added: int = 0
    removed: int = 0

    def __add__(self, other: Size) -> Size:
        return Size(self.files + other.files, self.added + other.added, self.removed + other.removed)

    def __str__(self) -> str:
        return f"{counted(self.files, 'file')}, +{self.added}/-{self.removed}"


def split_lines(data: bytes) -> list[bytes]:
    """Lines as git counts them: each keeps its ending, and a lone CR ends none."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000]


def edits_in(zero_context_diff: bytes) -> list[Edit]:
    edits = []
    for hunk in _HUNK.finditer(zero_context_diff):
        old, old_count, new, new_count = (int(number or 1) for number in hunk.groups())
        start, new_start = old - bool(old_count), new - bool(new_count)
        edits.append(Edit(start, start + old_count, new_start, new_start + new_count))
    return edits


def line_edits(store: Store, old: bytes, new: bytes) -> list[Edit]:
    return blob_edits(store, store.write("blob", old), store.write("blob", new))


def blob_edits(store: Store, old: str, new: str) -> list[Edit]:
    return edits_in(store.git("diff", "--histogram", "--text", "-U0", old, new))


def sizes(store: Store, trees: Sequence[tuple[str, str]]) -> list[Size]:
    """Gives the size of the change between each pair of trees."""
    asked = "".join(f"{old} {new}\n" for old, new in trees).encode()
    found: list[Size] = []
    for row in decode(store.git("diff-tree", "--stdin", "-r", "-M", "--numstat", stdin=asked)).split("\n")[
        :-1
    ]:
        if "\t" in row:
            added, removed = (int(count) if count.isdecimal() else 0 for count in row.split("\t")[:2])
            found[-1] += Size(1, added, removed)
        else:
            found.append(Size())
    return found


def find_renames(store: Store, old: str, new: str) -> dict[str, str]:
    """Gives each renamed file's new path by its old one."""
    fields = decode(store.git("diff-tree", "-r", "-z", "-M", "--diff-filter=R", old, new)).split("\0")
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def bare_patch(store: Store, old: str, new: str) -> list[str]:
    """Gives a patch's lines without ids and line numbers: equal where a patch-id that respects whitespace is equal."""
    patch = decode(store.git("diff-tree", "-r", "-p", "--full-index", old, new))
    patch = re.sub(r"^index .*\n(?!Binary)", "", patch, flags=re.MULTILINE)
    return re.sub(r"^@@ .*", "@@", patch, flags=re.MULTILINE).split("\n")
