"""Tells from history alone that a release has shipped, even if it was made on another machine or by hand."""

from __future__ import annotations

from relbranch.commands.assembly import Assembly
from relbranch.git.clone.landed import landed_commit
from relbranch.git.store.graph import is_ancestor
from relbranch.history.changes import Change
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.pins.pin import branch_files
from relbranch.pins.request import PinRequest
from relbranch.workspace import Workspace


def shipped_commit(workspace: Workspace, assembly: Assembly) -> str | None:
    """Gives the commit by which the release branch got the last of the picks. Its tree may not be the built one."""
    repository = workspace.repository
    if not (assembly.complete and assembly.entries and (tip := workspace.release_tip())):
        return None
    workspace.project.shallow_boundary()
    if tip == assembly.base or not is_ancestor(workspace.store, assembly.base, tip):
        return tip if tip == assembly.base and not assembly.commits else None
    if landed := landed_commit(workspace.store, assembly.base, assembly.commits, tip):
        return landed
    branch, brought = Branch(repository, tip), set()
    for pick in (pick for entry in assembly.entries for pick in entry.picks):
        if pick.commit:
            # Whoever made it by hand may have resolved a conflict in another way.
            verdicts = (presence_of_all(branch, [each]) for each in (pick.change, Change(pick.commit)))
            commit = next(
                (each.commit for each in verdicts if each.status == "present" and each.commit), None
            )
            if not commit or repository.index.contains(assembly.base, commit):
                return None
            brought.add(repository.index.merge_of(commit, tip))
    return repository.index.newest(brought)


def later_pin(request: PinRequest) -> str | None:
    """Gives the consumer's pin, if it has moved on past the target, along the release branch."""
    workspace, target = request.workspace, request.target.commit
    store, tip = workspace.store, workspace.release_tip()
    pinned, *others = {
        copy.revision for copy in request.pin_in(branch_files(workspace, request.consumer)).copies
    }
    if others or pinned == target or not (tip and store.is_full_id(pinned) and store.has(pinned)):
        return None
    return pinned if is_ancestor(store, target, pinned) and is_ancestor(store, pinned, tip) else None
