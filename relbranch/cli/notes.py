import sys
from typing import Annotated

import typer

from relbranch.cli.options import Remotes, Shared


def notes(
    span: Annotated[
        str, typer.Argument(metavar="A..B", help="Two tags, branches or commits, the older first.")
    ],
    group: Annotated[
        str | None,
        typer.Option(
            "--group",
            metavar="[label|prefix|fragment]",
            help="Give headings by label, title prefix or news fragment. Alone: by fragment, else by prefix.",
        ),
    ] = None,
    paths: Annotated[
        list[str] | None,
        typer.Option("--path", metavar="GLOB", help="Only changes to these files or folders. Repeatable."),
    ] = None,
    exclude_authors: Annotated[
        list[str] | None,
        typer.Option("--exclude-author", metavar="REGEX", help="Not by these authors alone. Repeatable."),
    ] = None,
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """Print release notes in Markdown, with a line for each PR. Needs no manifest."""
    with shared.repository(remotes) as repository:
        found = repository.notes(span, group=group, paths=paths or (), exclude_authors=exclude_authors or ())
    shared.show(found, lambda found: sys.stdout.write(found.markdown))
    return 0
