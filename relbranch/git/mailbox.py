"""Patches in `git format-patch` form: reading, applying and writing them."""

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
from relbranch.git.objects import Signature
from relbranch.git.process import SealedGit, decode, encode
from relbranch.git.store import Store

_REMAKE = "make it with `git format-patch -1 --stdout COMMIT`"
_SEPARATOR = re.compile(
    rb"^(?=From \S+ [^\n]{0,40}\d\d:\d\d[^\n]{0,20} \d{4}[^\n]{0,20}\n[\w-]+:)", re.MULTILINE
)
_COVER_LETTER = re.compile(rb"^Subject: \[[^]\n]*\b0+/\d+\]", re.MULTILINE)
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
    # Git's own lines end in LF, so a CR on every line came from a checkout or an editor.
    if data.count(b"\n") == data.count(b"\r\n"):
        data = data.replace(b"\r\n", b"\n")
    mails = [mail for mail in _SEPARATOR.split(data) if mail.strip()]
    patches = [mail for mail in mails if b"\ndiff -" in mail or not _COVER_LETTER.search(mail)]
    return [_read_mail(store, mail, Place(path)) for mail in patches or [data]]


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
    listing = store.git.run("apply", "--numstat", "-z", stdin=diff, ok=None)
    if listing.returncode:
        cause = decode(listing.stderr).strip().removeprefix("error: ")
        raise ManifestError(f"the patch's diff cannot be read: {cause}", _REMAKE, place=place)
    paths = tuple(row.split("\t", 2)[-1] for row in decode(listing.stdout).split("\0") if row)
    named = re.match(rb"From (?!0+ )([0-9a-f]{40,64}) ", mail)
    message = tidy(f"{headers['Subject']}\n\n{decode(body)}")
    may_quote = b"GIT binary patch" not in diff and _PROSE_BETWEEN_DIFFS.search(
        diff, max(diff.find(b"\n@@ -"), 0)
    )
    return Mail(author, message, diff, paths, named and decode(named[1]), bool(may_quote))


def _with_fresh_index(store: Store) -> tuple[SealedGit, Path]:
    index = store.folder / "patch-index"
    index.unlink(missing_ok=True)
    return store.git.with_(GIT_INDEX_FILE=str(index)), index


def apply_diff(store: Store, tree: str, diff: bytes, *, reverse: bool = False) -> str | None:
    """The tree with the diff applied, or None if it does not apply."""
    git, _ = _with_fresh_index(store)
    git("read-tree", tree)
    options = ["--cached", "--whitespace=nowarn", *(["--reverse"] if reverse else [])]
    return (
        None
        if git.run("apply", *options, stdin=diff, ok=None).returncode
        else git.text("write-tree", "--missing-ok")
    )


def original_files(store: Store, diff: bytes) -> str | None:
    """A tree of just the files that the diff was made against, if the ids that it names are at hand."""
    git, index = _with_fresh_index(store)
    if store.git.run("apply", f"--build-fake-ancestor={index}", stdin=diff, ok=None).returncode:
        return None
    return git.text("write-tree", "--missing-ok")


def format_patch(store: Store, oid: str) -> bytes:
    """A line of the message that would be taken for its end is indented."""
    original = store.commit(oid)
    message = re.sub(r"(?m)(?<=\n)(?=---(?: \S|[ \t\r]*$)|diff -|Index: )", " ", original.message)
    commit = store.write_commit(
        original.tree, original.parents[:1], original.author, original.committer, message
    )
    options = ("-1", "--stdout", "--full-index", "--binary", "--no-signature", "--zero-commit", "--no-stat")
    return encode(store.git.text("format-patch", *options, commit) + "\n")
