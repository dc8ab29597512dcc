"""Checks that a downloaded archive holds a commit's tree. Ids are compared, so no blob need be fetched."""

from __future__ import annotations

import bz2
import gzip
import hashlib
import io
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from relbranch.errors import EnvironmentFault
from relbranch.git.process import encode
from relbranch.git.store.archive import archived_files, paths_that_servers_rewrite
from relbranch.git.store.objects import EXECUTABLE, FILE, SUBMODULE, SYMLINK, TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import list_tree
from relbranch.pins.archives.urls import Archive
from relbranch.wording import listed, short

_PATHS_AT_ONCE = 200
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)

Member = tuple[str, str, int, IO[bytes]]
"""A path, a mode, a size and the content."""


def require_tree(file: IO[bytes], archive: Archive, store: Store, commit: str) -> str:
    """Gives the archive's top folder."""
    served, folder = _served_entries(file, archive, store.object_format)
    expected = {path: entry for path, entry in list_tree(store, commit).items() if entry.mode != SUBMODULE}
    wrong = sorted(path for path in served.keys() | expected.keys() if served.get(path) != expected.get(path))
    if wrong and any(path.endswith(".gitattributes") for path in expected):
        wrong = _unexplained(wrong, served, expected, store, commit)
    if wrong:
        raise EnvironmentFault(
            f"{archive.url} does not hold the tree of {short(commit)}: it differs in {listed(wrong, 3)}",
            "check any proxy or cache on the way, and run the command again",
        )
    return folder


def _unexplained(
    paths: list[str], served: dict[str, TreeEntry], expected: dict[str, TreeEntry], store: Store, commit: str
) -> list[str]:
    """Gives the differences that the commit's own attributes do not ask for."""
    if added := [path for path in paths if path not in expected]:
        return added
    excused = set(paths_that_servers_rewrite(store, commit, paths)) & served.keys()
    paths = [path for path in paths if path not in excused]
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        some = paths[start : start + _PATHS_AT_ONCE]
        archived = archived_files(store, commit, some)
        due = {
            path: TreeEntry(expected[path].mode, store.write("blob", data)) for path, data in archived.items()
        }
        if wrong := [path for path in some if served.get(path) != due.get(path)]:
            return wrong
    return []


def _served_entries(
    file: IO[bytes], archive: Archive, object_format: str
) -> tuple[dict[str, TreeEntry], str]:
    file.seek(0)
    is_page = file.read(512).lstrip().startswith((b"<", b"{"))
    file.seek(0)
    entries, folders = {}, set()
    try:
        for name, mode, size, content in _zipped(file) if archive.is_zip else _tarred(file, archive):
            digest = hashlib.new(object_format, b"blob %d\0" % size)
            while chunk := content.read(2**20):
                digest.update(chunk)
            folder, _, path = name.partition("/")
            folders.add(folder)
            entries[path] = TreeEntry(mode, digest.hexdigest())
    except _DAMAGE:
        what = "a web page" if is_page else "something cut short or damaged"
        raise EnvironmentFault(
            f"{archive.url} answered with {what}, not an archive",
            "check any proxy or sign-in page on the way, and run the command again",
        ) from None
    top = min(folders, key=lambda folder: not archive.may_hold(folder), default=archive.top_folder)
    if archive.names_commit and (others := folders - ({top} if archive.may_hold(top) else set())):
        raise EnvironmentFault(
            f"{archive.url} holds the folder {min(others)}, not {archive.top_folder}",
            "if the repository was renamed, correct its name",
        )
    return entries, top


def _tarred(file: IO[bytes], archive: Archive) -> Iterator[Member]:
    opener = bz2.open if archive.format.endswith("bz2") else gzip.open
    with opener(file) as stream, tarfile.open(fileobj=stream, mode="r|", encoding="utf-8") as members:
        for member in members:
            if member.isfile() and (content := members.extractfile(member)):
                yield member.name, _file_mode(member.mode), member.size, content
            elif not member.isdir():
                target = encode(member.linkname)
                yield member.name, SYMLINK if member.issym() else "", len(target), io.BytesIO(target)
        # The checksum that shows a cut comes last.
        while stream.read(2**20):
            pass


def _zipped(file: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(file) as members:
        for member in members.infolist():
            if not member.is_dir():
                mode = member.external_attr >> 16
                with members.open(member) as content:
                    kind = SYMLINK if stat.S_ISLNK(mode) else _file_mode(mode)
                    yield member.filename, kind, member.file_size, content


def _file_mode(permissions: int) -> str:
    return EXECUTABLE if permissions & stat.S_IXUSR else FILE
