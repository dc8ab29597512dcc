"""The author, date and message of a patch that is not a whole mail.

Its header may be Debian's DEP-3, that of `git show` or `hg export`, free text, or nothing.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from email.utils import parsedate_to_datetime

from relbranch.git.messages import tidy

_FIELD = re.compile(r"([A-Za-z][\w-]*):(?:[ \t]+(.*))?")
_DEP3_FIELD = re.compile(
    r"Origin|Bug(-[\w-]+)?|Forwarded|Author|From|Date|Last-Updated?|Applied-Upstream|X-[\w-]+"
    r"|Upstream(-Status)?|CVE|[\w-]+-by",
    re.IGNORECASE,
)
_FIRST_LINE = re.compile(r"\A(?:From|commit) (\S+)(?: \(.*\)| .{0,40}\d\d:\d\d.{0,40})?\n(?=[\w-]+:)")
_HG_HEADER = re.compile(r"^# HG changeset patch\n(?:# .*\n)+", re.MULTILINE)
_END_OF_MESSAGE = re.compile(r"^---[ \t]*$", re.MULTILINE)
_ADDRESS = re.compile(r"[^\s<>()]{1,200}@[^\s<>()]{1,200}")


@dataclass(frozen=True)
class PatchHeader:
    author: str | None
    date: datetime | None
    message: str
    commit: str | None


@dataclass
class _Field:
    name: str
    """In lower case. Empty for a line of free text."""
    lines: list[str]

    @property
    def value(self) -> str:
        return " ".join(" ".join(self.lines).partition(":")[2].split())


def read_header(text: str, default_subject: str) -> PatchHeader:
    """Fields that do not give the author, the date or the description become the message's trailers."""
    text = _END_OF_MESSAGE.split(text.replace("\r\n", "\n").lstrip("\n"))[0]
    text, commit = _as_dep3(text)
    fields = _fields(text)

    def take(field: _Field | None) -> None:
        fields[:] = [each for each in fields if each is not field]

    def named(*names: str) -> list[_Field]:
        return [field for name in names for field in fields if field.name == name]

    author = next((each for each in named("author", "from", "signed-off-by") if _identity(each.value)), None)
    dated = next((each for each in named("date", "last-update", "last-updated") if _date(each.value)), None)
    if author and author.name != "signed-off-by":
        take(author)
    if dated and dated.name == "date":
        take(dated)
    paragraphs = []
    for field in (*named("subject")[:1], *named("description")[:1]):
        paragraphs.append(_description(field))
        take(field)
    trailers = [field for field in fields if _DEP3_FIELD.fullmatch(field.name)]
    prose = [line for field in fields if not _DEP3_FIELD.fullmatch(field.name) for line in field.lines]
    words = tidy("\n\n".join([*paragraphs, "\n".join(prose)])).lstrip() or default_subject
    return PatchHeader(
        _identity(author.value) if author else None,
        _date(dated.value) if dated else None,
        tidy("\n".join([words, "", *(line for field in trailers for line in field.lines)])),
        commit,
    )


def _as_dep3(text: str) -> tuple[str, str | None]:
    """Rewrites the headers of other tools as fields and free text. Also gives the commit that one names."""
    if header := _HG_HEADER.search(text):
        user = re.search(r"^# User (.*)", header[0], re.MULTILINE)
        fields = [f"Author: {user[1]}"] if user else []
        if date := re.search(r"^# Date (\d{1,10}) (-?\d{1,5})$", header[0], re.MULTILINE):
            with suppress(ValueError):
                zone = timezone(timedelta(minutes=-int(date[2]) // 60))
                fields.append(f"Date: {datetime.fromtimestamp(int(date[1]), zone).isoformat()}")
        return "\n".join([*fields, f"Description: {text[header.end() :]}", text[: header.start()]]), None
    if first := _FIRST_LINE.match(text):
        text = text[first.end() :]
        if first[0].startswith("commit"):
            text = re.sub(r"(?m)^    |^Commit(?:Date)?: .*\n|^Author(?=Date:)", "", text)
        return text, first[1] if re.fullmatch(r"(?!0+$)[0-9a-f]{40,64}", first[1]) else None
    if all(line.startswith("#") for line in text.split("\n") if line.strip()):
        # DEP-3 may stand in comments, and dpatch marked its description with `DP:`.
        text = re.sub(r"(?m)^#!.*\n|^#+ ?(?:DP: ?)?", "", text)
    return text, None


def _fields(text: str) -> list[_Field]:
    fields: list[_Field] = []
    for line in text.split("\n"):
        if fields and fields[-1].name and line[:1] in (" ", "\t") and line.strip():
            fields[-1].lines.append(line)
        else:
            match = _FIELD.fullmatch(line)
            fields.append(_Field(match[1].lower() if match else "", [line]))
    return fields


def _description(field: _Field) -> str:
    """A mail's subject is folded over its lines. A description's first line is its subject."""
    if field.name == "subject":
        return re.sub(r"^(?:\[[^]]{0,100}PATCH[^]]{0,100}\] *)+", "", _decoded(field.value))
    rest = ("" if line.strip() == "." else line[1:] for line in field.lines[1:])
    return "\n".join([field.lines[0].partition(":")[2].strip(), "", *rest])


def _decoded(value: str) -> str:
    if "=?" in value:
        with suppress(HeaderParseError, LookupError, ValueError):
            return " ".join(str(make_header(decode_header(value))).split())
    return value


def _identity(value: str) -> str | None:
    """Gives `Name <address>` for the first person named. Either part may be missing, or the name in brackets."""
    value = _decoded(value)[:1000]
    if address := _ADDRESS.search(value):
        after = re.match(r">? *\(([^()]*)\)", value[address.end() :])
        name, email = value[: address.start()].strip('<" ') or (after[1] if after else ""), address[0]
    elif "://" in value:
        return None
    else:
        name, _, rest = value.partition("<")
        email = rest.partition(">")[0]
    name, email = (re.sub(r"[<>\0]", "", each).strip('", ') for each in (name, email))
    return f"{name or email} <{email}>" if name or email else None


def _date(value: str) -> datetime | None:
    """A date with no zone is in UTC, so that it is the same on every machine."""
    readers = (
        parsedate_to_datetime,
        lambda text: datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z"),
        lambda text: datetime.strptime(text, "%Y-%m-%d %H:%M:%S %z"),
        lambda text: datetime.strptime(text[:10], "%Y-%m-%d"),
    )
    for read in readers:
        with suppress(ValueError, OverflowError):
            date: datetime = read(value)
            return date if date.tzinfo else date.replace(tzinfo=timezone.utc)
    return None
