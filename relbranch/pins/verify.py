"""The consumers' patches, judged against a commit of the release."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from relbranch.errors import Finding, ManifestError, MissingObject, OutOfReach
from relbranch.git.graph import commits_between
from relbranch.manifest.consumers import Consumer
from relbranch.pick.result import PickResult
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.finding import branch_files, find_pin
from relbranch.pins.model import Copy
from relbranch.pins.patching.judging import first_unsound, judge_series
from relbranch.pins.result import ConsumerResult, PatchResult
from relbranch.pins.target import Target
from relbranch.pins.urls import is_commit_id
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace


def verify_consumers(workspace: Workspace, assembly: PickResult) -> tuple[ConsumerResult, ...]:
    """For the dry run. It needs no digest, and writes nothing."""
    return tuple(_verify(workspace, consumer, assembly) for consumer in workspace.manifest.consumers)


def _verify(workspace: Workspace, consumer: Consumer, assembly: PickResult) -> ConsumerResult:
    try:
        files = branch_files(workspace, consumer)
        copies = find_pin(files, consumer).copies
    except (OutOfReach, MissingObject) as error:
        return ConsumerResult(consumer, not_checked=error.message)
    except (Finding, ManifestError) as error:
        return ConsumerResult(consumer, findings=(Finding(error.message, *error.hints, place=error.place),))
    if not assembly.complete:
        reason = "a conflict is open, so the release's tree is not known"
        return ConsumerResult(
            consumer, None, tuple(copies), patches=unjudged(copies, reason), not_checked=reason
        )
    return verify_patches(workspace, consumer, files, copies, Target(assembly.head, assembly=assembly))


def verify_patches(
    workspace: Workspace,
    consumer: Consumer,
    files: ConsumerFiles,
    copies: Sequence[Copy],
    target: Target,
    *,
    drop_applied: bool = False,
) -> ConsumerResult:
    store, results = workspace.store, []
    for series in dict.fromkeys(copy.series for copy in copies):
        for position, result in enumerate(judge_series(store, target.commit, series, files)):
            if result.status not in ("applies", "not-checked"):
                cause = first_unsound(store, _history(workspace, copies, target), series, files, position)
                result = replace(
                    result,
                    cause=cause,
                    cause_name=cause and _name_of(workspace, target, cause),
                    dropped=drop_applied and result.is_redundant,
                    tolerated=result.status == "misapplies" and result.patch.path in consumer.tolerate,
                )
            results.append(result)
    patches = tuple(dict.fromkeys(results))
    findings = tuple(_finding(consumer, result, copies) for result in patches if result.is_finding)
    warnings = (
        *_differing_lists(copies),
        *(f"{copy.place}: {each}" for copy in copies for each in copy.remarks),
    )
    return ConsumerResult(consumer, target.commit, tuple(copies), (), patches, (), findings, warnings)


def unjudged(copies: Sequence[Copy], reason: str) -> tuple[PatchResult, ...]:
    patches = {patch: copy.series.patcher for copy in copies for patch in copy.series.patches}
    return tuple(PatchResult(patch, "not-checked", patcher, reason) for patch, patcher in patches.items())


def commits_since_pin(workspace: Workspace, copies: Sequence[Copy], commit: str) -> list[str]:
    """What the commit's own line of history has gained since the old pin, if both are at hand."""
    old, store = copies[0].revision, workspace.store
    if not (is_commit_id(old) and store.has(old) and store.has(commit)):
        return []
    workspace.project.shallow_boundary()
    return commits_between(store, [old], commit, "--first-parent")


def _history(workspace: Workspace, copies: Sequence[Copy], target: Target) -> list[str]:
    if assembly := target.assembly:
        return [assembly.base, *assembly.commits]
    gained = commits_since_pin(workspace, copies, target.commit)
    return [*workspace.store.commit(gained[0]).parents[:1], *gained] if gained else []


def _name_of(workspace: Workspace, target: Target, commit: str) -> str:
    for result in target.assembly.entries if target.assembly else ():
        if commit in result.commits:
            return f"the pick of {result.entry.ref} ({result.entry.place})"
    return f"{short(commit)} ({workspace.store.commit(commit).subject})"


def _finding(consumer: Consumer, result: PatchResult, copies: Sequence[Copy]) -> Finding:
    subject, place = f"{consumer.name}'s patch {result.patch.path}", result.patch.listed_at
    verb = "is already applied" if result.status == "already-applied" else result.status
    hints = [f"it applied until {result.cause_name}"] if result.cause_name else []
    if result.is_redundant:
        listings = (
            patch.listed_at for copy in copies for patch in copy.series.patches if patch == result.patch
        )
        lines = listed(dict.fromkeys(map(str, listings)))
        hints.append(f"remove {lines} in {consumer.name}, or let `relbranch pin --drop-applied` do it")
    elif result.status == "misapplies":
        hints.append("rewrite the patch; or if this is harmless, list it under the consumer's `tolerate`")
    else:
        hints.append(f"refresh the patch in {consumer.name}, so that {result.patcher} takes it")
    return Finding(": ".join(filter(None, [f"{subject} {verb}", result.detail])), *hints, place=place)


def _differing_lists(copies: Sequence[Copy]) -> Iterator[str]:
    first = copies[0]
    for other in copies[1:]:
        if other.series.patches != first.series.patches:
            one, another = (
                f"{copy.place} has {counted(len(copy.series.patches), 'patch', 'patches')}"
                for copy in (first, other)
            )
            yield f"the patch lists differ: {one} and {another}, so they build different sources"
