"""Lines that are items of a set: imports, includes and dependencies. Each has a key, and their order means little."""

from __future__ import annotations

import re
from collections.abc import Collection

from relbranch.git.store.diffs import split_lines

_FROM_IMPORT = re.compile(rb"([ \t]*from [\w.]+ import )(\w+(?: as \w+)?(?:, \w+(?: as \w+)?)*)(\r?\n)")
_IMPORT = re.compile(
    rb"""\s*(
        \#\s*include\s*[<"][^>"]+
      | import\s+["\w.]+(?:\ as\ \w+)?(?=;?\s*(?:$|\#|//))
      | from\ [\w.]+(?=\ import\ [^(\\]*$)
    )""",
    re.VERBOSE,
)
_DEPENDENCY = re.compile(
    rb"""\s*(?:
        ["']([@/:][^"'\s]*|[\w./-]+\.\w+)["'],\s*(?:\#.*)?$     # a Bazel label, or a file
      | (?:-\ )?["']?([A-Za-z][\w.-]*)(?:\[[\w,-]+\])?\ ?(?:[<>=~!]=|[<>])\ ?[0-9][^()]*$     # a requirement
      | "([@\w./-]+)":\ "[\^~>=<]*[0-9][^"]*",\s*$     # one of package.json
      | ([\w.-]+\.\w+/\S+)\ v[0-9]\S*(?:\ //.*)?\s*$     # one of go.mod
    )""",
    re.VERBOSE,
)
_COMMENT = re.compile(rb"\s*(?://|#\s(?!\s*include))")
_BARE_NAME = re.compile(rb"\s*([A-Za-z][\w.-]*)\s*$|\s*[\"']([\w.-]+)[\"'],\s*$")


def keyed(*texts: bytes) -> list[dict[bytes, bytes]] | None:
    """Gives each text's lines by key, if all are items at one depth. Blanks and comments go by the item below."""
    lines = [line for text in texts for line in split_lines(text) if line.strip()]
    if len({len(line) - len(line.lstrip()) for line in lines}) != 1 or not any(map(_key, lines)):
        return None
    sides = []
    for text in texts:
        side: dict[bytes, bytes] = {}
        waiting = b""
        for line in split_lines(text):
            if not line.strip() or _COMMENT.match(line):
                waiting += line
                continue
            bare_name = _BARE_NAME.match(line)
            key = _key(line) or (bare_name and (bare_name[1] or bare_name[2]).lower())
            if not key or key in side:
                return None
            side |= {b"\n" + key: waiting, key: line} if waiting else {key: line}
            waiting = b""
        sides.append(side | {b"\n": waiting} if waiting else side)
    return sides


def _key(line: bytes) -> bytes | None:
    if found := _IMPORT.match(line):
        return b" ".join(found[1].split())
    found = _DEPENDENCY.match(line)
    return next(filter(None, found.groups())).lower() if found else None


def in_order(ours: list[bytes], theirs: list[bytes]) -> list[bytes]:
    """Gives both sides' keys. Each that only the pick has goes between its neighbours, in sorted order there."""
    keys, position = list(ours), 0
    for number, key in enumerate(theirs):
        if key in ours:
            position = keys.index(key) + 1
            continue
        end = next((keys.index(each) for each in theirs[number:] if each in ours), len(keys))
        while position < end and not keys[position].startswith(b"\n") and keys[position] < key.lstrip(b"\n"):
            position += 1
        keys.insert(position, key)
        position += 1
    return keys


def merged_import(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """Merges the names of three versions of one `from ... import` line as sets."""
    our, old, their = map(_FROM_IMPORT.fullmatch, (ours, base, theirs))
    if not (our and their and our[1] == their[1]) or (base and not (old and old[1] == our[1])):
        return None
    our_names, their_names, old_names = (
        our[2].split(b", "),
        their[2].split(b", "),
        old[2].split(b", ") if old else [],
    )
    names = [
        name
        for name in in_order(our_names, their_names)
        if name not in old_names or (name in our_names and name in their_names)
    ]
    return our[1] + b", ".join(names) + our[3] if names else b""


def import_of(name: bytes, line: bytes) -> bytes | None:
    """Gives as much of an import as brings the name."""
    if found := _FROM_IMPORT.fullmatch(line):
        part = next((each for each in found[2].split(b", ") if each.split()[-1] == name), None)
        return part and found[1] + part + found[3]
    found = re.fullmatch(rb"import (?:[\w.]+ as )?(\w+)[\w.]*\s*", line)
    return line if found and found[1] == name else None


def without_repeated_imports(text: bytes, sides: Collection[bytes]) -> bytes:
    """Drops the second copy of an import within one run of them, unless a side had both."""
    kept, run = [], set()
    for line in split_lines(text):
        if _IMPORT.match(line):
            if line in run and all(side.count(line) < 2 for side in sides):
                continue
            run.add(line)
        elif line.strip():
            run.clear()
        kept.append(line)
    return b"".join(kept)
