import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from relbranch.cli.options import Dependency, PinFile, Remotes, Shared
from relbranch.errors import UsageError


def where(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="[MANIFEST] REF...",
            help="PR numbers or URLs, commits, or ranges A..B. A manifest may come first.",
        ),
    ],
    branches: Annotated[
        list[str] | None,
        typer.Option(
            "--branches",
            metavar="GLOB",
            help="Branches to search. Repeatable. Default: the manifest's, or `branches` in .relbranch.yaml.",
        ),
    ] = None,
    tags: Annotated[
        list[str] | None,
        typer.Option(
            "--tags", metavar="GLOB", help="Name the first of these tags that shipped it. Repeatable."
        ),
    ] = None,
    consumer: Annotated[
        str | None,
        typer.Option(metavar="REPO", help="Search this consumer's branches and tags, each by what it pins."),
    ] = None,
    dependency: Dependency = None,
    file: PinFile = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a Markdown table.")] = False,
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """Tell which release branches have these changes, with the evidence."""
    from relbranch.render.where import print_where, where_markdown

    first, *refs = arguments
    pin = {"consumer": consumer, "dependency": dependency, "file": file}
    if _is_manifest(first):
        if not refs:
            raise UsageError(
                f"no change follows the manifest {first}", "give a PR's number, a commit or A..B"
            )
        remotes.refuse_beside_a_manifest()
        with shared.release(Path(first)) as release:
            found = release.where(refs, branches=branches or (), tags=tags or (), **pin)
    else:
        with shared.repository(remotes) as repository:
            found = repository.where(arguments, branches=branches or (), tags=tags or (), **pin)
    shared.show(found, (lambda found: sys.stdout.write(where_markdown(found))) if markdown else print_where)
    return 0


def _is_manifest(argument: str) -> bool:
    return argument.endswith((".yaml", ".yml")) or (os.path.exists(argument) and not os.path.isdir(argument))
