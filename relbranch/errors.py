"""An error is a kind, a message and hints. The kind picks the exit code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EXIT_FINDING = 1
EXIT_USAGE = 2
EXIT_ENVIRONMENT = 3
EXIT_WAITING = 4
EXIT_BUG = 70
EXIT_INTERRUPTED = 130


@dataclass(frozen=True)
class Place:
    file: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)


class RelbranchError(Exception):
    kind = "bug"
    exit_code = EXIT_BUG

    def __init__(self, message: str, *hints: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hints = hints
        self.place = place

    @property
    def faults(self) -> Sequence[RelbranchError]:
        """The separate things that are wrong. Most errors are one."""
        return (self,)


class Finding(RelbranchError):
    """The tool worked, and found something that a person must decide."""

    kind = "finding"
    exit_code = EXIT_FINDING


class UsageError(RelbranchError):
    kind = "usage"
    exit_code = EXIT_USAGE


class ManifestError(UsageError):
    """A manifest, or a file beside it, is wrong."""

    kind = "manifest"


class EnvironmentFault(RelbranchError):
    """Git, the network, credentials or the disk let us down."""

    kind = "environment"
    exit_code = EXIT_ENVIRONMENT


class OutOfReach(EnvironmentFault):
    """The answer needs the network, and the run is offline."""


class MissingObject(EnvironmentFault):
    def __init__(self, oid: str, what: str = "object") -> None:
        super().__init__(
            f"{what} {oid} is missing from every copy of the repository",
            "a partial clone or a mirror may lack it: drop --offline, or name a full copy with --mirror",
        )
        self.oid = oid


class SeveralFaults(RelbranchError):
    """Every fault of one input at once. The gravest picks the kind."""

    def __init__(self, faults: Iterable[RelbranchError]) -> None:
        self._faults = tuple(single for fault in faults for single in fault.faults)
        gravest = max(self._faults, key=lambda fault: fault.exit_code)
        self.kind, self.exit_code = gravest.kind, gravest.exit_code
        lines = (
            f"{fault.place}: {fault.message}" if fault.place else fault.message for fault in self._faults
        )
        super().__init__("\n".join(lines), *(hint for fault in self._faults for hint in fault.hints))

    @property
    def faults(self) -> Sequence[RelbranchError]:
        return self._faults


@contextmanager
def located(place: Place | None) -> Iterator[None]:
    """Gives an error the line of the manifest that led to it."""
    try:
        yield
    except RelbranchError as error:
        error.place = error.place or place
        raise


def fault_json(fault: RelbranchError) -> dict[str, Any]:
    file, line = (str(fault.place.file), fault.place.line) if fault.place else (None, None)
    return {"message": fault.message, "hints": list(fault.hints), "file": file, "line": line}


def error_json(error: RelbranchError) -> dict[str, Any]:
    faults = list(map(fault_json, error.faults))
    message = f"{error.place}: {error.message}" if error.place else error.message
    return {"kind": error.kind, "message": message, "hints": list(error.hints), "faults": faults}
