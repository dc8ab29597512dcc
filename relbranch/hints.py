"""The command lines that hints offer. Each keeps the options of the command that printed it, so it can be pasted.

Those options can hold local paths. Text that is committed or posted makes its command lines without this module.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_shared: ContextVar[Sequence[str]] = ContextVar("shared", default=())
_remotes: ContextVar[Sequence[str]] = ContextVar("remotes", default=())


@contextmanager
def keeping_options(shared: Sequence[str] = (), remotes: Sequence[str] = ()) -> Iterator[None]:
    """`shared` are options that every command takes, and `remotes` those that a manifest stands in for."""
    shared_before, remotes_before = _shared.set(shared), _remotes.set(remotes)
    try:
        yield
    finally:
        _shared.reset(shared_before)
        _remotes.reset(remotes_before)


def manifest_command(name: str, manifest: Path, *arguments: str) -> str:
    path = f"./{manifest}" if str(manifest).startswith("-") else str(manifest)
    return shlex.join(["relbranch", name, path, *arguments, *_shared.get()])


def clone_command(name: str, *arguments: str) -> str:
    """Gives a command that reads no manifest, such as `backport`."""
    return shlex.join(["relbranch", name, *arguments, *_remotes.get(), *_shared.get()])
