from pathlib import Path
from typing import Annotated

import typer

from relbranch.cli.options import Dependency, PinFile, Remotes, Shared
from relbranch.errors import EXIT_FINDING


def carry(
    manifest: Annotated[Path, typer.Argument(metavar="NEW", help="The manifest to write.")],
    source: Annotated[
        str,
        typer.Option(
            "--from", metavar="OLD|BASE..TIP", help="The old manifest, or a range of hand-made commits."
        ),
    ],
    onto: Annotated[str, typer.Option("--onto", metavar="REV", help="The new base.")],
    branch: Annotated[
        str | None,
        typer.Option(
            "--branch",
            metavar="NAME",
            help="The new release branch. Default: REV if it is one, else the manifest's name.",
        ),
    ] = None,
    tag: Annotated[str | None, typer.Option(metavar="NAME", help="The tag that the release gets.")] = None,
    consumer: Annotated[
        str | None, typer.Option(metavar="REPO", help="A repository whose pin must follow the release.")
    ] = None,
    consumer_branch: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The branch to pin on, also for the old manifest's consumers."),
    ] = None,
    dependency: Dependency = None,
    file: PinFile = None,
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """Write the next release's manifest, without what its base has. Each change gets a fate."""
    from relbranch.render.carry import print_carry

    with shared.repository(remotes) as repository:
        result = repository.carry(
            manifest,
            source=source,
            onto=onto,
            branch=branch,
            tag=tag,
            consumer=consumer,
            consumer_branch=consumer_branch,
            dependency=dependency,
            file=file,
        )
    shared.show(result, print_carry)
    return 0 if result.ok else EXIT_FINDING
