"""Tries the consumers' patches on a commit of the release, and rebases those that need it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from relbranch.errors import EnvironmentFault, Finding, ManifestError, MissingObject, OutOfReach
from relbranch.git.graph import commits_between
from relbranch.git.patching import unified_hunks
from relbranch.manifest.consumers import Consumer
from relbranch.pick.result import PickResult
from relbranch.pins.bump import bump_to, bump_warnings, pinned_commit
from relbranch.pins.files import ConsumerFiles, EditedFiles
from relbranch.pins.finding import Pin, branch_files, find_pin
from relbranch.pins.model import Copy, PatchList
from relbranch.pins.patches.rebasing import Rebased, rebase_patches
from relbranch.pins.patches.verdicts import first_unsound, try_patches
from relbranch.pins.result import ConsumerResult, PatchConflict, PatchResult
from relbranch.pins.target import Target
from relbranch.pins.urls import is_commit_id
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class PatchPolicy:
    """Says what may be done to a patch that does not apply."""

    drop_applied: bool = False
    refresh: bool = False


KEEP_PATCHES = PatchPolicy()


def verify_consumers(workspace: Workspace, assembly: PickResult) -> tuple[ConsumerResult, ...]:
    """Serves the dry run. It needs no digest, and writes nothing."""
    return tuple(_verify(workspace, consumer, assembly) for consumer in workspace.manifest.consumers)


def _verify(workspace: Workspace, consumer: Consumer, assembly: PickResult) -> ConsumerResult:
    try:
        files = branch_files(workspace, consumer)
        pin = find_pin(files, consumer, workspace.project)
    except (OutOfReach, MissingObject) as error:
        return ConsumerResult(consumer, not_checked=error.message)
    except (Finding, ManifestError) as error:
        return ConsumerResult(consumer, findings=(Finding(error.message, *error.hints, place=error.place),))
    if not assembly.complete:
        reason = "a conflict is open, so the release's tree is not known"
        return ConsumerResult(
            consumer, None, pin.copies, patches=untried(pin.copies, reason), not_checked=reason
        )
    return verify_bump(workspace, consumer, files, pin, Target(assembly.head, assembly=assembly))


def verify_bump(
    workspace: Workspace,
    consumer: Consumer,
    files: ConsumerFiles,
    pin: Pin,
    target: Target,
    policy: PatchPolicy = KEEP_PATCHES,
) -> ConsumerResult:
    result, bump = (
        verify_patches(workspace, consumer, files, pin, target, policy),
        bump_to(workspace, pin.copies, target),
    )
    return replace(
        result, bump=bump, warnings=(*result.warnings, *bump_warnings(workspace, pin.copies, target, bump))
    )


def verify_patches(
    workspace: Workspace,
    consumer: Consumer,
    files: ConsumerFiles,
    pin: Pin,
    target: Target,
    policy: PatchPolicy = KEEP_PATCHES,
) -> ConsumerResult:
    results, copies = [], pin.copies
    # A stopped run may have moved one copy already. Another then still says what the patches were made for.
    lists = {copy.patch_list: copy for copy in copies}
    lists |= {copy.patch_list: copy for copy in reversed(copies) if copy.revision != target.commit}
    for patch_list, copy in lists.items():
        for position, result in enumerate(_tried(workspace, files, copy, target, policy)):
            if not result.is_sound:
                cause = first_unsound(
                    workspace.store, _history(workspace, copies, target), patch_list, files, position
                )
                result = replace(
                    result,
                    cause=cause,
                    cause_name=cause and _name_of(workspace, target, cause),
                    dropped=policy != KEEP_PATCHES and result.is_redundant,
                    tolerated=result.status == "misapplies" and result.patch.path in consumer.tolerate,
                )
            results.append(result)
    patches = tuple(dict.fromkeys(results))
    findings = tuple(_finding(consumer, result, copies, policy) for result in patches if result.is_finding)
    remarks = (f"{copy.place}: {each}" for copy in copies for each in copy.remarks)
    warnings = (*_differing_lists(copies), *remarks, *pin.warnings)
    return ConsumerResult(consumer, target.commit, copies, (), patches, (), findings, warnings)


def _tried(
    workspace: Workspace, files: ConsumerFiles, copy: Copy, target: Target, policy: PatchPolicy
) -> list[PatchResult]:
    store, patch_list = workspace.store, copy.patch_list
    results = try_patches(store, target.commit, patch_list, files)
    needs_rebase = policy.refresh or not all(result.is_sound for result in results)
    if not (results and needs_rebase) or any(result.missing for result in results):
        return results
    old = pinned_commit(workspace, copy)
    # Without the old pin, the rebase can still drop what the sources have word for word.
    merger, pins = workspace.repository.merger, (old or target.commit, target.commit)
    try:
        rebased = rebase_patches(merger, pins, patch_list, files)
    except EnvironmentFault:
        if policy.refresh:
            raise
        return results
    if policy.refresh:
        results = _refreshed(workspace, files, patch_list, target, rebased)
    return [_explained(result, rebased.get(result.patch.path), copy, old, policy) for result in results]


def _refreshed(
    workspace: Workspace,
    files: ConsumerFiles,
    patch_list: PatchList,
    target: Target,
    rebased: dict[str, Rebased],
) -> list[PatchResult]:
    """Tries the list as it will be written, so that no verdict rests on the rebase alone."""
    contents = {
        path: each.content
        for path, each in rebased.items()
        if each.content is not None and not each.conflicts
    }
    emptied = {path for path, each in rebased.items() if each.content is None}
    kept = replace(
        patch_list, patches=tuple(patch for patch in patch_list.patches if patch.path not in emptied)
    )
    verdicts = iter(try_patches(workspace.store, target.commit, kept, EditedFiles(files, contents)))
    results = []
    for patch in patch_list.patches:
        if patch.path in emptied:
            results.append(PatchResult(patch, "already-applied", patch_list.patcher, is_redundant=True))
        elif (content := contents.get(patch.path)) is not None:
            hunks = unified_hunks(workspace.store, files.read(patch.path) or b"", content).decode(
                errors="replace"
            )
            diff = f"--- a/{patch.path}\n+++ b/{patch.path}\n{hunks}"
            results.append(replace(next(verdicts), refreshed=content, diff=diff))
        else:
            results.append(next(verdicts))
    return results


def _explained(
    result: PatchResult, rebased: Rebased | None, copy: Copy, old: str | None, policy: PatchPolicy
) -> PatchResult:
    """Adds what the rebase has shown about a patch that is not sound."""
    if result.is_sound or result.is_redundant or not rebased:
        return result
    if rebased.is_redundant and result.status == "fails":
        return PatchResult(result.patch, "already-applied", result.patcher, is_redundant=True)
    conflicts = [PatchConflict(each.file, each.hunk, each.reason) for each in rebased.conflicts]
    if conflicts and not old:
        conflicts = [PatchConflict(None, None, f"the old pin, {copy.revision}, is not at hand")]
    return replace(result, conflicts=tuple(conflicts), can_be_refreshed=not conflicts and not policy.refresh)


def untried(copies: Sequence[Copy], reason: str) -> tuple[PatchResult, ...]:
    patches = {patch: copy.patch_list.patcher for copy in copies for patch in copy.patch_list.patches}
    return tuple(PatchResult(patch, "not-checked", patcher, reason) for patch, patcher in patches.items())


def commits_since_pin(workspace: Workspace, copies: Sequence[Copy], commit: str) -> list[str]:
    """Gives what the commit's own line of history has gained since the old pin, if both are at hand."""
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


def _finding(consumer: Consumer, result: PatchResult, copies: Sequence[Copy], policy: PatchPolicy) -> Finding:
    verb, detail = result.status.replace("already-", "is already "), result.detail
    hints = [f"it applied until {result.cause_name}"] if result.cause_name else []
    if result.is_redundant:
        listings = (
            patch.listed_at for copy in copies for patch in copy.patch_list.patches if patch == result.patch
        )
        lines = listed(dict.fromkeys(map(str, listings)))
        hints.append(f"remove {lines} in {consumer.name}, or let `relbranch pin --drop-applied` do it")
    elif result.can_be_refreshed:
        hints.append("`relbranch pin --refresh-patches` can rewrite it for the new commit")
    elif result.status == "misapplies":
        hints.append("rewrite the patch; or if this is harmless, list it under the consumer's `tolerate`")
    elif result.conflicts and policy.refresh:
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
