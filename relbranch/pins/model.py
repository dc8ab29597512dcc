"""These types are shared by every form of pin."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal, NamedTuple

from relbranch.errors import Finding, Place
from relbranch.names import RepoName
from relbranch.pins.archives.urls import Archive
from relbranch.pins.files import Edits, Gitlink, Span

DigestSource = Literal["download", "local", "given"]


@dataclass(frozen=True)
class PinOptions:
    """The options of `relbranch pin`, under their own names."""

    commit: Sequence[str] = ()
    """Has one for each manifest, or none."""
    sha256: Sequence[str] = ()
    in_place: Path | None = None
    check: bool = False
    as_patches: bool = False
    drop_applied: bool = False
    refresh_patches: bool = False
    trust_patches: bool = False
    allow_lost: bool = False
    consumers: Sequence[str] = ()
    consumer_repo: Path | None = None

    @property
    def arguments(self) -> list[str]:
        """Gives the options as they are typed."""
        typed = []
        for each in fields(self):
            option = "--consumer" if each.name == "consumers" else f"--{each.name.replace('_', '-')}"
            value = getattr(self, each.name)
            if value is True:
                typed.append(option)
            elif value:
                values = [value] if isinstance(value, Path) else value
                typed += [word for one in values for word in (option, str(one))]
        return typed


NO_OPTIONS = PinOptions()


@dataclass(frozen=True)
class Patcher:
    program: Literal["bazel", "gnu-patch", "git-am"]
    strip: int = 1
    arguments: tuple[str, ...] = ()
    fuzz: int = 0
    """How many lines at each end of a hunk Bazel may pass over."""
    reads_markers: bool = False
    """Bazel takes `\\ No newline at end of file` inside a hunk."""
    directory: str = ""
    """Where Bazel applies the patch, below the top of what it fetched."""

    @staticmethod
    def gnu(*arguments: str) -> Patcher:
        levels = re.findall(r"(?:-[A-Za-z]*p ?|--strip=)([0-9]{1,4})", " ".join(arguments))
        return Patcher("gnu-patch", int(levels[-1]) if levels else 0, arguments)

    def __str__(self) -> str:
        return {"bazel": "Bazel's patcher", "gnu-patch": "GNU patch", "git-am": "git am"}[self.program]


@dataclass(unsafe_hash=True)
class Rejected(Exception):
    """A patch cannot be applied, or cannot be rebased."""

    reason: str
    file: str | None = None
    hunk: str | None = None

    def __str__(self) -> str:
        where = ", ".join(filter(None, [self.file, self.hunk and f"hunk {self.hunk}"]))
        return ": ".join(filter(None, [where, self.reason]))


@dataclass(frozen=True)
class PatchFile:
    path: str
    """The path in the consumer; or the label, of a patch that another repository holds."""
    listed_at: Place = field(compare=False)
    is_in_consumer: bool = True
    shared_with: str | None = None
    """Names another dependency that lists the same file."""
    comment: str = field(default="", compare=False)
    """What stands after it in its list."""


@dataclass(frozen=True)
class PatchList:
    """Patches in their order, and how they are applied."""

    patches: tuple[PatchFile, ...] = ()
    patcher: Patcher | None = None
    why_no_patcher: str | None = None
    folder: str = ""
    """The folder of the dependency that they apply in."""
    from_archive: bool = False
    is_folder: bool = False
    """Every file of a folder is applied, so a patch leaves the list by being deleted."""
    new_patches_in: str | None = field(default=None, compare=False)
    """The consumer's folder for patches that are added. None if the copy has no list to add to."""
    workspace: str = field(default="", compare=False)
    """The consumer's folder below which the list can name files."""


class Recipe(NamedTuple):
    """How a checksum is made from a commit."""

    of: Literal["archive", "unpacked-archive", "checkout"]
    """The bytes of its archive; or its files as Nix hashes them, from that archive or from a clone."""
    algorithm: str
    """A name in hashlib, or `size`."""


ARCHIVE_SHA256 = Recipe("archive", "sha256")


@dataclass(frozen=True)
class Checksum:
    """A digest in a text file, or one in a Bazel rule that is not a SHA-256."""

    place: Place
    value: str
    """Hexadecimal, or decimal for a size."""
    recipes: tuple[Recipe, ...]
    """All that its spelling allows."""
    stated: Recipe | None
    """The one that the file names. With none, the old value must show which it is."""
    doubt: Finding | None = field(default=None, compare=False)
    """Set if it may be another download's. It is the pin's only if the old commit gives its value."""


def is_placeholder(digest: str) -> bool:
    """Tells a hexadecimal digest that someone filled in, such as zeros."""
    return digest == digest[:2] * (len(digest) // 2)


@dataclass(frozen=True)
class Copy:
    """One place where the consumer states the pin."""

    place: Place
    revision: str
    repository: str | None
    """Has no scheme and no capitals, so that two spellings compare equal. None if the copy names none."""
    patch_list: PatchList = PatchList()
    archive: Archive | None = None
    sha256: str | None = None
    contradictions: tuple[str, ...] = ()
    """Says how the copy disagrees with itself."""
    remarks: tuple[str, ...] = ()
    names_branch: bool = False
    """The revision is a branch by design, and stays one."""
    tracked_branch: str | None = None
    """A branch that the copy names beside its commit, as a submodule does."""
    is_secondary: bool = False
    """It is a mention in a text file or another dependency's rule, so its patches need not be the same."""
    checksums: tuple[Checksum, ...] = ()


@dataclass(frozen=True)
class Digest:
    archive: Archive
    sha256: str
    source: DigestSource
    others: Mapping[str, str] = field(default_factory=dict, compare=False)
    """By algorithm."""


@dataclass(frozen=True)
class Move:
    """What the pin is to say."""

    repo: RepoName
    commit: str
    branch: str
    digests: Mapping[Archive, Digest] = field(default_factory=dict)
    """Has an entry for the moved archive of each copy that holds a digest."""
    dropped: Collection[str] = ()
    """The patches to take off their lists."""
    moves_tracked_branch: bool = False
    date: str | None = None
    """The commit's, in git's raw form, if the commit is available."""
    checksums: Mapping[Checksum, str] = field(default_factory=dict)
    """Their new values. One that is not here stays."""


@dataclass(frozen=True)
class Rewrite:
    spans: Mapping[Span, bytes]
    gitlinks: Mapping[str, Gitlink] = field(default_factory=dict)


class PinFormat(ABC):
    """One form of pin, as it was found in a consumer's files. It writes nothing itself."""

    copies: Sequence[Copy]

    @abstractmethod
    def rewrite(self, move: Move) -> Rewrite:
        """Gives what must change, and nothing else. Raises a Finding if that cannot be done exactly."""

    def require_movable(self, commit: str) -> None:
        """Raises a Finding if the pin holds a value that only the consumer's own tool can renew."""
        return

    def without_patches(self, paths: Collection[str]) -> Edits:
        """Gives the files with those patches off their lists."""
        return {}

    def with_patches(self, added: Callable[[PatchList], Sequence[str]]) -> Edits:
        """Gives the files with more patches at the end of each list."""
        return {}
