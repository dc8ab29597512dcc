"""Patches in `git format-patch` form: reading and writing them."""

from __future__ import annotations

import json
import re
import tempfile
from dataclasses import dataclass
from datetime import timezone
from email.utils import parsedate_to_datetime
from pathlib import Path

from relbranch.errors import ManifestError, Place
from relbranch.files import read_input
from relbranch.git.messages import tidy
from relbranch.git.process import decode, encode
from relbranch.git.store.objects import Signature
from relbranch.git.store.store import Store

_REMAKE = "make it with `git format-patch -1 --stdout COMMIT`"
_SEPARATOR = re.compile(
    rb"^(?=From \S+ [^\n]{0,40}\d\d:\d\d[^\n]{0,20} \d{4}[^\n]{0,20}\n[\w-]+:)", re.MULTILINE
)
_COVER_LETTER = re.compile(rb"^Subject: \[[^]\n]*\b0+/\d+\]", re.MULTILINE)
_DIFF = re.compile(rb"^(?:diff -|@@ -)", re.MULTILINE)
_INTERDIFF = re.compile(rb"^Interdiff(?: against \S+)?:$", re.MULTILINE)
_DIFFSTAT = re.compile(rb"^---\n(?: [^\n]*\n){1,5000}? \d+ files? changed", re.MULTILINE)
_PROSE_BETWEEN_DIFFS = re.compile(rb"\n\n[^-+@\\ \n][^\n]*\n\n+diff --git ")


@dataclass(frozen=True)
class Mail:
    author: Signature
    message: str
    diff: bytes
    paths: tuple[str, ...]
    commit: str | None
    """The commit that its first line names."""
    may_quote_a_diff: bool
    """Text stands between its diffs, so the first ones may be a part of the message."""


def read_mails(store: Store, path: Path) -> list[Mail]:
    return parse_mails(store, read_input(path, "patch"), path)


def parse_mails(store: Store, data: bytes, path: Path) -> list[Mail]:
    # A diff holds its files' own bytes, which need not be UTF-8.
    encoding = json.detect_encoding(data)
    data = encode(data.decode(encoding, "surrogateescape" if "utf-8" in encoding else "replace"))
    mails = [_with_gits_line_endings(mail) for mail in _SEPARATOR.split(data) if mail.strip()]
    patches = [mail for mail in mails if not _is_cover_letter(mail)]
    if mails and not patches:
        raise ManifestError(
            "this is a cover letter, which holds no patch",
            "list the patches that follow it",
            place=Place(path),
        )
    if len(patches) > 1 and not (_SEPARATOR.match(patches[0]) or _DIFF.search(patches[0])):
        # Words that someone put before the series, with or without headers.
        del patches[0]
    return [_read_mail(store, mail, Place(path)) for mail in patches or [data]]


def _is_cover_letter(mail: bytes) -> bool:
    """Tells whether a mail is numbered 0 and has no diff of its own. A patch may be numbered 0 too."""
    diff = _DIFF.search(mail)
    has_own_diff = diff and not _INTERDIFF.search(mail, 0, diff.start())
    return bool(_COVER_LETTER.search(mail.partition(b"\n\n")[0])) and not has_own_diff


def _with_gits_line_endings(mail: bytes) -> bytes:
    """Takes out a CR that a checkout or an editor put on every line. An editor may have added a last LF."""
    lines = mail.strip()
    return mail.replace(b"\r\n", b"\n") if lines.count(b"\n") == lines.count(b"\r\n") else mail


def _read_mail(store: Store, mail: bytes, place: Place) -> Mail:
    if mail.startswith(b"From mboxrd@z "):
        mail = re.sub(rb"(?m)^>(?=>*From )", b"", mail)
    with tempfile.TemporaryDirectory(dir=store.folder) as folder:
        body_file, diff_file = Path(folder, "body"), Path(folder, "diff")
        # -b keeps a subject's own [tag], and strips only [PATCH].
        answer = store.git.run("mailinfo", "-b", str(body_file), str(diff_file), stdin=mail, ok=None)
        body, diff = (file.read_bytes() if file.exists() else b"" for file in (body_file, diff_file))
    # Git ends the message at the first diff, though the mail's own comes after its diffstat.
    quoted = max((match.start() for match in _DIFFSTAT.finditer(diff)), default=0)
    if b"\n@@ -" in diff[:quoted]:
        body, diff = body + diff[:quoted], diff[quoted:]
    headers = dict(row.partition(": ")[::2] for row in decode(answer.stdout).split("\n"))
    for header in ("Email", "Date", "Subject"):
        if not headers.get(header):
            raise ManifestError(
                f"the patch has no {header.replace('Email', 'From')} header", _REMAKE, place=place
            )
    try:
        date = parsedate_to_datetime(headers["Date"])
        date = date if date.tzinfo else date.replace(tzinfo=timezone.utc)
        author = Signature(
            f"{headers['Author']} <{headers['Email']}>", max(int(date.timestamp()), 0), f"{date:%z}"
        )
    except (ValueError, OverflowError):
        raise ManifestError(
            f"the patch's date {headers['Date']!r} cannot be read", _REMAKE, place=place
        ) from None
    if not _DIFF.search(diff):
        raise ManifestError(
            f"the mail {headers['Subject']!r} holds no diff",
            "if it is a cover letter or an empty commit, take it out of the file",
            place=place,
        )
    listing = store.git.run("apply", "--numstat", "-z", stdin=diff, ok=None)
    if listing.returncode:
        cause = decode(listing.stderr).strip().removeprefix("error: ")
        cause += " (its lines end in a mix of CRLF and LF)" * mail.partition(b"\n")[0].endswith(b"\r")
        raise ManifestError(f"the patch's diff cannot be read: {cause}", _REMAKE, place=place)
    paths = tuple(row.split("\t", 2)[-1] for row in decode(listing.stdout).split("\0") if row)
    named = re.match(rb"From (?!0+ )([0-9a-f]{40,64}) ", mail)
    message = tidy(f"{headers['Subject']}\n\n{decode(body)}")
    may_quote = b"GIT binary patch" not in diff and _PROSE_BETWEEN_DIFFS.search(
        diff, max(diff.find(b"\n@@ -"), 0)
    )
    return Mail(author, message, diff, paths, named and decode(named[1]), bool(may_quote))


def format_patch(store: Store, oid: str) -> bytes:
    """Gives a commit as a mail. A line of the message that would be taken for its end is indented."""
    original = store.commit(oid)
    message = re.sub(r"(?m)(?<=\n)(?=---(?: \S|[ \t\r]*$)|diff -|Index: )", " ", original.message)
    commit = store.write_commit(
        original.tree, original.parents[:1], original.author, original.committer, message
    )
    options = ("-1", "--stdout", "--full-index", "--binary", "--no-signature", "--zero-commit", "--no-stat")
    return encode(store.git.text("format-patch", *options, commit) + "\n")
