"""`init`: a new manifest, empty or read back from hand-made picks."""

from __future__ import annotations

import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from relbranch.errors import Finding, UsageError
from relbranch.files import write_atomically
from relbranch.git.clone import Clone
from relbranch.git.graph import commits_between, merge_base
from relbranch.git.project import Access
from relbranch.git.revisions import typed_revision
from relbranch.history.pulls import landed_origin
from relbranch.manifest.editing import NewEntry, with_entries
from relbranch.manifest.reading import parse_manifest
from relbranch.manifest.starter import Starter
from relbranch.names import BadName, PullRef, RepoName, parse_branch, parse_pull
from relbranch.release.adopting import adopt
from relbranch.release.assembly import pick_all
from relbranch.wording import short
from relbranch.workspace import Workspace, open_workspace


@dataclass(frozen=True)
class Settings:
    """What the user said. The rest is read from the clone."""

    repo: str | None = None
    upstream: str | None = None
    upstream_branch: str | None = None
    branch: str | None = None


@dataclass(frozen=True)
class Started:
    entries: tuple[NewEntry, ...] = ()
    files: tuple[Path, ...] = ()
    """Those written beside the manifest."""
    tree: str | None = None


def start(
    path: Path, settings: Settings, picks: str | None, access: Access, clone_path: Path | None
) -> Started:
    if os.path.lexists(path):
        raise UsageError(f"{path} already exists", "choose another name, or extend it with `relbranch add`")
    clone = Clone(clone_path.absolute()) if clone_path else Clone.around(Path.cwd())
    starter = _starter(path, settings, access, clone)
    manifest = parse_manifest(str(starter), path)
    if picks is None:
        write_atomically(path, str(starter).encode())
        return Started()
    with open_workspace(manifest, access, clone_path) as workspace:
        base, tip, branch = _span(workspace, picks)
        if branch and not settings.branch:
            starter = replace(starter, branch=branch)
        commits = commits_between(workspace.store, [base], tip, "--first-parent")
        if not commits:
            raise UsageError(f"{picks} holds no commit", "write the older commit first; it is left out")
        # Where the picks began, which is not the given base if that has moved on since.
        base = workspace.store.commit(commits[0]).parent or base
        adoption, tree = adopt(workspace, base, commits), workspace.store.tree_of(tip)
    with ExitStack() as undo:
        for file, data in adoption.files.items():
            if os.path.lexists(file) and file.read_bytes() != data:
                raise UsageError(
                    f"{file} already exists", "move it aside, or choose another name for the manifest"
                )
            undo.callback(_remove, file)
            write_atomically(file, data)
        text = with_entries(str(replace(starter, base=base)), path, adoption.entries)
        with open_workspace(parse_manifest(text, path), access, clone_path) as workspace:
            assembly = pick_all(workspace)
        if not assembly.complete or assembly.tree != tree:
            stale = f"; if {manifest.lock_path.name} or its records are from an earlier try, delete them"
            raise Finding(
                f"the picks could not be read back into a manifest that gives {short(tree)}",
                f"nothing was written{stale}",
            )
        write_atomically(path, text.encode())
        undo.pop_all()
    return Started(tuple(adoption.entries), tuple(adoption.files), tree)


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
        file.parent.rmdir()


def _starter(path: Path, settings: Settings, access: Access, clone: Clone | None) -> Starter:
    remotes = clone.remotes if clone else {}

    def spellings(remote: RepoName | None) -> list[str]:
        """A remote that points at a mirror stands for the repositories that it mirrors."""
        mirrored = [name.text for name, location in access.mirrors.items() if location == remote]
        return mirrored or ([_spelling(remote.path, path) if remote.path else remote.text] if remote else [])

    origin = (
        remotes.get("origin")
        or next(iter(remotes.values()), None)
        or next(iter(access.mirrors.values()), None)
    )
    names = spellings(origin) or ([_spelling(clone.path, path)] if clone else ["OWNER/NAME"])
    repo = settings.repo or names[0]
    others = (name for name in (*spellings(remotes.get("upstream")), *names[1:]) if name != repo)
    branch = settings.branch or _branch_named_after(path)
    return Starter(repo, branch, settings.upstream or next(others, None), settings.upstream_branch)


def _branch_named_after(path: Path) -> str:
    try:
        return parse_branch(path.stem)
    except BadName:
        return "release"


def _spelling(repository: Path, manifest: Path) -> str:
    relative = os.path.relpath(repository, os.path.realpath(manifest.parent))
    return relative if relative.startswith(".") else f"./{relative}"


def _span(workspace: Workspace, picks: str) -> tuple[str, str, str | None]:
    """The commit before the picks, the last of them, and the branch that they were for, if known."""
    repository = workspace.repository
    manifest, project = workspace.manifest, workspace.project
    first, dots, last = picks.partition("..")
    if dots:
        return typed_revision(project, first), typed_revision(project, last.removeprefix(".") or "HEAD"), None
    try:
        pull: PullRef = parse_pull(picks, manifest.repo)
    except BadName:
        raise UsageError(
            f"{picks!r} is neither a range nor a pull request", "write BASE..TIP, or a PR's number"
        ) from None
    if pull.repo != manifest.repo:
        raise UsageError(
            f"{pull} is not a PR of {manifest.repo}", f"name its repository with --repository {pull.repo}"
        )
    head = repository.pull_head(pull)
    if not head:
        raise UsageError(
            f"{manifest.repo} has no refs/pull/{pull.number}/head", "check the number, or write BASE..TIP"
        )
    facts = repository.pull_facts(pull)
    landed = landed_origin(repository, pull)
    target = repository.store.commit(landed.changes[0].commit).parent if landed else None
    target = target or project.source(manifest.repo).branch(facts.base_branch if facts else manifest.branch)
    if not target or not (base := merge_base(repository.store, head, target)):
        raise UsageError(
            f"cannot tell which branch {pull} goes into", "name it with --branch, or write BASE..TIP"
        )
    return base, head, facts.base_branch if facts else None
