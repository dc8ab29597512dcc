"""Says what a bump brings and what it loses."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from relbranch.errors import EnvironmentFault, Finding, UsageError
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.graph import commits_between, is_ancestor, merge_base
from relbranch.history.changes import Change
from relbranch.history.presence.answers import is_present
from relbranch.history.presence.branches import Branch
from relbranch.names import BadName, CommitRef, RepoName, parse_branch, parse_repo
from relbranch.pins.archives.urls import is_commit_id, remote_identity
from relbranch.pins.model import Copy
from relbranch.pins.request import PinRequest
from relbranch.pins.result import Bump
from relbranch.pins.target import Target
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace

_MOST_TRACED_COMMITS = 200
_MOST_HINTED_COMMITS = 20


def pinned_commit(workspace: Workspace, copy: Copy) -> str | None:
    return find_pinned(workspace.project, copy, workspace.other_project)


def find_pinned(
    project: RelatedRepositories, copy: Copy, open_project: Callable[[RepoName], RelatedRepositories]
) -> str | None:
    """Gives the commit that a copy names now, if it can be had. It may be another fork's."""
    with suppress(EnvironmentFault, UsageError, BadName):
        return project.find_revision(project.name, parse_branch(copy.revision))
    with suppress(EnvironmentFault, UsageError):
        if is_commit_id(copy.revision) and (name := other_fork(project.name, copy)):
            fork = open_project(name)
            commit = fork.find_commit(copy.revision)
            project.store.borrow(*fork.store.borrowed)
            return commit
    return None


def other_fork(repo: RepoName, copy: Copy) -> RepoName | None:
    """Gives the repository that a copy fetches from, if it is not `repo` but is on the same server."""
    server = remote_identity(repo.location).rsplit("/", 2)[0]
    slug = (copy.repository or "").removeprefix(f"{server}/")
    with suppress(BadName):
        if repo.slug and slug != copy.repository and (fork := parse_repo(slug, Path(os.devnull))).slug:
            return None if fork == repo else fork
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
    store = workspace.store
    lacking = commits_between(store, [target.commit], old, "--no-merges")[::-1]
    if not lacking or store.tree_of(old) == store.tree_of(target.commit):
        return []
    if is_ancestor(store, target.commit, old):
        return lacking
    empty = {each for each in lacking if store.tree_of(each) == store.tree_of(store.commit(each).parent)}
    kept = empty | changes_in(workspace, target, lacking[:_MOST_TRACED_COMMITS])
    return [commit for commit in lacking if commit not in kept]


def changes_in(workspace: Workspace, target: Target, commits: Sequence[str]) -> set[str]:
    """Gives those of the commits whose change the target is known to have, in any form."""
    assembly, found = target.assembly, set()
    if assembly and target.commit == assembly.head:
        branch = Branch(workspace.repository, assembly.base, tuple(assembly.commits))
    else:
        branch = Branch(workspace.repository, target.commit)
    with suppress(EnvironmentFault, UsageError):
        workspace.repository.index.add([branch.base, *commits] if commits else [])
        for commit in commits:
            with suppress(EnvironmentFault):
                found |= {commit} if is_present(branch, Change(commit)) else set()
    return found


def loss_findings(request: PinRequest, bump: Bump | None) -> list[Finding]:
    """Leaves out the commits that the user has given up: with --allow-lost, the consumer's key, or `skip`."""
    if not bump or request.options.allow_lost:
        return []
    consumer, manifest = request.consumer, request.workspace.manifest
    skipped = (entry.change for entry in manifest.entries if entry.skip)
    given_up = (*consumer.allow_lost, *(each.commit for each in skipped if isinstance(each, CommitRef)))
    if not (lost := [pair for pair in bump.lost if not pair[0].startswith(given_up)]):
        return []
    subjects = listed((f"{short(commit)} ({subject})" for commit, subject in lost), 4)
    ids = [short(commit) for commit, _ in reversed(lost)]
    hints = [f"if that is meant: {request.command('--allow-lost')}"]
    if len(ids) <= _MOST_HINTED_COMMITS:
        hints.append(
            f"or say so for good, under the consumer {consumer.name}: `allow-lost: [{', '.join(ids)}]`"
        )
    hints.append("to keep a change, add it to the release, and pin again")
    message = (
        f"the bump loses {counted(len(lost), 'commit')} of {consumer.name}'s old pin, "
        f"which {short(request.target.commit)} is not known to have: {subjects}"
    )
    return [Finding(message, *hints, place=consumer.place)]


def is_on_branch(workspace: Workspace, branch: str, commit: str) -> bool:
    with suppress(EnvironmentFault, BadName):
        tip = workspace.project.source(workspace.manifest.repo).branch(parse_branch(branch))
        return bool(tip and is_ancestor(workspace.store, commit, tip))
    return False
