"""Git's objects as small values, and their raw form."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from relbranch.git.process import decode, encode

FILE = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"
FOLDER = "40000"


class TreeEntry(NamedTuple):
    """What a tree holds under one name."""

    mode: str
    oid: str

    @property
    def is_folder(self) -> bool:
        return self.mode == FOLDER

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


RawTree = dict[bytes, bytes]
"""Each name's record as the tree stores it. Left unparsed, since a pick looks at few of a tree's records."""

Differences = list[tuple[bytes, TreeEntry | None, TreeEntry | None]]
"""The names at which two trees differ, each with its entry before and after."""

_RECORDS = {size: re.compile(rb"([0-7]{1,8} ([^\0]+)\0.{%d})" % size, re.DOTALL) for size in (20, 32)}


def parse_tree(data: bytes, oid_bytes: int) -> RawTree:
    return {name: record for record, name in _RECORDS[oid_bytes].findall(data)}


def entry_of(record: bytes | None) -> TreeEntry | None:
    if record is None:
        return None
    return TreeEntry(
        record[: record.index(b" ")].lstrip(b"0").decode(), record[record.index(b"\0") + 1 :].hex()
    )


def record_of(name: bytes, entry: TreeEntry) -> bytes:
    return b"%s %s\0%s" % (entry.mode.encode(), name, bytes.fromhex(entry.oid))


def in_git_order(tree: RawTree) -> RawTree:
    return dict(sorted(tree.items(), key=lambda pair: pair[0] + b"/" if pair[1][:1] in b"04" else pair[0]))


@dataclass(frozen=True)
class Signature:
    identity: str
    """`Name <email>`"""
    time: int
    zone: str = "+0000"

    @property
    def name(self) -> str:
        return self.identity.rpartition("<")[0].strip()

    def __str__(self) -> str:
        return f"{self.identity} {self.time} {self.zone}"

    @staticmethod
    def parse(line: str) -> Signature:
        identity, bracket, date = line.rpartition(">")
        time, _, zone = date.strip().partition(" ")
        return Signature(identity + bracket, int(time) if time.isdecimal() else 0, zone or "+0000")


@dataclass(frozen=True)
class Commit:
    oid: str
    tree: str
    parents: tuple[str, ...]
    author: Signature
    committer: Signature
    message: str

    @property
    def parent(self) -> str | None:
        return self.parents[0] if self.parents else None

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    @functools.cached_property
    def subject(self) -> str:
        return " ".join(re.split(r"\n\s*\n", self.message.strip(), maxsplit=1)[0].split())


def parse_commit(oid: str, data: bytes) -> Commit:
    text = decode(data)
    if declared := re.search(r"^encoding (.+)", text.partition("\n\n")[0], re.MULTILINE):
        try:
            text = data.decode(declared[1])
        except (LookupError, ValueError):
            text = decode(data)
    header, _, message = text.partition("\n\n")
    fields = [line.partition(" ")[::2] for line in header.split("\n")]
    first = dict(reversed(fields))
    parents = tuple(value for name, value in fields if name == "parent")
    author, committer = (Signature.parse(first.get(role, "")) for role in ("author", "committer"))
    return Commit(oid, first["tree"], parents, author, committer, message)


def format_commit(
    tree: str, parents: Sequence[str], author: Signature, committer: Signature, message: str
) -> bytes:
    lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents), f"author {author}"]
    text = "\n".join([*lines, f"committer {committer}", "", message])
    # Like git, read a stray byte in an undeclared encoding as Latin-1.
    return encode(re.sub("[\udc80-\udcff]", lambda stray: chr(ord(stray[0]) - 0xDC00), text))
