"""What a gate is: something that must pass before the release ships."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from relbranch.errors import Place
from relbranch.manifest.placeholders import placeholders_in
from relbranch.names import RepoName

DEFAULT_TIMEOUT_SECONDS = 6 * 3600
PLATFORMS = ("rocm", "cuda", "gpu", "tpu")

Cell = Mapping[str, str]
"""One value for each key of a gate's matrix. A gate without a matrix has one empty cell."""


@dataclass(frozen=True)
class Command:
    kind: ClassVar[str] = "run"
    arguments: tuple[str, ...]
    rerun: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    reports: tuple[str, ...] = ()
    lock: str | None = None
    timeout: float = DEFAULT_TIMEOUT_SECONDS

    @property
    def texts(self) -> tuple[str, ...]:
        return (*self.arguments, *self.rerun, *self.env.values(), *self.reports, self.lock or "")


@dataclass(frozen=True)
class Workflow:
    kind: ClassVar[str] = "workflow"
    repo: RepoName | None
    """None for the repository under test."""
    file: str
    ref: str | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)
    reports: tuple[str, ...] = ()

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.ref or "", *self.inputs.values())


@dataclass(frozen=True)
class Checks:
    kind: ClassVar[str] = "checks"
    patterns: tuple[str, ...]

    @property
    def texts(self) -> tuple[str, ...]:
        return self.patterns


@dataclass(frozen=True)
class Device:
    platform: str | None = None
    evidence: tuple[str, ...] = ()
    fallback: tuple[str, ...] = ()


@dataclass(frozen=True)
class Baseline:
    """Where the base's results come from: saved logs, or the gate itself with these changes."""

    logs: tuple[str, ...] = ()
    ref: str | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)
    is_default: bool = False
    """The manifest did not ask for it."""


@dataclass(frozen=True)
class Waiver:
    test: str
    reason: str
    link: str
    place: Place
    job: str = "*"
    cell: Cell = field(default_factory=dict)


@dataclass(frozen=True)
class Gate:
    name: str
    action: Command | Workflow | Checks
    place: Place
    cells: tuple[Cell, ...] = ({},)
    needs: tuple[str, ...] = ()
    consumer: str | None = None
    tests: bool | None = None
    """Whether it must run tests. None leaves that to its command and its log."""
    device: Device | None = None
    baseline: Baseline | None = None
    repeat: int = 1
    outputs: Mapping[str, str] = field(default_factory=dict)
    """A regular expression for each value to take from the log."""
    untied: str | None = None
    waivers: tuple[Waiver, ...] = ()

    @property
    def placeholders(self) -> list[str]:
        return placeholders_in(*self.action.texts)

    def label(self, cell: Cell) -> str:
        """Gives as many of the cell's first values as it takes to tell the cells apart."""
        rows = [tuple(each.values()) for each in self.cells]
        count = next(
            (n for n in range(1, len(cell)) if len({row[:n] for row in rows}) == len(rows)), len(cell)
        )
        return ", ".join(list(cell.values())[:count])


def agreeing_cells(gate: Gate, cell: Cell) -> list[Cell]:
    """Gives the cells of a needed gate that have the same values under the keys that both matrices have."""
    return [
        other for other in gate.cells if all(cell.get(key, value) == value for key, value in other.items())
    ]
