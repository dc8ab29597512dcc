"""Building: the lock and the work branch move together, or neither does."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from relbranch.commands.assembly import Assembly, assemble, stale_lock
from relbranch.commands.findings import conflict_finding
from relbranch.errors import Place
from relbranch.files import require_inside, staged_write
from relbranch.git.clone.work_branch import write_work_branch
from relbranch.manifest.lock import format_lock, lock_of, read_lock
from relbranch.workspace import Workspace

_BUILD_OF = "build of "


@dataclass(frozen=True)
class Build:
    assembly: Assembly
    clone: Path | None = None
    """Where the work branch is. None if a finding stopped the build."""
    moved_branch: bool = False
    wrote_lock: bool = False

    @property
    def ok(self) -> bool:
        return self.assembly.ok

    def to_json(self) -> dict[str, Any]:
        written = {"clone": self.clone and str(self.clone), "changed": self.moved_branch or self.wrote_lock}
        # As with a conflict, what the branch will hold is still open, and no clone has these commits.
        is_open = any(each.problems or each.undefined for each in self.assembly.entries)
        return self.assembly.to_json() | written | ({"head": None, "tree": None} if is_open else {})


def build(workspace: Workspace, *, update: bool = False, locked: bool = False) -> Build:
    assembly = assemble(workspace, update=update, locked=locked)
    return write_build(workspace, assembly) if assembly.ok else Build(assembly)


def write_build(workspace: Workspace, assembly: Assembly) -> Build:
    manifest = workspace.manifest
    old = read_lock(manifest)
    earlier = [old.base, *(commit for entry in old.entries for commit in entry.commits)] if old else []
    kept = {source for result in assembly.entries for source in result.sources}
    is_stale = bool(assembly.lock_differences)
    require_inside(manifest.lock_path, manifest.folder, "lock", Place(manifest.lock_path))
    lock = staged_write(manifest.lock_path, format_lock(lock_of(manifest, assembly))) if is_stale else None
    rival = _other_builder(workspace, [assembly.head, *earlier])
    moved = write_work_branch(
        workspace.project,
        manifest.work_branch,
        assembly.head,
        assembly.base,
        _BUILD_OF + os.path.realpath(manifest.path),
        earlier,
        kept,
        alongside=lock,
    )
    if rival:
        warning = (
            f"{manifest.work_branch} held the build of {rival}, which this one replaced; "
            "to keep both, give one of them another `pull-request.branch`"
        )
        assembly = replace(assembly, warnings=(*assembly.warnings, warning))
    return Build(assembly, workspace.project.clone.path, moved, is_stale)


def _other_builder(workspace: Workspace, own_commits: list[str]) -> str | None:
    """Gives another manifest whose build the work branch holds. By default, those of one release branch share it."""
    clone, manifest = workspace.project.clone, workspace.manifest
    tip = clone.branch_tip(manifest.work_branch)
    if not tip or tip in own_commits:
        return None
    path = clone.tips_we_wrote(manifest.work_branch).get(tip, "").partition(_BUILD_OF)[2]
    return path if os.path.isfile(path) and not os.path.samefile(path, manifest.path) else None


def completed(workspace: Workspace) -> Assembly:
    """Gives what `build` would make. Raises if a conflict is open."""
    assembly = assemble(workspace)
    for result in assembly.entries:
        if result.status == "conflict":
            raise conflict_finding(assembly, result)
    return assembly


def built(workspace: Workspace) -> Assembly:
    """Gives what `build` last made, made again from the lock. Raises if the manifest has changed since."""
    assembly = completed(workspace)
    if assembly.lock_differences:
        raise stale_lock(assembly)
    return assembly
