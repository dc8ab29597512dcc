"""The order of an mbox's patches, from the `[PATCH v2 1/3]` in their subjects. Mails arrive in any order."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.errors import ManifestError
from relbranch.wording import listed

_SUBJECT = re.compile(r"^Subject:(.*(?:\n[ \t].*)*)", re.MULTILINE | re.IGNORECASE)
_PREFIX = re.compile(r"(?P<reply>(?:(?:re|aw): *)*)(?P<tags>(?:\[[^]]*\] *)*)", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w./])(\d{1,4})/(\d{1,4})(?![\w./])")
_VERSION = re.compile(r"(?:\b|PATCH)v(\d{1,3})(?![\w.])", re.IGNORECASE)


@dataclass(frozen=True)
class MailSubject:
    text: str
    title: str
    is_reply: bool
    version: tuple[int, bool]
    """Its number, and whether it is a resend of that."""
    number: int | None
    total: int | None

    @classmethod
    def of(cls, headers: str) -> MailSubject:
        found = _SUBJECT.search(headers)
        text = " ".join(found[1].split()) if found else ""
        prefix = _PREFIX.match(text)
        assert prefix
        tags = prefix["tags"]
        version, place = _VERSION.search(tags), _NUMBER.search(tags)
        return cls(
            text,
            text[prefix.end() :],
            bool(prefix["reply"]),
            (int(version[1]) if version else 1, "resend" in tags.lower()),
            int(place[1]) if place else None,
            int(place[2]) if place else None,
        )


@dataclass(frozen=True)
class SeriesMember:
    subject: MailSubject
    author: str
    paths: frozenset[str]


def series_order(
    members: Sequence[SeriesMember], cover_letters: Sequence[MailSubject]
) -> list[tuple[int, str | None]]:
    """Gives the members' indexes in the order to apply them, each with a warning of a gap in its series."""
    _refuse_resends(members)
    subjects = [member.subject for member in members]
    numbers = [subject.number or 0 for subject in subjects]
    is_one_series = len({subject.total for subject in subjects}) == 1
    if is_one_series and sorted(numbers) == list(range(1, (subjects[0].total or 0) + 1)):
        return [(index, None) for index in sorted(range(len(subjects)), key=numbers.__getitem__)]
    gaps = {}
    for series in _split(subjects):
        total = subjects[series[0]].total or 0
        absent = sorted(set(range(1, total + 1)) - {numbers[index] for index in series})
        # One patch that was taken from a series is no series.
        if absent and (len(series) > 1 or any(cover.total == total for cover in cover_letters)):
            gaps[series[0]] = f"the file lacks {listed(f'{each}/{total}' for each in absent)} of its series"
    return [(index, gaps.get(index)) for index in range(len(subjects))]


def _split(subjects: Sequence[MailSubject]) -> list[list[int]]:
    """Groups the numbered mails by series. A number that comes again starts another."""
    found: list[dict[int, int]] = []
    latest: dict[int | None, dict[int, int]] = {}
    for index, subject in enumerate(subjects):
        if subject.number is None:
            continue
        series = latest.get(subject.total)
        if series is None or subject.number in series:
            found.append(series := {})
            latest[subject.total] = series
        elif subject.number < (last := next(reversed(series))):
            raise ManifestError(
                f"the mail {subject.text!r} comes after {last}/{subject.total}",
                "put the mails in the order to apply them, or each in a file and an entry of its own",
            )
        series[subject.number] = index
    return [list(series.values()) for series in found]


def _refuse_resends(members: Sequence[SeriesMember]) -> None:
    """A later version may have a new title, but is by the same author, and changes some of the same files."""
    seen: dict[tuple[object, ...], MailSubject] = {}
    # In a series that is whole without them, mails of another version replace nothing.
    is_mixed = len({(each.subject.number, each.subject.total) for each in members}) == len(members) and (
        {each.subject.total for each in members} == {len(members)}
    )
    for member in () if is_mixed else members:
        subject = member.subject
        earlier = seen.get((subject.title, subject.number, subject.total)) if subject.number else None
        for key in [(subject.title,), *((member.author, path) for path in sorted(member.paths))]:
            if seen.setdefault(key, subject).version != subject.version:
                earlier = earlier or seen[key]
        if earlier:
            raise ManifestError(
                f"{earlier.text!r} and {subject.text!r} look like two versions of one patch",
                "keep one version in the file, as `b4 am` does",
                "if both are meant, put each in a file and an entry of its own",
            )
        seen[subject.title, subject.number, subject.total] = subject
