"""What a commit message says of faults: whether it mends one, and whether it blames a commit that it names."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Literal

Role = Literal["blamed", "reverted", "mentioned"]
"""With `mentioned`, the sentence may be about a fault or may only tell where some code came from."""

_FIX_IN_A_TITLE = re.compile(
    r"\b(?:(?:bug|hot)?fix\w*|bugs?|avoid|prevent|correct(?:ly)?|restore|repair)\b", re.I
)
_FIX_IN_A_BODY = re.compile(
    r"(?:^|\.\s+)(?:This (?:\w+ )?fix|Fix (?:it|this|that)\b|Fixes (?!http|gh-|issue)[^\W\d]|Closes-Bug:)",
    re.M,
)
_FAULT = (
    r"\b(?:(?<!-)bugs?|buggy|regress\w*|broken?|breakages?|crash\w*|leak\w*|fail\w*|wrong\w*|incorrect\w*|mistake\w*"
    r"|accidental\w*|unintended|unintentional\w*|oversight|typo|fallout|segfault\w*|hangs?|flak[ey]\w*"
    r"|(?:over|under)(?:flow|run)s?|deadlocks?|corrupt\w*|vulnerab\w*|use.after.free|slowdowns?|flaws?|defects?)\b"
)
_HARM = re.compile(rf"{_FAULT}|\b(?:break(?:s|ing)?|caus(?:e[sd]|ing))\b", re.I)
_OUTLIVED = re.compile(
    r"\b(?:no longer (?!work|build|compil|pass)|not (?:needed|necessary|required)|only needed"
    r"|un(?:needed|necessary|used)|obsolete|work\w*[- ]?around|now that|we now"
    r"|(?:been|is|are|was|now) (?:fixed|resolved)|(?:fixed|resolved) (?:in|by|with|upstream))",
    re.I,
)
_STOPGAP = re.compile(r"\b(?:temporar|work\w*[- ]?around|skip|disabl|xfail|suppress|silenc)", re.I)
_RELAND = re.compile(r"\b(?:re-?land|re-?appl|roll(?:s|ed|ing)?[ -]?forward)", re.I)
_QUOTED_TITLE = re.compile(r'Revert ".*"')
"""It tells why the reverted commit was made, and nothing of the revert."""

# An id in the middle of a URL only says which version of a file is meant.
_NAME = re.compile(r"\b(I?[0-9a-f]{7,64})\b(?!/)|(?:[#!]|PR |(?<=/pull/)|(?<=/merge_requests/))([0-9]+)\b")
# A stack trace numbers its frames as PRs are numbered.
_FIRST_FRAME = re.compile(r"^[ \t]*#0 ", re.M)
_FRAME = re.compile(r"^[ \t]*#[0-9]+(?= )", re.M)
_SENTENCE_END = re.compile(r"\.\s|\n\s*\n")
_REACH = 200
_URL = re.compile(r"https?://\S*")
_START_OF_A_NAME = re.compile(r"(?:\b(?:commit|change|patch|pull request|PR|MR|gh)\b|\W)*$", re.I)
# Each of these is matched against the words of a sentence that lead up to a name.
_TOPIC = re.compile(r"\b(?:fix|regress|introduc|br(?:eak|oke)|caus|follow[ -]?up)", re.I)
_REVERTS = re.compile(r"\b(?:revert|roll(?:s|ed|ing)?[ -]?back)", re.I)
_TRAILER = re.compile(r"(?:^|\n)[ \t*>-]*(?:Fixes|Fixup|Amends)\b(?::[^\n]*)?$", re.I)
_BLAMES = re.compile(
    # "Introduced in", where nothing but the fault can be meant.
    r"(?:^\W*|\n\W*(?-i:(?=[A-Z])))(?:(?:this|it) (?:was|is|got) )?introduced(?: in| by| with|:|$)"
    # "A race that was introduced by"
    rf"|(?:{_FAULT}|\b(?:issue|problem|error|warning|race)s?\b).*\b(?:introduced|caused)\b"
    # "This regressed in the rework of the parser,"
    r"|\b(?:regress\w*|broken?|breakages?|fallout)\s+(?:by|in|from|since|with|after|of)\b"
    # "Wrongly removed in", "The test fails on Windows since"
    rf"|(?:{_FAULT}(?:\s+\S+){{0,3}}\s+(?:by|in|from)|{_FAULT}.*\b(?:since|after)|\bcaused\s+by|\bregress\w*)$",
    re.I | re.S,
)
_NAMES_NO_CAUSE = re.compile(
    r"\b(?:(?:fixed|solved|resolved|addressed|discussed|mentioned|reported|proposed|suggested|done)\s+"
    r"(?:in|by|with|on|via)|(?:was|were|got|been)\s+(?:reverted|rolled back)|already fixed|not (?:introduced|caused)"
    r"|reversing\s+changes\s+made\s+to|like|similar(?:ly)?|see|unlike)\b"
    r"(?:(?!introduc|caus|regress|broke).){0,40}$",
    re.I | re.S,
)
# This one is matched against the words that follow a name.
_IS_BLAMED = re.compile(
    rf"""\W*?(?:\(["'].*?["']\))?[\s,)]*(?:broke|regressed|(?:introduced|caused)(?:\s+\w+){{0,2}}\s+{_FAULT})""",
    re.I | re.S,
)


def roles_in(message: str, name: str) -> set[Role]:
    """Tells what the message says of a commit's id or a PR's number, each time that it names it."""
    return {role for lead, rest in _sentences(message, name) if (role := _role_between(lead, rest))}


def reads_as_a_fix(message: str, title: str) -> bool:
    return bool(_FIX_IN_A_TITLE.search(title) or _FIX_IN_A_BODY.search(message))


def reads_as_a_revert(title: str) -> bool:
    return bool(_REVERTS.search(title))


def reads_as_a_reland(title: str) -> bool:
    """A reland may be rolled back in turn, so the first such word decides."""
    return bool(_RELAND.search(_REVERTS.split(title)[0]))


def reverts_a_fault(message: str, reverted_title: str, *, is_prompt: bool, is_of_tests: bool) -> bool:
    """A revert may also drop what has served its purpose. Two of three signs must speak against that.

    Among tests that is the usual case, as when one runs again, and it takes all three.
    """
    reason = _QUOTED_TITLE.sub("", message.strip())
    tells_of_harm = _HARM.search(reason) or reads_as_a_fix(reason, reason.partition("\n")[0])
    is_outlived = _OUTLIVED.search(reason) or _STOPGAP.search(reverted_title)
    return sum([is_prompt, bool(tells_of_harm), not is_outlived]) >= (3 if is_of_tests else 2)


def _sentences(message: str, name: str) -> Iterator[tuple[str, str]]:
    """Gives the words before and after the name."""
    for start, end in _spans(message).get(name, ()):
        lead = _SENTENCE_END.split(message[max(start - _REACH, 0) : start])[-1]
        rest = _SENTENCE_END.split(message[end : end + _REACH])[0]
        yield _START_OF_A_NAME.sub("", _URL.sub("", lead)), rest


@functools.lru_cache(1)
def _spans(message: str) -> dict[str, list[tuple[int, int]]]:
    """Reads a message once for all its names, since a changelog that is pasted into it may have thousands."""
    frames = {each.end() for each in _FRAME.finditer(message)} if _FIRST_FRAME.search(message) else set()
    spans: dict[str, list[tuple[int, int]]] = {}
    for found in _NAME.finditer(message):
        if found.end() not in frames:
            spans.setdefault(found[1] or found[2], []).append(found.span())
    return spans


def _role_between(lead: str, rest: str) -> Role | None:
    if _TRAILER.search(lead):
        return "blamed"
    if _NAMES_NO_CAUSE.search(lead):
        return None
    if _BLAMES.search(lead) or _IS_BLAMED.match(rest):
        return "blamed"
    if _REVERTS.search(lead):
        return "reverted"
    return "mentioned" if _TOPIC.search(lead) else None
