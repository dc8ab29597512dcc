from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Shared

Fork = Annotated[
    str | None,
    typer.Option(
        "--fork",
        metavar="OWNER[/NAME]",
        envvar="RELBRANCH_FORK",
        help="Keep the work branches in that owner's forks. Also RELBRANCH_FORK.",
    ),
]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Allow a work branch to be rewritten. Other people's commits still stop it."
    ),
]
CloseSuperseded = Annotated[
    bool, typer.Option("--close-superseded", help="Close the PRs under `supersedes`, with a link.")
]


def publish(
    manifest: ManifestPath,
    direct: Annotated[
        bool, typer.Option("--direct", help="Fast-forward the release branch itself, with no PR.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the steps, and do none.")] = False,
    consumer: Annotated[
        list[str] | None,
        typer.Option("--consumer", metavar="NAME", help="Publish only that consumer's pin. Repeatable."),
    ] = None,
    fork: Fork = None,
    force: Force = False,
    close_superseded: CloseSuperseded = False,
    *,
    shared: Shared,
) -> int:
    """Push the build, and open or update its PR. After the merge, do the same for the consumers' pins."""
    from relbranch.release.publish import publishing
    from relbranch.release.publish.model import PublishOptions
    from relbranch.render.publishing import print_publish
    from relbranch.render.terminal import print_json

    options = PublishOptions(fork=fork, force=force, close_superseded=close_superseded, dry_run=dry_run)
    with shared.workspace(manifest) as workspace:
        result = publishing.publish(workspace, options, consumers=consumer or (), direct=direct)
    print_json(result.to_json()) if shared.as_json else print_publish(result)
    return 0
