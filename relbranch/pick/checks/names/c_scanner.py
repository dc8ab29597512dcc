"""Finds the declarations and calls of one name in C or C++, by the tokens around it. It expands no macro."""

from __future__ import annotations

import functools
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from relbranch.diff.deltas import LineDelta
from relbranch.pick.checks.names.trees import Words

BlockKind = Literal["function", "class", "enum"]

# A run of comments or of includes is one match, as each match costs a call.
_NOT_CODE = re.compile(
    rb"""/(?:/[^\n]*(?:\n[ ]*//[^\n]*)*|\*[^*]*(?:\*+[^/*][^*]*)*\**/?)
    |"(?:(?<=R")([^\s()\\"]{0,16})\(.*?\)\1"|[^"\\\n]*(?:\\.[^"\\\n]*)*")
    |'(?<![0-9]')(?:\\.[^'\n]{0,8}|[^'\\\n])'
    |\#include[ ]["<][\w./-]+[">](?:\n\#include[ ]["<][\w./-]+[">])+(?=\n)
    |\#[ \t]*(?:if|el|endif|include|import|pragma|error|warning|undef|line)(?:[^\n\\/]|\\.|/(?!\*))*""",
    re.DOTALL | re.VERBOSE,
)
_LEADING_COMMENTS = re.compile(rb"(?:\s+|//[^\n]*|/\*[^*]*(?:\*+[^/*][^*]*)*\*+/)*")
_DEFINE = re.compile(rb"#[ \t]*define[ \t]+(\w+(?:\([^()]*\))?)((?:[^\n\\]+|\\.)*)", re.DOTALL)
_STATEMENTS_AS_LINES = bytes.maketrans(b"{};\n", b"\n\n\n;")
_BRACE = re.compile(rb"[{}]")
_TYPE_HEAD = re.compile(rb"\b(enum|class|struct|union)\b(?:[^()=]|\b[A-Z_a-z]+\(+[\w\s,]*\)+(?=\s*\w\w))*$")
_SPECIFIER_AT_END = re.compile(rb"\)[\s&]*(?:const|noexcept|override|final|->)")
_OPEN_HEAD = re.compile(rb'\bnamespace\b[\w\s:]*$|\bextern\s*""\s*$')
_NEXT = re.compile(rb"\s*(::|[=!<>]=|\w+|\S|$)")
_WORD = re.compile(rb"\w*")
_LIST_OF_VARIABLES = re.compile(rb"\s*(?!return|else|case|do\b)[\w:<>]+[\s*&]+\w+")
_INNERMOST = re.compile(rb"\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]")
_TEMPLATE = re.compile(rb"(?<=\w)<[^<>|;]*(?<!-)>")
_BRACKET = re.compile(rb"[()]")
_NO_TYPES = frozenset(
    b"return else case new delete goto throw sizeof do co_return co_await co_yield and or not operator static extern "
    b"inline virtual typedef explicit constexpr friend mutable volatile public private protected const".split()
)
_TAGS = frozenset(b"struct class union enum".split())
_AFTER_A_DECLARATOR = frozenset(b"( ) = ; , [ { :".split())
_MOST_HEAD_BYTES = 600
_MOST_CALL_BYTES = 4000
_MOST_ARGUMENTS = 10**6


@dataclass(frozen=True)
class Block:
    kind: BlockKind
    start: int
    """For a function, where its head starts."""
    end: int


