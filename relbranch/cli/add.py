from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Refs, Shared, changes_from


def add(
    manifest: ManifestPath,
    refs: Refs,
    group: Annotated[
        str | None,
        typer.Option("--group", metavar="TITLE", help="Append to this group, which is made if need be."),
    ] = None,
    *,
    shared: Shared,
) -> int:
    """Append PRs or commits to a manifest, keeping its comments and layout."""
    from relbranch.manifest.reading import read_manifest
    from relbranch.release import add as adding
    from relbranch.render.terminal import print_json, say

    release = read_manifest(manifest)
    added = adding.add(release, changes_from(refs, release), group, shared.access, shared.repo)
    if shared.as_json:
        print_json({"ok": True, "manifest": str(manifest), "added": [str(entry.change) for entry in added]})
    else:
        for entry in added:
            say("", "", f"Added {entry.change}  {entry.comment}".rstrip())
    return 0
