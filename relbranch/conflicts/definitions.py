"""Finds a name that a resolution defines twice in one block, where neither side did."""

from __future__ import annotations

import re
from collections.abc import Iterator

from relbranch.conflicts.items import repeated_items
from relbranch.conflicts.problems import ProposalProblem
from relbranch.git.process import decode
from relbranch.pick.checks.outline import Outline
from relbranch.pick.regions import ConflictedText

_MOST_LINE_BYTES = 200
_FEWEST_ROWS = 20
# Each arm of an #if, each document of a YAML file and each table of a TOML array is a block of its own.
_NEW_ARM = re.compile(rb"\s*#\s*el(?:se|if)\b|---\s*$|\s*\[\[[\w.-]+\]\]\s*$")
_ANYWHERE = rb"""
      (?:async\ )?(?:def|func|fn|function)\ (\w+)
    | (?:class|struct|enum|union|message)\ (\w+)(?!.*;)(?=\s*(?:$|[:({]))
    | \#\s*define\ (\w+)
    | \#\s*include\s*[<"]([^>"]+)
    | (?:TEST|TYPED_TEST)\w*\(\w+,\ *(\w+)\)
    | case\ ([\w:]*\w):(?!:)
"""
_VARIABLE = rb"""
    | (?!return|else|delete|goto|throw|using\ namespace|typedef|friend|case|new\b)
      (?:[\w:]+(?:<.*>)?[\ \t*&]+)+(\w+)\s*(?:=[^=]|;|\[\w*\]\s*[=;])
"""
_GO = rb"""
      func\ (?!init\()(\w+) | func\ \((?:\w+\ )?\*?(\w+\)\ \w+) | (?:type|var|const)\ (?!_\ )(\w+)
    | (\w+)\ := | (\w+):\ .*,\s*$ | case\ ([\w.]+): | (?:import\ )?(?:\w+\ )?"([\w./-]+)"\s*$
"""
_PATTERNS = [
    (re.compile(name), re.compile(rb"\s*(?:%s)" % pattern, re.VERBOSE))
    for name, pattern in (
        (r"\.([ch]|cc|hh|[ch]pp|cxx|cuh?|hip|java|cs|proto)$", _ANYWHERE + _VARIABLE),
        (r"\.(ya?ml|json)$", rb"""["']?([\w.@/-]+)["']?:(?:\s|$)"""),
        (r"\.(toml|ini|cfg|properties)$", rb"(\[[^\[\]]+\])\s*$ | ([\w.-]+)\ *=[^=]"),
        (r"(^|/)BUILD(\.bazel)?$", rb'name\ =\ "([^"]+)" | "([@/:][^"]*)", | (\w+)\ =\ '),
        (r"\.go$", _GO),
        (r"\.(pyi?|bzl|rs|[jt]sx?|sh)$", _ANYWHERE + rb"| (\w+)=.*,\s*$"),
    )
]


def defined_twice(path: str, text: ConflictedText, resolved: bytes) -> Iterator[ProposalProblem]:
    yield from _listed_twice(text, resolved)
    if not (pattern := next((each for name, each in _PATTERNS if name.search(path)), None)):
        yield from _rows_twice(text, resolved)
        return
    twice = _repeats(pattern, resolved)
    # Overloads, properties and the like define a name several times on a side too.
    sides = [_repeats(pattern, side) for side in (text.ours, text.theirs)] if twice else []
    for name, lines in twice.items():
        if len(lines) > sum(len(side.get(name, ())) for side in sides):
            yield _doubled(name.replace(b") ", b"."), lines[-1])


def _listed_twice(text: ConflictedText, resolved: bytes) -> Iterator[ProposalProblem]:
    if items := repeated_items(resolved) - repeated_items(text.ours) - repeated_items(text.theirs):
        for number, line in enumerate(resolved.split(b"\n"), 1):
            yield from (_doubled(item, number) for item in sorted(items & repeated_items(line)))


def _rows_twice(text: ConflictedText, resolved: bytes) -> Iterator[ProposalProblem]:
    """A long file in which neither side repeats a line is a set of rows."""

    def rows(side: bytes) -> list[tuple[int, bytes]]:
        return [
            (number, line.strip()) for number, line in enumerate(side.split(b"\n"), 1) if line[:1].isalnum()
        ]

    def repeats(side: bytes) -> list[tuple[int, bytes]]:
        first = {line: number for number, line in reversed(rows(side))}
        return [(number, line) for number, line in rows(side) if first[line] != number]

    if len(rows(text.ours)) >= _FEWEST_ROWS and not (repeats(text.ours) or repeats(text.theirs)):
        yield from (_doubled(line, number) for number, line in repeats(resolved)[:1])


def _doubled(name: bytes, line: int) -> ProposalProblem:
    return ProposalProblem(
        "doubled", f"has `{decode(name)}` a second time, on line {line}", decode(name), line
    )


def _repeats(pattern: re.Pattern[bytes], text: bytes) -> dict[bytes, list[int]]:
    """Gives for each name the lines that define it again in one block."""
    outline, seen, repeats = Outline(text), set(), dict[bytes, list[int]]()
    arm = 0
    for number, line in enumerate(outline.lines):
        arm += bool(_NEW_ARM.match(line))
        if len(line) < _MOST_LINE_BYTES and (match := pattern.match(line)):
            name, is_target = next(filter(None, match.groups())), line.lstrip().startswith(b'name = "')
            key = (None, 0, name) if is_target else (outline.parent(number), arm, name)
            if key in seen and not outline.lines[number - 1].rstrip().endswith((b"overload", b".setter")):
                repeats.setdefault(name, []).append(number + 1)
            seen.add(key)
    return repeats
