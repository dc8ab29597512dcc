from typing import Annotated

import typer

from relbranch.cli.options import Refs, Remotes, Shared


def backport(
    refs: Refs,
    to: Annotated[
        list[str] | None,
        typer.Option(
            "--to", metavar="GLOB...", help="The release branches. Default: `branches` in .relbranch.yaml."
        ),
    ] = None,
    message: Annotated[
        str | None,
        typer.Option(
            "--message", metavar="TEMPLATE", help="The picks' subject, such as '[{branch}] {subject}'."
        ),
    ] = None,
    force: Annotated[
        str | None,
        typer.Option(
            "--force-pick",
            metavar="REASON",
            help="Pick it although it looks present, or upstream reverted it.",
        ),
    ] = None,
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """Put PRs or commits on several release branches, with a work branch for each. Needs no manifest."""
    from relbranch.render.backport import print_backport

    with shared.repository(remotes) as repository:
        result = repository.backport(refs, to=to or (), message=message, force=force)
        shared.show(result, print_backport)
    return result.exit_code
