"""A pattern is plain text with placeholders. Any run of white space in it matches any other."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from relbranch.manifest.consumers import PLACEHOLDER
from relbranch.pins.formats.text.digests import DIGEST

_REF = r"\w(?:[\w./+-]{0,98}\w)?"
_VALUES = {
    "commit": "[0-9a-fA-F]{7,64}",
    "sha256": "[0-9a-fA-F]{64}|sha256-[A-Za-z0-9+/]{43}=|(?<=sha256-)[A-Za-z0-9+/]{43}=|[0-9a-z]{52}",
    "digest": DIGEST,
    "branch": _REF,
}
_MOST_HINTED_WORDS = 30


class Word(NamedTuple):
    """A value in a text, which has one character for each byte of its file."""

    start: int
    value: str

    @property
    def stop(self) -> int:
        return self.start + len(self.value)


def words_in(text: str, expression: re.Pattern[str]) -> list[Word]:
    return [Word(match.start(), match[0]) for match in expression.finditer(text)]


def matches_of(pattern: str, text: str) -> list[dict[str, list[Word]]]:
    """Gives each match's words by placeholder. {commit} stands for an id, or else for a tag or a branch."""
    return list(_matches(pattern, text, _VALUES)) or list(_matches(pattern, text, _VALUES | {"commit": _REF}))


def _matches(pattern: str, text: str, values: dict[str, str]) -> Iterator[dict[str, list[Word]]]:
    parts = PLACEHOLDER.split(pattern.encode().decode("latin-1"))
    kinds, expression = parts[1::2], ""
    for number, part in enumerate(parts):
        if number % 2 == 0:
            expression += r"\s+".join(map(re.escape, re.split(r"(?a)\s+", part)))
        elif (first := kinds.index(part)) < number // 2:
            expression += f"((?P=p{first}))"
        else:
            expression += f"(?P<p{first}>{values[part]})"
    # A pattern matches whole words, so that `REV = ` does not find `OTHER_REV = `.
    before = r"(?<!\w)" if re.match(r"(?a)\w|$", parts[0]) else ""
    after = r"(?!\w)" if not parts[-1] or re.fullmatch(r"(?a)\w", parts[-1][-1]) else ""
    for match in re.finditer(before + expression + after, text, re.ASCII):
        found: dict[str, list[Word]] = {}
        for group, kind in enumerate(kinds, 1):
            found.setdefault(kind, []).append(Word(match.start(group), match[group]))
        yield found


def pattern_for(path: str, text: str, word: Word, kind: str) -> str:
    """Gives an item of `files` that finds this word and no other value."""
    start = max(word.start - 600, 0)
    before = text[start : word.start]
    starts = [match.start() for match in re.finditer(r"\S+", before, re.ASCII)][bool(start) :]
    own_line = min(sum(each > before.rfind("\n") for each in starts), 6)
    for count in range(own_line, min(len(starts), _MOST_HINTED_WORDS) + 1):
        lead = re.sub(r"(?a)\s+", " ", before[starts[-count] :]) if count else ""
        pattern = lead.encode("latin-1").decode(errors="replace") + f"{{{kind}}}"
        if {each.value for match in matches_of(pattern, text) for each in match[kind]} == {word.value}:
            break
    return f"{{path: {json.dumps(path, ensure_ascii=False)}, pattern: {json.dumps(pattern, ensure_ascii=False)}}}"
