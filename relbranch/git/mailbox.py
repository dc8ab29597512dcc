"""Patch files: mails from `git format-patch`, and plain diffs such as quilt's. Reading and writing them."""

from __future__ import annotations

import json
import re
import tempfile
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from email.utils import parsedate_to_datetime
from pathlib import Path

from relbranch.errors import ManifestError, Place, located
from relbranch.files import read_input
from relbranch.git.mail_series import MailSubject, SeriesMember, series_order
from relbranch.git.messages import tidy
from relbranch.git.patch_headers import PatchHeader, read_header
from relbranch.git.patch_hunks import file_diffs, with_its_end
from relbranch.git.process import decode, encode
from relbranch.git.store.apply import changed_paths
from relbranch.git.store.objects import Signature
from relbranch.git.store.store import Store

_REMAKE = "make it with `git format-patch -1 --stdout COMMIT`, or with `diff -u`"
_SEPARATOR = re.compile(
    rb"^(?=From \S+ [^\n]{0,40}\d\d:\d\d[^\n]{0,20} \d{4}[^\n]{0,20}\n[\w-]+:)", re.MULTILINE
)
_DIFF = re.compile(rb"^(?:diff -|@@ -|\*{15}\r?\n\*\*\* \d)", re.MULTILINE)
_START_OF_DIFF = re.compile(rb"^(?:diff -|Index: |--- [^\n]*\n\+\+\+ |\*\*\* [^\n]*\n--- )", re.MULTILINE)
_CONTEXT_DIFF = re.compile(rb"^\*{15}[^\n]*\n\*\*\* \d", re.MULTILINE)
_LEFT_OUT = re.compile(rb"^Binary files (?:[^\n]{1,4096}) and ([^\n]{1,4096}) differ$", re.MULTILINE)
_INTERDIFF = re.compile(rb"^Interdiff(?: against \S+)?:$", re.MULTILINE)
_DIFFSTAT = re.compile(rb"^---\n(?: [^\n]*\n){1,5000}? \d+ files? changed", re.MULTILINE)
_PROSE_BETWEEN_DIFFS = re.compile(rb"\n\n[^-+@\\ \n][^\n]*\n\n+diff --git ")


@dataclass(frozen=True)
class Mail:
    """One patch of a patch file."""

    author: Signature
    message: str
    diff: bytes
    paths: tuple[str, ...]
    commit: str | None
    """The commit that its first line names."""
    may_quote_a_diff: bool
    """Text stands between its diffs, so the first ones may be a part of the message."""
    is_dated: bool = True
    had_crlf: bool = False
    """Every line ended in CRLF, so the diff no longer says which of its files have those line ends."""
    warning: str | None = None


def read_mails(store: Store, path: Path, default_author: str) -> list[Mail]:
    return parse_mails(store, read_input(path, "patch"), path, default_author)


def parse_mails(store: Store, data: bytes, path: Path, default_author: str = "Unknown <>") -> list[Mail]:
    encoding = json.detect_encoding(data)
    # A diff holds its files' own bytes, which need not be UTF-8.
    data = encode(data.decode(encoding, "surrogateescape" if "utf-8" in encoding else "replace"))
    texts = [each for each in _SEPARATOR.split(data) if each.strip()]
    with located(Place(path)):
        covers = [_subject_of(text) for text in texts if _is_cover_letter(text)]
        # A mail that was sent to two lists arrives twice.
        patches = [text for text in dict.fromkeys(texts) if not _is_cover_letter(text)]
        if covers and not patches:
            raise ManifestError(
                "this is a cover letter, which holds no patch", "list the patches that follow it"
            )
        if len(patches) > 1 and not (_SEPARATOR.match(patches[0]) or _DIFF.search(patches[0])):
            # Words that someone put before the series, with or without headers.
            del patches[0]
        subjects = list(map(_subject_of, patches))
        if len(patches) > 1 and (reply := next((each for each in subjects if each.is_reply), None)):
            raise ManifestError(
                f"the mail {reply.text!r} is a reply", "keep only the patches in the file, as `b4 am` does"
            )
        mails = [_read_patch(store, text, path.stem, default_author) for text in patches or [b""]]
        members = [
            SeriesMember(subject, mail.author.identity, frozenset(mail.paths))
            for subject, mail in zip(subjects, mails, strict=True)
        ]
        return [replace(mails[index], warning=gap) for index, gap in series_order(members, covers)]


def _subject_of(mail: bytes) -> MailSubject:
    return MailSubject.of(decode(re.split(rb"\n\r?\n", mail, maxsplit=1)[0]))


def _is_cover_letter(mail: bytes) -> bool:
    """Tells whether a mail is numbered 0 and has no diff of its own. A patch may be numbered 0 too."""
    mail = _with_gits_line_endings(mail)
    diff = _DIFF.search(mail)
    has_own_diff = diff and not _INTERDIFF.search(mail, 0, diff.start())
    return _subject_of(mail).number == 0 and not has_own_diff


