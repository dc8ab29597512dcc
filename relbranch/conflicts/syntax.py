"""Tells whether a merged text still parses, where its grammar is known."""

from __future__ import annotations

import ast
import importlib
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath

import yaml

Grammar = Callable[[bytes], object]

_MOST_BYTES = 2**20
_BRACED = re.compile(r"\.([ch]|cc|hh|[ch]pp|cxx|cuh?|mm?|go|rs|java|kt|scala|cs|[jt]sx?|swift|proto|tcl)")
_PAIRS = [
    (re.compile(opening, re.MULTILINE), re.compile(closing, re.MULTILINE))
    for opening, closing in (
        (rb"\{", rb"\}"),
        (rb"\(", rb"\)"),
        (rb"^[ \t]*#[ \t]*if", rb"^[ \t]*#[ \t]*endif"),
    )
]


def _python(text: bytes) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ast.parse(text)


def _yaml(text: bytes) -> None:
    for _ in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        pass


def _grammars() -> dict[str, Grammar]:
    python = (".py", ".pyi", ".bzl", ".bazel", "BUILD", "WORKSPACE")
    grammars: dict[str, Grammar] = {".json": json.loads, ".yml": _yaml, ".yaml": _yaml}
    # Python 3.10 has no parser for TOML.
    with suppress(ImportError):
        toml = importlib.import_module("tomllib")
        grammars[".toml"] = lambda text: toml.loads(text.decode())
    return grammars | dict.fromkeys(python, _python)


def syntax_check(path: str, base: bytes, ours: bytes, theirs: bytes) -> Callable[[bytes], bool]:
    """Gives a test that holds a merged text to no more than both sides meet."""
    name = PurePosixPath(path)
    kind = name.suffix or name.name
    grammar = _grammars().get(kind)
    if grammar and len(ours) <= _MOST_BYTES and _parses(grammar, ours) and _parses(grammar, theirs):
        return lambda text: _parses(grammar, text)
    if not (grammar or _BRACED.fullmatch(kind)):
        return lambda text: True
    # Brackets in comments and strings count too, so a text is compared with the sides and not with zero.
    allowed = [
        {our, their, our + their - old}
        for old, our, their in zip(*map(_unclosed, (base, ours, theirs)), strict=True)
    ]
    return lambda text: all(count in each for count, each in zip(_unclosed(text), allowed, strict=True))


def _parses(grammar: Grammar, text: bytes) -> bool:
    try:
        grammar(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError, yaml.YAMLError):
        return False
    return True


def _unclosed(text: bytes) -> list[int]:
    return [len(opening.findall(text)) - len(closing.findall(text)) for opening, closing in _PAIRS]
