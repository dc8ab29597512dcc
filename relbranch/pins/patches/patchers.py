"""Applies a patch with the consumer's patcher. GNU patch and `git am` run for real, on just the files that it names."""

from __future__ import annotations

import codecs
import functools
import os
import posixpath
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relbranch.environment import search_path
from relbranch.git.process import decode
from relbranch.git.store.am import apply_mailbox
from relbranch.pins.model import Patcher, PatchList, Rejected
from relbranch.pins.patches.bazel import apply_as_bazel
from relbranch.pins.patches.reverse import is_reversible
from relbranch.pins.patches.sources import Sources

_TIMEOUT_SECONDS = 60
# The arguments come from the consumer's files, so only those that cannot reach another file are passed on.
_HARMLESS = re.compile(
    r"-[ElNstfuZ]*(?:[pF][0-9]*)?|[0-9]+|--(?:strip|fuzz)=[0-9]+|--(?:batch|binary|force|forward|quiet|silent"
    r"|ignore-whitespace|no-backup-if-mismatch|posix|remove-empty-files|unified|verbose)"
)
_NAMING_LINE = re.compile(
    rb"^(?:---|\+\+\+|\*\*\*|Index:|diff --git|(?:rename|copy) (?:from|to)) ([^\t\r\n]{1,8192})", re.MULTILINE
)


def why_patcher_cannot_run(patch_list: PatchList) -> str | None:
    """Says why the list's patcher cannot be asked."""
    if not (patcher := patch_list.patcher) or patcher.program != "gnu-patch":
        return patch_list.why_no_patcher
    if unknown := [argument for argument in patcher.arguments if not _HARMLESS.fullmatch(argument)]:
        return f"relbranch does not pass {unknown[0]} to GNU patch"
    return None if _gnu_patch(search_path()) else "GNU patch is not installed"


def apply_patch(before: Sources, patch: bytes, patcher: Patcher) -> tuple[Sources, list[str]]:
    """Gives the patched sources and what the patcher got wrong, or raises Rejected."""
    after = before.fork()
    if patcher.program == "bazel":
        return after, apply_as_bazel(after, patch, patcher)
    if patcher.program == "git-am":
        _run_git_am(after, patch)
        return after, []
    output = _run_gnu_patch(after, patch, patcher.arguments)
    if re.search(rb"(?m)^[^|].*  Assuming -R\.$", output):
        return after, ["its change is there already, and in batch mode GNU patch takes it out again"]
    if b" with fuzz " in output and is_reversible(before, patch, patcher.strip):
        return after, ["its change is there already, and with fuzz GNU patch makes it again"]
    return after, []


def _run_gnu_patch(sources: Sources, patch: bytes, arguments: tuple[str, ...]) -> bytes:
    # Naming the format keeps it from running an `ed` script.
    form = "--context" if re.search(rb"(?m)^\*{15}", patch) else "--unified"
    command = [_gnu_patch(search_path()) or "patch", *arguments, form, "--no-backup-if-mismatch"]
    with _laid_out(sources, patch) as folder:
        try:
            answer = subprocess.run(
                [*command, "--verbose", "--get=0"],
                input=patch,
                cwd=folder,
                env={"LC_ALL": "C"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # With no terminal it asks no question.
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Rejected(f"GNU patch did not finish in {_TIMEOUT_SECONDS} s") from None
        if answer.returncode:
            raise _rejection(decode(answer.stdout))
    return answer.stdout


def _run_git_am(sources: Sources, patch: bytes) -> None:
    with _laid_out(sources, patch) as folder:
        if complaint := apply_mailbox(folder, folder.with_name("git"), patch):
            if failed := re.match(r"patch failed: (.+?):(\d+)", complaint):
                hunk = re.search(rf"(?m)^@@ -{failed[2]}\b.*?@@", decode(patch))
                raise Rejected("its lines are not in the file", failed[1], hunk[0] if hunk else None)
            raise Rejected(complaint)


@functools.cache
def _gnu_patch(search_path: str | None) -> str | None:
    for program in filter(None, (shutil.which(name, path=search_path) for name in ("patch", "gpatch"))):
        if b"GNU patch" in subprocess.run([program, "--version"], capture_output=True).stdout:
            return program
    return None


def _rejection(output: str) -> Rejected:
    file = None
    for line in output.split("\n"):
        if line.startswith("patching file "):
            file = line.removeprefix("patching file ").strip("'")
        elif failed := re.match(r"Hunk (#\d+) (?:FAILED|ignored)", line):
            return Rejected("its lines are not in the file", file, failed[1])
        elif line.startswith("can't find file"):
            missing = re.search(r"^\|\+\+\+ (\S+)", output.partition(line)[2], re.MULTILINE)
            return Rejected("there is no such file", missing[1] if missing else None)
    return Rejected(output.strip().rpartition("\n")[2].rpartition("**** ")[2], file)


@contextmanager
def _laid_out(sources: Sources, patch: bytes) -> Iterator[Path]:
    """Gives a folder of the files that the patch may mean. What it holds afterwards goes into the sources."""
    with tempfile.TemporaryDirectory(dir=sources.store.folder) as scratch:
        folder = Path(scratch, "files")
        folder.mkdir()
        before = {path: data for path in named_paths(patch) if (data := sources.read(path)) is not None}
        for path, data in before.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        links = {path: target for path in before if (target := sources.link_target(path))}
        for path, target in links.items():
            (folder / path).unlink()
            (folder / path).symlink_to(target)
        yield folder
        files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
        after = {file.relative_to(folder).as_posix(): file for file in files}
        for path in before.keys() | after.keys():
            if path not in after:
                sources.write(path, None)
            elif not after[path].is_symlink() and (data := after[path].read_bytes()) != before.get(path):
                sources.write(path, data)


def named_paths(patch: bytes) -> set[str]:
    paths = set()
    for rest in _NAMING_LINE.findall(patch):
        quoted = (
            codecs.escape_decode(name, "ignore")[0]
            for name in re.findall(rb'(?<!\\)"((?:[^"\\]|\\.)+)"', rest)
        )
        for name in {rest.strip(), *rest.split(), *rest.split(b" b/"), *quoted}:
            parts = decode(name).split("/", 10)
            paths |= {posixpath.normpath("/".join(parts[start:])) for start in range(min(len(parts), 10))}
    return {path for path in paths if not {"", ".", "..", ".git"} & set(path.split("/")) and "\0" not in path}
