"""The programs outside the tree that a `run` gate names. Its result holds only while they stay the same."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress

from relbranch.environment import cache_home, state_home

_ABSOLUTE_PATH = re.compile(r"""(?<![^\s'"=;&|(])/[^\s'";&|()<>]+""")
_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".pl", ".rb", ".js", ".mk")


def program_digests(arguments: Sequence[str], search_path: str | None) -> dict[str, str]:
    """Other files that it names are left out, since the command may write them."""
    named = {*arguments, *(path for argument in arguments for path in _ABSOLUTE_PATH.findall(argument))}
    paths = {
        path
        for path in named
        if os.path.isabs(path) and os.path.isfile(path)
        if os.access(path, os.X_OK) or path.endswith(_SCRIPT_SUFFIXES)
        if not path.startswith((f"{state_home()}/", f"{cache_home()}/"))
    }
    if "/" not in arguments[0] and os.path.isabs(found := shutil.which(arguments[0], path=search_path) or ""):
        paths.add(found)
    return {path: digest for path in sorted(paths) if (digest := _digest(path))}


def changed_program(digests: Mapping[str, str]) -> str | None:
    """One that is gone has not changed: results may be carried to a machine that only reads them."""
    return next((path for path, digest in digests.items() if _digest(path) not in (None, digest)), None)


def _digest(path: str) -> str | None:
    with suppress(OSError), open(path, "rb") as file:
        digest = hashlib.sha256()
        while piece := file.read(2**20):
            digest.update(piece)
        return digest.hexdigest()
    return None
