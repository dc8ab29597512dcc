import sys
from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Shared


def describe(
    manifest: ManifestPath,
    full: Annotated[bool, typer.Option("--full", help="Do not cut the text to GitHub's limit.")] = False,
    *,
    shared: Shared,
) -> int:
    """Print the combined pull request's text, as Markdown."""
    from relbranch.release import description
    from relbranch.render.terminal import print_json

    with shared.workspace(manifest) as workspace:
        result = description.describe(workspace, full=full)
    print_json(result.to_json()) if shared.as_json else sys.stdout.write(result.body)
    return 0
