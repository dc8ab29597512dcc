"""Which edits of a release's commit still stand on its branch, and never stood on upstream's."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.commands.audit.branch import AuditedBranch
from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.copies.files import FileChange, file_changes, not_standing_in
from relbranch.history.copies.parts import Part
from relbranch.history.copies.thresholds import ADAPTED_SHARE, MOSTLY
from relbranch.history.presence.backports import originals, titled_alike
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository

_SAMPLED_STEPS = (*range(-3, 8), 16, 32, 64)
"""The versions of upstream's file that are read beside the newest, counted from that of the edit's day."""


@dataclass(frozen=True)
class OwnEdits:
    paths: tuple[str, ...]
    commits: tuple[str, ...]
    """The innermost commits that make them, which may be a merge's or a squash's own."""
    is_partly_upstream: bool


def own_edits(release: AuditedBranch, upstream: Branch, parts: Sequence[Part]) -> OwnEdits:
    repository = release.repository
    shares = [
        (part.within[-1], file.path, share)
        for part in parts
        if not _adapts_a_backport(repository, part)
        for file in file_changes(repository, part.change).values()
        if (share := _share_upstream(release, upstream, part, file)) is not None
    ]
    lacking = [(commit, path) for commit, path, share in shares if share < ADAPTED_SHARE]
    revised = {commit: _revised_paths(upstream, commit) for commit in dict(lacking)}
    lacking = [(commit, path) for commit, path in lacking if path not in revised[commit]]
    return OwnEdits(
        tuple(dict.fromkeys(path for _, path in lacking)),
        tuple(dict(lacking)),
        any(revised.values()) or any(share >= MOSTLY for *_, share in shares),
    )


def _revised_paths(upstream: Branch, commit: str) -> set[str]:
    """Gives the files of upstream's commits that have its title and some of its lines, as after a review."""
    files = upstream.repository.files
    return {path for each in titled_alike(upstream, Change(commit)) for path in files(Change(each.commit))}


def _adapts_a_backport(repository: IndexedRepository, part: Part) -> bool:
    """What a copy of one change does differently is how it was fitted to the branch. A bundle is no such copy."""
    return any(
        repository.is_upstream(source.commit)
        for holder in part.within
        if len(repository.store.commit(holder).parents) == 1
        for source in originals(repository, holder)
    )


def _share_upstream(release: AuditedBranch, upstream: Branch, part: Part, file: FileChange) -> float | None:
    """Tells how much of the edit upstream has had. Gives None if the branch has since replaced it."""
    repository, contents = release.repository, release.repository.contents
    at_tip = repository.entry_at(release.branch.head, file.path)
    novel = contents.novel_worded_lines(file.before, file.after)
    standing = contents.lines_among(novel, at_tip)
    if (novel and not standing) or (at_tip == file.before and file.path == file.old_path):
        return None
    if _was_merged_back(repository, part, file.path):
        return 1
    versions = _upstream_versions(release, upstream, part, file)
    if not standing:
        return float(not all(not_standing_in(file, each) for each in versions))
    lacking = set(standing)
    for each in versions:
        lacking -= contents.lines_among(lacking, each) if lacking else set()
    return (len(standing) - len(lacking)) / len(standing)


def _was_merged_back(repository: IndexedRepository, part: Part, path: str) -> bool:
    """A merge into upstream's branch may keep its own side, as it does for a version number."""
    commit = part.within[0]
    if not repository.is_upstream(commit):
        return False
    return path in repository.files(Change(repository.index.merge_of(commit, repository.upstream_tip)))


def _upstream_versions(
    release: AuditedBranch, upstream: Branch, part: Part, file: FileChange
) -> list[TreeEntry | None]:
    """Upstream may have had the edit and moved on, as with the pin of a dependency."""
    store, log = release.repository.store, upstream.log(file.path, release.base)
    if any(each.entry == file.after for each in log[1:]):
        return [file.after]
    made = store.commit(part.within[0]).committer.time
    then = bisect.bisect(log, made, lo=1, key=lambda each: store.commit(each.commit or "").committer.time) - 1
    sampled = (log[then + step].entry for step in _SAMPLED_STEPS if 0 <= then + step < len(log))
    return list(dict.fromkeys([upstream.entry_at(upstream.head, file.path), log[-1].entry, *sampled]))
