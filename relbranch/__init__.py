"""Assemble release branches from a manifest of pull requests. docs/reference/python.md describes these names."""

from typing import TYPE_CHECKING

from relbranch.errors import EnvironmentFault, Finding, ManifestError, RelbranchError, UsageError
from relbranch.progress import Progress

if TYPE_CHECKING:
    from relbranch.api import Release, Repository, each_release, open_release, open_repository, triage

__version__ = "0.3.0"
__all__ = [
    "EnvironmentFault",
    "Finding",
    "ManifestError",
    "Progress",
    "RelbranchError",
    "Release",
    "Repository",
    "UsageError",
    "each_release",
    "open_release",
    "open_repository",
    "triage",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads the library only when it is used, which keeps `relbranch --help` quick."""
        if name not in __all__:
            raise AttributeError(f"module 'relbranch' has no attribute {name!r}")
        from relbranch import api

        return getattr(api, name)
