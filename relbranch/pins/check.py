"""Checks a pin as it stands: its copies agree, the server holds its commit, its digest is right, its patches apply."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from relbranch.errors import EnvironmentFault, Finding, MissingObject, OutOfReach, UsageError
from relbranch.git.store.graph import commits_between, is_ancestor
from relbranch.manifest.consumers import Consumer
from relbranch.pins.archives.digests import Unpredictable, given_digests
from relbranch.pins.archives.urls import Archive, remote_identity
from relbranch.pins.as_patches import plan_patches
from relbranch.pins.bump import other_fork, pinned_commit
from relbranch.pins.checksums import Hasher, has_archive_sha256
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.model import ARCHIVE_SHA256, Checksum, Copy, Digest, PinOptions, Recipe
from relbranch.pins.pin import find_pin
from relbranch.pins.request import PinRequest
from relbranch.pins.result import DIGEST_SOURCES, ChecksumResult, ConsumerResult
from relbranch.pins.target import Target, is_held
from relbranch.pins.verify import untried, verify_patches
from relbranch.wording import listed, short
from relbranch.workspace import Workspace

_PUSH_HINT = "push a branch or a tag that has it, or pin the commit that it landed as"


def check_pin(
    workspace: Workspace, consumer: Consumer, files: ConsumerFiles, commit: str | None, options: PinOptions
) -> ConsumerResult:
    """`commit` and the options' `sha256`, if given, are what the pin must say."""
    pin, sha256 = find_pin(files, consumer, workspace.project), options.sha256
    pin.require_patch_folder()
    copies, first = pin.copies, pin.copies[0]
    mending = replace(options, check=False, commit=[commit or first.revision])
    command = PinRequest(workspace, consumer, Target(first.revision), mending).command()
    hint = f"to move every copy together, with the right digest: {command}"
    findings = list(_disagreements(consumer, copies, commit, hint))
    pinned = ""
    try:
        pinned = pinned_commit(workspace, first) or workspace.project.find_revision(
            workspace.manifest.repo, first.revision
        )
    except (OutOfReach, UsageError) as error:
        result = ConsumerResult(consumer, first.revision, copies, patches=untried(copies, error.message))
        if isinstance(error, OutOfReach):
            result = replace(result, not_checked=f"the digest and the patches: {error.message}")
        else:
            findings.append(Finding(error.message, _PUSH_HINT, place=first.place))
    else:
        if first.names_branch and commit and pinned != commit:
            findings.append(
                Finding(f"the branch {first.revision} is at {pinned}, not {commit}", place=first.place)
            )
        request = PinRequest(workspace, consumer, Target(pinned), replace(mending, commit=[pinned]))
        result = _with_server_checked(workspace, verify_patches(request, pin), pinned)
        result = replace(result, behind=commits_behind(workspace, pinned))
    result = replace(result, findings=(*findings, *result.findings))
    return _with_digests_checked(workspace, result, pinned, sha256, hint)


def check_as_patches(request: PinRequest, files: ConsumerFiles) -> ConsumerResult:
    """Finds that the consumer's patches are not those that the build gives."""
    result, edits = plan_patches(request, request.pin_in(files))
    findings = result.findings
    if edits:
        message = f"{request.consumer.name}'s patches are not those of the build: {listed(sorted(edits))} would change"
        findings += (Finding(message, f"to write them: {request.command()}", place=request.consumer.place),)
    patches = tuple(replace(patch, outcome=None, dropped=False) for patch in result.patches)
    return replace(result, files=(), findings=findings, patches=patches)


def commits_behind(workspace: Workspace, commit: str) -> int | None:
    """Counts the release branch's first parents since the commit. None if the branch does not have it."""
    with suppress(EnvironmentFault):
        tip = workspace.release_tip()
        workspace.project.shallow_boundary()
        if tip and is_ancestor(workspace.store, commit, tip):
            return len(commits_between(workspace.store, [commit], tip, "--first-parent"))
    return None