class Code:
    """A file without its comments, strings and conditions. Its lines keep their numbers."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        self._declarations: dict[bytes, list[Occurrence]] = {}
        # A macro's head and its body each become a statement.
        self.text = _DEFINE.sub(rb"#define \1;\2;", _NOT_CODE.sub(_blank, source))

    @functools.cached_property
    def _words(self) -> Words:
        return Words(self.text)

    def occurrences(self, name: bytes, start: int = 0, end: int | None = None) -> Iterator[Occurrence]:
        return (Occurrence(self, name, position) for position in self._words.positions(name, start, end))

    def declarations(self, name: bytes) -> list[Occurrence]:
        if name not in self._declarations:
            self._declarations[name] = [each for each in self.occurrences(name) if each.is_declaration]
        return self._declarations[name]

    def has(self, name: bytes) -> bool:
        return name in self._words

    def may_declare_in(self, statements: Iterable[bytes], name: bytes) -> bool:
        """Looks only at the first place of each statement, which is far quicker than `declarations`."""
        starts = ((self.text.find(each), len(each)) for each in statements if name in each)
        return any(
            found.is_declaration
            for start, size in starts
            for found in self.occurrences(name, start, start + size)
        )

    def block_at(self, position: int) -> Block | None:
        """Gives the outermost function around a position, or else the innermost class or enum."""
        starts, blocks = self._blocks
        for index in range(bisect_right(starts, position) - 1, -1, -1):
            if position < blocks[index].end:
                return blocks[index]
        return None

    @functools.cached_property
    def _blocks(self) -> tuple[list[int], list[Block]]:
        text, blocks = self.text, []
        opened: list[tuple[BlockKind | None, int]] = []
        depth = last = 0
        for brace in _BRACE.finditer(text):
            position = brace.start()
            if brace[0] == b"{" and depth:
                depth += 1
            elif brace[0] == b"{":
                start = max(text.rfind(b";", last, position) + 1, last)
                kind = _kind_of_block(text[max(start, position - _MOST_HEAD_BYTES) : position])
                depth = int(kind == "function")
                opened.append((kind, start if depth else position))
            # Each arm of an #if may open a brace, so one in the first column ends the function in any case.
            elif depth > 1 and text[position - 1 : position] != b"\n":
                depth -= 1
            elif opened:
                depth, (kind, start) = 0, opened.pop()
                blocks += [Block(kind, start, position + 1)] if kind else []
            last = position + 1
        blocks.sort(key=lambda block: block.start)
        return [block.start for block in blocks], blocks


def after_leading_comments(source: bytes) -> bytes:
    """Leaves out the licence, in which alone two versions of a file often differ."""
    return _LEADING_COMMENTS.sub(b"", source, count=1)


def new_statements(text: bytes, other: bytes) -> list[bytes]:
    """Gives those that the first text has more often than the other."""
    as_lines = (b"\n%s\n" % each.translate(_STATEMENTS_AS_LINES) for each in (other, text))
    return [line.replace(b";", b"\n") for line in LineDelta.between(*as_lines).added]


def _blank(found: re.Match[bytes]) -> bytes:
    return (b'""' if found[0][0] in b"\"'" else b" ") + b"\n" * found[0].count(b"\n")


def _kind_of_block(head: bytes) -> BlockKind | None:
    if b"(" not in head and _OPEN_HEAD.search(head):
        return None
    head = _without(_TEMPLATE, head.replace(b"template <", b"template<"))
    found = None if _SPECIFIER_AT_END.search(head) else _TYPE_HEAD.search(head)
    return "function" if not found else "enum" if found[1] == b"enum" else "class"


def _without(pattern: re.Pattern[bytes], text: bytes) -> bytes:
    count = 1
    while count:
        text, count = pattern.subn(b"_", text)
    return text


@dataclass(frozen=True)
class Occurrence:
    code: Code
    name: bytes
    position: int

    @property
    def line(self) -> int:
        return self.code.text.count(b"\n", 0, self.position) + 1

    @property
    def line_text(self) -> bytes:
        text = self.code.text
        return text[text.rfind(b"\n", 0, self.position) + 1 : text.find(b"\n", self.position)].strip()

    @property
    def block(self) -> Block | None:
        return self.code.block_at(self.position)

    @property
    def is_member_access(self) -> bool:
        return self._head.rstrip().endswith((b".", b"->")) and not self._head.rstrip().endswith(b"...")

    @property
    def qualifier(self) -> bytes | None:
        """Gives the namespace or class before `::`."""
        head = self._head.rstrip()
        return _last_word(head[:-2]) if head.endswith(b"::") else None

    @property
    def is_macro(self) -> bool:
        return self._head.endswith(b"#define ")

    @property
    def is_local(self) -> bool:
        """For a declaration: it is a function's parameter, variable or label."""
        if self.is_macro or (self._head.rstrip().endswith(b"(*") and self._head.count(b"(") == 1):
            return False
        if self._head.count(b"(") > self._head.count(b")"):
            return True
        block = self.block
        return bool(
            block and block.kind == "function" and b"{" in self.code.text[block.start : self.position]
        )

    @functools.cached_property
    def is_declaration(self) -> bool:
        head, following = self._head.rstrip(), self._following
        if b"#define " in self._head:
            return True
        if word := _last_word(head):
            return self._is_declared_after(word)
        if head.endswith((b"*", b"&", b">", b"...")):
            return self._ends_a_declarator and self._is_after_a_type()
        if following in (b",", b"]") and re.search(rb"\bauto[\s&]*\[[\w\s,]*$", head):
            return True
        if head and not head.endswith(b","):
            return False
        if following in (b",", b"=", b"}") or self._ends_with_a_macro:
            block = self.block
            if block and block.kind == "enum":
                return head.count(b"(") == head.count(b")")
        if head:
            return following in (b",", b"=", b";", b"[") and _is_list_of_variables(head)
        is_after_a_body = self.code.text[self.position - len(self._head) - 1 :][:1] == b"}"
        return following == b":" or (is_after_a_body and following in (b";", b",", b"["))

    def _is_declared_after(self, word: bytes) -> bool:
        if word in _TAGS:
            return self._following in (b"{", b";", b":", b"final")
        if word in (b"namespace", b"using", b"concept", b"typename"):
            return self._following in (b"{", b"=", b",", b">")
        if word == b"const" and self._head.rstrip()[: -len(word)].rstrip().endswith(b"*"):
            return True
        return word not in _NO_TYPES and not word[:1].isdigit() and self._ends_a_declarator

    def _is_after_a_type(self) -> bool:
        """Tells `T *x` and `T<U> x` from `a * x` and `a > x`."""
        head = self._head
        stem = head.rstrip(b"*&. \t\r\n")
        signs = head[len(stem) :]
        if stem.endswith(b"("):
            return signs.strip() == b"*" and bool(re.match(rb"\s*\)\s*\(", self._rest))
        if stem.endswith(b","):
            return _is_list_of_variables(stem)
        if stem.endswith(b">"):
            return not _without(_TEMPLATE, stem).endswith(b">")
        word = _last_word(stem)
        if not word or word[:1].isdigit() or word in _NO_TYPES - {b"const"}:
            return False
        statement = re.split(rb"[(,]", _without(_TEMPLATE, stem))[-1]
        if re.search(rb"[^\w\s:*&\[\]]|\breturn\b", statement.rpartition(b")")[2]):
            return False
        is_spaced_like_an_operator = signs[:1].isspace() == signs[-1:].isspace()
        block = self.block if is_spaced_like_an_operator and head.count(b"(") > head.count(b")") else None
        return not (block and block.kind != "class" and b"{" in self.code.text[block.start : self.position])

    @property
    def _ends_a_declarator(self) -> bool:
        return self._following in _AFTER_A_DECLARATOR or self._ends_with_a_macro

    @property
    def _ends_with_a_macro(self) -> bool:
        return bool(re.match(rb"\s+(?:[A-Z]+_[A-Z_0-9]+|__attribute__)\s*[(;=,]", self._rest))

    @functools.cached_property
    def arguments(self) -> list[bytes] | None:
        """Gives what stands between the commas of the brackets that follow, if any do."""
        text, start, depth = self.code.text, self.position + len(self.name), 0
        for bracket in (
            _BRACKET.finditer(text, start, start + _MOST_CALL_BYTES) if self._following == b"(" else ()
        ):
            depth += 1 if bracket[0] == b"(" else -1
            if not depth:
                inner = text[text.index(b"(", start) + 1 : bracket.start()]
                inner = _without(_TEMPLATE, _without(_INNERMOST, inner)).strip()
                return [] if inner in (b"", b"void") else inner.split(b",")
        return None

    def takes(self, count: int) -> bool:
        """For a declaration: it can be called with that many arguments. What is no function may take any."""
        if (parameters := self.arguments) is None:
            return True
        least = sum(b"=" not in each and b"..." not in each for each in parameters)
        return least <= count <= (_MOST_ARGUMENTS if b"..." in b"".join(parameters) else len(parameters))

    @functools.cached_property
    def _head(self) -> bytes:
        """Gives the statement up to here."""
        window = self.code.text[max(self.position - _MOST_HEAD_BYTES, 0) : self.position]
        return window[max(window.rfind(b";"), window.rfind(b"{"), window.rfind(b"}")) + 1 :]

    @property
    def _rest(self) -> bytes:
        end = self.position + len(self.name)
        return self.code.text[end : end + _MOST_HEAD_BYTES]

    @property
    def _following(self) -> bytes:
        found = _NEXT.match(self.code.text, self.position + len(self.name))
        return found[1] if found else b""


def _last_word(text: bytes) -> bytes:
    found = _WORD.match(text[:-80:-1])
    return found[0][::-1] if found else b""


def _is_list_of_variables(head: bytes) -> bool:
    flat = _without(_INNERMOST, head)
    return b"(" not in flat and b"<" not in _without(_TEMPLATE, flat) and bool(_LIST_OF_VARIABLES.match(flat))
