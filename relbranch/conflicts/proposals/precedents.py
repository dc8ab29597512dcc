"""Takes a resolution from where the same change was resolved before: another record, or another branch."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.proposals.texts import TextMerge
from relbranch.conflicts.records import Record
from relbranch.conflicts.replay import Stale, file_records, replay, replay_file
from relbranch.errors import EnvironmentFault, MissingObject
from relbranch.git.remotes.sources import NetworkSource
from relbranch.git.store.diffs import is_binary
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.search import commits_saying
from relbranch.git.store.trees import leaf_at
from relbranch.history.changes import Change
from relbranch.history.presence.backports import is_backport, match_of
from relbranch.history.repository import IndexedRepository
from relbranch.pick.regions import ConflictedText
from relbranch.wording import listed, short

_MOST_BACKPORTS = 8
_MOST_MENTIONS = 60
# A backport of an open pull request is older than the commit that lands it.
_LEAD_SECONDS = 60 * 24 * 3600


def as_backported(pending: PendingPick, backport: Change) -> str:
    """Gives the tree that resolves the pick as a backport of it did. Raises Stale if that had another conflict."""
    repository, store = pending.repository, pending.store
    before, after = repository.trees(backport)
    files = file_records(store, pending.draft_onto(before), after)
    try:
        return replay(store, Record("", "", "", files), pending.draft)
    except Stale:
        if tree := repository.clean_pick(backport, pending.branch.tree):
            return tree
        raise


class Precedents:
    def __init__(self, pending: PendingPick, records: Mapping[Path, Record]) -> None:
        """`records` are those of other releases. The pick's own stale records count too."""
        self._pending, self._repository, self._store = pending, pending.repository, pending.store
        self._records = {**pending.records, **records}

    def proposals(self, path: str) -> Iterator[Proposal]:
        yield from self._from_records(path)
        for backport, branch in self._backports:
            with suppress(MissingObject):
                yield from self._from_backport(backport, branch, path)

    def _from_records(self, path: str) -> Iterator[Proposal]:
        pending = self._pending
        for where, record in self._records.items():
            others = [file.path for file in record.files if file.path not in pending.conflicts]
            warnings = (f"leaves out that record's edits of {listed(others)}",) if others else ()
            for file in record.files if record.source == pending.change.key else ():
                if file.path == path and file.kinds is not None:
                    with suppress(Stale):
                        entry = replay_file(self._store, file, pending.draft)
                        yield Proposal(f"the record {where.parent.name}/{where.name}", entry, warnings)

    def _from_backport(self, backport: Change, branch: str, path: str) -> Iterator[Proposal]:
        repository, pending = self._repository, self._pending
        conflict, files = pending.conflicts[path], repository.files(backport)
        before, after = (leaf_at(self._store, tree, path) for tree in repository.trees(backport))
        entry = after
        if before != conflict.sides.ours:
            # A backport that took the file's change as it was has nothing to teach.
            file_delta = repository.contents.file_delta
            is_adapted = file_delta(before, after) != file_delta(conflict.sides.base, conflict.sides.theirs)
            entry = self._merged(before, conflict.sides.ours, after, by_lines=is_adapted)
            if entry is None or before == after:
                return
        others = sorted(files.keys() - repository.files(pending.change).keys() - pending.conflicts.keys())
        hint = f"leaves out that backport's edits of {listed(others)}; `--from {short(backport.commit)}` takes them"
        yield Proposal(f"its backport {short(backport.commit)} on {branch}", entry, (hint,) if others else ())

    def _merged(
        self, base: TreeEntry | None, ours: TreeEntry | None, theirs: TreeEntry | None, *, by_lines: bool
    ) -> TreeEntry | None:
        store = self._store
        texts = [store.blob(each.oid) for each in (base, ours, theirs) if each and each.is_file]
        if not (ours and theirs and base) or len(texts) < 3 or any(map(is_binary, texts)):
            return None
        text = ConflictedText(self._repository.merger, *texts)
        is_clean = all(isinstance(part, bytes) for part in text.parts)
        if (merged := TextMerge(text).lossless if is_clean or by_lines else None) is None:
            return None
        return TreeEntry(ours.mode if base.mode == theirs.mode else theirs.mode, store.write("blob", merged))

    @functools.cached_property
    def _backports(self) -> list[tuple[Change, str]]:
        return list(islice(_backports(self._pending), _MOST_BACKPORTS))


def _backports(pending: PendingPick) -> Iterator[tuple[Change, str]]:
    """Gives the change's backports, each with a branch that has it. Other release branches come first."""
    repository, change = pending.repository, pending.change
    references = repository.references(change.commit)
    title = re.sub(r" \(#[0-9]{1,9}\)$", "", repository.bare_title(change.commit))[:200].partition("\0")[0]
    ids = [change.made_from or change.commit, *references.copies]
    texts = [
        *filter(None, [title]),
        *(oid[:7] for oid in ids),
        *map(str, references.lands),
    ]
    since = pending.store.commit(change.commit).author.time - _LEAD_SECONDS
    excluded = [pending.branch.head, *filter(None, [repository.start_of(change)])]
    branches = _other_branches(repository)
    alike = {
        name: tip for name, tip in branches.items() if _shape(name) == _shape(repository.release_branch or "")
    }
    for group in (alike, {name: tip for name, tip in branches.items() if name not in alike}):
        names = {tip: name for name, tip in group.items()}
        found = commits_saying(pending.store, texts, names, excluded, since) if names else {}
        excluded += names
        for commit, tip in islice(found.items(), _MOST_MENTIONS):
            with suppress(MissingObject):
                if _is_copy(repository, commit, change):
                    yield Change(commit), names.get(tip, "another branch")


def _shape(branch: str) -> str:
    """Gives a pattern for the names that differ from this one in their numbers alone."""
    return re.sub(r"[0-9]+", "[0-9]*", branch)


def _other_branches(repository: IndexedRepository) -> dict[str, str]:
    """Gives every branch that a local copy has. From a server, only those named like the release branch are fetched."""
    project, tips = repository.project, {}
    if project.user_clone:
        refs = project.user_clone.repository.refs("refs/heads", "refs/remotes")
        tips = {ref.split("/", 2)[2]: oid for ref, oid in refs.items() if not ref.endswith("/HEAD")}
    for name in dict.fromkeys([repository.upstream.name, project.name]):
        with suppress(EnvironmentFault):
            source = project.source(name)
            alike = _shape(repository.release_branch or "")
            tips |= source.branches(alike if isinstance(source, NetworkSource) else "*")
    return {name: tip for name, tip in tips.items() if tip != repository.main}


def _is_copy(repository: IndexedRepository, commit: str, change: Change) -> bool:
    if (
        commit == change.commit
        or repository.is_on_main_line(commit)
        or commit in repository.own_commits(change)
    ):
        return False
    if match := match_of(repository, commit, change):
        return match.says_backport
    return "revert" not in repository.title(commit).lower() and is_backport(repository, commit, change)
