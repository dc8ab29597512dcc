"""Parses one Starlark file with Python's parser, and resolves the labels by which files name each other."""

from __future__ import annotations

import ast
import bisect
import posixpath
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass

from relbranch.git.process import decode, encode
from relbranch.pins.files import Span
from relbranch.pins.formats.bazel.starlark.values import String, Value

MAX_FILE_BYTES = 4 * 2**20

_LOAD = re.compile(r"^load\((?:[^#()]|#[^\n]*\n)*\)", re.MULTILINE)
_ALIAS = re.compile(r"""\b(\w+)[ \t]*=[ \t]*(["'])""")
_LABEL = re.compile(r"(?:@@?(?P<repository>[^/]*))?//(?P<package>[^:]*)(?::(?P<name>.+))?")
_OPENING_QUOTE = re.compile("[rR]?(\"\"\"|'''|\"|')")


class StarlarkFile:
    def __init__(self, path: str, root: str, data: bytes) -> None:
        """`root` is the folder of the file's workspace. Raises SyntaxError."""
        self.path, self.root = path, root
        self.names: dict[str, Value] = {}
        # Bazel reads a byte as a character too, which keeps offsets into the text valid for the file.
        self._text = data.decode("latin-1")
        start = len(data) - len(encode(data.decode("utf-8-sig", "surrogateescape")))
        self.body = _parse(self._text[start:])
        # The parser counts columns in UTF-8, where each character beyond ASCII takes two bytes.
        parsed = self._text.encode()
        self._second_bytes = [match.start() for match in re.finditer(rb"[\x80-\xbf]", parsed)]
        self._line_starts = [2 * start, *(match.end() for match in re.finditer(rb"\r\n|\n|\r", parsed))]

    def span(self, node: ast.expr | ast.keyword) -> Span:
        assert node.end_lineno is not None and node.end_col_offset is not None
        start = self._offset(node.lineno, node.col_offset)
        return Span(self.path, start, self._offset(node.end_lineno, node.end_col_offset))

    def literal(self, node: ast.expr, value: str) -> String:
        _, start, stop = self.span(node)
        if quote := _OPENING_QUOTE.match(self._text, start):
            inner = Span(self.path, quote.end(), stop - len(quote[1]))
            if self._text[inner.start : inner.stop] == value:
                return String.of(value, inner)
        return String.of(value)

    def _offset(self, line: int, column: int) -> int:
        offset = self._line_starts[line - 1] + column
        return offset - bisect.bisect_left(self._second_bytes, offset)


@dataclass(frozen=True)
class Function:
    module: StarlarkFile
    node: ast.FunctionDef


def _parse(text: str) -> list[ast.stmt]:
    if len(text) > MAX_FILE_BYTES:
        raise SyntaxError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    # Python allows no plain argument after a named one, as `load` does. So `a = "b"` becomes `"a=b"`.
    text = _LOAD.sub(lambda load: _ALIAS.sub(_alias_as_string, load[0]), text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text).body
    except (ValueError, RecursionError, MemoryError):
        raise SyntaxError("it is not text, or is nested too deeply") from None


def _alias_as_string(alias: re.Match[str]) -> str:
    return f"{alias[2]}{alias[1]}=".rjust(len(alias[0]))


def label_path(label: str, root: str, package: str, own_names: Collection[str]) -> str | None:
    """Gives the file that a label names, or None if it is another repository's. `package` is a full path."""
    label = decode(label.encode("latin-1", "replace"))
    if absolute := _LABEL.fullmatch(label):
        if absolute["repository"] and absolute["repository"] not in own_names:
            return None
        name = absolute["name"] or posixpath.basename(absolute["package"])
        parts = [root, absolute["package"], name]
    elif label.startswith("@"):
        return None
    else:
        parts = [package, label.removeprefix(":")]
    path = posixpath.normpath(posixpath.join(*parts))
    return None if path.split("/")[0] in ("", "..") else path
