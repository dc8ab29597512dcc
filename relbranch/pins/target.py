"""Chooses the commit to pin: the one that landed on the release branch, or until then the work branch's."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from relbranch.errors import EnvironmentFault, Finding, OutOfReach
from relbranch.git.clone.landed import landed_commit
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.graph import commits_between, is_ancestor
from relbranch.git.store.store import Store
from relbranch.git.store.trees import changes_between, leaf_at
from relbranch.hints import manifest_command
from relbranch.names import RepoName
from relbranch.pick.result import PickResult
from relbranch.pins.archives.urls import is_commit_id
from relbranch.wording import listed, short
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class Target:
    commit: str
    provisional: bool = False
    assembly: PickResult | None = None
    """What was built, unless the user named the commit."""
    warnings: tuple[str, ...] = ()


def named_target(workspace: Workspace, revision: str) -> Target:
    try:
        return Target(workspace.project.find_revision(workspace.manifest.repo, revision))
    except OutOfReach:
        # A full id is enough for a pin with a given digest and no patches.
        if not is_commit_id(commit := revision.lower()):
            raise
        return Target(commit, warnings=(f"{short(commit)} is not available, so it is not known to exist",))


def branch_doubts(workspace: Workspace, commit: str) -> list[str]:
    """Says if a commit that the user named is not on the release branch, or is on no branch or tag at all."""
    manifest, store = workspace.manifest, workspace.store
    with suppress(EnvironmentFault):
        tip = workspace.release_tip()
        workspace.project.shallow_boundary()
        if not store.has(commit) or (tip and is_ancestor(store, commit, tip)):
            return []
        if is_held(workspace, workspace.project, manifest.repo, commit):
            return [f"{short(commit)} is not on {manifest.branch}, the release branch of {manifest.repo}"]
        is_current = workspace.project.source(manifest.repo).is_current
        where = manifest.repo if is_current else f"the local copy of {manifest.repo}"
        return [
            f"{short(commit)} is not on {manifest.branch} or on any other branch or tag of {where}: "
            "push it, or `pin --check` will fail"
        ]
    return []


def is_held(workspace: Workspace, project: RelatedRepositories, repo: RepoName, commit: str) -> bool:
    """Tells whether a branch or a tag of the repository leads to the commit. Any other may vanish from a server."""
    manifest, store, source = workspace.manifest, project.store, project.source(repo)
    likeliest = [manifest.branch, manifest.work_branch, manifest.upstream_branch or "main"]
    # Offline, a clone's own branches stand in for the server's, though they may never have been pushed.
    clone = None if source.is_current else project.user_clone
    pushed = set(clone.repository.refs("refs/remotes").values()) if clone else set()
    unpushed = set(clone.repository.refs("refs/heads").values()) - pushed if clone and pushed else set()
    # Fetching every branch is slow, so the likely ones come first.
    for tips_of, globs in ((source.branches, likeliest), (source.branches, ["*"]), (source.tags, ["*"])):
        tips = set(tips_of(*globs).values()) - (set() if tips_of == source.tags else unpushed)
        project.shallow_boundary()
        if store.has(commit) and not commits_between(store, filter(store.has, tips), commit, "-1"):
            return True
    return False


def patches_target(assembly: PickResult) -> Target:
    """With --as-patches the pin stays at the build's base."""
    return Target(assembly.base, assembly=assembly)


def release_target(workspace: Workspace, assembly: PickResult, typed: Sequence[str] = ()) -> Target:
    """`typed` are the options of `pin` that a hint keeps."""
    manifest, store = workspace.manifest, workspace.store
    if landed := _landed_as_built(workspace, assembly, typed):
        later = f"{manifest.branch} has moved on since {short(landed)}, and the pin leaves the rest out"
        return Target(landed, False, assembly, () if landed == workspace.release_tip() else (later,))
    # Signing gives the published commits other ids than the built ones.
    published = workspace.project.source(manifest.repo).branch(manifest.work_branch)
    if published and store.tree_of(published) == assembly.tree:
        return Target(published, True, assembly)
    return Target(assembly.head, True, assembly)


def _landed_as_built(workspace: Workspace, assembly: PickResult, typed: Sequence[str]) -> str | None:
    """Gives the squash, merge or last pick on the release branch. Raises a Finding if its tree is not as built."""
    store, tip = workspace.store, workspace.release_tip()
    if tip is None:
        return None
    workspace.project.shallow_boundary()
    commits = assembly.commits if assembly.tree != assembly.base_tree else ()
    landed = landed_commit(store, assembly.base, commits, tip) or _altered_squash(store, assembly, tip)
    if landed and (paths := changes_between(store, assembly.tree, store.tree_of(landed))):
        raise Finding(
            f"the picks landed on {workspace.manifest.branch} as {short(landed)}, "
            f"whose tree is not the one built: it differs in {listed(paths, 3)}",
            "the branch moved before the merge, or the pull request was edited, so that tree was not tested",
            f"to pin it all the same: {manifest_command('pin', workspace.manifest.path, '--commit', landed, *typed)}",
        )
    return landed


def _altered_squash(store: Store, assembly: PickResult, tip: str) -> str | None:
    """Gives a commit that names the last of the picks or has their files. That is enough to stop, not to pin."""
    changes = changes_between(store, assembly.base_tree, assembly.tree)
    unnamed = {pick.change.commit for entry in assembly.entries for pick in entry.picks if pick.commit}
    for commit in commits_between(store, [assembly.base], tip, "--first-parent") if changes else ():
        landed = store.commit(commit)
        unnamed = {each for each in unnamed if f"cherry picked from commit {each}" not in landed.message}
        if not unnamed or all(leaf_at(store, landed.tree, path) == new for path, (_, new) in changes.items()):
            return commit
    return None
