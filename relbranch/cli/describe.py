import sys
from typing import Annotated

import typer

from relbranch.cli.options import Json, ManifestPath, Mirrors, Offline, Repo, workspace_from


def describe(
    manifest: ManifestPath,
    full: Annotated[bool, typer.Option("--full", help="Do not cut the text to GitHub's limit.")] = False,
    repo: Repo = None,
    mirror: Mirrors = None,
    offline: Offline = False,
    as_json: Json = False,
) -> int:
    """Print the combined pull request's text, as Markdown."""
    from relbranch.assemble.building import completed
    from relbranch.gates.session import stored_gates
    from relbranch.report import description
    from relbranch.report.gates import test_plan
    from relbranch.report.terminal import print_json

    with workspace_from(manifest, repo, mirror, offline) as workspace:
        assembly = completed(workspace)
        if assembly.lock_differences:
            workspace.progress.note("the lock is missing or stale, so this describes what `build` would make")
        gates = test_plan(stored_gates(workspace, assembly))
        limit = sys.maxsize if full else description.GITHUB_BODY_LIMIT
        body = description.describe(workspace, assembly, gates=gates, limit=limit)
    if as_json:
        print_json({"ok": True, "title": workspace.manifest.pull_request.title, "body": body})
    else:
        sys.stdout.write(body)
    return 0
