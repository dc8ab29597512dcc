"""Keeps local paths and secrets out of what is posted. Test names and messages can hold either."""

from __future__ import annotations

import os
import re
from pathlib import Path

from relbranch import environment
from relbranch.manifest.gate_model import Command, Gate

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)|(?<![A-Z])(?:API)?KEY(?![A-Z])", re.IGNORECASE
)
# A shorter value is more likely a word that a test's name has by chance.
_SHORTEST_SECRET = 8
# Not a part of a URL, a relative path or a Bazel label.
_ABSOLUTE_PATH = re.compile(
    r"""(?:(?<=file://)|(?<![\w./…]))(/[^\s/'"`:,;()[\]]+)((?:/[^\s/'"`:,;()[\]]+)*)"""
)


class Redactor:
    def __init__(self, gate: Gate) -> None:
        values = {value for name, value in environment.variables().items() if _SECRET_NAME.search(name)}
        values.update(gate.action.env.values() if isinstance(gate.action, Command) else ())
        self._secrets = sorted(
            (each for each in values if len(each) >= _SHORTEST_SECRET), key=len, reverse=True
        )
        folders = (
            environment.state_home(),
            environment.cache_home(),
            gate.place.file.absolute().parent,
            Path.home(),
        )
        # These are replaced as they stand, since they may hold spaces.
        self._folders = sorted((str(each) for each in folders if len(each.parts) > 2), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        for folder in self._folders:
            text = text.replace(folder, "…")
        return _ABSOLUTE_PATH.sub(_without_folders, text)


def _without_folders(path: re.Match[str]) -> str:
    """A path whose first folder is not on this machine is left alone: it is mostly a route, such as /api/users."""
    return f"…/{path[0].rpartition('/')[2]}" if path[2] and os.path.isdir(path[1]) else path[0]
