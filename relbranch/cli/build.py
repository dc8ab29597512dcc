from typing import Annotated

import typer

from relbranch.cli.options import Locked, ManifestPath, Shared, Verbose
from relbranch.errors import EXIT_FINDING


def build(
    manifest: ManifestPath,
    update: Annotated[
        bool, typer.Option("--update", help="Resolve PRs and the default base afresh.")
    ] = False,
    locked: Locked = False,
    verbose: Verbose = False,
    *,
    shared: Shared,
) -> int:
    """Assemble the work branch, and write the lock."""
    from relbranch.release import build as building
    from relbranch.render.assembly import assembly_json, print_assembly, print_build
    from relbranch.render.terminal import print_json

    with shared.workspace(manifest) as workspace:
        result = building.build(workspace, update=update, locked=locked)
        if shared.as_json:
            written = {
                "clone": result.clone and str(result.clone),
                "changed": result.moved_branch or result.wrote_lock,
            }
            print_json(assembly_json(result.assembly) | written)
        else:
            print_assembly(result.assembly, workspace.repository, verbose=verbose)
            print_build(result)
    return 0 if result.assembly.ok else EXIT_FINDING
