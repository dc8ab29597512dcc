"""One cell of one gate on one tree: what its runner needs, and where its record is kept."""

from __future__ import annotations

import functools
import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from relbranch.files import folder_name
from relbranch.gates.device import device_patterns
from relbranch.gates.store import RECORD_FILE, GateRecord, save_record
from relbranch.gates.tested_commits import TestedCommit
from relbranch.manifest.gate_model import Cell, Checks, Command, Gate, Workflow
from relbranch.manifest.placeholders import fill

OUTPUT = "output"

Role = Literal["release", "base", "step"]
"""Says which tree a task is for. A step is one of a bisection."""


@dataclass(frozen=True)
class Task:
    gate: Gate
    cell: Cell
    built: TestedCommit
    """A commit of the manifest's repository."""
    tested: TestedCommit
    """The same, or the consumer's commit that pins it."""
    needed: Mapping[str, str]
    """The values of the `needs.` placeholders, and the keys of the needed cells."""
    results_folder: Path
    role: Role
    report: Callable[[str], None]
    """Tells whoever is watching what it is doing."""
    needed_artifacts: str = ""
    """Names the runs that made the files it uses. It is outside the key, so that failures outlast a rebuild."""

    @functools.cached_property
    def key(self) -> str:
        """Covers whatever can change what a run does or what is read from its log, and no more."""
        gate, device = self.gate, self.gate.device
        # These names are a stored format: another name or value would lose every stored result.
        definition = {
            "gate": [gate.name, gate.action.kind, gate.repeat, gate.outputs],
            "action": {name: value for name, value in _action_in_key(gate.action).items() if value},
            "device": device
            and {"platform": device.platform, "evidence": device.evidence, "fallback": device.fallback},
            "cell": self.cell,
            "trees": [self.built.tree, self.tested.tree],
            "needed": self.needed,
        }
        return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:24]

    @property
    def folder(self) -> Path:
        return self.results_folder / self.tested.tree / self.key

    @property
    def record_path(self) -> Path:
        return self.folder / RECORD_FILE

    @property
    def artifacts(self) -> Path:
        return self.folder / "artifacts"

    @property
    def forgotten_path(self) -> Path:
        """Its time says when the gate was last forgotten, which also ends the results of bisections."""
        return self.results_folder / "forgotten" / folder_name(self.gate.name, self.gate.name)

    @property
    def predates_forgetting(self) -> bool:
        try:
            return self.record_path.stat().st_mtime_ns < self.forgotten_path.stat().st_mtime_ns
        except FileNotFoundError:
            return False

    def has_newer_artifacts(self, record: GateRecord) -> bool:
        return isinstance(self.gate.action, Command) and record.used_artifacts != self.needed_artifacts

    def save(self, record: GateRecord) -> None:
        save_record(self.record_path, record)

    @property
    def values(self) -> dict[str, str]:
        """Gives the placeholders, as this machine knows the commits."""
        values = {f"matrix.{key}": value for key, value in self.cell.items()}
        for prefix, tested in (("", self.built), ("pin.", self.tested)):
            known = {"repo": str(tested.repo), "branch": tested.branches[0], "commit": tested.commit}
            values |= {prefix + name: value for name, value in known.items()}
        return {**values, **self.needed, "tree": self.built.tree, "artifacts": str(self.artifacts)}

    def fill(self, text: str) -> str:
        return fill(text, self.values.__getitem__)

    @property
    def patterns(self) -> dict[str, str]:
        patterns = {f"{OUTPUT} {name}": pattern for name, pattern in self.gate.outputs.items()}
        patterns |= device_patterns(self.gate.device) if self.gate.device else {}
        return {name: fill(text, lambda key: re.escape(self.values[key])) for name, text in patterns.items()}


def _action_in_key(action: Command | Workflow | Checks) -> dict[str, object]:
    if isinstance(action, Checks):
        return {"patterns": action.patterns}
    if isinstance(action, Workflow):
        repo = action.repo and action.repo.identity
        return {
            "repo": repo,
            "file": action.file,
            "ref": action.ref,
            "inputs": action.inputs,
            "reports": action.reports,
        }
    commands = {"arguments": action.arguments, "rerun": action.rerun}
    return {**commands, "env": action.env, "reports": action.reports, "timeout": action.timeout}
