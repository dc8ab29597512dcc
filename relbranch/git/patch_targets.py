"""Matches a diff to a tree's files: how much to strip from its paths, and which line ends it has."""

from __future__ import annotations

import functools
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from relbranch.errors import ManifestError
from relbranch.git.mailbox import Mail
from relbranch.git.patch_hunks import PatchedFile, file_diffs, unplaced_hunk, with_crlf
from relbranch.git.store.apply import apply_diff, changed_paths
from relbranch.git.store.store import Store
from relbranch.git.store.trees import entry_at, leaf_at

_GIT_PREFIX = re.compile(r"[ab]/")
_GIT_WITHOUT_PREFIX = re.compile(rb"^diff --git (?![ab]/)([^\n]{1,4096}) \1$", re.MULTILINE)
_QUILT_INDEX = re.compile(rb"^Index: [^\n]*\n={10,}\n--- /dev/null", re.MULTILINE)
_TARBALL_FOLDER = re.compile(r"\.|.*[-_]v?\d+\.\d.*")


@dataclass(frozen=True)
class TargetedDiff:
    store: Store
    diff: bytes
    paths: tuple[str, ...]
    strip: int | None
    """Git's -p. None is git's default: 1, or 0 for a name with no folder."""

    def apply(self, tree: str, *, reverse: bool = False) -> str | None:
        return apply_diff(self.store, tree, self.diff, self.paths, reverse=reverse, strip=self.strip)

    @functools.cached_property
    def _edits(self) -> list[PatchedFile]:
        return [file for file in file_diffs(self.diff) if not file.is_new]

    def may_apply(self, tree: str) -> bool:
        """Tells, without starting git, whether the tree has the old lines of every hunk."""
        found = self.edited_files(tree)
        return len(found) == len(self._edits) and all(
            b"\n".join(hunk.old_lines) in content for file, _, content in found for hunk in file.hunks
        )

    def edited_files(self, tree: str) -> list[tuple[PatchedFile, str, bytes]]:
        """Gives each file that the diff edits and the tree has, with its path and contents there."""
        found = []
        for file in self._edits:
            for path in file.paths(1 if self.strip is None else self.strip):
                if (entry := leaf_at(self.store, tree, path)) and entry.is_file:
                    self.store.prefetch([entry.oid])
                    found.append(
                        (file, path, self.store.blob(entry.oid) if self.store.has(entry.oid) else b"")
                    )
                    break
        return found

    def repeated_lines(self, tree: str) -> int:
        """Counts the tree's copies of the lines that a hunk adds, for the hunks whose lines are all in their file."""
        total = 0
        for file, _, content in self.edited_files(tree):
            counts = Counter(line.strip() for line in content.split(b"\n"))
            for hunk in file.hunks:
                added = {line[1:].strip() for line in hunk.lines if line.startswith(b"+")} - {b""}
                total += min((counts[line] for line in added), default=0)
        return total

    def ambiguous_place(self, tree: str) -> str | None:
        """Says which hunk fits several places, if one does and the diff does not tell them apart."""
        for file, path, content in self.edited_files(tree):
            if hunk := unplaced_hunk(file, content):
                return f"the hunk for line {hunk.start} of {path} fits more than one place"
        return None


def target_diff(store: Store, tree: str, mail: Mail) -> TargetedDiff:
    targeted = _with_strip(store, tree, mail)
    if not mail.had_crlf:
        return targeted
    hunks = [
        hunk
        for file, _, content in targeted.edited_files(tree)
        if content.count(b"\n") == content.count(b"\r\n") > 0
        for hunk in file.hunks
    ]
    return TargetedDiff(store, with_crlf(mail.diff, hunks), targeted.paths, targeted.strip)


def _with_strip(store: Store, tree: str, mail: Mail) -> TargetedDiff:
    """A patch does not say whether it is for `patch -p1` or `-p0`. The files that it edits do, or its names."""
    default = TargetedDiff(store, mail.diff, mail.paths, None)
    files, is_unprefixed = file_diffs(mail.diff), bool(_GIT_WITHOUT_PREFIX.search(mail.diff))
    if not is_unprefixed and all(_GIT_PREFIX.match(name) for file in files for name in file.names):
        return default
    whole = None
    with suppress(ValueError):
        whole = TargetedDiff(store, mail.diff, changed_paths(store, mail.diff, 0), 0)
    if not whole or (whole.paths == default.paths and not is_unprefixed):
        return default
    if is_unprefixed:
        return whole
    found_whole, found_stripped = (len(each.edited_files(tree)) for each in (whole, default))
    # Two copies of one tree were compared, such as lib.orig/ and lib/.
    tops = [{name.partition("/")[0] for name in file.names if "/" in name} for file in files]
    has_prefixes = any(len(each) > 1 for each in tops)
    if found_whole != found_stripped:
        return whole if found_whole > found_stripped else default
    if has_prefixes:
        return default
    if found_whole:
        fitting = [each for each in (whole, default) if each.apply(tree) or each.apply(tree, reverse=True)]
        if len(fitting) < 2:
            return (*fitting, whole)[0]
    else:
        folders = set().union(*tops)
        is_in_tree = any(entry_at(store, tree, folder) for folder in folders) or not all(tops)
        is_outside = bool(_QUILT_INDEX.search(mail.diff)) or any(map(_TARBALL_FOLDER.fullmatch, folders))
        if is_in_tree != is_outside or not all(file.is_new for file in files):
            return whole if is_in_tree else default
    raise ManifestError(
        f"the patch may be for {whole.paths[0]} or for {default.paths[0]}",
        "write the paths of its `---` and `+++` lines as a/PATH and b/PATH, from the repository's root",
    )
