"""Moves the consumers' pins. Everything is worked out and verified before anything is written."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from relbranch.errors import EnvironmentFault, Finding, RelbranchError
from relbranch.git.clone.work_branch import write_work_branch
from relbranch.git.store.graph import is_ancestor
from relbranch.git.store.objects import Signature
from relbranch.manifest.consumers import Consumer
from relbranch.pins.archives.digests import confirm_archive, digest_of, given_digests
from relbranch.pins.archives.urls import Archive
from relbranch.pins.bump import pinned_commit
from relbranch.pins.files import CommitFiles, ConsumerFiles, Edits, FolderFiles
from relbranch.pins.leftovers import find_leftovers
from relbranch.pins.message import pin_message, pin_trailer
from relbranch.pins.model import NO_OPTIONS, Digest, Move, PinOptions
from relbranch.pins.pin import Pin, branch_files, find_pin
from relbranch.pins.result import ConsumerResult, PinCommit
from relbranch.pins.target import Target
from relbranch.pins.verify import verify_bump
from relbranch.workspace import Workspace


def pin_consumers(
    workspace: Workspace, consumers: Sequence[Consumer], target: Target, options: PinOptions = NO_OPTIONS
) -> tuple[ConsumerResult, ...]:
    """Commits each pin on its consumer's work branch. An error in any result leaves all unwritten."""
    results = [_committed(workspace, consumer, target, options) for consumer in consumers]
    if any(result.errors for result in results):
        return tuple(replace(result, files=(), pin_commit=None) for result in results)
    return tuple(map(_written, results))


def pin_in_place(
    workspace: Workspace, consumer: Consumer, target: Target, folder: Path, options: PinOptions
) -> ConsumerResult:
    files = FolderFiles(folder)
    result, edits = _planned(workspace, consumer, files, target, options)
    if result.errors:
        return result
    edits = {**dict.fromkeys(files.unfinished_removals()), **edits}
    files.write(edits, first=[patch.patch.path for patch in result.patches])
    return replace(result, files=tuple(sorted(edits)), written_to=str(folder) if edits else None)


def written_pin(workspace: Workspace, consumer: Consumer, target: Target) -> PinCommit | None:
    """Gives the current pin, read back from the consumer's branch or its work branch, here or on the server."""
    files = branch_files(workspace, consumer)
    project, branch = workspace.other_project(consumer.repo), _branch(consumer, target)
    found = PinCommit(project, files.commit, files.commit, branch, target.commit, target.provisional)
    if _names(workspace, consumer, files, target):
        return found
    store = project.store
    local = project.clone.branch_tip(branch)
    store.borrow(project.clone.repository.objects)
    for tip in filter(None, (local, project.source(consumer.repo).branch(branch))):
        commit = store.commit(tip)
        if (
            commit.parent
            and pin_trailer(target.commit) in commit.message
            # The consumer's branch may move on while the pin waits for its review.
            and is_ancestor(store, commit.parent, files.commit)
            and not is_ancestor(store, tip, files.commit)
            and _names(workspace, consumer, CommitFiles(store, tip), target)
        ):
            return replace(found, commit=tip, base=commit.parent)
    return None


def as_it_landed(workspace: Workspace, consumer: Consumer, pin: PinCommit, target: Target) -> PinCommit:
    """Gives the commit that brought a pin to the consumer's branch, with the one before it as its base."""
    store, line = pin.project.store, [pin.commit]

    def lacks_pin(commit: str) -> bool:
        try:
            return not _names(workspace, consumer, CommitFiles(store, commit), target)
        except RelbranchError:
            return True

    # Reading a pin takes time, so look back in doubling strides.
    while len(line) == 1 or not lacks_pin(line[-1]):
        known = len(line)
        for _ in range(known):
            line += filter(store.has, store.commit(line[-1]).parents[:1])
        if len(line) == known:
            return pin
    before = bisect.bisect_left(line, True, lo=known, key=lacks_pin)
    return replace(pin, commit=line[before - 1], base=line[before])


def _names(workspace: Workspace, consumer: Consumer, files: ConsumerFiles, target: Target) -> bool:
    """Tells whether the pin needs no edit, if its digests are taken on trust."""
    pin, repo = find_pin(files, consumer, workspace.project), workspace.manifest.repo
    if any(copy.revision != target.commit for copy in pin.copies if not copy.names_branch):
        return False
    stated = (
        (copy.archive.moved(repo, target.commit), copy.sha256 or "") for copy in pin.copies if copy.archive
    )
    digests = {
        archive: Digest(archive, sha256, "given")
        for archive, sha256 in sorted(stated, key=lambda pair: pair[1])
    }
    return not pin.moved(_move(workspace, target, digests))


def _move(workspace: Workspace, target: Target, digests: Mapping[Archive, Digest]) -> Move:
    manifest = workspace.manifest
    return Move(
        manifest.repo, target.commit, manifest.work_branch if target.provisional else manifest.branch, digests
    )


