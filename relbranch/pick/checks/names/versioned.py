"""Macros that a build generates for each version up to the project's own, such as GTK_AVAILABLE_IN_4_20."""

from __future__ import annotations

import functools
import re

from relbranch.git.process import decode
from relbranch.pick.checks.names.language import Comparison, MissingName

_NAME = re.compile(rb"[A-Z][A-Z_]+_([0-9]{1,4})_([0-9]{1,4})(?:_FOR)?")
_PROJECT_VERSION = re.compile(
    rb"""\bproject\s*\([^)]*?\bversion\s*:?\s*['"]?([0-9]{1,4})\.([0-9]{1,4})""", re.IGNORECASE
)
_BUILD_FILES = ("meson.build", "CMakeLists.txt")


def of_a_later_version(comparison: Comparison, name: bytes) -> MissingName | None:
    """Finds a name that ends in a version which the other tree has reached, and this one has not."""
    if not (found := _NAME.fullmatch(name)):
        return None
    version = int(found[1]), int(found[2])
    for path in _BUILD_FILES:
        ours, theirs = (_version_in(tree.read(path)) for tree in (comparison.here, comparison.there))
        if ours and theirs and ours[0] == version[0] and ours < version <= theirs:
            return MissingName(decode(name), 0, path, functools.partial(_has_reached, version))
    return None


def _version_in(build_file: bytes) -> tuple[int, int] | None:
    """An odd minor version leads up to the next even one, and has its macros."""
    found = _PROJECT_VERSION.search(build_file)
    return (int(found[1]), int(found[2]) + int(found[2]) % 2) if found else None


def _has_reached(version: tuple[int, int], build_file: bytes) -> bool:
    return version <= (_version_in(build_file) or (0, 0))
