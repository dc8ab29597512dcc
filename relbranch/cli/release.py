from relbranch.cli.options import Json, ManifestPath, Mirrors, Offline, Repo, workspace_from
from relbranch.cli.publish import CloseSuperseded, Force, Fork
from relbranch.cli.status import show_release


def release(
    manifest: ManifestPath,
    fork: Fork = None,
    force: Force = False,
    close_superseded: CloseSuperseded = False,
    repo: Repo = None,
    mirror: Mirrors = None,
    offline: Offline = False,
    as_json: Json = False,
) -> int:
    """Run whichever steps are unfinished. Exits 4 when it must wait, and never merges."""
    from relbranch.release.publishing import Options
    from relbranch.release.stages import Walk

    with workspace_from(manifest, repo, mirror, offline) as workspace:
        result = Walk(workspace, fork, Options(force, close_superseded)).run()
    show_release(result, as_json=as_json)
    return result.exit_code
