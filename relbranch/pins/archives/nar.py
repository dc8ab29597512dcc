"""Serializes a commit's files as a Nix archive, which is what the unpacking fetchers of Nix and Guix hash."""

from __future__ import annotations

import posixpath
import stat
import tarfile
from collections.abc import Iterator

from relbranch.git.process import encode
from relbranch.git.store.archive import open_archive
from relbranch.git.store.objects import SUBMODULE
from relbranch.git.store.store import Store
from relbranch.git.store.trees import list_tree
from relbranch.pins.archives.digests import hashes_of, server_dependent_file


def nar_digest(store: Store, commit: str, algorithm: str) -> str:
    with open_archive(store, commit) as archive:
        folders: dict[str, list[tarfile.TarInfo]] = {}
        for member in archive:
            folders.setdefault(posixpath.dirname(member.name), []).append(member)
        (top,) = folders[""]
        return hashes_of(_file(archive, folders, top, b"nix-archive-1"), [algorithm])[algorithm]


def why_files_are_unknown(store: Store, commit: str, *, is_checkout: bool) -> str | None:
    """Says why a fetcher may get other files than those of `git archive`."""
    entries = list_tree(store, commit)
    files = {path: entry for path, entry in entries.items() if entry.mode != SUBMODULE}
    store.prefetch(entry.oid for entry in files.values())
    if path := server_dependent_file(store, commit, files):
        return f"the server decides what {path} holds (export-subst, or Git LFS)"
    if is_checkout and len(files) < len(entries):
        return "the commit has submodules, which some fetchers bring and others do not"
    attributes = (store.blob(entry.oid) for path, entry in files.items() if path.endswith(".gitattributes"))
    if is_checkout and any(
        word in text for text in attributes for word in (b"export-ignore", b"crlf", b"ident")
    ):
        return "the commit's .gitattributes change its files, which some fetchers obey and others do not"
    return None


def _file(
    archive: tarfile.TarFile, folders: dict[str, list[tarfile.TarInfo]], member: tarfile.TarInfo, lead: bytes
) -> Iterator[bytes]:
    yield _words(lead, b"(", b"type")
    if member.isdir():
        yield _words(b"directory")
        for inner in sorted(folders.get(member.name, ()), key=lambda each: encode(each.name)):
            yield _words(b"entry", b"(", b"name", encode(posixpath.basename(inner.name)))
            yield from _file(archive, folders, inner, b"node")
            yield _words(b")")
    elif member.issym():
        yield _words(b"symlink", b"target", encode(member.linkname))
    elif content := archive.extractfile(member):
        flags = (b"executable", b"") if member.mode & stat.S_IXUSR else ()
        yield _words(b"regular", *flags, b"contents", content.read())
    yield _words(b")")


def _words(*words: bytes) -> bytes:
    return b"".join(len(word).to_bytes(8, "little") + word + bytes(-len(word) % 8) for word in words)
