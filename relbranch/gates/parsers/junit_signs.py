"""What the attributes of a JUnit suite or test claim, held against what it lists. JUnit XML has no one schema."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from relbranch.wording import counted

SKIPPING = {"notrun", "disabled", "skipped", "skip", "suppressed", "ignored", "pending", "untested"}
_FAILED = {"fail", "failed", "failure", "error", "errored", "broken"}
FAILING = _FAILED | {"crashed", "timeout", "timedout", "interrupted", "cancelled", "canceled"}
_PASSING = {"", "0", "run", "completed", "ok", "pass", "passed", "success", "successful", "succeeded"}
_NO = {"", "false", "no", "none"}

_OUTCOME_KEYS = ("status", "result", "outcome", "state", "verdict")
# Whole names only, since googletest writes a test's own properties, such as `max_error`, beside them.
_KEY = re.compile(
    r"(?:num|total|has|is|tests?)?"
    r"(?:(?P<failed>fail(?:s|ed|ing|ures?)?|error(?:s|ed)?|crash(?:e[sd])?|abort(?:s|ed)|broken|timedout|timeouts"
    r"|cancell?ed|interrupted|incomplete|inconclusive|flak(?:es|y)|exit(?:code|status))"
    r"|(?P<skipped>skip(?:s|ped)?|disabled|ignored|pending|notrun)"
    r"|(?P<passed>pass(?:e[sd])?|success(?:es|ful)?|succeeded|ok|executed))"
    r"(?:count|tests)?"
)
_USUAL_KEYS = {"name", "classname", "time", "file", "line", "timestamp"}


def count_in(text: str) -> int:
    """Reads a count. A value that is neither a number nor a no, such as `true`, counts as one."""
    text = text.strip().lower()
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else int(text.strip("0.") not in ("", *_NO))


def stated_skips(attributes: Mapping[str, str]) -> int:
    return sum(count_in(attributes[key]) for key in attributes if _meaning(key) == "skipped")


def unexplained(attributes: Mapping[str, str], listed: Counter[str]) -> Iterator[str]:
    """Gives each attribute that tells of a failure beyond the `failed` and `passed` tests that are listed."""
    for key, value in attributes.items():
        if key in _USUAL_KEYS:
            continue
        word, meaning = value.strip().lower(), _meaning(key)
        if key.lower() in _OUTCOME_KEYS:
            is_known = word in _PASSING | SKIPPING or (word in _FAILED and listed["failed"])
            is_odd = not is_known and bool(listed["passed"] or word in FAILING)
        elif meaning == "passed" and word.isdecimal():
            is_odd = count_in(word) < listed["passed"]
        elif meaning == "passed":
            is_odd = word not in ("", "true", "yes") and not listed["failed"] and listed["passed"] > 0
        else:
            is_odd = meaning == "failed" and count_in(word) > listed["failed"]
        if is_odd:
            yield f'has {key}="{value}", which nothing in it explains'


def unlisted(attributes: Mapping[str, str], listed: Counter[str]) -> Iterator[str]:
    """Says how a suite's totals exceed its `tests`. It may leave out those that it counts as skipped."""
    absent = max(count_in(attributes.get("tests", "")) - listed["tests"], 0)
    skips = max(stated_skips(attributes) - listed["skipped"], 0)
    if absent > skips:
        yield f'has tests="{attributes["tests"]}", and lists {listed["tests"]}'
    elif absent < skips and listed["passed"] and "tests" in attributes:
        yield f"counts {counted(skips + listed['skipped'], 'test')} as skipped, and marks {listed['skipped']}"


def _meaning(key: str) -> str | None:
    match = key not in _USUAL_KEYS and _KEY.fullmatch(re.sub("[-_]", "", key.rpartition(":")[2].lower()))
    return match.lastgroup if match else None
