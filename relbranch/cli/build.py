from pathlib import Path
from typing import Annotated, Any

import typer

from relbranch.cli.manifests import ManifestPaths, for_each_manifest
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
    from relbranch.render.assembly import print_assembly, print_build

    def build_one(manifest: Path) -> tuple[dict[str, Any], int]:
        with shared.release(manifest) as release:
            result = release.build(update=update, locked=locked)
            if not shared.as_json:
                print_assembly(result.assembly, release.workspace.repository, verbose=verbose)
                print_build(result)
        return result.to_json(), 0 if result.ok else EXIT_FINDING

    return for_each_manifest(paths, build_one, as_json=shared.as_json)