def _with_gits_line_endings(mail: bytes) -> bytes:
    """Takes out a CR that a checkout or an editor put on every line. An editor may have added a last LF."""
    lines = mail.strip()
    return mail.replace(b"\r\n", b"\n") if lines.count(b"\n") == lines.count(b"\r\n") else mail


def _read_patch(store: Store, saved: bytes, name: str, default_author: str) -> Mail:
    text = _with_gits_line_endings(saved)
    mail = _read_mail(store, text)
    header, diff = mail or _read_plain(text, name)
    if not _DIFF.search(diff):
        subject = header.message.partition("\n")[0]
        raise ManifestError(
            f"the mail {subject!r} holds no diff" if mail else "the patch holds no diff",
            "if it is a cover letter or an empty commit, take it out of the file" if mail else _REMAKE,
        )
    diff = with_its_end(diff)
    _refuse_what_git_would_misread(diff)
    try:
        paths = changed_paths(store, diff)
    except ValueError as error:
        cause = f"{error}" + " (its lines end in a mix of CRLF and LF)" * text.partition(b"\n")[0].endswith(
            b"\r"
        )
        raise ManifestError(f"the patch's diff cannot be read: {cause}", _REMAKE) from None
    may_quote = (
        mail
        and b"GIT binary patch" not in diff
        and _PROSE_BETWEEN_DIFFS.search(diff, max(diff.find(b"\n@@ -"), 0))
    )
    if "\0" in f"{header.author}{header.message}":
        raise ManifestError("the patch's header holds a NUL, which a commit cannot", _REMAKE)
    date = header.date or datetime.fromtimestamp(0, timezone.utc)
    author = Signature(header.author or default_author, max(int(date.timestamp()), 0), f"{date:%z}"[:5])
    return Mail(
        author, header.message, diff, paths, header.commit, bool(may_quote), bool(header.date), text != saved
    )


def _read_mail(store: Store, mail: bytes) -> tuple[PatchHeader, bytes] | None:
    """Reads a mail as `git am` does. Gives None unless it has a sender, a date and a subject."""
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
    if not all(headers.get(name) for name in ("Email", "Date", "Subject")):
        return None
    try:
        date = parsedate_to_datetime(headers["Date"])
    except (ValueError, OverflowError):
        return None
    named = re.match(rb"From (?!0+ )([0-9a-f]{40,64}) ", mail)
    header = PatchHeader(
        f"{headers['Author']} <{headers['Email']}>",
        date if date.tzinfo else date.replace(tzinfo=timezone.utc),
        tidy(f"{headers['Subject']}\n\n{decode(body)}"),
        named and decode(named[1]),
    )
    return header, diff


def _read_plain(text: bytes, name: str) -> tuple[PatchHeader, bytes]:
    """Reads a patch as `patch` does: every diff in it counts, and what comes before the first is its header."""
    start = found.start() if (found := _START_OF_DIFF.search(text)) else len(text)
    return read_header(decode(text[:start]), name), text[start:]


def _refuse_what_git_would_misread(diff: bytes) -> None:
    """`git apply` passes over what it does not know, and puts a hunk with no context at the end of the file."""
    if _CONTEXT_DIFF.search(diff):
        raise ManifestError(
            "the patch holds a context diff, and only unified ones are read",
            "convert it with `filterdiff --format=unified`, or make it again with `diff -u`",
        )
    for binary in _LEFT_OUT.finditer(diff):
        # With the ids of an `index` line, git takes the contents from the repository.
        if not diff.startswith(b"index ", diff.rfind(b"\n", 0, binary.start() - 1) + 1):
            raise ManifestError(
                f"the patch names the binary file {decode(binary[1])}, but does not hold its change",
                "make it with `git format-patch`, or take out the line that starts with `Binary files`",
            )
    lines = diff.split(b"\n")
    for file in file_diffs(diff):
        for hunk in file.hunks:
            where = f"the hunk at line {hunk.start} of {''.join(file.names[-1:])}"
            if not hunk.has_context and hunk.start > bool(hunk.old_lines):
                raise ManifestError(f"{where} has no context, so its place cannot be checked", _REMAKE)
            if re.match(rb"\+(?!\+\+ )", lines[hunk.offset + len(hunk.lines)]):
                raise ManifestError(f"{where} has more lines than its `@@` line counts", _REMAKE)


def format_patch(store: Store, oid: str, *, source: str | None = None) -> bytes:
    """Gives a commit as a mail that names `source`. A line that would be taken for the message's end is indented."""
    original = store.commit(oid)
    message = re.sub(r"(?m)(?<=\n)(?=---(?: \S|[ \t\r]*$)|diff -|Index: )", " ", original.message)
    commit = store.write_commit(
        original.tree, original.parents[:1], original.author, original.committer, message
    )
    options = ("-1", "--stdout", "--full-index", "--binary", "--no-signature", "--zero-commit", "--no-stat")
    mail = store.git.text("format-patch", *options, commit) + "\n"
    return encode(re.sub(r"\AFrom 0+ ", f"From {source} ", mail) if source else mail)
