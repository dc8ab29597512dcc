"""The commands that need a clone, and no manifest."""

# A command imports only its own part of the library, so that it starts quickly.

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from relbranch.api.values import Names, as_names, as_refs, optional_path
from relbranch.arguments import checked, with_checked_methods
from relbranch.errors import UsageError
from relbranch.git.remotes.project import Access
from relbranch.progress import Progress
from relbranch.working_copy import WorkingCopy
from relbranch.workspace import Connections

if TYPE_CHECKING:
    from relbranch.commands.audit.model import Audit
    from relbranch.commands.backport.results import Backport
    from relbranch.commands.carry.fates import Carry
    from relbranch.commands.init import Started
    from relbranch.commands.missing import Missing
    from relbranch.commands.notes.model import Notes
    from relbranch.history.presence.where import Where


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

            names, repository = as_refs(refs), self.working_copy.repository(as_refs(refs))
            pin = (consumer, dependency, file)
            return where_in_consumer(repository, names, pin, as_names(branches), as_names(tags))
        from relbranch.commands.where import where_in_clone

        return where_in_clone(self.working_copy, as_refs(refs), as_names(branches), as_names(tags))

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
                self.working_copy, as_refs(refs), message, force, merge_as, as_names(allow_undefined), signoff
            ),
            as_names(to),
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
            as_names(paths),
            as_names(authors),
            as_names(grep),
            str(since) if since else None,
            as_names(labels),
            milestone,
            as_names(exclude_paths),
            as_names(exclude_authors),
            as_names(exclude_grep),
        )
        return missing(
            self.working_copy,
            to,
            source,
            filters,
            trying=trying,
            add_to=optional_path(add_to),
            limit=limit,
            rank=rank,
        )

    def branches(self, globs: Names) -> list[str]:
        """Gives the names of the branches that match, in the order of their versions."""
        from relbranch.history.revisions import matching_branches

        return list(matching_branches(self.working_copy.repository(), as_names(globs)))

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
            self.working_copy, as_names(branches), (consumer, dependency, file), with_presence=bool(html)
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

        filters = Filters(paths=as_names(paths), exclude_authors=as_names(exclude_authors))
        return notes(
            self.working_copy.repository(), span, filters if paths or exclude_authors else None, group
        )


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
        yield Repository(
            WorkingCopy(optional_path(clone), connections, repository, upstream, upstream_branch)
        )
