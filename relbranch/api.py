"""The Python interface, which the command line uses too. Nothing here prints or exits."""

# A command imports only its own part of the library, so that it starts quickly.

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from relbranch.arguments import checked, with_checked_methods
from relbranch.errors import UsageError
from relbranch.git.remotes.project import Access
from relbranch.names import repositories_named
from relbranch.progress import Progress
from relbranch.working_copy import WorkingCopy
from relbranch.workspace import Connections, Workspace, open_workspace

if TYPE_CHECKING:
    from relbranch.commands.add import Added
    from relbranch.commands.audit.model import Audit
    from relbranch.commands.backport.results import Backport
    from relbranch.commands.build import Build
    from relbranch.commands.carry.fates import Carry
    from relbranch.commands.check import DryRun
    from relbranch.commands.description import Description
    from relbranch.commands.gates import GateReport
    from relbranch.commands.init import Started
    from relbranch.commands.missing import Missing
    from relbranch.commands.notes.model import Notes
    from relbranch.commands.publish.publish import PublishResult
    from relbranch.commands.resolve.modes import Resolving
    from relbranch.commands.several import ManifestRuns, Result
    from relbranch.commands.status import ReleaseStatus
    from relbranch.gates.results import Evaluation
    from relbranch.gates.runners.scheduler import Observer
    from relbranch.gates.store import Pruned
    from relbranch.history.presence.where import Where
    from relbranch.manifest.model import Manifest
    from relbranch.pins.result import PinReport

Names = str | int | Path | Sequence[str | int | Path]
"""One name, or several."""


def _names(names: Names) -> list[str]:
    return [str(names)] if isinstance(names, str | int | Path) else list(map(str, names))


def _refs(refs: Names) -> list[str]:
    if not (names := _names(refs)):
        raise UsageError("no change is named", "give a PR's number, a commit or A..B")
    return names


def _path(path: str | Path | None) -> Path | None:
    return Path(path) if path else None


