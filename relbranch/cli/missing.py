from pathlib import Path
from typing import Annotated

import typer

from relbranch.cli.options import Remotes, Shared


def missing(
    to: Annotated[str, typer.Option("--to", metavar="BRANCH", help="The branch that may lack something.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="BRANCH|RANGE", help="Where the changes are. Default: upstream's branch."
        ),
    ] = None,
    paths: Annotated[
        list[str] | None,
        typer.Option("--path", metavar="GLOB", help="Only changes to these files or folders. Repeatable."),
    ] = None,
    authors: Annotated[
        list[str] | None,
        typer.Option("--author", metavar="REGEX", help="Only by this name or address. Repeatable."),
    ] = None,
    patterns: Annotated[
        list[str] | None,
        typer.Option("--grep", metavar="REGEX", help="Only with this in a message. Repeatable."),
    ] = None,
    exclude_paths: Annotated[
        list[str] | None,
        typer.Option("--exclude-path", metavar="GLOB", help="Not changes to these alone. Repeatable."),
    ] = None,
    exclude_authors: Annotated[
        list[str] | None,
        typer.Option("--exclude-author", metavar="REGEX", help="Not by these authors alone. Repeatable."),
    ] = None,
    exclude_patterns: Annotated[
        list[str] | None,
        typer.Option("--exclude-grep", metavar="REGEX", help="Not with this in the message. Repeatable."),
    ] = None,
    since: Annotated[
        str | None, typer.Option("--since", metavar="DATE", help="Only what landed since then.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="NAME", help="Only PRs with this label. Repeatable: with all."),
    ] = None,
    milestone: Annotated[
        str | None, typer.Option("--milestone", metavar="TITLE", help="Only PRs of this milestone.")
    ] = None,
    limit: Annotated[int | None, typer.Option("--limit", metavar="N", help="Stop after N rows.")] = None,
    trying: Annotated[
        bool, typer.Option("--try", help="Say which would apply cleanly, each on its own.")
    ] = False,
    add_to: Annotated[
        Path | None,
        typer.Option("--add", metavar="MANIFEST", help="Append them, except those that were reverted."),
    ] = None,
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """List what upstream, or an earlier release, has that a branch lacks. Needs no manifest."""
    from relbranch.render.missing import print_missing

    with shared.repository(remotes) as repository:
        found = repository.missing(
            to,
            source=source,
            paths=paths or (),
            authors=authors or (),
            grep=patterns or (),
            exclude_paths=exclude_paths or (),
            exclude_authors=exclude_authors or (),
            exclude_grep=exclude_patterns or (),
            limit=limit,
            since=since,
            labels=labels or (),
            milestone=milestone,
            trying=trying,
            add_to=add_to,
        )
    shared.show(found, print_missing)
    return 0
