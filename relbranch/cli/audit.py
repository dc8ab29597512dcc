import sys
from pathlib import Path
from typing import Annotated

import typer

from relbranch.cli.options import Dependency, PinFile, Remotes, Shared
from relbranch.errors import EXIT_FINDING


def audit(
    branches: Annotated[
        list[str] | None,
        typer.Option(
            "--branches",
            metavar="GLOB",
            help="The release branches. Repeatable. Default: `branches` in .relbranch.yaml.",
        ),
    ] = None,
    consumer: Annotated[
        str | None, typer.Option(metavar="REPO", help="Also find this consumer's pins that are behind.")
    ] = None,
    dependency: Dependency = None,
    file: PinFile = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the text of a tracking issue.")] = False,
    html: Annotated[
        Path | None, typer.Option("--html", metavar="FILE", help="Also write a page of changes by branches.")
    ] = None,
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """List what needs attention on each release branch. Needs no manifest."""
    from relbranch.render.audit import audit_markdown, print_audit

    with shared.repository(remotes) as repository:
        found = repository.audit(
            branches or (), consumer=consumer, dependency=dependency, file=file, html=html
        )
    shared.show(found, (lambda found: sys.stdout.write(audit_markdown(found))) if markdown else print_audit)
    return 0 if found.ok else EXIT_FINDING
