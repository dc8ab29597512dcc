"""What a cell is held to, and what is found as it is weighed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from relbranch.gates.results import Verdict
from relbranch.manifest.gate_model import Waiver


@dataclass(frozen=True)
class Demands:
    tests: bool | None = True
    """True: some must run. False: the logs are not judged. None: they are judged if they show any."""
    device: bool = False
    every_job: bool = False
    """Each job was asked for by name, so none may be skipped or gone."""
    waivers: Sequence[Waiver] = ()
    steps_after_tests: bool = False
    """The job is known to go on after its tests."""


@dataclass
class Findings:
    verdicts: list[Verdict] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, verdict: Verdict, reason: str) -> None:
        self.verdicts.append(verdict)
        self.reasons.append(reason)
