"""Opens a pick in a folder for a person, and reads their work back."""

from __future__ import annotations

import json
import shlex
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.records import publishable_source
from relbranch.conflicts.tools import own_config
from relbranch.errors import Finding, Place, SeveralFaults, UsageError
from relbranch.files import write_atomically
from relbranch.git.clone.worktree import WorkTree, available_files
from relbranch.git.store.diffs import split_lines
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import changes_between, edit_tree, folders_above, leaf_at, list_tree

_STATE_FILE = "relbranch.json"
_STATE_SCHEMA = 1
_FEW_LINES = 3


@dataclass(frozen=True)
class OpenResolution:
    """A folder with hand work in it, and what it was opened for."""

    work_tree: WorkTree
    entry: str
    source: str
    tree: str
    """What was checked out."""
    base: str
    update: bool
    offered: Mapping[str, Proposal] = field(default_factory=dict)
    """The proposal that each file was last set to."""

    @staticmethod
    def create(
        folder: Path, pending: PendingPick, paths: Sequence[str] | None, *, update: bool
    ) -> OpenResolution:
        """Checks out the pick's files and those paths, or all for None. The folder appears whole or not at all."""
        store, repository = pending.store, pending.repository
        wanted = None if paths is None else _files_to_show(pending, paths)
        before, shown = (
            available_files(store, tree, wanted, repository.progress)
            for tree in (pending.branch.tree, pending.tree)
        )
        folder.parent.mkdir(parents=True, exist_ok=True)
        staged = WorkTree(Path(tempfile.mkdtemp(dir=folder.parent, prefix=".new-")))
        opened = OpenResolution(
            staged, pending.entry.ref, pending.change.key, shown, pending.branch.base, update
        )
        try:
            sides = {path: conflict.sides for path, conflict in pending.conflicts.items()}
            config = own_config(repository.project).items
            staged.create(store, before, shown, sides, f"Before {opened.entry}\n", config)
            opened._save()
            staged.folder.rename(folder)
        finally:
            shutil.rmtree(staged.folder, ignore_errors=True)
        return replace(opened, work_tree=WorkTree(folder))

    @staticmethod
    def load(work_tree: WorkTree) -> OpenResolution:
        try:
            state = json.loads((work_tree.git_dir / _STATE_FILE).read_text())
            offered = {
                path: Proposal(publishable_source(source), entry and TreeEntry(*entry), tuple(warnings))
                for path, (source, entry, warnings) in state.get("offered", {}).items()
            }
            names = "entry", "source", "tree", "base", "update"
            return replace(OpenResolution(work_tree, *(state[name] for name in names)), offered=offered)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(
                "the open resolution has lost its .git folder's contents",
                f"your work is kept in {work_tree.folder}: copy it out, then --abort",
            ) from None

    def _save(self) -> None:
        state = {
            "schema": _STATE_SCHEMA,
            "entry": self.entry,
            "source": self.source,
            "tree": self.tree,
            "base": self.base,
            "update": self.update,
            "offered": {path: [each.source, each.entry, each.remarks] for path, each in self.offered.items()},
        }
        write_atomically(self.work_tree.git_dir / _STATE_FILE, json.dumps(state).encode())

    def with_files(self, pending: PendingPick, proposals: Mapping[str, Proposal]) -> OpenResolution:
        """Writes proposals into the folder. They stay unmerged in its index until someone adds them."""
        store = pending.store
        for path, proposal in proposals.items():
            now, last = self.file(pending, path).entry, self.offered.get(path, pending.untouched(path))
            if now and now.is_file and now not in (proposal.entry, last.entry, pending.untouched(path).entry):
                self.work_tree.back_up(path)
        offered = {**self.offered, **{path: each for path, each in proposals.items() if not each.is_own}}
        changed = replace(self, offered=offered)
        changed._save()
        self.work_tree.put(store, {path: each.entry for path, each in proposals.items()})
        return changed

    def with_tree(self, pending: PendingPick, resolved: str) -> None:
        """Writes a whole resolution into the folder, and marks its files as resolved."""
        edits = {
            path: new for path, (_, new) in changes_between(pending.store, pending.tree, resolved).items()
        }
        self.work_tree.put(pending.store, edits)
        for path in {*edits, *pending.conflicts}:
            self.work_tree.mark_resolved(path)

    def file(self, pending: PendingPick, path: str) -> Proposal:
        """Gives a conflicted file as it stands in the folder."""
        store = pending.store
        entry = leaf_at(store, self.work_tree.snapshot(store), path)
        return Proposal("your own edit", entry, is_own=True)

    def unfinished(self, pending: PendingPick) -> list[str]:
        """Gives the conflicted files that nobody has added, or that have markers."""
        unmerged, tree = self.work_tree.unmerged_paths(), self.work_tree.snapshot(pending.store)
        return [
            path
            for path in sorted(pending.conflicts)
            if path in unmerged or pending.marker_in(path, leaf_at(pending.store, tree, path))
        ]

    def changed_since(self) -> Finding:
        return Finding(
            f"the pick of {self.entry} has changed since it was opened",
            f"your work is kept in {self.work_tree.folder}: "
            "put the manifest and its lock back as they were, or copy the work out and --abort",
        )

    def resolved_tree(self, pending: PendingPick) -> str:
        """Gives the pick with the folder's files as they stand. Raises if the work is not finished."""
        store = pending.store
        edited = self.work_tree.snapshot(store)
        edits = {path: after for path, (_, after) in changes_between(store, self.tree, edited).items()}
        if (
            pending.pick.record
            and edit_tree(store, pending.tree, edits) == pending.tree
            and self._is_in(pending, edited)
        ):
            # A run that was killed had saved this very work already.
            return pending.tree
        start = next(
            (tree for tree in (pending.tree, pending.draft.tree) if self._is_in(pending, self.tree, tree)),
            None,
        )
        if not start:
            raise self.changed_since()
        resolved = edit_tree(store, start, edits)
        if faults := [
            *self._leftover_markers(pending, resolved),
            *self._undecided(pending, edits.keys()),
            *self._overwritten_unseen(pending, start, edits),
        ]:
            raise SeveralFaults(faults)
        return resolved

    @staticmethod
    def _is_in(pending: PendingPick, part: str, whole: str | None = None) -> bool:
        files = list_tree(pending.store, part).items()
        return all(leaf_at(pending.store, whole or pending.tree, path) == entry for path, entry in files)

    def _leftover_markers(self, pending: PendingPick, resolved: str) -> Iterator[Finding]:
        for path, line in pending.markers(resolved).items():
            yield Finding(
                f"{path} still has a conflict marker",
                "finish the file, and run --continue again",
                place=Place(self.work_tree.folder / path, line),
            )

    def _undecided(self, pending: PendingPick, edited: Collection[str]) -> Iterator[Finding]:
        """A conflict of whole files has no markers, so only the index or an edit shows that someone chose."""
        conflicts = pending.draft.conflicts
        for path in sorted(self.work_tree.unmerged_paths() & conflicts.keys()):
            if not (conflicts[path].regions or path in edited or path in self.offered):
                yield Finding(
                    f"the conflict in {path} ({', '.join(conflicts[path].kinds)}) is not decided",
                    f"in {shlex.quote(str(self.work_tree.folder))}: "
                    f"`git add -- {shlex.quote(path)}` keeps it as it stands, and `git rm` deletes it",
                )

    def _overwritten_unseen(
        self, pending: PendingPick, start: str, edits: Mapping[str, TreeEntry | None]
    ) -> Iterator[Finding]:
        """A line appended to a file that was not checked out would replace all of that file."""
        store = pending.store
        for path, new in edits.items():
            old = leaf_at(store, start, path)
            if not (old and new and old.is_file and new.is_file) or leaf_at(store, self.tree, path):
                continue
            lines = split_lines(store.blob(old.oid)) if store.has(old.oid) else []
            kept = (Counter(lines) & Counter(split_lines(store.blob(new.oid)))).total()
            if len(lines) > _FEW_LINES and kept * 2 < len(lines) and not self.work_tree.tracks(path):
                yield Finding(
                    f"{path} was not checked out, and what you wrote would replace the branch's {len(lines)} lines",
                    f"if that is meant, in {shlex.quote(str(self.work_tree.folder))}: git add -- {shlex.quote(path)}",
                    f"to edit it instead, copy your work out, --abort, and open it with --path {shlex.quote(path)}",
                )


def _files_to_show(pending: PendingPick, asked: Sequence[str]) -> set[str]:
    store = pending.store
    for path in asked:
        if not leaf_at(store, pending.tree, path):
            raise UsageError(f"the branch has no file {path}", "give its path from the top of the repository")
    paths = {
        *changes_between(store, pending.branch.tree, pending.tree),
        *pending.repository.files(pending.change),
        *pending.conflicts,
        *pending.stale_edits,
        *asked,
    }
    return paths | {
        ".gitignore",
        *(f"{folder}/.gitignore" for path in paths for folder in folders_above(path)),
    }
