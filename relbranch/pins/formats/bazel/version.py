"""The version of Bazel that a workspace asks Bazelisk for. Bazel's patcher differs between versions."""

import posixpath
import re

from relbranch.pins.files import ConsumerFiles

_OLDEST, _NEWEST = (7, 0), (999, 0)
_VERSION = re.compile(r"(?:[\w.-]+/)?(\d{1,3})(?:\.(\d{1,3}))?\b", re.ASCII)


def bazel_version(files: ConsumerFiles, root: str) -> tuple[int, int]:
    """Gives the major and the minor version. Where none is stated, it gives the one that takes the least."""
    settings, stated = (
        (files.read(posixpath.join(root, name)) or b"").decode("utf-8-sig", "replace")
        for name in (".bazeliskrc", ".bazelversion")
    )
    setting = re.search(r"^USE_BAZEL_VERSION[ \t]*=(.*)", settings, re.MULTILINE)
    wanted = (setting[1] if setting else stated).strip()
    if version := _VERSION.match(wanted):
        # `9`, `9.x` and `9.*` stand for the newest release of 9.
        return int(version[1]), int(version[2] or _NEWEST[0])
    return (
        _NEWEST if wanted.split()[:1] in (["latest"], ["rolling"], ["last_green"], ["last_rc"]) else _OLDEST
    )
