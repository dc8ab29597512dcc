"""Says what a bump brings and what it loses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from relbranch.errors import EnvironmentFault, UsageError
from relbranch.git.store.graph import commits_between, is_ancestor, merge_base
from relbranch.history.changes import Change
from relbranch.history.presence.answers import is_present
from relbranch.history.presence.branches import Branch
from relbranch.names import BadName, parse_branch
from relbranch.pins.archives.urls import is_commit_id
from relbranch.pins.model import Copy
from relbranch.pins.result import Bump
from relbranch.pins.target import Target
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace

_MOST_TRACED_COMMITS = 200


def pinned_commit(workspace: Workspace, copy: Copy) -> str | None:
    """Gives the commit that a copy names now, if it can be had."""
    try:
        return workspace.project.find_revision(workspace.manifest.repo, parse_branch(copy.revision))
    except (EnvironmentFault, UsageError, BadName):
        return None


def commits_since_pin(workspace: Workspace, copies: Sequence[Copy], commit: str) -> list[str]:
    """Gives what the commit's own line of history has gained since the old pin, if both are available."""
    old, store = copies[0].revision, workspace.store
    if not (is_commit_id(old) and store.has(old) and store.has(commit)):
        return []
    workspace.project.shallow_boundary()
    return commits_between(store, [old], commit, "--first-parent")


def bump_to(workspace: Workspace, copies: Sequence[Copy], target: Target) -> Bump | None:
    store = workspace.store
    if not store.has(target.commit):
        return None
    revisions = {copy.revision: copy for copy in copies}.values()
    olds = list(filter(None, (pinned_commit(workspace, copy) for copy in revisions)))
    # In a shallow clone, what the two share may lie beyond the boundary.
    if not olds or (workspace.project.shallow_boundary() and not merge_base(store, target.commit, *olds)):
        return None
    lost = dict.fromkeys(commit for old in olds for commit in _lost(workspace, old, target))
    gained = commits_between(store, olds[:1], target.commit, "--first-parent")
    return Bump(len(gained), tuple((commit, store.commit(commit).subject) for commit in lost))


def _lost(workspace: Workspace, old: str, target: Target) -> list[str]:
    """Leaves out a commit that the target has in another form, such as a pick or a squash."""
    store, assembly = workspace.store, target.assembly
    lacking = commits_between(store, [target.commit], old, "--no-merges")[::-1]
    if not lacking or store.tree_of(old) == store.tree_of(target.commit):
        return []
    if is_ancestor(store, target.commit, old):
        return lacking
    if assembly and target.commit == assembly.head:
        branch = Branch(workspace.repository, assembly.base, tuple(assembly.commits))
    else:
        branch = Branch(workspace.repository, target.commit)
    kept = set()
    with suppress(EnvironmentFault, UsageError):
        workspace.repository.index.add([branch.base, old])
        for commit in lacking[:_MOST_TRACED_COMMITS]:
            with suppress(EnvironmentFault):
                kept |= {commit} if is_present(branch, Change(commit)) else set()
    return [commit for commit in lacking if commit not in kept]


def bump_warnings(
    workspace: Workspace, copies: Sequence[Copy], target: Target, bump: Bump | None
) -> Iterator[str]:
    if bump and bump.lost:
        subjects = listed((f"{short(commit)} ({subject})" for commit, subject in bump.lost), 4)
        count = counted(len(bump.lost), "commit")
        yield f"the bump loses {count} of the old pin, which {short(target.commit)} lacks: {subjects}"
    release_branch = workspace.manifest.branch
    for copy in copies:
        tracked = copy.tracked_branch
        if tracked and tracked != release_branch and not _is_on(workspace, tracked, target.commit):
            yield (
                f"{copy.place}: the submodule's `branch` is still {tracked}, which is not known to have "
                f"{short(target.commit)}. `git submodule update --remote` would undo the pin: "
                f"set it to {release_branch}"
            )


def _is_on(workspace: Workspace, branch: str, commit: str) -> bool:
    with suppress(EnvironmentFault, BadName):
        tip = workspace.project.source(workspace.manifest.repo).branch(parse_branch(branch))
        return bool(tip and is_ancestor(workspace.store, commit, tip))
    return False
