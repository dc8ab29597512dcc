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
from relbranch.git.mailbox import Mail, format_patch, parse_mails
from relbranch.git.store.apply import apply_diff
from relbranch.git.store.graph import commits_between
from relbranch.history.changes import Change, Origin
from relbranch.history.copies.sources import picked_from, upstream_landings
from relbranch.history.pulls.ranges import entry_name
from relbranch.history.repository import Repository
from relbranch.manifest.companions import PATCHES, bare_name
from relbranch.manifest.writer import NewEntry
from relbranch.names import BadName, CommitRef, parse_branch
from relbranch.pick.series import Entry, PatchRef, Step

FROM_UPSTREAM, OF_THE_RELEASE = "From upstream", "Made for the release"


class HandMadeCommits:
    """The commits of a range, each with the entries that could stand for it in the manifest at `path`."""

    def __init__(self, repository: Repository, path: Path, base: str, tip: str) -> None:
        self._repository, self._path, self._base, self._tip = repository, path, base, tip
        self._committer = repository.project.user_config.identity
        self.patches: dict[str, bytes] = {}
        """The text of each patch that `as_itself` has named, by its path from the manifest."""

    def from_sources(self, commit: str) -> list[Step]:
        """Gives a step for each commit that it was picked from and that will stay at hand, upstream's first."""
        repository = self._repository
        sources = [each.commit for each in picked_from(repository, commit)]
        if len(repository.store.commit(commit).parents) > 1 or not all(
            map(repository.is_on_main_line, sources)
        ):
            landings = upstream_landings(repository, commit)
            # One commit of a merged PR does not stand for the PR.
            if len(landings) == 1 and len(repository.parts(Change(landings[0]))) <= max(
                len(repository.parts(Change(commit))), 1
            ):
                sources.insert(0, landings[0])
        if repository.is_on_main_line(commit):
            sources = [commit]
        return [
            self.step_for(source)
            for source in sorted(dict.fromkeys(sources), key=lambda each: not repository.is_upstream(each))
        ]

    def as_itself(self, commit: str) -> Step:
        """Gives a `commit` entry where a branch or a tag of the server keeps the commit, and else a patch."""
        is_kept = commit not in self._unkept or len(self._repository.store.commit(commit).parents) > 1
        if not is_kept and (patch := self._as_patch(commit)):
            return Step(Entry(patch[0], Place(self._path), OF_THE_RELEASE), self._committer, mails=patch[1])
        return self.step_for(commit)

    def step_for(self, commit: str) -> Step:
        repository = self._repository
        is_upstreams = repository.is_on_main_line(commit)
        name = entry_name(repository, Change(commit)) if is_upstreams else CommitRef(commit)
        is_backport = is_upstreams or upstream_landings(repository, commit)
        entry = Entry(name, Place(self._path), FROM_UPSTREAM if is_backport else OF_THE_RELEASE)
        return Step(entry, self._committer, Origin("commit", (Change(commit),)))

    @functools.cached_property
    def _unkept(self) -> set[str]:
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
        return set(commits_between(project.store, filter(project.store.has, tips), self._tip))

    def _as_patch(self, commit: str) -> tuple[PatchRef, tuple[Mail, ...]] | None:
        """Gives None for a commit that does not survive the trip through a patch file."""
        store = self._repository.store
        before, after = self._repository.trees(Change(commit))
        words = "-".join(re.findall(r"[a-z0-9]+", store.commit(commit).subject.lower()))[:50].strip("-")
        name = f"{bare_name(self._path)}{PATCHES}/{len(self.patches) + 1:04}-{words or 'change'}.patch"
        try:
            # With its id, the patch is merged from the commit itself wherever that is still at hand.
            patch = re.sub(rb"\AFrom 0+ ", f"From {commit} ".encode(), format_patch(store, commit))
            mails = parse_mails(store, patch, self._path.parent / name)
        except RelbranchError:
            return None
        if len(mails) != 1 or apply_diff(store, before, mails[0].diff, mails[0].paths) != after:
            return None
        self.patches[name] = patch
        return PatchRef(name), tuple(mails)


def titled(repository: Repository, steps: Sequence[Step]) -> list[NewEntry]:
    """Gives each entry its title as a comment. A list that is all of one kind needs no group."""
    is_uniform = {step.entry.group for step in steps} in ({FROM_UPSTREAM}, {OF_THE_RELEASE})
    return [
        NewEntry(
            replace(step.entry, group=None) if is_uniform else step.entry,
            repository.bare_title(step.origin.changes[0].commit) if step.origin else "",
        )
        for step in steps
    ]


def upstreams_first(repository: Repository, steps: Sequence[Step]) -> list[Step]:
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
