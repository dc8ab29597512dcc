from relbranch.cli.manifests import ManifestPaths, for_each_release
from relbranch.cli.options import Shared
from relbranch.cli.publish import Fork


def status(paths: ManifestPaths, fork: Fork = None, *, shared: Shared) -> int:
    """Where the release stands, and the next command. Writes only its cache."""
    from relbranch.render.publish import print_status

    return for_each_release(paths, shared, lambda release: release.status(fork=fork), print_status)