def _branch(consumer: Consumer, target: Target) -> str:
    return consumer.candidate_branch if target.provisional else consumer.work_branch


def _planned(
    workspace: Workspace, consumer: Consumer, files: ConsumerFiles, target: Target, options: PinOptions
) -> tuple[ConsumerResult, Edits]:
    repo, pin = workspace.manifest.repo, find_pin(files, consumer, workspace.project)
    result = verify_bump(workspace, pin, target, options)
    result = replace(result, provisional=target.provisional, warnings=(*target.warnings, *result.warnings))
    if result.findings:
        return result, {}
    missing = next((patch.missing for patch in result.patches if patch.missing), None)
    if missing and not options.trust_patches:
        hint = "to pin without trying the patches, give --trust-patches"
        return replace(result, fault=EnvironmentFault(missing.message, *missing.hints, hint)), {}
    try:
        digests = _digests(workspace, pin, target, options.sha256)
    except EnvironmentFault as fault:
        return replace(result, fault=fault), {}
    move = replace(
        _move(workspace, target, digests),
        dropped={each.patch.path for each in result.patches if each.dropped},
    )
    edits = {**pin.moved(move), **_patch_edits(result, options)}
    warnings = list(result.warnings)
    if options.sha256 and not digests:
        warnings.append("the pin holds no digest, so --sha256 was not used")
    if repo.path and pin.copies[0].repository:
        warnings.append(f"{repo} is a path, so the pin still fetches from {pin.copies[0].repository}")
    leftovers, more = find_leftovers(files, pin.copies, move, edits)
    result = replace(
        result, digests=tuple(digests.values()), files=tuple(sorted(edits)), leftovers=tuple(leftovers)
    )
    return replace(result, warnings=(*warnings, *more)), edits


def _digests(workspace: Workspace, pin: Pin, target: Target, given: Sequence[str]) -> dict[Archive, Digest]:
    store, access = workspace.store, workspace.access
    archives = pin.archives_at(workspace.manifest.repo, target.commit)
    if given:
        return given_digests(archives, given)
    for copy in pin.copies:
        if copy.archive and copy.archive.is_assumed:
            confirm_archive(copy, copy.archive, pinned_commit(workspace, copy), store, access)
    return {archive: digest_of(archive, store, target.commit, access) for archive in archives}


def _patch_edits(result: ConsumerResult, options: PinOptions) -> dict[str, bytes | None]:
    """Gives the patch files that are rewritten or deleted."""
    in_folders = {
        patch for copy in result.copies if copy.patch_list.is_folder for patch in copy.patch_list.patches
    }
    outcomes: dict[str, tuple[bool, bytes | None]] = {}
    edits: dict[str, bytes | None] = {}
    for each in result.patches:
        patch, outcome = each.patch, (each.dropped, each.refreshed)
        if outcomes.setdefault(patch.path, outcome) != outcome:
            message = f"{patch.path} stands in two lists, which need different changes to it"
            raise Finding(
                message, "give each list a file of its own, or change it by hand", place=patch.listed_at
            )
        if each.is_refreshed and patch.shared_with:
            message = f"{patch.path} must be rewritten, and {patch.shared_with} applies it too"
            raise Finding(message, "give each a file of its own", place=patch.listed_at)
        is_deleted = each.dropped and (
            patch in in_folders or (options.refresh_patches and not patch.shared_with)
        )
        if each.is_refreshed or is_deleted:
            edits[patch.path] = each.refreshed
    return edits


def _committed(
    workspace: Workspace, consumer: Consumer, target: Target, options: PinOptions
) -> ConsumerResult:
    """Gives the result, with its commit made in the consumer's store."""
    files = branch_files(workspace, consumer, options.consumer_repo)
    result, edits = _planned(workspace, consumer, files, target, options)
    if result.errors:
        return result
    project, commit = workspace.other_project(consumer.repo, options.consumer_repo), files.commit
    if edits:
        # No clock is read, so that a second run makes the same commit.
        times = [project.store.commit(commit).committer.time]
        if workspace.store.has(target.commit):
            times.append(workspace.store.commit(target.commit).committer.time)
        entries = target.assembly.entries if target.assembly else ()
        author = Signature(entries[-1].committer if entries else project.user_config.identity, max(times))
        message = pin_message(workspace, result, target)
        commit = project.store.write_commit(files.tree_with(edits), [commit], author, author, message)
    pin_commit = PinCommit(
        project, commit, files.commit, _branch(consumer, target), target.commit, target.provisional
    )
    return replace(result, pin_commit=pin_commit)


def _written(result: ConsumerResult) -> ConsumerResult:
    pin = result.pin_commit
    if not pin or pin.landed:
        return result
    try:
        write_work_branch(pin.project, pin.branch, pin.commit, pin.base, "pin")
    except Finding as refusal:
        hint = f"merge them into {result.consumer.branch}, or give the consumer another `work-branch`"
        raise Finding(refusal.message, hint, place=result.consumer.place) from None
    return replace(result, written_to=str(pin.project.clone.path))
