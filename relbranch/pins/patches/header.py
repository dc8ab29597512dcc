"""The header of a patch that `pin --as-patches` writes: a mail, and then the fields by which a later run knows it."""

from __future__ import annotations

import email.utils
import hashlib
import re
from dataclasses import dataclass
from datetime import datetime, timezone

from relbranch.git.process import decode, encode
from relbranch.git.store.objects import Commit

# They stand after the line at which `git am` ends the message.
_FIELDS = re.compile(
    rb"(?m)^---\r?\nOrigin: .*\nEntry: (?P<entry>\S+)\r?\n"
    rb"Written-by: relbranch pin --as-patches, from (?P<manifest>[^\r\n]+)\r?\nChecksum: (?P<digest>\w+)\r?\n"
)
_MAIL = re.compile(
    rb"From (?P<source>[0-9a-f]{40,64}) .*\n(?:.+\n)*?Subject: \[PATCH\] ?(?P<subject>[^\r\n]*)"
)
# A patcher would take such a line of the message for the start of a diff, or of another mail.
_LOOKS_LIKE_A_DIFF = re.compile(
    r"(?m)^(?=[ \tX]*(?:---|\+\+\+|\*\*\*|@@|diff |Index:|Prereq:|From[ :]|Subject:|Date:))"
)


@dataclass(frozen=True)
class GeneratedHeader:
    entry: str
    manifest: str
    subject: str
    source: str | None
    """The commit that it is a pick of."""
    is_edited: bool = False
    """Someone has changed the file since it was written."""


def read_header(patch: bytes | None) -> GeneratedHeader | None:
    if not (patch and (mail := _MAIL.match(patch)) and (fields := _FIELDS.search(patch))):
        return None
    return GeneratedHeader(
        decode(fields["entry"]),
        decode(fields["manifest"]),
        decode(mail["subject"]),
        decode(mail["source"]) if mail["source"].strip(b"0") else None,
        fields["digest"] != _digest(patch, fields),
    )


def with_header(header: GeneratedHeader, commit: Commit, origin: str, diff: bytes) -> bytes:
    body = re.sub(r"\r\n?", "\n", commit.message).strip("\n").partition("\n\n")[2]
    date = email.utils.format_datetime(datetime.fromtimestamp(commit.author.time, timezone.utc))
    lines = [
        f"From {header.source or '0' * len(commit.oid)} Mon Sep 17 00:00:00 2001",
        f"From: {commit.author.identity}",
        f"Date: {date}",
        f"Subject: [PATCH] {header.subject}",
        "Content-Type: text/plain; charset=UTF-8",
        "",
        *filter(None, [_LOOKS_LIKE_A_DIFF.sub("> ", body)]),
        "---",
        f"Origin: {origin}",
        f"Entry: {header.entry}",
        f"Written-by: relbranch pin --as-patches, from {header.manifest}",
        "Checksum: 0",
    ]
    return with_current_digest(encode("\n".join(lines)) + b"\n\n" + diff)


def with_current_digest(patch: bytes) -> bytes:
    """Marks a patch that relbranch has written or rebased as unedited."""
    if not (fields := _FIELDS.search(patch)):
        return patch
    return patch[: fields.start("digest")] + _digest(patch, fields) + patch[fields.end("digest") :]


def _digest(patch: bytes, fields: re.Match[bytes]) -> bytes:
    rest = patch[: fields.start("digest")] + patch[fields.end("digest") :]
    # A checkout may change line ends, which is no edit.
    return encode(hashlib.sha256(rest.replace(b"\r\n", b"\n")).hexdigest()[:16])
