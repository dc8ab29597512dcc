"""`resolve`: a conflict opened for a person, and their work turned into a record."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relbranch.environment import state_home
from relbranch.errors import Finding, Place, SeveralFaults, UsageError
from relbranch.files import folder_name
from relbranch.git.diffs import is_binary, split_lines
from relbranch.git.objects import SUBMODULE, TreeEntry
from relbranch.git.trees import changes_between, edit_tree, folders_above, leaf_at, list_tree
from relbranch.git.worktree import WorkTree
from relbranch.history.repository import Repository
from relbranch.manifest.model import Manifest
from relbranch.pick.regions import MARKER
from relbranch.release.assembly import command_for, pick_all
from relbranch.release.resolve.recording import Job, Recorded, Target, choose_job
from relbranch.wording import listed
from relbranch.workspace import Workspace

_STATE_FILE = "relbranch.json"
_STATE_SCHEMA = 1
_FEW_LINES = 3


@dataclass(frozen=True)
class Opened:
    entry: str
    folder: Path
    conflicts: dict[str, tuple[str, ...]]
    """Each path with git's words for its conflict."""
    obstacles: tuple[str, ...]


def work_tree_of(manifest: Manifest) -> WorkTree:
    """Outside the cache, which may be deleted, and outside the user's checkout."""
    return WorkTree(
        state_home() / "resolve" / folder_name(manifest.path.stem, os.path.realpath(manifest.path))
    )


def open_conflict(
    workspace: Workspace, edit: Target | None, *, full: bool, update: bool, extra: Sequence[str]
) -> Opened | None:
    """None if nothing conflicts. With `edit`, opens that entry's pick whether it conflicts or not."""
    repository, store, manifest = workspace.repository, workspace.store, workspace.manifest
    _require_none_open(manifest)
    job = choose_job(repository, pick_all(workspace, update=update), edit)
    if job is None:
        return None
    conflicts = job.draft.conflicts if job.is_open else {}
    for path in extra:
        if not leaf_at(store, job.shown, path):
            raise UsageError(f"the branch has no file {path}", "give its path from the top of the repository")
    paths = {
        *changes_between(store, job.onto, job.shown),
        *repository.files(job.pick.change),
        *conflicts,
        *extra,
        *job.stale_edits,
    }
    paths |= {".gitignore", *(f"{folder}/.gitignore" for path in paths for folder in folders_above(path))}
    before, shown = (_part_of(repository, tree, None if full else paths) for tree in (job.onto, job.shown))
    final = work_tree_of(manifest)
    final.folder.parent.mkdir(parents=True, exist_ok=True)
    staged = WorkTree(Path(tempfile.mkdtemp(dir=final.folder.parent, prefix=".new-")))
    try:
        sides = {path: conflict.sides for path, conflict in conflicts.items()}
        staged.create(
            store,
            before,
            shown,
            sides,
            f"Before {job.entry.ref}\n",
            repository.project.user_config.items,
        )
        state = {
            "schema": _STATE_SCHEMA,
            "entry": job.entry.ref,
            "source": job.pick.change.key,
            "tree": shown,
            "base": job.assembly.base,
            "update": update,
        }
        (staged.git_dir / _STATE_FILE).write_text(json.dumps(state))
        _require_none_open(manifest)
        staged.folder.rename(final.folder)
    finally:
        shutil.rmtree(staged.folder, ignore_errors=True)
    return Opened(
        job.entry.ref,
        final.folder,
        {path: each.kinds for path, each in conflicts.items()},
        (
            *job.pick.obstacles,
            *(f"a stale record also edits {path}: redo that here" for path in sorted(job.stale_edits)),
        ),
    )


def _part_of(repository: Repository, tree: str, paths: set[str] | None) -> str:
    """Those paths, or all. Files that no copy at hand has are left out, and so stay as they are."""
    store = repository.store
    items = (
        list_tree(store, tree)
        if paths is None
        else {path: item for path in paths if (item := leaf_at(store, tree, path))}
    )
    store.prefetch(item.oid for item in items.values() if item.mode != SUBMODULE)
    missing = [path for path, item in items.items() if item.mode != SUBMODULE and not store.has(item.oid)]
    if missing:
        repository.progress.note(f"left out, as no copy at hand has them: {listed(missing)}")
    return edit_tree(
        store,
        tree if paths is None else store.empty_tree,
        {**({} if paths is None else items), **dict.fromkeys(missing)},
    )


def _require_none_open(manifest: Manifest) -> None:
    if (folder := work_tree_of(manifest).folder).exists():
        command = command_for("resolve", manifest)
        raise UsageError(
            f"a resolution is already open, in {folder}",
            f"record it: {command} --continue",
            f"or discard it: {command} --abort",
        )


def _require_open(manifest: Manifest) -> WorkTree:
    work_tree = work_tree_of(manifest)
    if not work_tree.folder.exists():
        raise UsageError(
            f"no resolution is open for {manifest.path}", f"open one: {command_for('resolve', manifest)}"
        )
    return work_tree


