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
    from relbranch.gates.session import stored_gates
    from relbranch.gates.summary import test_plan
    from relbranch.release import description
    from relbranch.release.build import completed
    from relbranch.render.terminal import print_json

    with shared.workspace(manifest) as workspace:
        assembly = completed(workspace)
        if assembly.lock_differences:
            workspace.progress.note("the lock is missing or stale, so this describes what `build` would make")
        gates = test_plan(stored_gates(workspace, assembly))
        limit = sys.maxsize if full else description.GITHUB_BODY_LIMIT
        body = description.describe(workspace, assembly, gates=gates, limit=limit)
    if shared.as_json:
        print_json({"ok": True, "title": workspace.manifest.pull_request.title, "body": body})
    else:
        sys.stdout.write(body)
    return 0