@with_checked_methods
class Repository:
    """A clone and the repositories behind its remotes. `open_repository` gives one."""

    def __init__(self, working_copy: WorkingCopy) -> None:
        self.working_copy = working_copy

    def where(
        self,
        refs: Names,
        *,
        branches: Names = (),
        tags: Names = (),
        consumer: str | None = None,
        dependency: str | None = None,
        file: str | None = None,
    ) -> Where:
        """Tells which branches have the changes, and which tag first shipped each.

        With `consumer`, the branches and tags are that repository's, and each is judged by its pin.
        """
        if consumer or dependency or file:
            from relbranch.commands.where_consumer import where_in_consumer

            names, repository = _refs(refs), self.working_copy.repository(_refs(refs))
            pin = (consumer, dependency, file)
            return where_in_consumer(repository, names, pin, _names(branches), _names(tags))
        from relbranch.commands.where import where_in_clone

        return where_in_clone(self.working_copy, _refs(refs), _names(branches), _names(tags))

    def backport(
        self,
        refs: Names,
        to: Names = (),
        *,
        message: str | None = None,
        force: str | None = None,
        publish: bool = False,
        fork: str | None = None,
        force_push: bool = False,
        label_prefix: str | None = None,
        comment: bool = False,
        merge_as: Literal["commits", "merge"] | None = None,
        allow_undefined: Names = (),
        signoff: bool = False,
        copy_labels: bool = False,
        ask_author: bool = False,
        auto_merge: bool = False,
    ) -> Backport:
        """Builds a work branch with the changes for each release branch that lacks them, and may open its PR."""
        from relbranch.commands.backport.build import Backporter

        backporter, globs = (
            Backporter(
                self.working_copy, _refs(refs), message, force, merge_as, _names(allow_undefined), signoff
            ),
            _names(to),
        )
        if publish:
            from relbranch.commands.backport.publish import publish_backport
            from relbranch.commands.publish.model import PublishOptions

            options = PublishOptions(fork=fork, force=force_push)
            extras = {"copy_labels": copy_labels, "ask_author": ask_author, "auto_merge": auto_merge}
            return publish_backport(backporter, globs, label_prefix, options, comment=comment, **extras)
        if copy_labels or ask_author or auto_merge:
            raise UsageError(
                "--copy-labels, --ask-author and --auto-merge are options of publishing", "add --publish"
            )
        if comment or force_push:
            hint = "add --publish; to pick what looks present or was reverted, give --force-pick REASON"
            raise UsageError("--comment and --force are options of publishing", hint)
        if label_prefix is not None:
            from relbranch.commands.backport.labels import build_labelled, labelled_branches

            return build_labelled(backporter, labelled_branches(backporter, globs, label_prefix))
        return backporter.build(globs)

    def missing(
        self,
        to: str,
        *,
        source: str | None = None,
        paths: Names = (),
        authors: Names = (),
        grep: Names = (),
        since: str | date | None = None,
        labels: Names = (),
        milestone: str | None = None,
        exclude_paths: Names = (),
        exclude_authors: Names = (),
        exclude_grep: Names = (),
        rank: bool = False,
        limit: int | None = None,
        trying: bool = False,
        add_to: str | Path | None = None,
    ) -> Missing:
        """Lists, oldest first, what upstream or `source` has and the branch `to` lacks.

        With `rank`, what is most likely wanted comes first.
        """
        from relbranch.commands.missing import missing
        from relbranch.history.filters import Filters

        filters = Filters(
            _names(paths),
            _names(authors),
            _names(grep),
            str(since) if since else None,
            _names(labels),
            milestone,
            _names(exclude_paths),
            _names(exclude_authors),
            _names(exclude_grep),
        )
        return missing(
            self.working_copy,
            to,
            source,
            filters,
            trying=trying,
            add_to=_path(add_to),
            limit=limit,
            rank=rank,
        )

    def branches(self, globs: Names) -> list[str]:
        """Gives the names of the branches that match, in the order of their versions."""
        from relbranch.history.revisions import matching_branches

        return list(matching_branches(self.working_copy.repository(), _names(globs)))

    def dismiss(self, ref: str | int, reason: str) -> Path:
        """Lists a change under `dismiss` in `.relbranch.yaml`, so that `missing` and `audit` leave it out."""
        from relbranch.commands.shortlist.dismiss import dismiss
        from relbranch.history.revisions import change_named

        return dismiss(self.working_copy, change_named(self.working_copy.repository(), str(ref)), reason)

    def audit(
        self,
        branches: Names = (),
        *,
        consumer: str | None = None,
        dependency: str | None = None,
        file: str | None = None,
        html: str | Path | None = None,
    ) -> Audit:
        """Finds what needs attention on each release branch. `html` is a file to write a page of it to."""
        from relbranch.commands.audit.audit import audit
        from relbranch.files import write_atomically
        from relbranch.render.audit_page import audit_page

        found = audit(
            self.working_copy, _names(branches), (consumer, dependency, file), with_presence=bool(html)
        )
        if html:
            write_atomically(Path(html), audit_page(found).encode())
        return found

    def init(self, manifest: str | Path, *, source: str | None = None, branch: str | None = None) -> Started:
        """Writes a new manifest: a starter, or one that rebuilds the hand-made picks of `source`."""
        from relbranch.commands.init import start

        return start(self.working_copy, Path(manifest), picks=source, branch=branch)

    def carry(
        self,
        manifest: str | Path,
        *,
        source: str | Path,
        onto: str,
        branch: str | None = None,
        tag: str | None = None,
        consumer: str | None = None,
        consumer_branch: str | None = None,
        dependency: str | None = None,
        file: str | None = None,
    ) -> Carry:
        """Writes the next release's manifest from the last one's manifest or range."""
        from relbranch.commands.carry.carry import carry
        from relbranch.commands.carry.sections import NextRelease

        wanted = NextRelease(branch, tag, consumer, consumer_branch, dependency, file)
        return carry(self.working_copy, Path(manifest), str(source), onto, wanted)

    def notes(
        self, span: str, *, group: str | None = None, paths: Names = (), exclude_authors: Names = ()
    ) -> Notes:
        """Gives the release notes of a range `A..B`. `group` is `label`, `prefix`, `fragment` or `auto`."""
        from relbranch.commands.notes.notes import notes
        from relbranch.history.filters import Filters

        filters = Filters(paths=_names(paths), exclude_authors=_names(exclude_authors))
        return notes(
            self.working_copy.repository(), span, filters if paths or exclude_authors else None, group
        )


