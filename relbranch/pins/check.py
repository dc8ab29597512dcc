"""Checks a pin as it stands: its copies must agree, its digest must be right and its patches must apply."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from relbranch.errors import Finding, OutOfReach, UsageError
from relbranch.manifest.consumers import Consumer
from relbranch.pins.archives.digests import Unpredictable, digest_of, given_digests
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.model import NO_OPTIONS, Copy, Digest
from relbranch.pins.pin import find_pin
from relbranch.pins.result import DIGEST_SOURCES, ConsumerResult
from relbranch.pins.target import Target
from relbranch.pins.verify import untried, verify_patches
from relbranch.workspace import Workspace

_HINT = "`relbranch pin` moves every copy together, with the right digest"


def check_pin(
    workspace: Workspace, consumer: Consumer, files: ConsumerFiles, commit: str | None, sha256: Sequence[str]
) -> ConsumerResult:
    """`commit` and `sha256`, if given, are what the pin must say."""
    pin = find_pin(files, consumer, workspace.project)
    copies, first = pin.copies, pin.copies[0]
    findings = list(_disagreements(consumer, copies, commit))
    pinned = ""
    try:
        pinned = workspace.project.find_revision(workspace.manifest.repo, first.revision)
    except (OutOfReach, UsageError) as error:
        result = ConsumerResult(consumer, first.revision, copies, patches=untried(copies, error.message))
        if isinstance(error, OutOfReach):
            result = replace(result, not_checked=f"the digest and the patches: {error.message}")
        else:
            findings.append(Finding(error.message, _HINT, place=first.place))
    else:
        if first.names_branch and commit and pinned != commit:
            findings.append(
                Finding(f"the branch {first.revision} is at {pinned}, not {commit}", place=first.place)
            )
        result = verify_patches(workspace, pin, Target(pinned), NO_OPTIONS)
    # A copy that names another commit has been reported, and must move anyway.
    hashed = [copy for copy in copies if copy.sha256 is not None and copy.revision == first.revision]
    archives = list(dict.fromkeys(copy.archive for copy in hashed if copy.archive))
    digests = list(given_digests(archives, sha256).values())
    for archive in archives if pinned and not sha256 else ():
        if not archive.server:
            result = replace(result, not_checked="the digest: nothing says which archive it is of")
            continue
        try:
            digests.append(digest_of(archive, workspace.store, pinned, workspace.access))
        except Unpredictable as error:
            result = replace(result, not_checked=error.message)
    findings += _wrong_digests(hashed, digests)
    return replace(result, digests=tuple(digests), findings=(*findings, *result.findings))


def _disagreements(consumer: Consumer, copies: Sequence[Copy], commit: str | None) -> Iterator[Finding]:
    subject, first = f"{consumer.name}'s pin of {consumer.pinned_name}", copies[0]
    if commit and first.revision != commit and not first.names_branch:
        yield Finding(f"{subject} names {first.revision}, not {commit}", _HINT, place=first.place)
    for copy in copies:
        for contradiction in copy.contradictions:
            yield Finding(f"{subject} disagrees with itself: {contradiction}", _HINT, place=copy.place)
        pairs = [
            ("commits", first.revision, copy.revision if copy.names_branch == first.names_branch else None),
            ("repositories", first.repository, copy.repository),
            ("digests", first.sha256, copy.sha256 if copy.archive == first.archive else None),
        ]
        for what, one, other in pairs:
            if one and other and one != other:
                message = f"the copies of {subject} name different {what}"
                yield Finding(
                    f"{message}: {one} in {first.place}, {other} in {copy.place}", _HINT, place=copy.place
                )


def _wrong_digests(copies: Sequence[Copy], digests: Sequence[Digest]) -> Iterator[Finding]:
    served = {digest.archive: digest for digest in digests}
    for copy in copies:
        if not ((archive := copy.archive) and (digest := served.get(archive))):
            continue
        if copy.sha256 != digest.sha256:
            yield Finding(
                f"the digest is wrong: the pin has {copy.sha256 or 'none'}, and {archive.url} has "
                f"{digest.sha256} ({DIGEST_SOURCES[digest.source]})",
                "no URL stands beside it: if it is another archive's, give --sha256"
                if archive.is_assumed
                else _HINT,
                place=copy.place,
            )
        elif archive.may_hold(archive.spelt_folder) and archive.top_folder != (
            top := digest.archive.top_folder
        ):
            message = f"the `strip_prefix` is {archive.top_folder}, but the archive holds {top}"
            yield Finding(message, _HINT, place=copy.place)
