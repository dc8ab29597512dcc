"""A change as what it does to each file, and the tree that it gives without some of its hunks."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from relbranch.diff.hunks import Diff
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import edit_tree
from relbranch.history.changes import Change
from relbranch.history.contents import Contents
from relbranch.history.copies.claims import Unclaimed, unclaimed
from relbranch.history.repository import IndexedRepository


@dataclass(frozen=True)
class FileChange:
    contents: Contents
    path: str
    old_path: str
    before: TreeEntry | None
    after: TreeEntry | None

    @functools.cached_property
    def diff(self) -> Diff | None:
        """None unless both versions are text that can be read."""
        is_text = all(map(self.contents.whole_text, (self.before, self.after)))
        return self.contents.diff(self.before, self.after, "blank lines") if is_text else None

    @property
    def new_mode(self) -> str | None:
        is_changed = self.before and self.after and self.before.mode != self.after.mode
        return self.after.mode if is_changed and self.after else None

    @property
    def is_more_than_lines(self) -> bool:
        return not (self.before and self.after) or self.path != self.old_path or bool(self.new_mode)


@dataclass(frozen=True)
class LeftOver:
    """A hunk that another change does not make, or makes only in part."""

    file: FileChange
    lines: Unclaimed | None = None
    """None stands for what has no lines: the file's existence, name or mode, or its content if that is binary."""

    @property
    def size(self) -> int:
        return self.lines.size if self.lines else int(not (self.file.diff and self.file.diff.hunks))


def all_of(file: FileChange) -> Iterator[LeftOver]:
    hunks = unclaimed(file.diff) if file.diff else []
    yield from (LeftOver(file, each) for each in hunks)
    if file.is_more_than_lines or not hunks:
        yield LeftOver(file)


def not_made_in(file: FileChange, version: TreeEntry | None) -> Iterator[LeftOver]:
    """Gives the hunks at whose places another version of the file still has the old text."""
    if version == (file.before if file.path == file.old_path else None):
        yield from all_of(file)
    elif version and version != file.after and file.diff and (text := file.contents.whole_text(version)):
        hunks = (each for each in unclaimed(file.diff) if each.hunk.place_in(text).state == "unapplied")
        yield from (LeftOver(file, each) for each in hunks)


def not_standing_in(file: FileChange, version: TreeEntry | None) -> list[LeftOver]:
    """Gives what another version of the file does not have of the change, line by line."""
    if version == file.after:
        return []
    if not (file.diff and file.after and version and (text := file.contents.whole_text(version))):
        return list(all_of(file))
    found = [LeftOver(file)] if file.new_mode not in (None, version.mode) else []
    for each in unclaimed(file.diff):
        place = each.hunk.place_in(text)
        if place.state == "changed":
            there = Counter(place.lines)
            each.strike(Counter(each.hunk.old) - there, there)
        # The place of a lone top-level line, such as an include, matters little.
        top_level = (line for line in each.hunk.new if not each.hunk.old and line == line.lstrip())
        is_there = file.diff.new.find_only
        each.strike(Counter(), Counter(line for line in top_level if text.find_only(line) and is_there(line)))
        # Where a diff cuts its hunks differs from one diff to the next, so a line without words shows nothing.
        found += [LeftOver(file, each)] if place.state != "applied" and each.size else []
    return found


def paths_of(left_over: Iterable[LeftOver]) -> list[str]:
    return list(dict.fromkeys(each.file.path for each in left_over))


def file_changes(repository: IndexedRepository, change: Change) -> dict[str, FileChange]:
    """Gives each file by its path after the change. A renamed file is one."""
    changes, renames = repository.files(change), repository.contents.renames(*repository.trees(change))
    repository.contents.prefetch(entry for sides in changes.values() for entry in sides)
    old_paths = {new: old for old, new in renames.items()}
    return {
        path: FileChange(repository.contents, path, old := old_paths.get(path, path), changes[old][0], after)
        for path, (_, after) in changes.items()
        if path not in renames
    }


def tree_without(repository: IndexedRepository, change: Change, left_over: Iterable[LeftOver]) -> str:
    """Gives the tree that the change would have made without those of its hunks."""
    by_file: dict[FileChange, list[LeftOver]] = {}
    for each in left_over:
        by_file.setdefault(each.file, []).append(each)
    edits: dict[str, TreeEntry | None] = {}
    for file, found in by_file.items():
        hunks = [each.lines for each in found if each.lines]
        has_more, diff = len(hunks) < len(found), file.diff
        is_all = not diff or (len(hunks) == len(diff.hunks) and all(each.is_whole for each in hunks))
        if not (diff and file.after) or (is_all and (has_more or file.path == file.old_path)):
            before = file.before
            if before and file.new_mode and not has_more:
                before = TreeEntry(file.new_mode, before.oid)
            edits |= {file.path: None} | {file.old_path: before}
        else:
            mode = file.before.mode if has_more and file.before else file.after.mode
            edits[file.path] = TreeEntry(mode, repository.store.write("blob", _taken_back(diff, hunks)))
    return edit_tree(repository.store, repository.store.tree_of(change.commit), edits)


def _taken_back(diff: Diff, hunks: list[Unclaimed]) -> bytes:
    lines = list(diff.new.lines)
    for each in sorted(hunks, key=lambda each: each.hunk.edit.new_start, reverse=True):
        new, edit = each.hunk.new, each.hunk.edit
        # The old lines come back where the first new one goes, or else at the end of the hunk that they stood at.
        at = min(each.added, default=0 if 0 in each.removed else len(new))
        kept = [line for offset, line in enumerate(new) if offset > at and offset not in each.added]
        stays = [] if at in each.added else new[at : at + 1]
        lines[edit.new_start : edit.new_end] = [*new[:at], *each.removed.values(), *stays, *kept]
    return b"\n".join(lines[1:-1])
