import sys
from typing import Annotated

import typer

from relbranch.cli.options import Remotes, Shared


def notes(
    span: Annotated[
        str, typer.Argument(metavar="A..B", help="Two tags, branches or commits, the older first.")
    ],
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """Print release notes in Markdown, with a line for each PR. Needs no manifest."""
    with shared.repository(remotes) as repository:
        shared.show(repository.notes(span), lambda found: sys.stdout.write(found.markdown))
    return 0
