"""The options that commands share.

Command modules import the library inside their functions, so that `--help` and completion start quickly.
"""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from relbranch.errors import UsageError
from relbranch.hints import keeping_options

if TYPE_CHECKING:
    from relbranch.api import Release, Repository
    from relbranch.commands.several import HasJson

Result = TypeVar("Result", bound="HasJson")

Dependency = Annotated[
    str | None,
    typer.Option("--dependency", metavar="NAME", help="The consumer's Bazel repository or submodule."),
]
PinFile = Annotated[
    str | None, typer.Option("--file", metavar="PATH", help="The consumer's text file that holds the pin.")
]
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

    def as_typed(self) -> list[str]:
        mirrors = [word for each in self.mirror or [] for word in ("--mirror", each)]
        return [*(["--repo", str(self.repo)] if self.repo else []), *mirrors, *["--offline"] * self.offline]

    def release(self, manifest: Path) -> AbstractContextManager[Release]:
        from relbranch.api import open_release
        from relbranch.render.terminal import TerminalProgress

        return open_release(
            manifest, clone=self.repo, mirrors=self.mirrors, offline=self.offline, progress=TerminalProgress()
        )

    def repository(self, remotes: Remotes) -> AbstractContextManager[Repository]:
        from relbranch.api import open_repository
        from relbranch.render.terminal import TerminalProgress

        return open_repository(
            self.repo,
            repository=remotes.repository,
            upstream=remotes.upstream,
            upstream_branch=remotes.upstream_branch,
            mirrors=self.mirrors,
            offline=self.offline,
            progress=TerminalProgress(),
        )

    def show(self, result: Result, print_result: Callable[[Result], object]) -> None:
        from relbranch.render.terminal import print_json

        if self.as_json:
            print_json(result.to_json())
        else:
            print_result(result)


@dataclass(frozen=True, kw_only=True)
class Remotes:
    """The options that say, where no manifest does, which repositories are meant."""

    repository: Annotated[
        str | None, typer.Option("--repository", metavar="OWNER/NAME", help="Default: the clone's origin.")
    ] = None
    upstream: Annotated[
        str | None,
        typer.Option("--upstream", metavar="OWNER/NAME", help="Default: the clone's remote `upstream`."),
    ] = None
    upstream_branch: Annotated[
        str | None, typer.Option("--upstream-branch", metavar="NAME", help="Where upstream's PRs land.")
    ] = None

    def as_typed(self) -> list[str]:
        given = {
            "--repository": self.repository,
            "--upstream": self.upstream,
            "--upstream-branch": self.upstream_branch,
        }
        return [word for name, value in given.items() if value for word in (name, value)]

    def refuse_beside_a_manifest(self) -> None:
        if self != Remotes():
            raise UsageError(
                "the manifest names the repositories", "drop --repository, --upstream and --upstream-branch"
            )


def with_repeated_to(arguments: Sequence[str]) -> list[str]:
    """Reads `backport REF --to A B` as `--to A --to B`. With the REFs last, each `--to` takes one value."""
    if len(arguments) < 2 or arguments[0] != "backport" or arguments[1].startswith("-"):
        return list(arguments)
    spread: list[str] = []
    for argument in arguments:
        is_another = spread[-2:-1] == ["--to"] and not argument.startswith("-")
        spread += ["--to", argument] if is_another else [argument]
    return spread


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
        typed = {
            type(each): each.as_typed() for each in values.values() if isinstance(each, Shared | Remotes)
        }
        with keeping_options(typed.get(Shared, ()), typed.get(Remotes, ())):
            return command(**values)

    flat = [each for name, own in parameters.items() for each in members.get(name, {name: own}).values()]
    vars(call)["__signature__"] = inspect.Signature(flat)
    call.__doc__, call.__annotations__ = command.__doc__, {each.name: each.annotation for each in flat}
    return call
