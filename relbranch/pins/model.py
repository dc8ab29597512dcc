"""A pin, whatever form it is written in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from relbranch.errors import Place
from relbranch.names import RepoName
from relbranch.pins.files import Edits
from relbranch.pins.urls import Archive


@dataclass(frozen=True)
class Patcher:
    program: Literal["bazel", "gnu-patch", "git-am"]
    strip: int = 1
    arguments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return {"bazel": "Bazel's patcher", "gnu-patch": "GNU patch", "git-am": "git am"}[self.program]


@dataclass(frozen=True)
class PatchFile:
    path: str
    """In the consumer; or the label, of a patch that another repository holds."""
    listed_at: Place = field(compare=False)
    is_at_hand: bool = True


@dataclass(frozen=True)
class Series:
    """Patches in their order, and how they are applied."""

    patches: tuple[PatchFile, ...] = ()
    patcher: Patcher | None = None
    obstacle: str | None = None
    """Why the patcher is not known."""
    folder: str = ""
    """The folder of the dependency that they apply in."""
    from_archive: bool = False


@dataclass(frozen=True)
class Copy:
    """One statement of the pin."""

    place: Place
    revision: str
    repository: str
    """Without scheme or case, so that two spellings compare equal."""
    series: Series
    archive: Archive | None = None
    sha256: str | None = None
    contradictions: tuple[str, ...] = ()
    """How it disagrees with itself."""
    remarks: tuple[str, ...] = ()


class Pin(ABC):
    copies: Sequence[Copy]

    @abstractmethod
    def moved(
        self, repo: RepoName, commit: str, digests: Mapping[Archive, str], dropped: Collection[str] = ()
    ) -> Edits:
        """The files that change when every copy names that commit, and no longer lists those patches."""

    def archives_at(self, repo: RepoName, commit: str) -> list[Archive]:
        """The archives whose digests a move needs."""
        hashed = (copy.archive for copy in self.copies if copy.archive and copy.sha256 is not None)
        return list(dict.fromkeys(archive.moved(repo, commit) for archive in hashed))

    def leftovers(self, edits: Edits, commit: str) -> list[Place]:
        """Where the old commit would still be named after the edits."""
        return []