def abort(manifest: Manifest) -> Path:
    work_tree = _require_open(manifest)
    work_tree.remove()
    return work_tree.folder


def finish(workspace: Workspace) -> Recorded:
    """Records the open work. If anything is wrong with it, it stays where it is."""
    repository, store, manifest = workspace.repository, workspace.store, workspace.manifest
    work_tree = _require_open(manifest)
    keep = f"your work is kept in {work_tree.folder}"
    try:
        state = json.loads((work_tree.git_dir / _STATE_FILE).read_text())
        entry, source, start = state["entry"], state["source"], state["tree"]
        base, update = state["base"], state["update"]
    except (OSError, ValueError, LookupError, TypeError):
        raise UsageError(
            "the open resolution has lost its .git folder's contents", f"{keep}: copy it out, then --abort"
        ) from None
    edited = work_tree.snapshot(store)
    # Without a lock the branch may have moved on. The record then replays there if the conflict is the same.
    assembly = pick_all(workspace, update=update, base=base)
    jobs = (
        Job(repository, assembly, result.entry, pick)
        for result in assembly.entries
        for pick in result.picks
        if pick.change.key == source and result.entry.ref == entry and pick.status != "present"
    )
    job = next(jobs, None)
    if not job or any(
        leaf_at(store, job.shown, path) != item for path, item in list_tree(store, start).items()
    ):
        raise Finding(
            f"the pick of {entry} has changed since it was opened",
            f"{keep}: put the manifest and its lock back as they were, or copy the work out and --abort",
        )
    edits = {path: after for path, (_, after) in changes_between(store, start, edited).items()}
    resolved = edit_tree(store, job.shown, edits)
    faults = [*_leftover_markers(job, resolved, work_tree.folder), *_undecided(job, work_tree, edits.keys())]
    faults += _overwritten_unseen(job, work_tree, start, edits)
    if faults:
        raise SeveralFaults(faults)
    recorded = replace(job.record(resolved), set_aside=tuple(work_tree.set_ignored_files_aside()))
    work_tree.remove()
    return recorded


def _overwritten_unseen(
    job: Job, work_tree: WorkTree, start: str, edits: Mapping[str, TreeEntry | None]
) -> list[Finding]:
    """A line appended to a file that was not checked out would replace all of that file."""
    store, faults = job.store, []
    for path, new in edits.items():
        old = leaf_at(store, job.shown, path)
        if not (old and new and old.is_file and new.is_file) or leaf_at(store, start, path):
            continue
        lines = split_lines(store.blob(old.oid)) if store.has(old.oid) else []
        kept = (Counter(lines) & Counter(split_lines(store.blob(new.oid)))).total()
        if len(lines) > _FEW_LINES and kept * 2 < len(lines) and not work_tree.tracks(path):
            faults.append(
                Finding(
                    f"{path} was not checked out, and what you wrote would replace the branch's {len(lines)} lines",
                    f"if that is meant, in {work_tree.folder}: git add {shlex.quote(path)}",
                    f"to edit it instead, copy your work out, --abort, and open it with --path {shlex.quote(path)}",
                )
            )
    return faults


def _leftover_markers(job: Job, resolved: str, folder: Path) -> list[Finding]:
    """Marker lines beyond those that the pick's own inputs hold, as a test's data may."""
    store, faults = job.store, []
    for path in sorted({*job.draft.conflicts, *changes_between(store, job.draft.tree, resolved)}):
        item, conflict = leaf_at(store, resolved, path), job.draft.conflicts.get(path)
        if not item or not item.is_file or not store.has(item.oid) or is_binary(store.blob(item.oid)):
            continue
        inputs = conflict.sides if conflict else (None, leaf_at(store, job.draft.tree, path), None)
        base, ours, theirs = (
            Counter(split_lines(store.blob(each.oid)) if each and each.is_file else ()) for each in inputs
        )
        allowed = ours | theirs | (ours + theirs - base)
        for number, line in enumerate(split_lines(store.blob(item.oid)), 1):
            allowed[line] -= 1
            # Outside a conflict, a row of equals signs is a heading's underline.
            if allowed[line] < 0 and MARKER.match(line) and (conflict or not line.startswith(b"=")):
                hint = "finish the file, and run --continue again"
                faults.append(
                    Finding(f"{path} still has a conflict marker", hint, place=Place(folder / path, number))
                )
                break
    return faults


def _undecided(job: Job, work_tree: WorkTree, edited: Collection[str]) -> list[Finding]:
    """A conflict of whole files has no markers, so only the index or an edit shows that someone chose."""
    return [
        Finding(
            f"the conflict in {path} ({', '.join(job.draft.conflicts[path].kinds)}) is not decided",
            f"in {work_tree.folder}: `git add {shlex.quote(path)}` keeps it as it stands, and `git rm` deletes it",
        )
        for path in sorted(work_tree.unmerged_paths() & job.draft.conflicts.keys())
        if not job.draft.conflicts[path].regions and path not in edited
    ]
