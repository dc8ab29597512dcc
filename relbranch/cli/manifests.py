"""Runs a command on each manifest that a command line names, by file or by folder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from relbranch.errors import RelbranchError, error_json

ManifestPaths = Annotated[
    list[Path], typer.Argument(metavar="MANIFEST...", help="Manifests, or folders of them.")
]


def for_each_manifest(
    paths: list[Path], command: Callable[[Path], tuple[dict[str, Any], int]], *, as_json: bool
) -> int:
    """`command` gives a document and an exit code. One manifest's error does not stop the others."""
    from relbranch.manifest.folders import find_manifests
    from relbranch.render.terminal import print_error, print_json, remark

    several = len(paths) > 1 or paths[0].is_dir()
    documents: list[dict[str, Any]] = []
    codes = []
    for manifest in find_manifests(paths):
        if several and not as_json:
            remark("\nmanifest" if documents else "manifest", manifest)
        try:
            document, code = command(manifest)
        except RelbranchError as error:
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
