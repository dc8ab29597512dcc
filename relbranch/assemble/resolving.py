"""`resolve`: from a conflict to its record, by hand or from an earlier backport."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbranch.assemble.assembler import command_for, pick_all
from relbranch.assemble.drafts import Draft, draft_pick
from relbranch.assemble.record_files import save_record
from relbranch.assemble.records import Record, Stale, record_files, replay
from relbranch.assemble.regions import MARKER
from relbranch.assemble.result import Assembly, Pick
from relbranch.errors import Finding, Place, SeveralFaults, UsageError
from relbranch.files import folder_name, state_home
from relbranch.history.carriers import is_backport
from relbranch.history.changes import Change
from relbranch.history.history import History
from relbranch.manifest.model import Entry, Manifest
from relbranch.manifest.names import CommitRef, PullRef
from relbranch.repo.diffs import is_binary, split_lines
from relbranch.repo.objects import SUBMODULE
from relbranch.repo.trees import changes_between, edit_tree, leaf_at, list_tree
from relbranch.repo.workbench import Workbench
from relbranch.wording import counted, listed, short

_STATE_FILE = "relbranch.json"
_STATE_SCHEMA = 1


@dataclass(frozen=True)
class Opened:
    entry: str
    folder: Path
    conflicts: dict[str, tuple[str, ...]]
    """Each path with git's words for its conflict."""
    obstacles: tuple[str, ...]


@dataclass(frozen=True)
class Recorded:
    entry: str
    path: Path
    conflicts: tuple[str, ...]
    other_edits: tuple[str, ...]


class _Job:
    """One pick to resolve or adapt."""

    def __init__(self, history: History, entry: Entry, pick: Pick) -> None:
        self.history, self.store, self.entry, self.pick = history, history.store, entry, pick
        self.onto = self.store.tree_of(pick.onto)
        self.draft: Draft = draft_pick(history, pick.change, self.onto, entry.resolve)
        self.is_open = pick.status == "conflict"
        self.shown = self.draft.tree if self.is_open else self.store.tree_of(pick.commit or pick.onto)
        """Where the person starts: the markers, or else what is built today."""

    def record(self, resolved: str) -> Recorded:
        files = record_files(self.store, self.draft, resolved)
        if not files:
            raise UsageError(
                f"{self.entry.ref} is as its clean pick, so there is nothing to record",
                "edit it first, or give up with --abort; a record that is no longer wanted can be deleted",
            )
        record = Record(
            self.pick.change.key, self.entry.ref, self.store.commit(self.pick.change.commit).subject, files
        )
        assert replay(self.store, record, self.draft) == resolved
        path = save_record(self.history.workspace.manifest, record)
        others = tuple(file.path for file in files if file.kinds is None)
        return Recorded(self.entry.ref, path, self.draft.open_paths, others)


def workbench_of(manifest: Manifest) -> Workbench:
    """Outside the cache, which may be deleted, and outside the user's checkout."""
    return Workbench(
        state_home() / "resolve" / folder_name(manifest.path.stem, os.path.realpath(manifest.path))
    )


def open_conflict(
    history: History, edit: PullRef | CommitRef | str | None, *, full: bool, extra: Sequence[str]
) -> Opened | None:
    """None if nothing conflicts. With `edit`, opens that entry's pick whether it conflicts or not."""
    store, manifest = history.store, history.workspace.manifest
    _require_none_open(manifest)
    job = _choose(history, pick_all(history), edit)
    if job is None:
        return None
    conflicts = job.draft.conflicts if job.is_open else {}
    for path in extra:
        if not leaf_at(store, job.shown, path):
            raise UsageError(f"the branch has no file {path}", "give its path from the top of the repository")
    paths = {
        *changes_between(store, job.onto, job.shown),
        *history.files(job.pick.change),
        *conflicts,
        *extra,
    }
    before, shown = (_part_of(history, tree, None if full else paths) for tree in (job.onto, job.shown))
    final = workbench_of(manifest)
    final.folder.parent.mkdir(parents=True, exist_ok=True)
    staged = Workbench(Path(tempfile.mkdtemp(dir=final.folder.parent, prefix=".new-")))
    try:
        sides = {path: conflict.sides for path, conflict in conflicts.items()}
        staged.create(
            store,
            before,
            shown,
            sides,
            f"Before {job.entry.ref}\n",
            history.workspace.project.user_config.items,
        )
        state = {
            "schema": _STATE_SCHEMA,
            "entry": job.entry.ref,
            "source": job.pick.change.key,
            "tree": shown,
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
        job.pick.obstacles,
    )


def _part_of(history: History, tree: str, paths: set[str] | None) -> str:
    """Those paths, or all. Files that no copy at hand has are left out, and so stay as they are."""
    store = history.store
    items = (
        list_tree(store, tree)
        if paths is None
        else {path: item for path in paths if (item := leaf_at(store, tree, path))}
    )
    store.prefetch(item.oid for item in items.values() if item.mode != SUBMODULE)
    missing = [path for path, item in items.items() if item.mode != SUBMODULE and not store.has(item.oid)]
    if missing:
        history.workspace.progress.note(f"left out, as no copy at hand has them: {listed(missing)}")
    return edit_tree(
        store,
        tree if paths is None else store.empty_tree,
        {**({} if paths is None else items), **dict.fromkeys(missing)},
    )


