from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Refs, Shared


def add(
    manifest: ManifestPath,
    refs: Refs,
    group: Annotated[
        str | None,
        typer.Option("--group", metavar="TITLE", help="Append to this group, which is made if need be."),
    ] = None,
    before: Annotated[
        str | None, typer.Option("--before", metavar="REF", help="Put them above this entry, not at the end.")
    ] = None,
    with_prerequisites: Annotated[
        bool,
        typer.Option(
            "--with-prerequisites",
            help="List above each the commits that it needs. It may be listed already.",
        ),
    ] = False,
    *,
    shared: Shared,
) -> int:
    """Add PRs or commits to a manifest, keeping its comments and layout."""
    from relbranch.render.manifests import print_added

    with shared.release(manifest) as release:
        shared.show(
            release.add(refs, group=group, before=before, with_prerequisites=with_prerequisites), print_added
        )
    return 0
