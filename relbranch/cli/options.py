"""The options that commands share.

Command modules import the library inside their functions, so that `--help` and completion start quickly.
"""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from relbranch.git.project import Access
    from relbranch.manifest.model import Manifest
    from relbranch.names import CommitRef, PullRef
    from relbranch.workspace import Workspace

ManifestPath = Annotated[Path, typer.Argument(metavar="MANIFEST", help="The release's YAML manifest.")]
Refs = Annotated[
    list[str], typer.Argument(metavar="REF...", help="PR numbers or URLs, commit ids, or ranges A..B.")
]
Locked = Annotated[bool, typer.Option("--locked", help="Fail if the lock is missing or stale.")]
Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose", "-v", help="Show what lies behind the advice, and how picks differ from their sources."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, on failure too.")]


@dataclass(frozen=True, kw_only=True)
class Shared:
    """The options of every command that reads repositories."""

    repo: Annotated[
        Path | None,
        typer.Option(
            "--repo",
            metavar="DIR",
            help="The clone to work in. Default: the current one if it is a clone of the manifest's repo, "
            "else one in the cache.",
        ),
    ] = None
    mirror: Annotated[
        list[str] | None,
        typer.Option(
            "--mirror",
            metavar="OWNER/NAME=PATH_OR_URL",
            help="Read that repository from there. Repeatable; also RELBRANCH_MIRRORS.",
        ),
    ] = None
    offline: Annotated[
        bool, typer.Option("--offline", help="Make no API call, download or network fetch.")
    ] = False
    as_json: Json = False

    @property
    def mirrors(self) -> dict[str, str]:
        # Split only where another OWNER/NAME= starts, so that a path may hold any of the separators.
        inherited = re.split(r"[\s,;:]+(?=[\w-]+/[\w.-]+=)", os.environ.get("RELBRANCH_MIRRORS", "").strip())
        pairs = (each.partition("=") for each in filter(None, [*inherited, *(self.mirror or [])]))
        return {name: location for name, _, location in pairs}

    @property
    def access(self) -> Access:
        from relbranch.git.project import Access
        from relbranch.render.terminal import TerminalProgress

        return Access.of(self.mirrors, self.offline, TerminalProgress())

    def workspace(self, manifest: Path) -> AbstractContextManager[Workspace]:
        from relbranch.manifest.reading import read_manifest
        from relbranch.workspace import open_workspace

        return open_workspace(read_manifest(manifest), self.access, self.repo)


def with_option_groups(command: Callable[..., int]) -> Callable[..., int]:
    """Shows typer the fields of each dataclass that a command takes, so that a shared option is declared once."""
    parameters = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }
    members = {name: inspect.signature(group, eval_str=True).parameters for name, group in groups.items()}

    def call(**values: object) -> int:
        for name, group in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members[name]})
        return command(**values)

    flat = [each for name, own in parameters.items() for each in members.get(name, {name: own}).values()]
    vars(call)["__signature__"] = inspect.Signature(flat)
    call.__doc__, call.__annotations__ = command.__doc__, {each.name: each.annotation for each in flat}
    return call


def changes_from(refs: list[str], manifest: Manifest) -> list[PullRef | CommitRef]:
    from relbranch.errors import UsageError
    from relbranch.names import BadName, parse_change

    try:
        return [parse_change(ref.strip(), manifest.upstream, manifest.repo) for ref in refs]
    except BadName as error:
        raise UsageError(error.message, error.hint) from None
