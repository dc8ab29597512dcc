"""Writes the message of the consumer's commit, which says what the bump brings and what was verified."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from relbranch.pins.bump import commits_since_pin
from relbranch.pins.result import DIGEST_SOURCES, ConsumerResult, PatchResult
from relbranch.pins.target import Target
from relbranch.wording import counted, short
from relbranch.workspace import Workspace

_MOST_LISTED = 50


def pin_message(workspace: Workspace, result: ConsumerResult, target: Target) -> str:
    return "\n\n".join(_paragraphs(workspace, result, target)) + "\n"


def pin_trailer(commit: str) -> str:
    return f"Pinned-commit: {commit}"


def _paragraphs(workspace: Workspace, result: ConsumerResult, target: Target) -> Iterator[str]:
    manifest, old = workspace.manifest, result.copies[0]
    subject = f"Pin {result.consumer.pinned_name} to {short(target.commit)}"
    if target.provisional:
        yield f"[provisional] {subject}"
        yield textwrap.fill(
            f"Do not merge. This pins the work branch {manifest.work_branch} for testing; the final pin "
            f"will name the commit that lands on {manifest.branch}.",
            72,
            break_on_hyphens=False,
        )
    else:
        yield f"{subject} ({manifest.branch})" if target.assembly else subject
    yield f"From: {old.repository or manifest.repo} {old.revision}\nTo:   {manifest.repo} {target.commit}"
    yield from _gains(workspace, result, target)
    if lost := result.bump and result.bump.lost:
        shown = [f"{short(commit)} {_as_text(subject)}" for commit, subject in lost[:_MOST_LISTED]]
        suffix = f", of which these are the newest {len(shown)}" if len(shown) < len(lost) else ""
        yield "\n- ".join([f"It loses {counted(len(lost), 'commit')} of the old pin{suffix}:", *shown])
    for digest in result.digests:
        yield f"The SHA-256 was {DIGEST_SOURCES[digest.source].removeprefix('as ')}:\n{digest.archive.url}"
    if result.patches:
        yield "\n".join(["Patches, in order:", *map(_patch_line, result.patches)])
    yield pin_trailer(target.commit)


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
