import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from relbranch.cli.options import Locked, Shared, Verbose
from relbranch.errors import EXIT_FINDING, RelbranchError


def check(
    paths: Annotated[
        list[Path], typer.Argument(metavar="MANIFEST...", help="The manifests to try, or folders of them.")
    ],
    locked: Locked = False,
    verbose: Verbose = False,
    *,
    shared: Shared,
) -> int:
    """The dry run: picks, conflicts, advice and the consumers' patches. Writes only its cache."""
    from relbranch.manifest.folders import find_manifests
    from relbranch.release.check import dry_run
    from relbranch.render.actions import reporting_to_actions
    from relbranch.render.check import dry_run_json, print_dry_run
    from relbranch.render.terminal import error_json, print_error, print_json, say

    several = len(paths) > 1 or paths[0].is_dir()
    documents: list[dict[str, Any]] = []
    code = 0
    with reporting_to_actions(sys.stderr if shared.as_json else sys.stdout) as actions:
        for manifest in find_manifests(paths):
            if several and not shared.as_json:
                say("\nmanifest" if documents else "manifest", "bold", manifest)
            try:
                with shared.workspace(manifest) as workspace:
                    run = dry_run(workspace, locked=locked)
                    if not shared.as_json:
                        print_dry_run(run, workspace.repository, verbose=verbose)
            except RelbranchError as error:
                actions.add_failure(manifest, error)
                documents.append({"ok": False, "manifest": str(manifest), "error": error_json(error)})
                code = max(code, error.exit_code)
                if not shared.as_json:
                    print_error(error)
            else:
                actions.add_result(run)
                documents.append(dry_run_json(run))
                code = max(code, EXIT_FINDING if run.findings else 0)
        if shared.as_json:
            print_json({"ok": not code, "manifests": documents} if several else documents[0])
    return code