def _require_none_open(manifest: Manifest) -> None:
    if (folder := workbench_of(manifest).folder).exists():
        command = command_for("resolve", manifest)
        raise UsageError(
            f"a resolution is already open, in {folder}",
            f"record it: {command} --continue",
            f"or discard it: {command} --abort",
        )


def _require_open(manifest: Manifest) -> Workbench:
    workbench = workbench_of(manifest)
    if not workbench.folder.exists():
        raise UsageError(
            f"no resolution is open for {manifest.path}", f"open one: {command_for('resolve', manifest)}"
        )
    return workbench


def _choose(history: History, assembly: Assembly, edit: PullRef | CommitRef | str | None) -> _Job | None:
    for result in assembly.entries:
        entry = result.entry
        is_named = edit is not None and edit in (entry.change, entry.ref)
        for pick in reversed(result.picks):
            is_its_commit = isinstance(edit, CommitRef) and pick.change.commit.startswith(edit.commit)
            if pick.status != "present" and (
                is_named or is_its_commit or (edit is None and pick.status == "conflict")
            ):
                if result.provisional:
                    raise Finding(
                        f"a conflict above {entry.ref} is still open",
                        "resolve that one first",
                        place=entry.place,
                    )
                return _Job(history, entry, pick)
    if edit is None:
        return None
    raise UsageError(
        f"{edit} is not among the picks of {assembly.manifest.path}",
        "name an entry that `check` shows as picked",
    )


def abort(manifest: Manifest) -> Path:
    workbench = _require_open(manifest)
    workbench.remove()
    return workbench.folder


def finish(history: History) -> Recorded:
    """Records the open work. If anything is wrong with it, it stays where it is."""
    store, manifest = history.store, history.workspace.manifest
    workbench = _require_open(manifest)
    keep = f"your work is kept in {workbench.folder}"
    try:
        state = json.loads((workbench.git_dir / _STATE_FILE).read_text())
        entry, source, start = state["entry"], state["source"], state["tree"]
    except (OSError, ValueError, LookupError, TypeError):
        raise UsageError(
            "the open resolution has lost its .git folder's contents", f"{keep}: copy it out, then --abort"
        ) from None
    edited = workbench.snapshot(store)
    jobs = (
        _Job(history, result.entry, pick)
        for result in pick_all(history).entries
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
    faults = [*_leftover_markers(job, resolved, workbench.folder), *_undecided(job, workbench, edits.keys())]
    if faults:
        raise SeveralFaults(faults)
    recorded = job.record(resolved)
    workbench.remove()
    return recorded


def _leftover_markers(job: _Job, resolved: str, folder: Path) -> list[Finding]:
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
                cure = "finish the file, and run --continue again"
                faults.append(
                    Finding(f"{path} still has a conflict marker", cure, place=Place(folder / path, number))
                )
                break
    return faults


def _undecided(job: _Job, workbench: Workbench, edited: Collection[str]) -> list[Finding]:
    """A conflict of whole files has no markers, so only the index or an edit shows that someone chose."""
    return [
        Finding(
            f"the conflict in {path} ({', '.join(job.draft.conflicts[path].kinds)}) is not decided",
            f"in {workbench.folder}: `git add {shlex.quote(path)}` keeps it as it stands, and `git rm` deletes it",
        )
        for path in sorted(workbench.unmerged_paths() & job.draft.conflicts.keys())
        if not job.draft.conflicts[path].regions and path not in edited
    ]


def learn(history: History, backport: str, edit: PullRef | CommitRef | str | None) -> Recorded:
    """Records what an earlier backport of the same change made of it."""
    assembly = pick_all(history)
    earlier = Change(backport)
    job = _choose(history, assembly, edit)
    picks = [(result.entry, pick) for result in assembly.entries for pick in result.picks]
    job = job or next(
        (
            _Job(history, *each)
            for each in picks
            if each[1].commit and is_backport(history, backport, each[1].change)
        ),
        None,
    )
    if not job or not is_backport(history, backport, job.pick.change):
        what = job.entry.ref if job else "any entry"
        raise UsageError(
            f"{history.title(backport)} is not a backport of {what}",
            "give the commit that carried that change on another branch",
        )
    named = {pick.change.commit for _, pick in picks if pick is not job.pick} & set(
        history.claims(backport).copies
    )
    if named - set(history.claims(job.pick.change.commit).copies):
        raise UsageError(
            f"{short(backport)} is a squash that holds {counted(len(named), 'other entry', 'other entries')} too",
            "give the commit from before the squash, which the PR's head has",
        )
    return job.record(_as_backported(job, earlier))


def _as_backported(job: _Job, backport: Change) -> str:
    history, store = job.history, job.store
    before, after = history.trees(backport)
    there = draft_pick(history, job.pick.change, before, job.entry.resolve)
    try:
        return replay(store, Record("", "", "", record_files(store, there, after)), job.draft)
    except Stale as difference:
        merge = history.pick(backport, job.onto)
        if not merge.conflicts:
            return merge.tree
        raise Finding(
            f"{short(backport.commit)} resolved another conflict than this one: {difference}",
            f"resolve it by hand: {command_for('resolve', history.workspace.manifest)}",
            place=job.entry.place,
        ) from None
