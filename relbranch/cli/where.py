import glob
import sys
from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Refs, Shared, changes_from


def where(
    manifest: ManifestPath,
    refs: Refs,
    branches: Annotated[
        list[str] | None,
        typer.Option(
            "--branches", metavar="GLOB", help="Branches to search. Repeatable. Default: the release branch."
        ),
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a Markdown table.")] = False,
    *,
    shared: Shared,
) -> int:
    """Tell which release branches have these changes, with the evidence."""
    from relbranch.manifest.reading import read_manifest
    from relbranch.release.where import where_for_release
    from relbranch.render.terminal import print_json
    from relbranch.render.where import print_where, where_json, where_markdown
    from relbranch.workspace import open_workspace

    release = read_manifest(manifest)
    changes = changes_from(refs, release)
    with open_workspace(release.with_also(changes), shared.access, shared.repo) as workspace:
        found = where_for_release(workspace, release, changes, branches or [glob.escape(release.branch)])
    if shared.as_json:
        print_json(where_json(found))
    elif markdown:
        sys.stdout.write(where_markdown(found))
    else:
        print_where(found)
    return 0
