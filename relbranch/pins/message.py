"""Writes the message of the consumer's commit, which says what the bump brings and what was verified."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from relbranch.git.process import without_credentials
from relbranch.pins.bump import commits_since_pin
from relbranch.pins.patches.built import built_patches, manifest_label
from relbranch.pins.request import PinRequest
from relbranch.pins.result import DIGEST_SOURCES, ConsumerResult, PatchResult
from relbranch.pins.target import Target
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace

PATCHES_TRAILER = "Patches-of:"

_MOST_LISTED = 50


def pin_message(results: Mapping[PinRequest, ConsumerResult]) -> str:
    """The message is pushed and posted, so it holds no local path."""
    paragraphs = [_subject(list(results))]
    for request in results:
        if request.target.provisional:
            manifest = request.workspace.manifest
            text = (
                f"Do not merge. This pins the work branch {manifest.work_branch} for testing; the final pin "
                f"will name the commit that lands on {manifest.branch}."
            )
            paragraphs.append(textwrap.fill(text, 72, break_on_hyphens=False))
    for request, result in results.items():
        if result.as_patches:
            paragraphs += _paragraphs_of_patches(request, result)
        else:
            paragraphs += _paragraphs(request.workspace, result, request.target)
    return "\n\n".join([*paragraphs, "\n".join(map(pin_trailer, results))]) + "\n"


def pin_trailer(request: PinRequest) -> str:
    if request.options.as_patches:
        return f"{PATCHES_TRAILER} {request.consumer.pinned_name}, from {manifest_label(request.workspace.manifest)}"
    return f"Pinned-commit: {request.target.commit}"


def _subject(requests: Sequence[PinRequest]) -> str:
    first, *others = requests
    if first.options.as_patches:
        names = listed(dict.fromkeys(each.consumer.pinned_name for each in requests), len(requests))
        return f"Update the patches of {names}" + f" ({first.workspace.manifest.branch})" * (not others)
    moves = (f"{each.consumer.pinned_name} to {short(each.target.commit)}" for each in requests)
    subject = f"Pin {listed(moves, len(requests))}"
    if any(request.target.provisional for request in requests):
        return f"[provisional] {subject}"
    return (
        f"{subject} ({first.workspace.manifest.branch})" if first.target.assembly and not others else subject
    )


def _paragraphs(workspace: Workspace, result: ConsumerResult, target: Target) -> Iterator[str]:
    repo, old = workspace.manifest.repo, result.copies[0]
    name = repo.public_name
    is_remote = old.repository and not old.repository.startswith(("/", ".", "~"))
    yield f"From: {old.repository if is_remote else name} {old.revision}\nTo:   {name} {target.commit}"
    yield from _gains(workspace, result, target)
    if lost := result.bump and result.bump.lost:
        shown = [f"{short(commit)} {_as_text(subject)}" for commit, subject in lost[:_MOST_LISTED]]
        suffix = f", of which these are the newest {len(shown)}" if len(shown) < len(lost) else ""
        yield "\n- ".join([f"It loses {counted(len(lost), 'commit')} of the old pin{suffix}:", *shown])
    for digest in result.digests:
        url = f":\n{without_credentials(digest.archive.url)}" if digest.archive.server else "."
        yield f"The SHA-256 was {DIGEST_SOURCES[digest.source].removeprefix('as ')}{url}"
    if result.patches:
        yield "\n".join(["Patches, in order:", *map(_patch_line, result.patches)])


def _paragraphs_of_patches(request: PinRequest, result: ConsumerResult) -> Iterator[str]:
    yield f"The pin of {result.consumer.pinned_name} stays at {request.target.commit}."
    assert request.target.assembly
    subjects = {
        each.header.entry: each.header.subject
        for each in built_patches(request.workspace, request.target.assembly)
    }
    lines = (
        f"- {each.patch.path}: {each.outcome}"
        + (f" ({_as_text(subjects[each.entry])})" if each.entry in subjects else "")
        for each in result.patches
        if each.outcome
    )
    yield "\n".join(["Patches, in order:", *lines])


def _gains(workspace: Workspace, result: ConsumerResult, target: Target) -> Iterator[str]:
    assembly = target.assembly
    earlier = commits_since_pin(workspace, result.copies, assembly.base if assembly else target.commit)
    picks = assembly.commits if assembly else ()
    for commits, heading in ((earlier, "commit"), (picks, "pick")):
        if commits:
            shown = [_as_text(workspace.store.commit(oid).subject) for oid in commits[-_MOST_LISTED:]]
            suffix = f", of which these are the last {len(shown)}" if len(shown) < len(commits) else ""
            yield "\n- ".join([f"It brings {counted(len(commits), heading)}{suffix}:", *shown])


def _as_text(subject: str) -> str:
    """In the consumer, `Fixes #12` or an issue's URL would close or link an issue."""
    return re.sub(r" ?#(?=\d)|(?<=\bGH)-(?=\d)|https?://", " ", subject).replace("( ", "(").strip()


def _patch_line(result: PatchResult) -> str:
    if result.dropped:
        return f"- {result.patch.path}: removed, as the sources have its change"
    if result.status == "applies":
        return f"- {result.patch.path}: {'refreshed, and ' if result.is_refreshed else ''}applies with {result.patcher}"
    return f"- {result.patch.path}: {result.status.replace('-', ' ')} ({result.detail})"