@with_checked_methods
class Release:
    """A manifest, with its lock, its records and its gates. `open_release` gives one."""

    def __init__(self, path: Path, access: Access, clone: Path | None, resources: ExitStack) -> None:
        self._access, self._clone, self._resources = access, clone, resources
        self._read(path)

    def _read(self, path: Path) -> None:
        from relbranch.manifest.reader import read_manifest

        self.manifest: Manifest = read_manifest(path)
        vars(self).pop("workspace", None)

    @functools.cached_property
    def workspace(self) -> Workspace:
        return self._resources.enter_context(open_workspace(self.manifest, self._access, self._clone))

    def add(
        self,
        refs: Names,
        *,
        group: str | None = None,
        before: str | None = None,
        with_prerequisites: bool = False,
    ) -> Added:
        """Adds entries to the manifest's file. Later calls see them."""
        from relbranch.commands.add import add

        path = self.manifest.path
        added = add(
            path,
            _refs(refs),
            self._access,
            self._clone,
            group=group,
            before=before,
            with_prerequisites=with_prerequisites,
        )
        self._read(path)
        return added

    def check(self, *, locked: bool = False) -> DryRun:
        """Tries the picks and the consumers' patches, and writes only the cache."""
        from relbranch.commands.check import dry_run

        return dry_run(self.workspace, locked=locked)

    def build(self, *, update: bool = False, locked: bool = False) -> Build:
        """Moves the work branch and writes the lock, unless there is a finding."""
        from relbranch.commands.build import build

        return build(self.workspace, update=update, locked=locked)

    def resolve(
        self, *, update: bool = False, verify: str | None = None, resolver: str | None = None
    ) -> Resolving:
        """Gives an object with a method for each mode of the command, such as `proposals` and `accept`."""
        from relbranch.commands.resolve.modes import Resolving

        return Resolving(self.workspace, update=update, verify=verify, resolver=resolver)

    def describe(self, *, full: bool = False) -> Description:
        """Gives the pull request's title and text. With `full`, the text is not cut to GitHub's limit."""
        from relbranch.commands.description import describe

        return describe(self.workspace, full=full)

    def publish(
        self,
        *,
        direct: bool = False,
        dry_run: bool = False,
        draft_release: bool = False,
        consumers: Names = (),
        fork: str | None = None,
        force: bool = False,
        close_superseded: bool = False,
    ) -> PublishResult:
        """Pushes the build, and opens or updates its pull request. After the merge it publishes the pins."""
        from relbranch.commands.publish.model import PublishOptions
        from relbranch.commands.publish.publish import publish

        options = PublishOptions(
            fork=fork,
            force=force,
            close_superseded=close_superseded,
            dry_run=dry_run,
            draft_release=draft_release,
        )
        return publish(self.workspace, options, consumers=_names(consumers), direct=direct)

    def gate(
        self,
        names: Names = (),
        *,
        wait: bool = True,
        poll: float = 20,
        again: bool = False,
        forget: bool = False,
        adopt: Sequence[int] = (),
        bisect: str | None = None,
        jobs: int = 1,
        observer: Observer = lambda gate, cell, state: None,
    ) -> GateReport:
        """Runs or reads the named gates, or all. `bisect` is a pattern of the failing tests to bisect."""
        from relbranch.commands.gates import gate
        from relbranch.gates.runners.scheduler import Options

        options = Options(again, forget, adopt, observer, jobs=jobs)
        return gate(self.workspace, _names(names), options, wait=wait, poll=poll, bisect=bisect)

    def prune_gates(self, days: float) -> Pruned:
        """Deletes the gate results that are older than `days`, except those of this release and its base."""
        from relbranch.commands.gates import prune

        return prune(self.workspace, days)

    def pin(
        self,
        *,
        together_with: Sequence[Release] = (),
        commit: Names | None = None,
        sha256: Names = (),
        in_place: str | Path | None = None,
        check: bool = False,
        drop_applied: bool = False,
        refresh_patches: bool = False,
        trust_patches: bool = False,
        allow_lost: bool = False,
        as_patches: bool = False,
        consumers: Names = (),
        consumer_repo: str | Path | None = None,
    ) -> PinReport:
        """Moves the consumers' pins and verifies their patches. A finding in any of them leaves all unwritten."""
        from relbranch.commands.pin import pin
        from relbranch.pins.model import PinOptions

        options = PinOptions(
            commit=() if commit is None else _names(commit),
            sha256=_names(sha256),
            in_place=_path(in_place),
            check=check,
            drop_applied=drop_applied,
            refresh_patches=refresh_patches,
            trust_patches=trust_patches,
            allow_lost=allow_lost,
            as_patches=as_patches,
            consumers=_names(consumers),
            consumer_repo=_path(consumer_repo),
        )
        return pin([each.workspace for each in (self, *together_with)], options)

    def status(self, *, fork: str | None = None) -> ReleaseStatus:
        """Tells where the release stands, and writes only the cache."""
        from relbranch.commands.status import status

        return status(self.workspace, fork=fork)

    def release(
        self,
        *,
        fork: str | None = None,
        force: bool = False,
        close_superseded: bool = False,
        draft_release: bool = False,
    ) -> ReleaseStatus:
        """Carries out each stage that is due. It never merges."""
        from relbranch.commands.publish.model import PublishOptions
        from relbranch.commands.status import release

        return release(
            self.workspace,
            PublishOptions(
                fork=fork, force=force, close_superseded=close_superseded, draft_release=draft_release
            ),
        )

    def where(
        self,
        refs: Names,
        *,
        branches: Names = (),
        tags: Names = (),
        consumer: str | None = None,
        dependency: str | None = None,
        file: str | None = None,
    ) -> Where:
        """Is `Repository.where`, with the release branch as the default and with what the manifest states."""
        from relbranch.commands.statements import where_with_statements

        others = repositories_named(_names(refs), self.manifest.upstream, self.manifest.repo)
        with open_workspace(self.manifest, self._access, self._clone, others) as workspace:
            if consumer or dependency or file:
                from relbranch.commands.where_consumer import where_in_consumer

                pin, listed = (consumer, dependency, file), self.manifest.consumers
                return where_in_consumer(
                    workspace.repository, _refs(refs), pin, _names(branches), _names(tags), listed
                )
            return where_with_statements(workspace, _refs(refs), _names(branches), _names(tags))


