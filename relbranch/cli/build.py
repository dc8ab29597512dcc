from typing import Annotated

import typer

from relbranch.cli.manifests import ManifestPaths, for_each_release
from relbranch.cli.options import Locked, Shared, Verbose
from relbranch.errors import EXIT_FINDING


def build(
    paths: ManifestPaths,
    update: Annotated[
        bool, typer.Option("--update", help="Resolve PRs and the default base afresh.")
    ] = False,
    locked: Locked = False,
    verbose: Verbose = False,
    *,
    shared: Shared,
) -> int:
    """Assemble the work branch, and write the lock."""
    from relbranch.render.assembly import print_build

    return for_each_release(
        paths,
        shared,
        lambda release: release.build(update=update, locked=locked),
        lambda result: print_build(result, verbose=verbose),
        exit_code=lambda result: 0 if result.ok else EXIT_FINDING,
    )
