"""Reads typed values from YAML nodes, which keep the text as typed and its line.

`yaml.safe_load` would turn the commit 0123456 into 42798 and the branch 1.10 into 1.1, and let a repeated key
win. Every reader here notes a fault and returns None, so that one run reports all that is wrong.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml

from relbranch.errors import ManifestError, Place, SeveralFaults
from relbranch.names import BadName

MAX_DEPTH = 50
MAX_NODES = 200_000

T = TypeVar("T")
Word = TypeVar("Word", bound=str)

_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# In a line's indentation, or after its dash or its first key.
_PASTED_SPACE = re.compile(r"^ *(?:-|(?:- )?[\w-]+:)?([\xa0\u2007\u202f])", re.MULTILINE)
_NUMBER_AS_COMMENT = re.compile(r"[ \t]*(#[0-9][^\r\n]*)")


class _BoundedLoader(yaml.SafeLoader):
    """Counts nodes as if aliases were written out, which stops an alias bomb before it is expanded."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._count = 0
        self._extents: dict[int, tuple[int, int]] = {}
        self._deepest = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, is_alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)  # type: ignore[no-untyped-call]
        before, deepest_outside = self._count, self._deepest
        self._depth += 1
        self._deepest = self._depth
        node = super().compose_node(parent, index) if self._depth <= MAX_DEPTH else None
        if is_alias:
            # An alias of a node that is still open refers to itself, and never ends.
            size, height = self._extents.get(id(node), (MAX_NODES + 1, 0))
            self._count += size
            self._deepest += height
        else:
            self._count += 1
            self._extents[id(node)] = (self._count - before, self._deepest - self._depth)
        if self._deepest > MAX_DEPTH:
            raise yaml.MarkedYAMLError(
                problem=f"it is nested deeper than {MAX_DEPTH} levels", problem_mark=mark
            )
        if self._count > MAX_NODES:
            raise yaml.MarkedYAMLError(problem=f"it expands to over {MAX_NODES:,} values", problem_mark=mark)
        self._depth -= 1
        self._deepest = max(self._deepest, deepest_outside)
        return node


@dataclass
class Document:
    path: Path
    text: str
    faults: list[ManifestError] = field(default_factory=list)

    def root(self) -> Value:
        try:
            node = yaml.compose(self.text, _BoundedLoader)
        except yaml.MarkedYAMLError as error:
            raise self._pasted_space() or self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            place = Place(self.path, self.text.count("\n", 0, error.position) + 1)
            raise ManifestError("this is not text", "save the file as UTF-8", place=place) from None
        except (ValueError, OverflowError) as error:
            raise ManifestError(f"this is not valid YAML: {error}", place=Place(self.path)) from None
        if node is None:
            raise ManifestError(
                "the file is empty", "`relbranch init` writes a starter", place=Place(self.path, 1)
            )
        return Value(self, node, "the file")

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> ManifestError:
        last = error.problem_mark.line if error.problem_mark else 0
        first = error.context_mark.line if error.context_mark and "flow" in str(error.context) else last
        rows = self.text.splitlines()
        first = min(first, len(rows) - 1)
        lines = "\n".join(rows[first : last + 1])
        if re.search(r"^(?:<{7}|={7}|>{7})", self.text, re.MULTILINE):
            hint = "the file holds merge conflict markers: finish the merge"
        elif "\t" in lines:
            hint = "YAML does not allow a tab here: use spaces"
        elif re.search(r"#[0-9]", lines):
            hint = "# starts a comment: drop it, or put the value in quotes"
        else:
            hint = (
                "check the indentation, and put a value in quotes if it holds `: ` or starts with [ * ` or @"
            )
        place = Place(self.path, first + 1)
        return ManifestError(f"this is not valid YAML: {error.problem}", hint, place=place)

    def _pasted_space(self) -> ManifestError | None:
        """Reports a no-break space. It looks like a space, so the faults that it causes would make no sense."""
        if not (pasted := _PASTED_SPACE.search(self.text)):
            return None
        return ManifestError(
            f"this line has a no-break space (U+{ord(pasted[1]):04X}) where YAML needs a plain one",
            "retype the spaces: text that is pasted from a web page or a chat often has these",
            place=Place(self.path, self.text.count("\n", 0, pasted.end()) + 1),
        )

    def raise_faults(self) -> None:
        if self.faults:
            self.faults[:0] = filter(None, [self._pasted_space()])
            raise SeveralFaults(
                sorted(self.faults, key=lambda fault: (fault.place and fault.place.line) or 0)
            )


