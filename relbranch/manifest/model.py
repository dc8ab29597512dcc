"""These types hold what a manifest says, with its defaults filled in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from relbranch.errors import Place
from relbranch.manifest.companions import LOCK, RESOLUTIONS
from relbranch.manifest.consumers import Consumer
from relbranch.manifest.gate_model import Gate
from relbranch.names import PullRef, RepoName
from relbranch.pick.messages import MessageStyle
from relbranch.pick.series import Entry

SCHEMA = 1


@dataclass(frozen=True)
class PullRequestSettings:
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
    markdown: bool = False
    """The motivation, the notes and the test plan are Markdown, and not plain text."""


@dataclass(frozen=True)
class Manifest:
    path: Path
    repo: RepoName
    upstream: RepoName
    upstream_branch: str | None
    branch: str
    base: str | None
    pull_request: PullRequestSettings
    entries: tuple[Entry, ...]
    consumers: tuple[Consumer, ...]
    gates: tuple[Gate, ...]
    ignore: tuple[str, ...]
    messages: MessageStyle
    name: str
    """The name of its lock and of its records' folder, without their suffixes."""
    places: Mapping[str, Place]
    """Where each top-level key's value stands."""
    checks_names: bool = True
    tag: str | None = None

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def work_branch(self) -> str:
        return self.pull_request.branch

    @property
    def lock_path(self) -> Path:
        return self.path.with_name(self.name + LOCK)

    @property
    def resolutions_path(self) -> Path:
        return self.path.with_name(self.name + RESOLUTIONS)

    def place_of(self, key: str) -> Place:
        return self.places.get(key) or Place(self.path)
