"""Runs a command on each manifest that a command line names, by file or by folder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from relbranch.cli.options import Result, Shared
from relbranch.errors import RelbranchError

if TYPE_CHECKING:
    from relbranch.api import Release

ManifestPaths = Annotated[
    list[Path], typer.Argument(metavar="MANIFEST...", help="Manifests, or folders of them.")
]


def for_each_release(
    paths: list[Path],
    shared: Shared,
    command: Callable[[Release], Result],
    print_result: Callable[[Result], object],
    *,
    exit_code: Callable[[Result], int] = lambda result: 0,
    on_error: Callable[[Path, RelbranchError], object] = lambda manifest, error: None,
) -> int:
    """Gives the highest exit code. One manifest's error does not stop the others."""
    from relbranch.commands.several import is_one_file, run_on_each
    from relbranch.render.terminal import print_error, print_json, remark

    begun: list[Path] = []

    def run(manifest: Path) -> Result:
        if not (shared.as_json or is_one_file(paths)):
            remark("\nmanifest" if begun else "manifest", manifest)
        begun.append(manifest)
        with shared.release(manifest) as release:
            result = command(release)
            if not shared.as_json:
                print_result(result)
        return result

    def report(manifest: Path, error: RelbranchError) -> None:
        on_error(manifest, error)
        if not shared.as_json:
            print_error(error)

    runs = run_on_each(paths, run, exit_code=exit_code, on_error=report)
    if shared.as_json:
        print_json(runs.to_json())
    return runs.exit_code
