"""The command on saved logs, which needs no repository."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relbranch.api.values import Names, as_names
from relbranch.arguments import checked
from relbranch.progress import Progress

if TYPE_CHECKING:
    from relbranch.gates.results import Evaluation


@checked
def triage(
    logs: Names, *, baseline: Names = (), device: str | None = None, progress: Progress | None = None
) -> Evaluation:
    """Compares the tests in saved logs with those of the base. Several logs are repeats of one run."""
    from relbranch.gates.triage import triage

    return triage(as_names(logs), as_names(baseline), device, progress or Progress())
