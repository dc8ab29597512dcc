"""Writes pins: as a commit on each consumer's work branch, or into a checkout. An error in any leaves all unwritten."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from relbranch.errors import EnvironmentFault, Finding, UsageError
from relbranch.files import locked
from relbranch.git.clone.work_branch import require_writable, write_work_branch
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.objects import Signature
from relbranch.manifest.consumers import Consumer
from relbranch.pins.earlier_work import ConsumerWorkBranch, EarlierWork
from relbranch.pins.files import CommitFiles, FolderFiles
from relbranch.pins.message import pin_message
from relbranch.pins.pin import branch_files
from relbranch.pins.plan import PinPlan, has_pin, plan_pins
from relbranch.pins.request import PinRequest
from relbranch.pins.result import ConsumerResult, PinCommit
from relbranch.pins.target import Target
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class _BranchUpdate:
    plan: PinPlan
    project: RelatedRepositories
    branch: ConsumerWorkBranch
    base: str
    commits: tuple[str, ...]
    """What the branch is to hold on top of `base`."""
    is_needed: bool


def pin_consumers(
    workspace: Workspace, consumers: Sequence[Consumer], target: Target
) -> tuple[ConsumerResult, ...]:
    return commit_pins([[PinRequest(workspace, consumer, target)] for consumer in consumers])


def commit_pins(groups: Sequence[Sequence[PinRequest]]) -> tuple[ConsumerResult, ...]:
    """The pins of a group are of one branch of one consumer. They share a commit, on the first one's work branch."""
    updates = list(map(_update_for, groups))
    if not all(update.plan.ok for update in updates):
        return tuple(replace(each, files=()) for update in updates for each in update.plan.results.values())
    _move_branches([update for update in updates if update.is_needed])
    return tuple(_with_commit(update, request) for update in updates for request in update.plan.results)


def pin_in_place(requests: Sequence[PinRequest], folder: Path) -> tuple[ConsumerResult, ...]:
    files = FolderFiles(folder)
    plan = plan_pins(requests, files)
    if not plan.ok:
        return tuple(replace(result, files=()) for result in plan.results.values())
    first, *others = plan.results.values()
    patches = [each for result in plan.results.values() for each in result.patches]
    wanted = {each.patch.path for each in patches if not each.dropped}
    unfinished = [path for path in files.unfinished_removals() if path not in wanted]
    results = [replace(first, files=tuple(sorted({*first.files, *unfinished}))), *others]
    new = (path for path in plan.edits if path not in files.paths)
    files.write({**dict.fromkeys(unfinished), **plan.edits}, first=[*wanted, *new])
    return tuple(replace(result, written_to=str(folder) if result.files else None) for result in results)


def _update_for(requests: Sequence[PinRequest]) -> _BranchUpdate:
    first = requests[0]
    consumer, clone = first.consumer, first.options.consumer_repo
    project = first.workspace.other_project(consumer.repo, clone)
    current = branch_files(first.workspace, consumer, clone)
    is_candidate = any(request.target.provisional for request in requests)
    name = consumer.candidate_branch if is_candidate else consumer.work_branch
    branch = ConsumerWorkBranch(project, name, current.commit, requests)
    has_landed = all(has_pin(request, current) for request in requests)
    try:
        work = branch.earlier_work()
    except Finding:
        if not has_landed:
            raise
        work = EarlierWork(current.commit)
    files = CommitFiles(project.store, work.tip) if work.kept else current
    # A candidate is made anew for each build, so what an earlier one had is no loss.
    old_pins = (
        [current] if is_candidate else [files, *(CommitFiles(project.store, oid) for oid in work.replaced)]
    )
    plan = plan_pins(requests, files, () if old_pins == [files] else old_pins)
    if not plan.ok and work.replaced and (settled := _settled_before(requests, project, branch)):
        plan, work = settled
    commits = work.kept
    if plan.ok and plan.edits:
        commits += (_commit(plan, project, files),)
    elif has_landed and not work.replaced:
        return _BranchUpdate(plan, project, branch, current.commit, (), is_needed=False)
    return _BranchUpdate(plan, project, branch, work.base, commits, is_needed=bool(commits or work.replaced))


def _settled_before(
    requests: Sequence[PinRequest], project: RelatedRepositories, branch: ConsumerWorkBranch
) -> tuple[PinPlan, EarlierWork] | None:
    """Finds that an earlier run made these very pins, with an option such as --drop-applied that this one lacks."""
    with suppress(Finding):
        work = branch.earlier_work(keeps_own_pins=True)
        files = CommitFiles(project.store, work.tip)
        if all(has_pin(request, files) for request in requests):
            plan = plan_pins(requests, files)
            return (plan, work) if plan.ok and not plan.edits else None
    return None


def _commit(plan: PinPlan, project: RelatedRepositories, files: CommitFiles) -> str:
    # No clock is read, so that a second run makes the same commit.
    times = [project.store.commit(files.commit).committer.time]
    for request in plan.results:
        if request.workspace.store.has(request.target.commit):
            times.append(request.workspace.store.commit(request.target.commit).committer.time)
    assembly = next(iter(plan.results)).target.assembly
    identity = (
        assembly.entries[-1].committer if assembly and assembly.entries else project.user_config.identity
    )
    author = Signature(identity, max(times))
    message = pin_message({request: result for request, result in plan.results.items() if result.files})
    return project.store.write_commit(files.tree_with(plan.edits), [files.commit], author, author, message)


def _move_branches(updates: Sequence[_BranchUpdate]) -> None:
    """Looks at every branch before it moves one."""
    with ExitStack() as locks:
        for git_dir in sorted({update.project.clone.repository.git_dir for update in updates}):
            locks.enter_context(locked(git_dir))
        moves: list[tuple[RelatedRepositories, str, str, str, str, list[str]]] = []
        for update in updates:
            project, name, head = update.project, update.branch.name, (update.base, *update.commits)[-1]
            if any((move[0].clone.path, move[1]) == (project.clone.path, name) for move in moves):
                raise UsageError(
                    f"two of the pins would write {name}", "give one of them another `work-branch`"
                )
            if project.clone.branch_tip(name) not in (update.branch.local_tip, head):
                raise EnvironmentFault(
                    f"another run moved {name} while this one worked, so this one wrote nothing",
                    "run the command again",
                )
            # What the old tip holds is kept, has landed, or is an earlier pin of the same dependencies.
            earlier = list(filter(None, [update.branch.local_tip]))
            require_writable(project, name, head, update.base, earlier)
            moves.append((project, name, head, update.base, update.branch.reflog_reason, earlier))
        for move in moves:
            write_work_branch(*move)


def _with_commit(update: _BranchUpdate, request: PinRequest) -> ConsumerResult:
    is_candidate = any(each.target.provisional for each in update.plan.results)
    pin = PinCommit(
        update.project, update.base, update.commits, update.branch.name, request.target.commit, is_candidate
    )
    kept = update.commits[:-1] if update.plan.edits else ()
    return replace(
        update.plan.results[request],
        pin_commit=pin,
        provisional=is_candidate,
        kept=tuple((oid, update.project.store.commit(oid).subject) for oid in kept),
        written_to=str(update.project.clone.path) if update.is_needed else None,
    )
