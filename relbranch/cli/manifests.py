"""Runs a command on each manifest that a command line names, by file or by folder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from relbranch.cli.options import Result, Shared
from relbranch.errors import RelbranchError, error_json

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
    from relbranch.manifest.folders import find_manifests
    from relbranch.render.terminal import print_error, print_json, remark

    as_json = shared.as_json
    several = len(paths) > 1 or paths[0].is_dir()
    documents: list[dict[str, Any]] = []
    codes = []
    for manifest in find_manifests(paths):
        if several and not as_json:
            remark("\nmanifest" if documents else "manifest", manifest)
        try:
            with shared.release(manifest) as release:
                result = command(release)
                if not as_json:
                    print_result(result)
            document, code = result.to_json(), exit_code(result)
        except RelbranchError as error:
            on_error(manifest, error)
            document, code = (
                {"ok": False, "manifest": str(manifest), "error": error_json(error)},
                error.exit_code,
            )
            if not as_json:
                print_error(error)
        documents.append(document | {"manifest": str(manifest)} if several else document)
        codes.append(code)
    if as_json:
        print_json({"ok": not any(codes), "manifests": documents} if several else documents[0])
    return max(codes)
