from relbranch.cli.options import ManifestPath, Shared
from relbranch.cli.publish import Fork


def status(manifest: ManifestPath, fork: Fork = None, *, shared: Shared) -> int:
    """Where the release stands, and the next command. Writes only its cache."""
    from relbranch.release import status as stages
    from relbranch.render.publishing import print_status
    from relbranch.render.terminal import print_json

    with shared.workspace(manifest) as workspace:
        result = stages.status(workspace, fork=fork)
    print_json(result.to_json()) if shared.as_json else print_status(result)
    return 0
