import sys

from relbranch.cli.manifests import ManifestPaths, for_each_release
from relbranch.cli.options import Locked, Shared, Verbose
from relbranch.errors import EXIT_FINDING


def check(paths: ManifestPaths, locked: Locked = False, verbose: Verbose = False, *, shared: Shared) -> int:
    """The dry run: picks, conflicts, advice and the consumers' patches. Writes only its cache."""
    from relbranch.render.actions import reporting_to_actions
    from relbranch.render.assembly import print_dry_run

    with reporting_to_actions(sys.stderr if shared.as_json else sys.stdout) as actions:
        return for_each_release(
            paths,
            shared,
            lambda release: actions.add_result(release.check(locked=locked)),
            lambda run: print_dry_run(run, verbose=verbose),
            exit_code=lambda run: 0 if run.ok else EXIT_FINDING,
            on_error=actions.add_failure,
        )
