from relbranch.cli.options import ManifestPath, Shared
from relbranch.cli.publish import CloseSuperseded, Force, Fork
from relbranch.cli.status import show_release


def release(
    manifest: ManifestPath,
    fork: Fork = None,
    force: Force = False,
    close_superseded: CloseSuperseded = False,
    *,
    shared: Shared,
) -> int:
    """Run whichever steps are unfinished. Exits 4 when it must wait, and never merges."""
    from relbranch.release.publish.publishing import Options
    from relbranch.release.status import Walk

    with shared.workspace(manifest) as workspace:
        result = Walk(workspace, fork, Options(force, close_superseded)).run()
    show_release(result, as_json=shared.as_json)
    return result.exit_code
