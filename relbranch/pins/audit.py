"""Whether a pin is sound as it stands: its copies agree, its digest is right and its patches apply."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from relbranch.errors import Finding, OutOfReach, UsageError
from relbranch.manifest.consumers import Consumer
from relbranch.pins.digests import Unpredictable, digest_of, given_digests
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.finding import find_pin
from relbranch.pins.model import Copy
from relbranch.pins.result import DIGEST_SOURCES, ConsumerResult, Digest
from relbranch.pins.target import Target
from relbranch.pins.verify import unjudged, verify_patches
from relbranch.workspace import Workspace

_CURE = "`relbranch pin` moves every copy together, with the right digest"


def audit_pin(
    workspace: Workspace, consumer: Consumer, files: ConsumerFiles, commit: str | None, sha256: Sequence[str]
) -> ConsumerResult:
    """`commit` and `sha256`, if given, are what the pin must say."""
    copies = tuple(find_pin(files, consumer).copies)
    findings = list(_disagreements(consumer, copies, commit))
    first = copies[0]
    pinned = ""
    try:
        pinned = workspace.project.find_revision(workspace.manifest.repo, first.revision)
    except (OutOfReach, UsageError) as error:
        result = ConsumerResult(consumer, first.revision, copies, patches=unjudged(copies, error.message))
        if isinstance(error, OutOfReach):
            result = replace(result, not_checked=f"the digest and the patches: {error.message}")
        else:
            findings.append(Finding(error.message, _CURE, place=first.place))
    else:
        result = verify_patches(workspace, consumer, files, copies, Target(pinned))
    # A copy that names another commit has been reported, and must move anyway.
    hashed = [copy for copy in copies if copy.sha256 is not None and copy.revision == first.revision]
    archives = list(dict.fromkeys(copy.archive for copy in hashed if copy.archive))
    digests = list(given_digests(archives, sha256).values())
    for archive in archives if pinned and not sha256 else ():
        try:
            digests.append(digest_of(archive, workspace.store, pinned, workspace.access))
        except Unpredictable as error:
            result = replace(result, not_checked=error.message)
    findings += _wrong_digests(hashed, digests)
    return replace(result, digests=tuple(digests), findings=(*findings, *result.findings))


def _disagreements(consumer: Consumer, copies: Sequence[Copy], commit: str | None) -> Iterator[Finding]:
    subject, first = f"{consumer.name}'s pin of {consumer.dependency}", copies[0]
    if commit and first.revision != commit:
        yield Finding(f"{subject} names {first.revision}, not {commit}", _CURE, place=first.place)
    for copy in copies:
        for contradiction in copy.contradictions:
            yield Finding(f"{subject} disagrees with itself: {contradiction}", _CURE, place=copy.place)
        pairs = [
            ("commits", first.revision, copy.revision),
            ("repositories", first.repository, copy.repository),
        ]
        if copy.archive == first.archive and first.sha256 and copy.sha256:
            pairs.append(("digests", first.sha256, copy.sha256))
        for what, one, other in pairs:
            if one != other:
                message = f"the copies of {subject} name different {what}"
                yield Finding(
                    f"{message}: {one} in {first.place}, {other} in {copy.place}", _CURE, place=copy.place
                )


def _wrong_digests(copies: Sequence[Copy], digests: Sequence[Digest]) -> Iterator[Finding]:
    for digest in digests:
        for copy in copies:
            if copy.archive and copy.archive.url == digest.url and copy.sha256 != digest.sha256:
                yield Finding(
                    f"the digest is wrong: the pin has {copy.sha256 or 'none'}, and {digest.url} has "
                    f"{digest.sha256} ({DIGEST_SOURCES[digest.source]})",
                    _CURE,
                    place=copy.place,
                )
