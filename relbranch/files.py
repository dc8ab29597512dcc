"""Where relbranch keeps things, and reading and writing files so that nothing is left half done."""

import errno
import glob
import hashlib
import json
import os
import re
import secrets
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relbranch.environment import cache_home
from relbranch.errors import EnvironmentFault, ManifestError, Place

MAX_INPUT_BYTES = 64 * 2**20


def folder_name(label: str, identity: str) -> str:
    """Gives a readable file name that is safe for any label and distinct for every identity."""
    readable = re.sub(r"[^A-Za-z0-9._]+", "-", label).strip("-.")[-40:]
    return f"{readable}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]}"


def read_input(path: Path, what: str, limit: int = MAX_INPUT_BYTES) -> bytes:
    """Gives the bytes of a file that the user supplies."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ManifestError(
            f"cannot read the {what}: {error.strerror}", "check the path", place=Place(path)
        ) from None
    if len(data) > limit:
        raise ManifestError(f"the {what} is larger than the limit of {limit >> 20} MiB", place=Place(path))
    return data


def decode_text(data: bytes, path: Path) -> str:
    """Reads text as editors save it: UTF-8, UTF-16 or UTF-32. Line endings are left alone."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        place = Place(path, error.object.count(b"\n", 0, error.start) + 1)
        raise ManifestError(
            f"this is not {error.encoding.upper()} text", "save the file as UTF-8", place=place
        ) from None


def encode_like(text: str, original: bytes) -> bytes:
    """Gives an edited text in the encoding, and with the byte order mark, of the file that it was read from."""
    encoding = json.detect_encoding(original)
    if encoding in ("utf-16", "utf-32"):
        # These codecs would write this machine's byte order.
        return f"\ufeff{text}".encode(f"{encoding}-le" if original[0] == 0xFF else f"{encoding}-be")
    return text.encode(encoding)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Makes other runs wait while this one reads, changes and writes a file or a folder. It may be nested."""
    from filelock import FileLock  # Slow to import, and most runs write nothing.

    real = os.path.realpath(path)
    with FileLock(cache_home() / "locks" / folder_name(os.path.basename(real), real), is_singleton=True):
        yield


def require_inside(path: Path, folder: Path, what: str, place: Place) -> None:
    """Refuses a path that leads out of the manifest's folder, even by a link. It may be a stranger's manifest."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise ManifestError(
            f"the {what} {path} lies outside the manifest's folder",
            "move it beside the manifest",
            place=place,
        )


@contextmanager
def staged_write(path: Path, data: bytes) -> Iterator[None]:
    """Puts the data on disk first, and in the file's place only if the block succeeds."""
    target = Path(os.path.realpath(path))
    staged = target.with_name(f".{target.name}.{os.getpid()}-{secrets.token_hex(4)}.tmp")
    try:
        try:
            _sweep(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            with staged.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                staged.chmod(target.stat().st_mode)
        except OSError as error:
            raise EnvironmentFault(
                f"cannot write {path}: {error.strerror}", "the file is as it was; fix that and run again"
            ) from None
        # Ctrl-C waits, so that the block's work and the file change together.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        try:
            yield
            staged.replace(target)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    finally:
        if staged.exists():
            staged.unlink()


def _sweep(target: Path) -> None:
    """Removes what killed runs had staged."""
    for staged in target.parent.glob(f".{glob.escape(target.name)}.*-*.tmp"):
        try:
            os.kill(int(staged.name.split(".")[-2].partition("-")[0]), 0)
        except ProcessLookupError:
            staged.unlink(missing_ok=True)
        except (PermissionError, ValueError, OverflowError):
            continue


def remove(path: Path) -> None:
    """Removes a file, a link or a folder of the cache, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with staged_write(path, data):
        pass
