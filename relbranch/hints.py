"""The command lines that hints offer. Each keeps the options of the command that printed it, so it can be pasted.

Those options can hold local paths. Text that is committed or posted makes its command lines without this module.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_shared: ContextVar[Sequence[str]] = ContextVar("shared", default=())
_without_manifest: ContextVar[Sequence[str]] = ContextVar("without_manifest", default=())


@contextmanager
def keeping_options(
    shared: Sequence[str] | None = None, without_manifest: Sequence[str] = ()
) -> Iterator[None]:
    """`shared` replaces the options that every command takes. `without_manifest` adds to those of `clone_command`."""
    shared_before = _shared.set(_shared.get() if shared is None else shared)
    others_before = _without_manifest.set([*_without_manifest.get(), *without_manifest])
    try:
        yield
    finally:
        _shared.reset(shared_before)
        _without_manifest.reset(others_before)


def manifest_command(name: str, manifest: Path, *arguments: str) -> str:
    path = f"./{manifest}" if str(manifest).startswith("-") else str(manifest)
    return shlex.join(["relbranch", name, path, *arguments, *_shared.get()])


def clone_command(name: str, *arguments: str) -> str:
    """Gives a command that reads no manifest, such as `backport`."""
    return shlex.join(["relbranch", name, *arguments, *_without_manifest.get(), *_shared.get()])
