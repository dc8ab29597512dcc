"""The `gates` section: what must pass before the release ships."""

from dataclasses import dataclass

from relbranch.errors import Place
from relbranch.manifest.nodes import Value

GATE_KEYS = ("run",)


@dataclass(frozen=True)
class Gate:
    name: str
    run: tuple[str, ...]
    place: Place


def read_gates(section: Value) -> tuple[Gate, ...]:
    return tuple(
        Gate(name, value.fields(GATE_KEYS, required=("run",))["run"].texts(), value.place)
        for name, value in section.pairs().items()
    )
