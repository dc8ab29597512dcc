"""The commands on a manifest."""

# A command imports only its own part of the library, so that it starts quickly.

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relbranch.api.values import Names, as_names, as_refs, optional_path
from relbranch.arguments import checked, with_checked_methods
from relbranch.git.remotes.project import Access
from relbranch.names import repositories_named
from relbranch.progress import Progress
from relbranch.workspace import Workspace, open_workspace

if TYPE_CHECKING:
    from relbranch.commands.add import Added
    from relbranch.commands.build import Build
    from relbranch.commands.check import DryRun
    from relbranch.commands.description import Description
    from relbranch.commands.gates import GateReport
    from relbranch.commands.publish.publish import PublishResult
    from relbranch.commands.resolve.modes import Resolving
    from relbranch.commands.several import ManifestRuns, Result
    from relbranch.commands.status import ReleaseStatus
    from relbranch.gates.runners.scheduler import Observer
    from relbranch.gates.store import Pruned
    from relbranch.history.presence.where import Where
    from relbranch.manifest.model import Manifest
    from relbranch.pins.result import PinReport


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
            as_refs(refs),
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
        return publish(self.workspace, options, consumers=as_names(consumers), direct=direct)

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
        return gate(self.workspace, as_names(names), options, wait=wait, poll=poll, bisect=bisect)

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
            commit=() if commit is None else as_names(commit),
            sha256=as_names(sha256),
            in_place=optional_path(in_place),
            check=check,
            drop_applied=drop_applied,
            refresh_patches=refresh_patches,
            trust_patches=trust_patches,
            allow_lost=allow_lost,
            as_patches=as_patches,
            consumers=as_names(consumers),
            consumer_repo=optional_path(consumer_repo),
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

        others = repositories_named(as_names(refs), self.manifest.upstream, self.manifest.repo)
        with open_workspace(self.manifest, self._access, self._clone, others) as workspace:
            if consumer or dependency or file:
                from relbranch.commands.where_consumer import where_in_consumer

                pin, listed = (consumer, dependency, file), self.manifest.consumers
                return where_in_consumer(
                    workspace.repository, as_refs(refs), pin, as_names(branches), as_names(tags), listed
                )
            return where_with_statements(workspace, as_refs(refs), as_names(branches), as_names(tags))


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
        yield Release(Path(manifest), access, optional_path(clone), resources)


@checked
def each_release(
    manifests: Names, command: Callable[[Release], Result], **options: Any
) -> ManifestRuns[Result]:
    """Runs a command on each manifest, named by file or folder. One's error does not stop the others."""
    from relbranch.commands.several import run_on_each

    def run(manifest: Path) -> Result:
        with open_release(manifest, **options) as release:
            return command(release)

    paths = list(map(Path, as_names(manifests)))
    return run_on_each(paths, run, exit_code=lambda result: 0 if getattr(result, "ok", True) else 1)
