"""`git archive`, run as GitHub runs it."""

from __future__ import annotations

import io
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from relbranch import environment
from relbranch.errors import EnvironmentFault
from relbranch.git.process import SealedGit, decode, encode, git_failure
from relbranch.git.store.store import Store

# A zip holds local times, and GitHub's are Californian. Spelt as a rule, so that no zone files are needed.
GITHUB_TIME_ZONE = "PST8PDT,M3.2.0,M11.1.0"
TIME_ZONE_HOLDS_SINCE = 1_167_609_600


def pack_archive(store: Store, commit: str, folder: str, *, is_zip: bool) -> Iterator[bytes]:
    """Gives the bytes of the commit's archive. Git's own tar.gz differs from GitHub's, so gzip packs it."""
    arguments = ("archive", f"--format={'zip' if is_zip else 'tar'}", f"--prefix={folder}/", commit)
    with ExitStack() as running:
        log = running.enter_context(tempfile.TemporaryFile(dir=store.folder))
        git = running.enter_context(_git(store).with_(TZ=GITHUB_TIME_ZONE).start(*arguments, stderr=log))
        last = git if is_zip else running.enter_context(_start_gzip(git))
        assert last.stdout
        while chunk := last.stdout.read(2**16):
            yield chunk
        if git.wait():
            log.seek(0)
            raise git_failure("archive", decode(log.read()))
        if last.wait():
            raise EnvironmentFault("gzip failed", "check the gzip on PATH")


@contextmanager
def open_archive(store: Store, commit: str) -> Iterator[tarfile.TarFile]:
    """Gives the commit's files as its archive holds them, below the folder `top`."""
    with tempfile.TemporaryDirectory(dir=store.folder) as folder:
        _git(store).run("archive", "--format=tar", "--prefix=top/", f"--output={folder}/files.tar", commit)
        with tarfile.open(f"{folder}/files.tar", encoding="utf-8") as archive:
            yield archive


def _start_gzip(source: subprocess.Popen[bytes]) -> subprocess.Popen[bytes]:
    assert source.stdout
    variables = {name: value for name, value in environment.variables().items() if name != "GZIP"}
    try:
        with source.stdout:
            return subprocess.Popen(
                ["gzip", "-cn"], stdin=source.stdout, stdout=subprocess.PIPE, env=variables
            )
    except FileNotFoundError:
        raise EnvironmentFault("gzip is not installed", "install GNU gzip") from None


def archived_files(store: Store, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
    """What an archive holds for those files of the commit, whose attributes may change or omit them."""
    packed = _git(store)("archive", "--format=tar", commit, "--", *paths)
    # With every file left out, only the header that names the commit remains, which tarfile cannot read.
    if not any(packed[1024:]):
        return {}
    with tarfile.open(fileobj=io.BytesIO(packed), encoding="utf-8") as archive:
        files = ((member.name, archive.extractfile(member)) for member in archive if member.isfile())
        links = {member.name: encode(member.linkname) for member in archive if member.issym()}
        return links | {name: file.read() for name, file in files if file}


def paths_that_servers_rewrite(store: Store, commit: str, paths: Sequence[str]) -> list[str]:
    """Those whose archived content depends on the server: on its refs, or on its Git LFS setting."""
    git = store.git.with_(GIT_INDEX_FILE=str(store.folder / "attributes.index"))
    git("read-tree", commit)
    asked = encode("".join(f"{path}\0" for path in paths))
    words = git.text("check-attr", "--cached", "--stdin", "-z", "export-subst", "filter", stdin=asked)
    answers = zip(*[iter(words.split("\0"))] * 3, strict=False)
    return [
        path for path, name, value in answers if (name, value) in (("export-subst", "set"), ("filter", "lfs"))
    ]


def _git(store: Store) -> SealedGit:
    return store.git.with_(("tar.umask", "0002"), ("core.eol", "lf"))
