"""Fits a merged file's imports to the names that it uses, in Python and Go."""

from __future__ import annotations

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from relbranch.conflicts.items import merged_import
from relbranch.conflicts.likeness import paired_edits
from relbranch.diff.lines import shared_start
from relbranch.git.store.diffs import split_lines
from relbranch.pick.checks.names import go
from relbranch.pick.regions import ConflictedText

_PYTHON_IMPORT = re.compile(
    rb"(?m)^(?:import (?:[\w.]+ as )?([\w.]+)|(from [\w.]+ import )(\([^)]*\)|[\w, ]*\w))(?:[ \t]*#.*?)?(\r?\n)"
)
_ITEM = re.compile(rb"#.*|((?:\w+ as )?(\w+)),? ?")
_PYTHON_USE = re.compile(rb"(?<![\w.])\w+")
# Comments and docstrings. An f-string holds code, and is kept.
_NO_PYTHON = re.compile(rb'(?m)(f"""(?s:.*?)""")|(?:^|\s)#.*|"""(?s:.*?)"""')
_GO_PACKAGE = re.compile(rb"(?m)^package \w+(?: //.*?)?(\r?\n)")
_GO_USE = re.compile(rb"(?<!\w)(?<![^.]\.)(\w+)\.[A-Z]")


class _Import(NamedTuple):
    name: bytes
    line: bytes
    """An import of this name alone."""
    start: int
    end: int
    """What to cut from its file to be rid of it."""


class _File(ABC):
    def __init__(self, text: bytes) -> None:
        self.text = text

    @functools.cached_property
    def uses(self) -> set[bytes]:
        return set(self._uses())

    @functools.cached_property
    def imports(self) -> dict[bytes, list[_Import]]:
        found: dict[bytes, list[_Import]] = {}
        for each in self._imports():
            found.setdefault(each.name, []).append(each)
        return found

    @abstractmethod
    def _uses(self) -> list[bytes]: ...

    @abstractmethod
    def _imports(self) -> Iterator[_Import]: ...

    @abstractmethod
    def with_import(self, new: _Import, side: bytes) -> bytes:
        """`side` is the text that has it."""


class _Python(_File):
    def _uses(self) -> list[bytes]:
        return _PYTHON_USE.findall(_NO_PYTHON.sub(rb"\1", _PYTHON_IMPORT.sub(b"", self.text)))

    def _imports(self) -> Iterator[_Import]:
        for found in _PYTHON_IMPORT.finditer(self.text):
            if found[1]:
                yield _Import(found[1].partition(b".")[0], found[0], *found.span())
                continue
            items = [each for each in _ITEM.finditer(self.text, *found.span(3)) if each[1]]
            for each in items:
                span = found.span() if len(items) == 1 else self._span_of(each)
                yield _Import(each[2], found[2] + each[1] + found[4], *span)

    def _span_of(self, item: re.Match[bytes]) -> tuple[int, int]:
        """Takes in the item's line if it has one to itself, and otherwise one comma."""
        text, (start, end) = self.text, item.span()
        first, last = text.rfind(b"\n", 0, start) + 1, text.find(b"\n", end) + 1
        if text[first:last].partition(b"#")[0].strip() == item[0].strip():
            return first, last
        return (start - 2, item.end(1)) if text.endswith(b", ", 0, start) else (start, end)

    def with_import(self, new: _Import, side: bytes) -> bytes:
        """Joins an import of the same module, or else stands where its own side has it."""
        for found in _PYTHON_IMPORT.finditer(self.text):
            if found[2] and new.line.startswith(found[2]) and (joined := _joined(found, new.line)):
                return self.text[: found.start()] + joined + self.text[found.end() :]
        old = next(each for each in _PYTHON_IMPORT.finditer(side) if each.end() > new.start)
        lines, number = split_lines(self.text), side.count(b"\n", 0, old.start())
        edits = paired_edits(split_lines(side), lines)
        at = next((each.new_start for each in edits if each.start <= number < each.end), None)
        return self.text if at is None else b"".join([*lines[:at], new.line, *lines[at:]])


