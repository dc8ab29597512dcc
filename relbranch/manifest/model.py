"""What a manifest says, with its defaults filled in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from relbranch.errors import Place
from relbranch.manifest.consumers import Consumer
from relbranch.manifest.gates import Gate
from relbranch.names import CommitRef, PullRef, RepoName

SCHEMA = 1
STRATEGIES = ("own-hunks", "ours", "theirs", "union")


@dataclass(frozen=True)
class PatchRef:
    """A file in `git format-patch` form, relative to the manifest."""

    path: str

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class Entry:
    change: PullRef | CommitRef | PatchRef
    place: Place
    group: str | None = None
    head: str | None = None
    skip: str | None = None
    force: str | None = None
    temporary: str | None = None
    note: str | None = None
    resolve: Mapping[str, str] = field(default_factory=dict)
    """A strategy for each path."""
    backported_as: str | None = None
    """A commit that a person says is this change's backport."""

    @property
    def ref(self) -> str:
        return str(self.change)


@dataclass(frozen=True)
class PullRequest:
    """The combined pull request."""

    title: str
    branch: str
    supersedes: tuple[PullRef, ...] = ()
    motivation: str | None = None
    notes: tuple[str, ...] = ()
    test_plan: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    draft: bool = False


@dataclass(frozen=True)
class Manifest:
    path: Path
    repo: RepoName
    upstream: RepoName
    upstream_branch: str | None
    branch: str
    base: str | None
    pull_request: PullRequest
    entries: tuple[Entry, ...]
    consumers: tuple[Consumer, ...]
    gates: tuple[Gate, ...]
    ignore: tuple[str, ...]
    places: Mapping[str, Place]
    """Where each top-level key's value stands."""

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def work_branch(self) -> str:
        return self.pull_request.branch

    @property
    def lock_path(self) -> Path:
        return self.path.with_suffix(".lock")

    @property
    def resolutions_path(self) -> Path:
        return self.path.with_suffix(".resolutions")

    def with_also(self, changes: Iterable[PullRef | CommitRef]) -> Manifest:
        """Gives the release with further entries, so that their repositories are opened too."""
        return replace(
            self, entries=(*self.entries, *(Entry(change, Place(self.path)) for change in changes))
        )

    def place_of(self, key: str) -> Place:
        return self.places.get(key) or Place(self.path)
