"""Moving the consumers' pins: everything is worked out and verified first, and only then written."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relbranch.errors import EnvironmentFault, Finding, RelbranchError
from relbranch.git.graph import is_ancestor
from relbranch.git.objects import Signature
from relbranch.git.work_branch import write_work_branch
from relbranch.manifest.consumers import Consumer
from relbranch.pins.digests import digest_of, given_digests
from relbranch.pins.files import CommitFiles, ConsumerFiles, Edits, FolderFiles
from relbranch.pins.finding import branch_files, find_pin
from relbranch.pins.message import pin_message, pin_trailer
from relbranch.pins.model import Pin
from relbranch.pins.result import ConsumerResult, PinCommit
from relbranch.pins.target import Target
from relbranch.pins.verify import verify_patches
from relbranch.wording import listed
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class PinOptions:
    sha256: tuple[str, ...] = ()
    """A digest for each of the pin's archives, or none."""
    drop_applied: bool = False
    clone: Path | None = None
    """The consumer's clone, which gets the branch."""


_DEFAULTS = PinOptions()


def pin_consumers(
    workspace: Workspace, consumers: Sequence[Consumer], target: Target, options: PinOptions = _DEFAULTS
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
    files.write(edits)
    return replace(result, written_to=str(folder) if edits else None)


def written_pin(workspace: Workspace, consumer: Consumer, target: Target) -> PinCommit | None:
    """The current pin, read back from the consumer's branch or its work branch, here or on the server."""
    files = branch_files(workspace, consumer)
    project, branch = workspace.other_project(consumer.repo), _branch(consumer, target)
    found = PinCommit(project, files.commit, files.commit, branch, target.commit, target.provisional)
    if _names(workspace, find_pin(files, consumer), target):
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
            and _names(workspace, find_pin(CommitFiles(store, tip), consumer), target)
        ):
            return replace(found, commit=tip, base=commit.parent)
    return None


def as_it_landed(workspace: Workspace, consumer: Consumer, pin: PinCommit, target: Target) -> PinCommit:
    """For a pin that is on the consumer's branch: the commit that brought it, on the one before that."""
    store, line = pin.project.store, [pin.commit]

    def lacks_pin(commit: str) -> bool:
        try:
            return not _names(workspace, find_pin(CommitFiles(store, commit), consumer), target)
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


def _names(workspace: Workspace, pin: Pin, target: Target) -> bool:
    """Whether the pin needs no edit, if its digests are taken on trust."""
    if any(copy.revision != target.commit for copy in pin.copies):
        return False
    repo = workspace.manifest.repo
    stated = {
        each.archive.moved(repo, target.commit): each.sha256 or "" for each in pin.copies if each.archive
    }
    return not pin.moved(repo, target.commit, stated)


def _branch(consumer: Consumer, target: Target) -> str:
    return consumer.scratch_branch if target.provisional else consumer.work_branch


def _planned(
    workspace: Workspace, consumer: Consumer, files: ConsumerFiles, target: Target, options: PinOptions
) -> tuple[ConsumerResult, Edits]:
    repo, pin = workspace.manifest.repo, find_pin(files, consumer)
    result = verify_patches(workspace, consumer, files, pin.copies, target, drop_applied=options.drop_applied)
    result = replace(result, provisional=target.provisional, warnings=(*target.warnings, *result.warnings))
    if result.findings:
        return result, {}
    if missing := next((patch.missing for patch in result.patches if patch.missing), None):
        return replace(result, fault=missing), {}
    archives = pin.archives_at(repo, target.commit)
    try:
        digests = given_digests(archives, options.sha256) or {
            archive: digest_of(archive, workspace.store, target.commit, workspace.access)
            for archive in archives
        }
    except EnvironmentFault as fault:
        return replace(result, fault=fault), {}
    dropped = {patch.patch.path for patch in result.patches if patch.dropped}
    if needed := dropped & {patch.patch.path for patch in result.patches if not patch.dropped}:
        raise Finding(f"{listed(needed)} is redundant in one place, and not in another", "remove it by hand")
    edits = pin.moved(repo, target.commit, {each: digests[each].sha256 for each in digests}, dropped)
    warnings = list(result.warnings)
    if options.sha256 and not archives:
        warnings.append("the pin holds no digest, so --sha256 was not used")
    if repo.path:
        warnings.append(f"{repo} is a path, so the pin still fetches from {pin.copies[0].repository}")
    warnings += (f"{place} still names the old commit" for place in pin.leftovers(edits, target.commit))
    result = replace(result, digests=tuple(digests.values()), files=tuple(sorted(edits)))
    return replace(result, warnings=tuple(warnings)), edits


def _committed(
    workspace: Workspace, consumer: Consumer, target: Target, options: PinOptions
) -> ConsumerResult:
    """The result, with its commit made in the consumer's store."""
    files = branch_files(workspace, consumer, options.clone)
    result, edits = _planned(workspace, consumer, files, target, options)
    if result.errors:
        return result
    project, commit = workspace.other_project(consumer.repo, options.clone), files.commit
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
