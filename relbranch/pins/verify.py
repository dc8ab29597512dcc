"""Tries the consumers' patches on a commit of the release, and turns the verdicts into findings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from relbranch.errors import Finding, ManifestError, MissingObject, OutOfReach
from relbranch.manifest.consumers import Consumer
from relbranch.pick.result import PickResult
from relbranch.pins.bump import bump_to, changes_in, commits_since_pin, loss_findings, pinned_commit
from relbranch.pins.model import Copy, Rejected
from relbranch.pins.patches.built import built_patches
from relbranch.pins.patches.header import GeneratedHeader, read_header
from relbranch.pins.patches.verdicts import check_patches, first_unsound
from relbranch.pins.pin import Pin, branch_files, find_pin
from relbranch.pins.request import PinRequest
from relbranch.pins.result import ConsumerResult, PatchResult
from relbranch.pins.target import Target
from relbranch.wording import counted, listed, short, short_ids
from relbranch.workspace import Workspace


def verify_consumers(workspace: Workspace, assembly: PickResult) -> tuple[ConsumerResult, ...]:
    """Serves the dry run. It needs no digest, and writes nothing."""
    return tuple(_verify(workspace, consumer, assembly) for consumer in workspace.manifest.consumers)


def _verify(workspace: Workspace, consumer: Consumer, assembly: PickResult) -> ConsumerResult:
    try:
        pin = find_pin(branch_files(workspace, consumer), consumer, workspace.project)
        pin.require_patch_folder()
    except (OutOfReach, MissingObject) as error:
        return ConsumerResult(consumer, not_checked=error.message)
    except (Finding, ManifestError) as error:
        return ConsumerResult(consumer, findings=(Finding(error.message, *error.hints, place=error.place),))
    if not assembly.complete:
        reason = "a conflict is open, so the release's tree is not known"
        return ConsumerResult(
            consumer, None, pin.copies, patches=untried(pin.copies, reason), not_checked=reason
        )
    request = PinRequest(workspace, consumer, Target(assembly.head, assembly=assembly))
    result = verify_bump(request, pin, pin.copies)
    # The consumer may long have moved past this release, which is no fault of the manifest.
    losses = (f"`pin` would stop: {finding.message}" for finding in loss_findings(request, result.bump))
    return replace(result, warnings=(*result.warnings, *losses))


def verify_bump(request: PinRequest, pin: Pin, olds: Sequence[Copy]) -> ConsumerResult:
    """`olds` are the pins whose changes the target should have."""
    workspace, target = request.workspace, request.target
    result, bump = verify_patches(request, pin), bump_to(workspace, olds, target)
    if not bump and (old := next((copy for copy in olds if copy.revision != target.commit), None)):
        doubt = f"what the bump loses is not known: the history of {short_ids(old.revision)} is not available"
        result = replace(result, warnings=(*result.warnings, doubt))
    return replace(result, bump=bump)


def verify_patches(request: PinRequest, pin: Pin) -> ConsumerResult:
    target = request.target
    copies = pin.copies
    # A stopped run may have moved one copy already. Another then still says what the patches were made for.
    lists = {copy.patch_list: copy for copy in copies if copy.patch_list.patches}
    lists |= {
        copy.patch_list: copy
        for copy in reversed(copies)
        if copy.patch_list in lists and copy.revision != target.commit
    }
    results = (result for copy in lists.values() for result in _verdicts(request, pin, copy))
    patches = tuple(dict.fromkeys(results))
    findings = tuple(_finding(request, pin, result) for result in patches if result.is_finding)
    remarks = (f"{copy.place}: {each}" for copy in copies for each in copy.remarks)
    warnings = (*_differing_lists(copies), *remarks, *pin.warnings)
    return ConsumerResult(pin.consumer, target.commit, copies, (), patches, (), findings, warnings)


def _verdicts(request: PinRequest, pin: Pin, copy: Copy) -> Iterator[PatchResult]:
    """Adds to the verdict of an unsound patch which commit broke it, and what the user lets happen to it."""
    workspace, target, options = request.workspace, request.target, request.options
    old, merger = pinned_commit(workspace, copy), workspace.repository.merger
    # A bump drops relbranch's own patches unasked, once they have landed.
    headers = _unedited_headers(pin, copy) if old != target.commit and not options.as_patches else {}
    landed = _landed(request, headers)
    results = iter(
        check_patches(
            merger,
            old,
            target.commit,
            copy.patch_list,
            pin.files,
            refresh=options.refresh_patches,
            landed=landed,
        )
    )
    no_old_pin = Rejected(f"the old pin, {copy.revision}, is not available")
    tried = replace(
        copy.patch_list, patches=tuple(each for each in copy.patch_list.patches if each.path not in landed)
    )
    for patch in copy.patch_list.patches:
        if patch.path in landed:
            result = PatchResult(patch, "already-applied", tried.patcher, is_redundant=True)
        else:
            result = next(results)
        if result.is_sound:
            yield result
        elif result.is_redundant and patch.path in headers:
            yield replace(result, dropped=True, entry=headers[patch.path].entry)
        else:
            history = _history(workspace, pin.copies, target)
            cause = first_unsound(workspace.store, history, tried, pin.files, tried.patches.index(patch))
            yield replace(
                result,
                cause=cause,
                cause_name=cause and _name_of(workspace, target, cause),
                conflicts=(no_old_pin,) if result.conflicts and not old else result.conflicts,
                dropped=result.is_redundant and (options.drop_applied or options.refresh_patches),
                tolerated=result.status == "misapplies" and patch.path in pin.consumer.tolerate,
            )


def _unedited_headers(pin: Pin, copy: Copy) -> dict[str, GeneratedHeader]:
    headers = ((patch.path, read_header(pin.files.read(patch.path))) for patch in copy.patch_list.patches)
    return {path: header for path, header in headers if header and not header.is_edited}


def _landed(request: PinRequest, headers: Mapping[str, GeneratedHeader]) -> set[str]:
    """Gives the patches whose change the target has, though later commits may have changed its lines."""
    workspace, target = request.workspace, request.target
    if not headers or not workspace.store.has(target.commit):
        return set()
    built = list(built_patches(workspace, target.assembly)) if target.assembly else []
    landed = {path for path, header in headers.items() if any(each.replaces(header) for each in built)}
    sources = {
        path: header.source for path, header in headers.items() if header.source and path not in landed
    }
    present = changes_in(workspace, target, list(filter(workspace.store.has, sources.values())))
    return landed | {path for path, source in sources.items() if source in present}


def untried(copies: Sequence[Copy], reason: str) -> tuple[PatchResult, ...]:
    patches = {patch: copy.patch_list.patcher for copy in copies for patch in copy.patch_list.patches}
    return tuple(PatchResult(patch, "not-checked", patcher, reason) for patch, patcher in patches.items())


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


def _finding(request: PinRequest, pin: Pin, result: PatchResult) -> Finding:
    consumer, copies, options = pin.consumer, pin.copies, request.options
    verb, detail = result.status.replace("already-", "is already "), result.detail
    hints = [f"it applied until {result.cause_name}"] if result.cause_name else []
    if result.is_redundant:
        listings = (
            patch.listed_at for copy in copies for patch in copy.patch_list.patches if patch == result.patch
        )
        lines = listed(dict.fromkeys(map(str, listings)))
        hints.append(f"remove {lines} in {consumer.name}, or run: {request.command('--drop-applied')}")
    elif result.can_be_refreshed:
        hints.append(f"to rewrite it for the new commit: {request.command('--refresh-patches')}")
    elif result.status == "misapplies":
        hints.append("rewrite the patch; or if this is harmless, list it under the consumer's `tolerate`")
    elif result.conflicts and options.refresh_patches:
        verb, detail = "cannot be refreshed", "; ".join(map(str, result.conflicts[:5]))
        hints.append("if the sources have their own version of a hunk, delete it from the patch")
        hints.append(
            "otherwise redo that file's part for the new commit; the next run refreshes the other files"
        )
    else:
        hints.append(f"redo the patch in {consumer.name} by hand, so that {result.patcher} takes it")
    message = ": ".join(filter(None, [f"{consumer.name}'s patch {result.patch.path} {verb}", detail]))
    return Finding(message, *hints, place=result.patch.listed_at)


def _differing_lists(copies: Sequence[Copy]) -> Iterator[str]:
    first = copies[0]
    for other in copies[1:]:
        if other.patch_list.patches != first.patch_list.patches and not other.is_secondary:
            one, another = (
                f"{copy.place} has {counted(len(copy.patch_list.patches), 'patch', 'patches')}"
                for copy in (first, other)
            )
            yield f"the patch lists differ: {one} and {another}, so they build different sources"
