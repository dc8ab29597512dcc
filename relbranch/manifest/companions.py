"""Names the lock and the records that lie beside a manifest."""

import json
import os
from contextlib import suppress
from pathlib import Path

from relbranch.environment import backports_home
from relbranch.errors import Place, RelbranchError
from relbranch.files import decode_text, read_input, require_inside

YAML_SUFFIXES = (".yaml", ".yml")
LOCK = ".lock"
RESOLUTIONS = ".resolutions"
PATCHES = ".patches"


def bare_name(manifest: Path) -> str:
    """Drops `.yaml`, and no other suffix: in `r-1.2`, `.2` is a part of the name."""
    return manifest.stem if manifest.suffix.lower() in YAML_SUFFIXES else manifest.name


def from_folder(path: str, folder: Path) -> str:
    """Gives an absolute path as a relative one, since an entry's name is committed and posted."""
    return os.path.relpath(os.path.realpath(path), os.path.realpath(folder)) if os.path.isabs(path) else path


def belongs_to_a_backport(file: Path) -> bool:
    """Tells whether `backport` keeps this manifest, lock or record, so that the user has nothing to commit."""
    return file.resolve().is_relative_to(backports_home().resolve())


def companions_name(manifest: Path, asked_base: str) -> str:
    """Version 0.1 dropped any suffix, so that `r-1.2` had `r-1.lock`. Such files stay with their manifest."""
    name, former = bare_name(manifest), manifest.stem

    def exists(*suffixes: str, stem: str) -> bool:
        return any(os.path.lexists(manifest.with_name(stem + suffix)) for suffix in suffixes)

    if name == former or exists(LOCK, RESOLUTIONS, stem=name):
        return name
    if exists(LOCK, stem=former):
        return former if _asked_base(manifest.with_name(former + LOCK)) in (asked_base, None) else name
    return former if exists(RESOLUTIONS, stem=former) and not exists(*YAML_SUFFIXES, stem=former) else name


def _asked_base(lock: Path) -> object:
    """A lock that cannot be read gives None, and is reported by whoever needs it."""
    with suppress(RelbranchError, ValueError, LookupError, TypeError, RecursionError):
        require_inside(lock, lock.parent, "lock", Place(lock))
        return json.loads(decode_text(read_input(lock, "lock"), lock))["asked_base"]
    return None


def orphans(manifest: Path, own: Path) -> list[Path]:
    """Gives the folders of records beside a manifest that belong to no file there."""
    folders = [each for each in sorted(manifest.parent.glob(f"*{RESOLUTIONS}")) if each != own]
    files = (
        [each for each in manifest.parent.iterdir() if each.suffix != LOCK and each.is_file()]
        if folders
        else []
    )
    names = {name for each in files for name in (each.stem, each.name)}
    return [each for each in folders if each.stem not in names]
