"""A log's bytes as clean UTF-8, a piece at a time: no byte order mark, timestamp, colour or CR."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator

SCRIPT = b"##[script]"
"""Marks each line of a step's script that Actions echoes, since that is no output of the step."""

_MAX_LINE_BYTES = 2**20
_DATE = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
# Two simple patterns take less time than one that does both jobs.
_ACTIONS_STAMP = re.compile(rb"\n2...-..-..T..:..:..\........Z ?")
_JENKINS_STAMP = re.compile(
    rb"\n(?:\[%s[.\d]*(?:Z|[+-][\d:]+)\] ?|\[\d\d:\d\d:\d\d\] |[0-2]\d:\d\d:\d\d  ?)" % _DATE
)
# `gh run view --log` puts the job and the step before the timestamp.
_HAS_COLUMNS = re.compile(rb"\t%s\.\d{7}Z" % _DATE)
_COLUMNS = re.compile(rb"\n[^\t\n]*\t[^\t\n]*\t(?=%s)" % _DATE)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m(?!ha:)")
_ESCAPE = re.compile(rb"\x1b(?:\[8mha:[\w+/=]*|\[[0-9;?]*[ -/]?[@-~]|\(B)")
# One at the very end may be half of a CRLF.
_RETURN = re.compile(rb"\r(?!\Z)")
_ECHO = b"\n\x1b[36;1m"


def clean_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Gives whole lines, each with its newline before it, so that a pattern can start with one."""
    rest, in_actions = b"\n", False
    for piece in pieces:
        text = rest + piece
        if b"\r" in text:
            text = _RETURN.sub(b"\n", text.replace(b"\r\n", b"\n"))
        end = text.rfind(b"\n")
        text, rest = text[:end], text[end:]
        if len(rest) > _MAX_LINE_BYTES:
            rest = rest[: _MAX_LINE_BYTES // 4] + rest[-_MAX_LINE_BYTES // 4 :]
        in_actions = in_actions or b"##[group]Run " in text
        yield _undecorated(text, in_actions)
    yield _undecorated(rest.removesuffix(b"\r"), in_actions)


def _undecorated(text: bytes, in_actions: bool) -> bytes:
    if b"\xef" in text:
        text = text.replace(codecs.BOM_UTF8, b"")
    if b"\t" in text and _HAS_COLUMNS.search(text):
        text = _COLUMNS.sub(b"\n", text)
    text = _JENKINS_STAMP.sub(b"\n", b"\n".join(_ACTIONS_STAMP.split(text)))
    if b"\x1b" in text:
        text = b"".join(_COLOUR.split(text.replace(_ECHO, b"\n" + SCRIPT) if in_actions else text))
    return _ESCAPE.sub(b"", text) if b"\x1b" in text else text