@dataclass(frozen=True)
class Value:
    """A node, or the lack of one: an absent value reads as None or as empty, with no fault."""

    document: Document
    node: yaml.Node | None
    name: str

    def __bool__(self) -> bool:
        return self.node is not None

    @property
    def place(self) -> Place:
        return Place(self.document.path, self.node.start_mark.line + 1 if self.node else None)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    def fault(self, message: str, hint: str) -> None:
        self.document.faults.append(ManifestError(message, hint, place=self.place))

    def text(self) -> str | None:
        node = self.node
        if node is None:
            return None
        if not isinstance(node, yaml.ScalarNode):
            self.fault(
                f"{self.name} must be one value", "put it in quotes if it starts with [ or { or holds `: `"
            )
        elif self._is_blank() and (lost := self._number_lost_to_comment()):
            self.fault(f"{self.name} is empty, because # starts a comment", f'write {lost[1:]} or "{lost}"')
        elif self._is_blank():
            self.fault(f"{self.name} has no value", "give it one, or remove the line")
        elif re.search(r"[\x00\ud800-\udfff]", node.value):
            self.fault(f"{self.name} holds a character that is not text", "remove the escape")
        else:
            return str(node.value)
        return None

    def prose(self) -> str | None:
        """Reads free text, where an unquoted ` #123` would silently drop the rest."""
        text = self.text()
        if text is not None and (lost := self._number_lost_to_comment()):
            self.fault(
                f"{self.name} loses {lost!r}, because # starts a comment",
                f'put it in quotes: "{text} {lost}"',
            )
        return text and text.strip()

    def parsed(self, parse: Callable[[str], T]) -> T | None:
        text = self.text()
        try:
            return None if text is None else parse(text.strip())
        except BadName as error:
            self.fault(f"{self.name}: {error.message}", error.hint)
            return None

    def integer(self, least: int = 0) -> int | None:
        text = self.text()
        if text is None:
            return None
        if re.fullmatch(r"[0-9]{1,18}", text) and int(text) >= least:
            return int(text)
        self.fault(f"{self.name} is {text!r}", f"write a whole number, {least} or more")
        return None

    def boolean(self) -> bool | None:
        text = self.text()
        if text is not None and text.lower() not in _BOOLEANS:
            self.fault(f"{self.name} is {text!r}", "write true or false")
        return _BOOLEANS.get((text or "").lower())

    def reason(self) -> str | None:
        """Reads a switch whose value says why it is on. `false` is off, not a reason."""
        text = self.prose()
        switch = _BOOLEANS.get((text or "").lower())
        if text == "":
            self.fault(f"{self.name} has no reason", "say why, or remove the line")
        return text if switch is None else "No reason given." if switch else None

    def choice(self, options: Collection[Word]) -> Word | None:
        text = self.text()
        if text is not None and text not in options:
            self.fault(f"{self.name} cannot be {text!r}", nearest_hint(text, options))
        return next((option for option in options if option == text), None)

    def items(self) -> list[Value]:
        if isinstance(self.node, yaml.SequenceNode):
            return [Value(self.document, item, f"an item of {self.name}") for item in self.node.value]
        if self.node is not None and not self._is_blank():
            self.fault(f"{self.name} must be a list", "start each item with `- `, or write [a, b]")
        return []

    def texts(self) -> tuple[str, ...]:
        """Reads a list of strings. One string counts as a list of one."""
        values = self.items() if self.is_list or self._is_blank() else [self]
        return tuple(text for value in values if (text := value.text()) is not None)

    def pairs(self) -> dict[str, Value]:
        """Reads a mapping whose keys are the user's own."""
        return {key: value for key, (_, value) in self._members().items()}

    def fields(self, allowed: Collection[str], required: Collection[str] = ()) -> Fields:
        """Reads a mapping whose keys are ours."""
        found, meant = {}, set()
        for key, (key_value, value) in self._members().items():
            if key in allowed:
                found[key] = value
            else:
                key_value.fault(f"unknown key {key!r} in {self.name}", nearest_hint(key, allowed))
                meant.add(_nearest(key, allowed))
        for key in required:
            if key not in found and key not in meant and (self.is_mapping or self._is_blank()):
                self.fault(f"{self.name} lacks `{key}`", f"add `{key}:`")
        return Fields(self.document, found, misspelt=bool(meant))

    def _members(self) -> dict[str, tuple[Value, Value]]:
        if not isinstance(self.node, yaml.MappingNode):
            if self.node is not None and not self._is_blank():
                self.fault(
                    f"{self.name} must be a mapping", "write `key: value`, with a space after the colon"
                )
            return {}
        parents: list[Value] = []
        own: dict[str, tuple[Value, Value]] = {}
        for key_node, value_node in self.node.value:
            key = Value(self.document, key_node, f"a key of {self.name}")
            if key_node.tag == _MERGE:
                merged = Value(self.document, value_node, "`<<`")
                parents += merged.items() if merged.is_list else [merged]
            elif (name := key.text()) in own:
                key.fault(
                    f"`{name}` is given twice, first on line {own[name][0].place.line}", "keep one of them"
                )
            elif name is not None:
                own[name] = key, Value(self.document, value_node, f"`{name}`")
        # In YAML the first mapping that is merged wins.
        return {key: pair for parent in reversed(parents) for key, pair in parent._members().items()} | own

    def _is_blank(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode) and self.node.tag == _NULL

    def _number_lost_to_comment(self) -> str | None:
        if not isinstance(self.node, yaml.ScalarNode) or self.node.style:
            return None
        comment = _NUMBER_AS_COMMENT.match(self.document.text, self.node.end_mark.index)
        return comment[1].strip() if comment else None


@dataclass(frozen=True)
class Fields:
    document: Document
    found: dict[str, Value]
    misspelt: bool
    """Some key was unknown, and has been reported."""

    def __getitem__(self, key: str) -> Value:
        return self.found.get(key) or Value(self.document, None, f"`{key}`")

    def __iter__(self) -> Iterator[str]:
        return iter(self.found)


def _nearest(word: str, options: Collection[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower()[:100], options, n=1)), None)


def nearest_hint(word: str, options: Collection[str]) -> str:
    nearest = _nearest(word, options)
    return f"did you mean `{nearest}`?" if nearest else f"use one of: {', '.join(options)}"
