from typing import Annotated

import typer

from relbranch.cli.options import Json, ManifestPath, Mirrors, Offline, Refs, Repo, access_from, changes_from


def add(
    manifest: ManifestPath,
    refs: Refs,
    group: Annotated[
        str | None,
        typer.Option("--group", metavar="TITLE", help="Append to this group, which is made if need be."),
    ] = None,
    repo: Repo = None,
    mirror: Mirrors = None,
    offline: Offline = False,
    as_json: Json = False,
) -> int:
    """Append PRs or commits to a manifest, keeping its comments and layout."""
    from relbranch.assemble import adding
    from relbranch.manifest.reading import read_manifest
    from relbranch.report.terminal import print_json, say

    release = read_manifest(manifest)
    added = adding.add(release, changes_from(refs, release), group, access_from(mirror, offline), repo)
    if as_json:
        print_json({"ok": True, "manifest": str(manifest), "added": [str(entry.change) for entry in added]})
    else:
        for entry in added:
            say("", "", f"Added {entry.change}  {entry.comment}".rstrip())
    return 0
