from relbranch.cli.options import ManifestPath, Shared
from relbranch.cli.publish import CloseSuperseded, DraftRelease, Force, Fork


def release(
    manifest: ManifestPath,
    fork: Fork = None,
    force: Force = False,
    close_superseded: CloseSuperseded = False,
    draft_release: DraftRelease = False,
    *,
    shared: Shared,
) -> int:
    """Run whichever steps are unfinished. Exits 4 when it must wait, and never merges."""
    from relbranch.render.publish import print_status

    with shared.release(manifest) as opened:
        result = opened.release(
            fork=fork, force=force, close_superseded=close_superseded, draft_release=draft_release
        )
    shared.show(result, print_status)
    return result.exit_code