def _joined(statement: re.Match[bytes], line: bytes) -> bytes | None:
    lines = split_lines(statement[0])
    if len(lines) < 3 or not lines[-2].rstrip().endswith(b",") or lines[-1].strip() != b")":
        return merged_import(statement[0], b"", line)
    indent = lines[-2][: -len(lines[-2].lstrip())]
    item = indent + line.removeprefix(statement[2]).rstrip() + b"," + statement[4]
    at = next((at for at in range(1, len(lines) - 1) if lines[at] > item), len(lines) - 1)
    return b"".join([*lines[:at], item, *lines[at:]])


class _Go(_File):
    def _uses(self) -> list[bytes]:
        return _GO_USE.findall(go.code_of(self.text))

    def _imports(self) -> Iterator[_Import]:
        for found, names in go.imports_in(self.text):
            span = found.start(), self.text.find(b"\n", found.end()) + 1
            line = self.text[slice(*span)].removeprefix(b"import").lstrip()
            if span[1] and not line.startswith(b"("):
                yield from (_Import(name, line, *span) for name in sorted(names & self.uses or names))

    def with_import(self, new: _Import, side: bytes) -> bytes:
        """Stands in sorted order among those whose paths are most like its own, as they are grouped so."""
        own = new.line.partition(b'"')[2].split(b"/")

        def nearness(other: _Import) -> tuple[bool, int, bool, int]:
            path = other.line.partition(b'"')[2].split(b"/")
            is_as_standard = (b"." in path[0]) == (b"." in own[0])
            return (
                is_as_standard,
                shared_start(path, tuple(own)),
                path < own,
                other.start * (1 if path < own else -1),
            )

        if not (near := max(self._imports(), key=nearness, default=None)):
            return _GO_PACKAGE.sub(lambda each: each[0] + each[1] + b"import " + new.line, self.text, count=1)
        at, before = (
            near.end if nearness(near)[2] else near.start,
            self.text[near.start : near.end - len(near.line)],
        )
        return self.text[:at] + before + new.line + self.text[at:]


class Imports:
    def __init__(self, text: ConflictedText) -> None:
        self._language: type[_Go | _Python] = _Go if _GO_PACKAGE.search(text.ours) else _Python
        self._sides = self._language(text.ours), self._language(text.theirs)

    def fitted(self, merged: bytes) -> bytes:
        if not any(side.imports for side in self._sides):
            return merged
        file = self._language(merged)
        for side, other in (self._sides, self._sides[::-1]):
            # Where the other side uses a name without importing it, it has the name from elsewhere.
            wanted = side.uses - (other.uses - other.imports.keys())
            for name, (first, *_) in side.imports.items():
                if name not in file.imports and name in wanted and name in file.uses:
                    file = self._language(file.with_import(first, side.text))
        while spare := next(self._spare(file), None):
            file = self._language(file.text[: spare.start] + file.text[spare.end :])
        return self._in_style(file.text)

    def _spare(self, file: _File) -> Iterator[_Import]:
        for name, imports in file.imports.items():
            sides = [side for side in self._sides if name in side.imports]
            # An import that a side has without using it is there for another reason.
            if not sides or not all(name in side.uses for side in sides):
                continue
            if name not in file.uses:
                yield from imports
            elif len(imports) > 1 and all(len(side.imports[name]) == 1 for side in sides):
                # `import a.b` and `import a.c` bring one name, and both are needed.
                own = sides[0].imports[name][0].line
                if not any(re.match(rb"import \w+\.[\w.]+\s*(?:#|$)", each.line) for each in imports):
                    yield next((each for each in imports if each.line != own), imports[-1])

    def _in_style(self, text: bytes) -> bytes:
        """Keeps to a line for each name, where both sides do so for one module."""
        statements = [[each for each in _PYTHON_IMPORT.findall(side.text) if each[1]] for side in self._sides]
        if any(b"," in each[2] for side in statements for each in side):
            return text
        if all(len({each[1] for each in side}) == len(side) for side in statements):
            return text

        def apart(found: re.Match[bytes]) -> bytes:
            if not found[2] or b"," not in found[3] or b"(" in found[3]:
                return found[0]
            return b"".join(found[2] + name.strip() + found[4] for name in found[3].split(b","))

        return _PYTHON_IMPORT.sub(apart, text)
