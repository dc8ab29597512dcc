"""Gets the digest of a commit's archive, from a checked download or by predicting it from git."""

from __future__ import annotations

import functools
import hashlib
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from relbranch.environment import search_path
from relbranch.errors import EnvironmentFault, MissingObject, UsageError
from relbranch.forge.archives import download_archive
from relbranch.git.remotes.project import Access
from relbranch.git.store.archive import TIME_ZONE_HOLDS_SINCE, pack_archive, paths_that_servers_rewrite
from relbranch.git.store.objects import FILE, SUBMODULE, Signature, TreeEntry
from relbranch.git.store.store import Store
from relbranch.git.store.trees import edit_tree, list_tree
from relbranch.pins.archives.contents import require_tree
from relbranch.pins.archives.urls import Archive
from relbranch.pins.model import Digest
from relbranch.progress import Advance
from relbranch.wording import counted, listed, short

# What GNU gzip, and git with zlib, make of the sample below. They reproduce GitHub's archives; others do not.
_SAMPLE_DIGESTS = {
    False: "acf057a5e2980b6f14a0477f79d659870503c4368bd92d656a5fa0718518dc07",
    True: "865a302354a345e8ffe0248451211a9bd6479f1cf5d67c531c3728b8a51d7ad4",
}


class Unpredictable(EnvironmentFault):
    def __init__(self, archive: Archive, reason: str) -> None:
        super().__init__(
            f"the digest of {archive.url} cannot be predicted offline: {reason}",
            "drop --offline to download it, or give a SHA-256 with --sha256",
        )


def parse_digest(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text.strip()):
        raise UsageError(f"--sha256 is {text!r}", "give 64 hexadecimal digits, as sha256sum prints them")
    return text.strip().lower()


def given_digests(archives: Sequence[Archive], given: Sequence[str]) -> dict[Archive, Digest]:
    if archives and given and len(given) != len(archives):
        raise UsageError(
            f"the pin names {counted(len(archives), 'archive')}: {listed(each.url for each in archives)}",
            "give one --sha256 for each, in that order, or none",
        )
    return {each: Digest(each, sha256, "given") for each, sha256 in zip(archives, given, strict=False)}


def digest_of(
    archive: Archive, store: Store, commit: str, access: Access, algorithms: Collection[str] = ()
) -> Digest:
    """`algorithms` are wanted beside SHA-256."""
    if access.offline:
        values = _predicted(archive, store, commit, access, algorithms)
        return Digest(archive, values["sha256"], "local", values)
    with tempfile.TemporaryFile(dir=store.folder) as file:
        is_short = archive.folder_parts[-1] != archive.revision
        download_archive(archive.url, file, access, anonymous_first=is_short)
        with access.progress.task("Comparing the archive with the commit"):
            folder = require_tree(file, archive, store, commit)
        file.seek(0)
        values = hashes_of(iter(lambda: file.read(2**20), b""), algorithms)
    return Digest(replace(archive, spelt_folder=folder), values["sha256"], "download", values)


def hashes_of(
    chunks: Iterable[bytes], algorithms: Collection[str] = (), advance: Advance = lambda amount: None
) -> dict[str, str]:
    """Gives the SHA-256, the size and the other digests, by name."""
    hashes = {name: hashlib.new(name, usedforsecurity=False) for name in {"sha256", *algorithms} - {"size"}}
    size = 0
    for chunk in chunks:
        size += len(chunk)
        advance(len(chunk))
        for each in hashes.values():
            each.update(chunk)
    return {name: each.hexdigest() for name, each in hashes.items()} | {"size": str(size)}


def server_dependent_file(store: Store, commit: str, entries: Mapping[str, TreeEntry]) -> str | None:
    """Gives a file whose content in an archive the server decides, through export-subst or Git LFS."""
    if any(path.endswith(".gitattributes") for path in entries):
        for path in paths_that_servers_rewrite(store, commit, list(entries)):
            content = store.blob(entries[path].oid)
            if b"$Format:" in content or content.startswith(b"version https://git-lfs"):
                return path
    return None


def _predicted(
    archive: Archive, store: Store, commit: str, access: Access, algorithms: Collection[str]
) -> dict[str, str]:
    try:
        if reason := _doubt(archive, store, commit):
            raise Unpredictable(archive, reason)
        with access.progress.task("Packing the archive", in_bytes=True) as advance:
            chunks = pack_archive(store, commit, archive.top_folder, is_zip=archive.is_zip)
            return hashes_of(chunks, algorithms, advance)
    except MissingObject as error:
        raise Unpredictable(archive, error.message) from None


def _doubt(archive: Archive, store: Store, commit: str) -> str | None:
    if archive.form not in ("web", "codeload") or not archive.is_on_github or not archive.names_commit:
        return "the recipe is known only for GitHub's /archive/ URL of a commit"
    entries = {path: entry for path, entry in list_tree(store, commit).items() if entry.mode != SUBMODULE}
    if missing := [path for path, entry in entries.items() if not store.has(entry.oid)]:
        return f"{short(commit)} has {counted(len(missing), 'missing blob')} here ({listed(missing, 3)})"
    if path := server_dependent_file(store, commit, entries):
        return f"the server decides what {path} holds (export-subst, or Git LFS)"
    if archive.is_zip and store.commit(commit).committer.time < TIME_ZONE_HOLDS_SINCE:
        return "the time zone of so old a commit's zip is not known"
    if _sample_digest(archive.is_zip, search_path()) != _SAMPLE_DIGESTS[archive.is_zip]:
        program = "git" if archive.is_zip else "gzip"
        return f"this machine's {program} does not compress as GitHub's does"
    return None


@functools.cache
def _sample_digest(is_zip: bool, search_path: str | None) -> str:
    """Gives the digest of a fixed commit, long enough to tell apart the compressors on a search path."""
    text = "".join(f"{number * number % 7919} {number**3 % 104729:x}\n" for number in range(20_000))
    nobody = Signature("relbranch <relbranch@localhost>", 1_720_000_000)
    with closing(Store("sha1")) as store:
        tree = edit_tree(
            store, store.empty_tree, {"a/sample": TreeEntry(FILE, store.write("blob", text.encode()))}
        )
        commit = store.write_commit(tree, [], nobody, nobody, "Sample\n")
        return hashes_of(pack_archive(store, commit, "sample", is_zip=is_zip))["sha256"]
