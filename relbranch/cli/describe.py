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
    with shared.release(manifest) as release:
        shared.show(release.describe(full=full), lambda description: sys.stdout.write(description.body))
    return 0
