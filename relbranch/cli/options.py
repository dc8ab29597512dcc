"""The options that every command with a manifest shares.

Command modules import the library inside their functions, so that `--help` and completion start quickly.
"""

from __future__ import annotations

import os
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from relbranch.manifest.model import Manifest
    from relbranch.names import CommitRef, PullRef
    from relbranch.repo.project import Access
    from relbranch.workspace import Workspace

ManifestPath = Annotated[Path, typer.Argument(metavar="MANIFEST", help="The release's YAML manifest.")]
Refs = Annotated[
    list[str], typer.Argument(metavar="REF...", help="PR numbers or URLs, commit ids, or ranges A..B.")
]
Repo = Annotated[
    Path | None,
    typer.Option(
        "--repo",
        metavar="DIR",
        help="The clone to work in. Default: the current one if it is a clone of the manifest's repo, "
        "else one in the cache.",
    ),
]
Mirrors = Annotated[
    list[str] | None,
    typer.Option(
        "--mirror",
        metavar="OWNER/NAME=PATH_OR_URL",
        help="Read that repository from there. Repeatable; also RELBRANCH_MIRRORS.",
    ),
]
Offline = Annotated[bool, typer.Option("--offline", help="Make no API call, download or network fetch.")]
Locked = Annotated[bool, typer.Option("--locked", help="Fail if the lock is missing or stale.")]
Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose", "-v", help="Show what lies behind the advice, and how picks differ from their sources."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, on failure too.")]


def access_from(mirrors: list[str] | None, offline: bool) -> Access:
    from relbranch.errors import UsageError
    from relbranch.names import BadName, parse_repo
    from relbranch.repo.project import Access
    from relbranch.report.terminal import TerminalProgress

    # Split only where another OWNER/NAME= starts, so that a path may hold any of the separators.
    inherited = re.split(r"[\s,;:]+(?=[\w-]+/[\w.-]+=)", os.environ.get("RELBRANCH_MIRRORS", "").strip())
    table = {}
    for mirror in filter(None, [*inherited, *(mirrors or [])]):
        name, _, location = mirror.partition("=")
        if not location:
            raise UsageError(f"the mirror {mirror!r} has no location", "write OWNER/NAME=PATH_OR_URL")
        try:
            is_path = ":" not in location and not location.startswith(("/", "~"))
            table[parse_repo(name, Path(os.devnull))] = parse_repo(
                f"./{location}" if is_path else location, Path()
            )
        except BadName as error:
            raise UsageError(f"the mirror of {name}: {error.message}", error.cure) from None
    return Access(table, offline, TerminalProgress())


def changes_from(refs: list[str], manifest: Manifest) -> list[PullRef | CommitRef]:
    from relbranch.errors import UsageError
    from relbranch.names import BadName, parse_change

    try:
        return [parse_change(ref.strip(), manifest.upstream, manifest.repo) for ref in refs]
    except BadName as error:
        raise UsageError(error.message, error.cure) from None


def workspace_from(
    manifest: Path, repo: Path | None, mirrors: list[str] | None, offline: bool
) -> AbstractContextManager[Workspace]:
    from relbranch.manifest.reading import read_manifest
    from relbranch.workspace import open_workspace

    return open_workspace(read_manifest(manifest), access_from(mirrors, offline), repo)
