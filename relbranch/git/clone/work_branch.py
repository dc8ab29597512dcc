"""The guarded move of a work branch."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext

from relbranch.errors import EnvironmentFault, Finding, UsageError
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.export import held_in
from relbranch.git.store.graph import commits_between, merge_base
from relbranch.git.store.store import Store
from relbranch.wording import counted, listed, short

_TIPS_AT_ONCE = 1000


def likeness(store: Store, oid: str) -> tuple[str, str, int, str]:
    """Gives what a commit shares with its signed twin. The author's name is left out, as signing may tidy it."""
    commit = store.commit(oid)
    return commit.tree, commit.author.identity.rpartition("<")[2], commit.author.time, commit.message


def foreign_commits(
    store: Store, tip: str, accounted_for: Iterable[str], ours: Iterable[str] = ()
) -> list[str]:
    """Gives the commits under `tip` that relbranch did not make, oldest first.

    `accounted_for` are tips whose whole history may be let go. `ours` are built commits, whose twins count too.
    """
    candidates = commits_between(store, filter(store.has, set(accounted_for)), tip)
    known = {likeness(store, commit) for commit in ours if candidates and store.has(commit)}
    return [commit for commit in candidates if likeness(store, commit) not in known]


def write_work_branch(
    project: RelatedRepositories,
    branch: str,
    head: str,
    base: str,
    reason: str,
    earlier: Collection[str] = (),
    kept: Collection[str] = (),
    alongside: AbstractContextManager[None] | None = None,
) -> bool:
    """Points the clone's branch at `head`, or changes nothing. True if it moved.

    `earlier` are tips that relbranch made before, beyond those in the branch's reflog. `kept` are other
    people's commits that `head` carries as picks, so that nothing is lost with them. `alongside` is a staged
    write that must happen with the move.
    """
    clone = project.clone
    old = clone.branch_tip(branch)
    if old != head:
        _require_replaceable(project, branch, old, [head, *earlier], [*earlier, *kept], base)
        _require_related(project, base)
        clone.receive(project.store, head, base)
    with alongside or nullcontext():
        if old != head:
            clone.move_branch(branch, head, old, reason)
    return old != head


def require_writable(
    project: RelatedRepositories, branch: str, head: str, base: str, earlier: Collection[str]
) -> None:
    """Raises what `write_work_branch` would, for a caller that moves several branches or none."""
    if (old := project.clone.branch_tip(branch)) != head:
        _require_replaceable(project, branch, old, [head, *earlier], [*earlier], base)
        _require_related(project, base)


def _require_replaceable(
    project: RelatedRepositories, branch: str, old: str | None, tips: list[str], twins: list[str], base: str
) -> None:
    clone, store = project.clone, project.store
    if checkout := clone.checkout_of(branch):
        raise EnvironmentFault(
            f"{branch} is checked out in {checkout}, so it was not moved",
            "switch to another branch there (git switch --detach), and run this again",
        )
    store.borrow(clone.repository.objects)
    if old and (store.has(old) or not clone.in_cache):
        ours = [*commits_between(store, [base], tips[0]), *twins]
        if foreign := foreign_commits(store, old, [*tips, *clone.tips_we_wrote(branch)], ours):
            subjects = (f"{short(commit)} ({store.commit(commit).subject})" for commit in foreign)
            count = counted(len(foreign), "commit")
            raise Finding(
                f"{branch} holds {count} that relbranch did not make: {listed(subjects, most=3)}",
                f"to keep one, list it in the manifest: `- commit: {short(foreign[0])}`; "
                "if no server has that commit, make it a `patch`, so that others can build it",
                f"to drop them, move the branch aside: git branch -m {shlex.quote(branch)} OTHER-NAME",
            )


def _require_related(project: RelatedRepositories, base: str) -> None:
    """Refuses a clone of another project, into which a mistyped path would pour this one's whole history."""
    clone, store = project.clone, project.store
    if clone.in_cache or project.access.is_clone_of(clone, project.name):
        return
    if held_in(store, clone.repository.objects, [base]):
        return
    tips = sorted(set(clone.repository.refs("refs/heads", "refs/remotes").values()))
    # What the two share may lie beyond a shallow boundary.
    if not tips or clone.repository.shallow_commits() or project.shallow_boundary():
        return
    batches = (tips[start : start + _TIPS_AT_ONCE] for start in range(0, len(tips), _TIPS_AT_ONCE))
    if not any(merge_base(store, base, *batch) for batch in batches):
        raise UsageError(
            f"{clone.path} shares no history with {project.name}, so nothing was written there",
            f"name a clone of {project.name}, or add it to this one as a remote",
        )
