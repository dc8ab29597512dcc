from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Remotes, Shared


def init(
    manifest: ManifestPath,
    picks: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="RANGE|PR", help="Read hand-made picks back: BASE..TIP, or a PR of the repo."
        ),
    ] = None,
    branch: Annotated[
        str | None,
        typer.Option("--branch", metavar="NAME", help="The release branch. Default: the manifest's name."),
    ] = None,
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """Write a new manifest: a commented starter, or one that rebuilds hand-made picks."""
    from relbranch.render.manifests import print_started

    with shared.repository(remotes) as repository:
        shared.show(repository.init(manifest, source=picks, branch=branch), print_started)
    return 0