@checked
def each_release(
    manifests: Names, command: Callable[[Release], Result], **options: Any
) -> ManifestRuns[Result]:
    """Runs a command on each manifest, named by file or folder. One's error does not stop the others."""
    from relbranch.commands.several import run_on_each

    def run(manifest: Path) -> Result:
        with open_release(manifest, **options) as release:
            return command(release)

    paths = list(map(Path, _names(manifests)))
    return run_on_each(paths, run, exit_code=lambda result: 0 if getattr(result, "ok", True) else 1)


@checked
def triage(
    logs: Names, *, baseline: Names = (), device: str | None = None, progress: Progress | None = None
) -> Evaluation:
    """Compares the tests in saved logs with those of the base. Several logs are repeats of one run."""
    from relbranch.gates.triage import triage

    return triage(_names(logs), _names(baseline), device, progress or Progress())


@checked
@contextmanager
def open_repository(
    clone: str | Path | None = None,
    *,
    repository: str | None = None,
    upstream: str | None = None,
    upstream_branch: str | None = None,
    mirrors: Mapping[str, str | Path] | None = None,
    offline: bool = False,
    progress: Progress | None = None,
) -> Iterator[Repository]:
    """Opens a clone, by default the current one. The options are those of the command line."""
    access = Access.of(mirrors or {}, offline, progress or Progress())
    with ExitStack() as resources:
        connections = Connections(access, resources)
        yield Repository(WorkingCopy(_path(clone), connections, repository, upstream, upstream_branch))


@checked
@contextmanager
def open_release(
    manifest: str | Path,
    *,
    clone: str | Path | None = None,
    mirrors: Mapping[str, str | Path] | None = None,
    offline: bool = False,
    progress: Progress | None = None,
) -> Iterator[Release]:
    """Reads a manifest, and opens its repositories. The options are those of the command line."""
    access = Access.of(mirrors or {}, offline, progress or Progress())
    with ExitStack() as resources:
        yield Release(Path(manifest), access, _path(clone), resources)
