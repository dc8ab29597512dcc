from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from relbranch.cli.options import Json


def triage(
    logs: Annotated[
        list[Path],
        typer.Argument(metavar="LOG...", help="Test logs or JUnit reports. Several are repeats of one run."),
    ],
    baseline: Annotated[
        list[Path] | None,
        typer.Option("--baseline", metavar="LOG", help="The same run on the base. Repeatable."),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option("--device", metavar="PLATFORM", help="Require evidence of rocm, cuda, gpu or tpu."),
    ] = None,
    as_json: Json = False,
) -> int:
    """Sort the tests in saved logs into new failures, old ones, flakes and the rest."""
    from relbranch.api import triage
    from relbranch.render.terminal import TerminalProgress, print_json
    from relbranch.render.triage import print_triage

    evaluation = triage(logs, baseline=baseline or (), device=device, progress=TerminalProgress())
    if as_json:
        print_json(evaluation.to_json())
    else:
        print_triage(evaluation)
    return evaluation.exit_code
