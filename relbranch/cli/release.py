from relbranch.cli.options import ManifestPath, Shared
from relbranch.cli.publish import CloseSuperseded, Force, Fork


def release(
    manifest: ManifestPath,
    fork: Fork = None,
    force: Force = False,
    close_superseded: CloseSuperseded = False,
    *,
    shared: Shared,
) -> int:
    """Run whichever steps are unfinished. Exits 4 when it must wait, and never merges."""
    from relbranch.release import status as stages
    from relbranch.release.publish.model import PublishOptions
    from relbranch.render.publishing import print_status
    from relbranch.render.terminal import print_json

    with shared.workspace(manifest) as workspace:
        result = stages.release(
            workspace, PublishOptions(fork=fork, force=force, close_superseded=close_superseded)
        )
    print_json(result.to_json()) if shared.as_json else print_status(result)
    return result.exit_code
