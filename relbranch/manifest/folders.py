"""Finds the manifests that a command line names, by file or by folder."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from relbranch.errors import Place, UsageError
from relbranch.files import require_inside
from relbranch.manifest.companions import RESOLUTIONS, YAML_SUFFIXES


def find_manifests(paths: Iterable[Path]) -> list[Path]:
    found: list[Path] = []
    for path in paths:
        inside = list(_manifests_in(path)) if path.is_dir() else [path]
        if not inside:
            raise UsageError(f"there is no .yaml or .yml file in {path}", "check the folder's name")
        found += inside
    return list(dict.fromkeys(found))


def _manifests_in(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = sorted(n for n in subfolders if not (n.startswith(".") or n.endswith(RESOLUTIONS)))
        for name in sorted(names):
            if name.endswith(YAML_SUFFIXES) and not name.startswith("."):
                path = Path(folder, name)
                require_inside(path, top, "manifest", Place(path))
                yield path
