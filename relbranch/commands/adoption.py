"""Writes hand-made commits down as entries, with the patch files of those that no ref keeps."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from relbranch.errors import OutOfReach, Place, RelbranchError, UsageError
from relbranch.files import locked, write_atomically
from relbranch.git.mailbox import format_patch, parse_mails
from relbranch.git.store.apply import apply_diff
from relbranch.git.store.graph import commits_between
from relbranch.history.changes import Change, Origin
from relbranch.history.copies.parts import is_stand_in
from relbranch.history.pulls.ranges import entry_name
from relbranch.history.repository import IndexedRepository
from relbranch.manifest.companions import PATCHES, bare_name
from relbranch.manifest.writer import NewEntry
from relbranch.names import BadName, CommitRef, parse_branch
from relbranch.pick.series import Entry, PatchRef, Step

FROM_UPSTREAM, OF_THE_RELEASE = "From upstream", "Made for the release"


class HandMadeCommits:
    """The commits of a range, each with the entries that could stand for it in the manifest at `path`."""

    def __init__(self, repository: IndexedRepository, path: Path, base: str, tip: str) -> None:
        self._repository, self._path, self._base, self._tip = repository, path, base, tip
        self._committer = repository.project.user_config.identity
        self.patches: dict[str, bytes] = {}
        """The text of each patch that `as_patch` has named, by its path from the manifest."""

    def is_kept(self, commit: str) -> bool:
        """Tells whether it can be a `commit` entry. One that only a pull request or a topic holds becomes a patch."""
        is_merge = self._repository.store.commit(commit).is_merge
        return is_merge or commit in self._kept or self._repository.is_upstream(commit)

    def is_on_a_ref(self, commit: str) -> bool:
        store = self._repository.store
        return not (
            is_stand_in(store.commit(commit)) or commits_between(store, self._lasting_tips, commit, "-1")
        )

    def step_for(self, commit: str) -> Step:
        repository = self._repository
        is_upstreams = repository.is_on_main_line(commit)
        name = entry_name(repository, Change(commit)) if is_upstreams else CommitRef(commit)
        group = FROM_UPSTREAM if repository.is_upstream(commit) else OF_THE_RELEASE
        entry = Entry(name, Place(self._path), group)
        return Step(entry, self._committer, Origin("commit", (Change(commit),)))

    @functools.cached_property
    def _kept(self) -> set[str]:
        store = self._repository.store
        unkept = commits_between(store, self._lasting_tips, self._tip)
        return set(commits_between(store, [self._base], self._tip)).difference(unkept)

    @functools.cached_property
    def _lasting_tips(self) -> list[str]:
        """A work branch keeps nothing, since the next build replaces it."""
        project, tips = self._repository.project, [self._base, *filter(None, [self._repository.main])]
        with suppress(OutOfReach):
            source = project.source(project.name)
            branches, clone = source.branches("*"), project.user_clone
            if clone and not source.is_current and (tracking := clone.repository.refs("refs/remotes")):
                # Offline, the clone's own branches are among them, and may never have been pushed.
                branches = {name: tip for name, tip in branches.items() if tip in tracking.values()}
            tips += (tip for name, tip in branches.items() if not name.startswith(("picks/", "backport/")))
            tips += source.tags("*").values()
        return list(filter(project.store.has, tips))

    def as_patch(self, commit: str, rebased: Change | None = None) -> Step | None:
        """Gives None if it does not survive the trip through a patch file. `rebased` gives the diff to use."""
        repository, store, original = (
            self._repository,
            self._repository.store,
            self._repository.store.commit(commit),
        )
        change = rebased or Change(commit)
        before, after = repository.trees(change)
        parents = list(filter(None, [repository.start_of(change)]))
        words = "-".join(re.findall(r"[a-z0-9]+", original.subject.lower()))[:50].strip("-")
        name = f"{bare_name(self._path)}{PATCHES}/{len(self.patches) + 1:04}-{words or 'change'}.patch"
        try:
            written = store.write_commit(
                after, parents, original.author, original.committer, original.message
            )
            # With its id, the patch is merged from the commit itself wherever that can still be read.
            patch = format_patch(store, written, source=None if is_stand_in(original) else commit)
            mails = parse_mails(store, patch, self._path.parent / name)
        except RelbranchError:
            return None
        if len(mails) != 1 or apply_diff(store, before, mails[0].diff, mails[0].paths) != after:
            return None
        self.patches[name] = patch
        return Step(
            Entry(PatchRef(name), Place(self._path), OF_THE_RELEASE), self._committer, mails=tuple(mails)
        )


def titled(repository: IndexedRepository, steps: Sequence[Step]) -> list[NewEntry]:
    """Gives each entry its title as a comment. A list that is all of one kind needs no group."""
    is_uniform = {step.entry.group for step in steps} in ({FROM_UPSTREAM}, {OF_THE_RELEASE})
    return [
        NewEntry(
            replace(step.entry, group=None) if is_uniform else step.entry,
            repository.bare_title(step.origin.changes[0].commit) if step.origin else "",
        )
        for step in steps
    ]


def upstreams_first(repository: IndexedRepository, steps: Sequence[Step]) -> list[Step]:
    """Gives two groups. A backport stays below the release's own changes if it touches one of their files."""
    first: list[Step] = []
    rest: list[Step] = []
    touched: set[str] = set()
    for step in steps:
        changes = step.origin.changes if step.origin else ()
        files = {
            *(path for each in changes for path in repository.files(each)),
            *(path for mail in step.mails for path in mail.paths),
        }
        if step.entry.group == FROM_UPSTREAM and touched.isdisjoint(files):
            first.append(step)
        else:
            rest.append(step)
            touched |= files
    is_mixed = any(step.entry.group == FROM_UPSTREAM for step in rest)
    title = f"{OF_THE_RELEASE}, and backports that build on it" if is_mixed else OF_THE_RELEASE
    return [*first, *(replace(step, entry=replace(step.entry, group=title)) for step in rest)]


def require_new(path: Path, branch: str | None = None) -> None:
    """Refuses, before any work, a manifest that exists and a `--branch` that it could not hold."""
    try:
        parse_branch(branch or "release")
    except BadName as error:
        raise UsageError(f"--branch: {error.message}", error.hint) from None
    if os.path.lexists(path):
        raise UsageError(f"{path} already exists", "choose another name, or extend it with `relbranch add`")


@contextmanager
def writing_manifest(path: Path, text: str, files: dict[Path, bytes]) -> Iterator[None]:
    """Writes the records and patches, and the manifest once the block succeeds. Else it leaves nothing behind."""
    with locked(path), ExitStack() as undo:
        require_new(path)
        for file, data in files.items():
            if not os.path.lexists(file):
                undo.callback(_remove, file)
                write_atomically(file, data)
            elif file.read_bytes() != data:
                raise UsageError(
                    f"{file} already exists", "move it aside, or choose another name for the manifest"
                )
        yield
        write_atomically(path, text.encode())
        undo.pop_all()


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
        file.parent.rmdir()