def _with_digests_checked(
    workspace: Workspace, result: ConsumerResult, commit: str, given: Sequence[str], hint: str
) -> ConsumerResult:
    """`commit` is empty if the pinned commit could not be had."""
    # A copy that names another commit has been reported, and must move anyway.
    copies = [copy for copy in result.copies if copy.revision == result.copies[0].revision]
    hasher = Hasher(workspace, copies, given)
    recipes: dict[Checksum, Recipe | None] = {}
    findings = []
    for copy, checksum in [(one, each) for one in copies for each in one.checksums]:
        recipes[checksum] = checksum.stated
        try:
            recipe = recipes[checksum] = hasher.recipe_of(copy, checksum)
            if not commit or (recipe in (None, ARCHIVE_SHA256) and checksum.value == copy.sha256):
                continue
            if not (recipe and copy.archive):
                result = _with_unchecked(
                    result, f"the digest at {checksum.place}: it is none that relbranch computes"
                )
                continue
            right = ChecksumResult(
                checksum.place, recipe, hasher.value(checksum, recipe, copy.archive, commit)
            )
        except (Unpredictable, MissingObject, Finding) as error:
            if error is checksum.doubt:
                raise
            result = _with_unchecked(result, error.message)
            continue
        result = replace(result, checksums=(*result.checksums, right))
        if right.value != checksum.value:
            message = f"the digest is wrong: the pin has {checksum.value}, and the {right} is {right.value}"
            findings.append(Finding(message, hint, place=checksum.place))
    hashed = [copy for copy in copies if has_archive_sha256(copy, recipes)]
    archives = list(dict.fromkeys(copy.archive for copy in hashed if copy.archive))
    digests = list(given_digests(archives, given).values())
    for archive in archives if commit and not given else ():
        if not archive.server:
            result = _with_unchecked(result, "the digest: nothing says which archive it is of")
            continue
        try:
            digests.append(hasher.digest(archive, commit))
        except Unpredictable as error:
            result = _with_unchecked(result, error.message)
    findings = [
        *_differing_digests(result.consumer, hashed, hint),
        *_wrong_digests(hashed, digests, hint),
        *findings,
    ]
    return replace(result, digests=tuple(digests), findings=(*result.findings, *findings))


def _with_server_checked(workspace: Workspace, result: ConsumerResult, commit: str) -> ConsumerResult:
    """A server may still give out a commit that nothing leads to, until it collects its garbage."""
    manifest, first = workspace.manifest, result.copies[0]
    own = dict.fromkeys([manifest.repo, manifest.upstream])
    named = [repo for repo in own if remote_identity(repo.location) == first.repository]
    repos = named or list(filter(None, [other_fork(manifest.repo, first)])) or list(own)
    is_certain = True
    for repo in repos:
        project = workspace.project if repo in own else workspace.other_project(repo)
        try:
            if is_held(workspace, project, repo, commit):
                return result
            is_certain &= project.source(repo).is_current and not project.shallow_boundary()
        except OutOfReach:
            is_certain = False
    repo = repos[0]
    if not is_certain:
        return _with_unchecked(
            result, f"whether {repo} holds {short(commit)}: no branch or tag that was fetched does"
        )
    message = f"no branch or tag of {repo} holds {short(commit)}, so the server may drop it at any time"
    return replace(result, findings=(Finding(message, _PUSH_HINT, place=first.place), *result.findings))


def _with_unchecked(result: ConsumerResult, reason: str) -> ConsumerResult:
    known = result.not_checked or ""
    return replace(result, not_checked=known if reason in known else f"{known}; {reason}".lstrip("; "))


def _disagreements(
    consumer: Consumer, copies: Sequence[Copy], commit: str | None, hint: str
) -> Iterator[Finding]:
    subject, first = f"{consumer.name}'s pin of {consumer.pinned_name}", copies[0]
    if commit and first.revision != commit and not first.names_branch:
        yield Finding(f"{subject} names {first.revision}, not {commit}", hint, place=first.place)
    for copy in copies:
        for contradiction in copy.contradictions:
            yield Finding(f"{subject} disagrees with itself: {contradiction}", hint, place=copy.place)
        pairs = [
            ("commits", first.revision, copy.revision if copy.names_branch == first.names_branch else None),
            ("repositories", first.repository, copy.repository),
        ]
        for what, one, other in pairs:
            if one and other and one != other:
                message = f"the copies of {subject} name different {what}"
                yield Finding(
                    f"{message}: {one} in {first.place}, {other} in {copy.place}", hint, place=copy.place
                )


def _differing_digests(consumer: Consumer, copies: Sequence[Copy], hint: str) -> Iterator[Finding]:
    firsts: dict[Archive | None, Copy] = {}
    for copy in (each for each in copies if each.sha256):
        if (first := firsts.setdefault(copy.archive, copy)).sha256 != copy.sha256:
            message = f"the copies of {consumer.name}'s pin of {consumer.pinned_name} name different digests"
            yield Finding(
                f"{message}: {first.sha256} in {first.place}, {copy.sha256} in {copy.place}",
                hint,
                place=copy.place,
            )


def _wrong_digests(copies: Sequence[Copy], digests: Sequence[Digest], hint: str) -> Iterator[Finding]:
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
                else hint,
                place=copy.place,
            )
        elif archive.may_hold(archive.spelt_folder) and archive.top_folder != (
            top := digest.archive.top_folder
        ):
            message = f"the `strip_prefix` is {archive.top_folder}, but the archive holds {top}"
            yield Finding(message, hint, place=copy.place)
