import sys
from pathlib import Path
from typing import Any

from relbranch.cli.manifests import ManifestPaths, for_each_manifest
from relbranch.cli.options import Locked, Shared, Verbose
from relbranch.errors import EXIT_FINDING, RelbranchError


def check(paths: ManifestPaths, locked: Locked = False, verbose: Verbose = False, *, shared: Shared) -> int:
    """The dry run: picks, conflicts, advice and the consumers' patches. Writes only its cache."""
    from relbranch.render.actions import reporting_to_actions
    from relbranch.render.check import print_dry_run

    def check_one(manifest: Path) -> tuple[dict[str, Any], int]:
        try:
            with shared.release(manifest) as release:
                run = release.check(locked=locked)
                if not shared.as_json:
                    print_dry_run(run, release.workspace.repository, verbose=verbose)
        except RelbranchError as error:
            actions.add_failure(manifest, error)
            raise
        actions.add_result(run)
        return run.to_json(), EXIT_FINDING if run.findings else 0

    with reporting_to_actions(sys.stderr if shared.as_json else sys.stdout) as actions:
        return for_each_manifest(paths, check_one, as_json=shared.as_json)
