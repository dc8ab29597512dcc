from pathlib import Path
from typing import Any

from relbranch.cli.manifests import ManifestPaths, for_each_manifest
from relbranch.cli.options import Shared
from relbranch.cli.publish import Fork


def status(paths: ManifestPaths, fork: Fork = None, *, shared: Shared) -> int:
    """Where the release stands, and the next command. Writes only its cache."""
    from relbranch.render.publishing import print_status

    def status_of(manifest: Path) -> tuple[dict[str, Any], int]:
        with shared.release(manifest) as release:
            result = release.status(fork=fork)
        if not shared.as_json:
            print_status(result)
        return result.to_json(), 0

    return for_each_manifest(paths, status_of, as_json=shared.as_json)
