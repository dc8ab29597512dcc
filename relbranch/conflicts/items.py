"""Lines that are items of a set: imports, includes and dependencies. Each has a key, and their order means little."""

from __future__ import annotations

import re
from collections import Counter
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
_GO_IMPORT = re.compile(rb'\t(?:([\w.]+) )?"((?:[\w.~-]+/)*?([\w.~-]+)(?:/v[0-9]+)?)"\s*(?://.*)?$')
_DEPENDENCY = re.compile(
    rb"""\s*(?:
        ["']([@/:][^"'\s]*|[\w./-]+\.\w+)["'],\s*(?:\#.*)?$     # a Bazel label, or a file
      | (?:-\ )?["']?([A-Za-z][\w.-]*)(?:\[[\w,-]+\])?\ ?(?:[<>=~!]=|[<>])\ ?[0-9][^()]*$     # a requirement
      | "([@\w./-]+)":\ "[\^~>=<]*[0-9][^"]*",\s*$     # one of package.json
      | ([\w.-]+\.\w+/\S+)\ v[0-9]\S*(?:\ //.*)?\s*$     # one of go.mod
    )""",
    re.VERBOSE,
)
_LIST = re.compile(rb"(?<=[:=] \[)[^\[\](){}\n]+(?=\])")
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
    if found := _GO_IMPORT.match(line):
        # A package keeps its name when it moves.
        return found[1] if found[1] not in (None, b"_", b".") else found[2 if found[1] else 3]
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


def without_repeated_imports(text: bytes, sides: Collection[bytes]) -> bytes:
    """Drops the second copy of an import within one run of them, unless a side had both."""
    kept, run = [], set()
    for line in split_lines(text):
        if _IMPORT.match(line) or _GO_IMPORT.match(line):
            if line in run and all(side.count(line) < 2 for side in sides):
                continue
            run.add(line)
        elif line.strip():
            run.clear()
        kept.append(line)
    return b"".join(kept)


def repeated_items(text: bytes) -> set[bytes]:
    """Gives what stands twice in a list on one line. Numbers may, as their places tell them apart."""
    counts = (Counter(map(bytes.strip, each.split(b","))) for each in _LIST.findall(text))
    return {
        item
        for each in counts
        for item, count in each.items()
        if count > 1 and re.match(rb"[A-Za-z\"']", item)
    }


def without_repeated_items(text: bytes, sides: Collection[bytes]) -> bytes:
    """Drops the second copy of an item, unless a side had both."""
    if not (repeated := repeated_items(text).difference(*map(repeated_items, sides))):
        return text

    def once(found: re.Match[bytes]) -> bytes:
        items = found[0].split(b",")
        keys = [each.strip() for each in items]
        return b",".join(
            each for at, each in enumerate(items) if keys[at] not in repeated.intersection(keys[:at])
        )

    return _LIST.sub(once, text)
