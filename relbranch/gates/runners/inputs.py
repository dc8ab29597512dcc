"""A workflow's inputs, checked against its file: a refused dispatch halfway through a matrix wastes the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from relbranch.errors import ManifestError, SeveralFaults
from relbranch.files import decode_text
from relbranch.forge.github.actions import WORKFLOWS
from relbranch.gates.runners.servers import CiServers
from relbranch.gates.tested_commits import TestedCommit, runs_on_tested_branch
from relbranch.git.store.trees import read_file
from relbranch.manifest.gate_model import Cell, Gate, Workflow
from relbranch.manifest.nodes import Document, Value, nearest_hint
from relbranch.manifest.placeholders import fill, placeholders_in
from relbranch.wording import short

MAX_INPUTS = 25


@dataclass(frozen=True)
class WorkflowInput:
    kind: str
    is_required: bool
    default: str | None
    options: tuple[str, ...]


Declared = Mapping[str, WorkflowInput]


class WorkflowFiles:
    """Reads the file of each workflow once."""

    def __init__(self, servers: CiServers) -> None:
        self._servers = servers
        self._declared: dict[tuple[str, str, str], Declared] = {}

    def check(self, gate: Gate, workflow: Workflow, tested: TestedCommit) -> None:
        """Refuses what is known to be wrong before any gate has run."""
        self._servers.workflows_of(workflow.repo or tested.repo, gate)
        self._servers.forges.github.require_token(f"the gate {gate.name}")
        # A ref with placeholders is not known yet. Its own file is checked before it is dispatched.
        declared = self.inputs_of(
            gate, workflow, tested, None if placeholders_in(workflow.ref or "") else workflow.ref
        )
        check_inputs(
            gate, workflow, declared, *(inputs_for(workflow, cell, declared, {}) for cell in gate.cells)
        )

    def inputs_of(self, gate: Gate, workflow: Workflow, tested: TestedCommit, ref: str | None) -> Declared:
        actions = self._servers.workflows_of(workflow.repo or tested.repo, gate)
        is_own = runs_on_tested_branch(workflow, tested.repo)
        ref = tested.commit if is_own else ref or actions.default_branch
        if (key := (actions.slug, workflow.file, ref)) not in self._declared:
            path = f"{WORKFLOWS}/{workflow.file}"
            text = (
                read_file(tested.project.store, tested.tree, path)
                if is_own
                else actions.workflow_text(workflow.file, ref)
            )
            where = f"{path} of {actions.slug} at {short(ref) if is_own else ref}"
            if text is None:
                raise ManifestError(f"there is no {where}", "check `workflow` and `ref`", place=gate.place)
            self._declared[key] = _declared_inputs(text, where, gate)
        return self._declared[key]


def _declared_inputs(text: bytes, where: str, gate: Gate) -> Declared:
    """Reads the YAML as nodes, so that `on` and `3.10` stay as typed. Faults in its other parts are ignored."""
    triggers = Document(Path(where), decode_text(text, Path(where))).root().pairs().get("on")
    if triggers is None or "workflow_dispatch" not in (triggers.pairs() or triggers.texts()):
        raise ManifestError(
            f"{where} has no workflow_dispatch trigger", "use a `checks` gate for it", place=gate.place
        )
    dispatch = triggers.pairs().get("workflow_dispatch")
    inputs = dispatch and dispatch.pairs().get("inputs")
    return {key: _input(value.pairs()) for key, value in inputs.pairs().items()} if inputs else {}


def _input(fields: Mapping[str, Value]) -> WorkflowInput:
    kind, required, default, options = map(fields.get, ("type", "required", "default", "options"))
    return WorkflowInput(
        kind=(kind.text() if kind else None) or "string",
        is_required=bool(required and required.boolean()),
        default=default.text() if default else None,
        options=options.texts() if options else (),
    )


def inputs_for(
    workflow: Workflow, cell: Cell, declared: Declared, values: Mapping[str, str]
) -> dict[str, str]:
    """A key of the matrix is sent as the input of that name. A placeholder not in `values` is left as it is."""
    known = {**values, **{f"matrix.{key}": value for key, value in cell.items()}}
    inputs = {key: value for key, value in cell.items() if key in declared}
    for key, text in workflow.inputs.items():
        inputs[key] = fill(text, lambda name: known.get(name, f"${{{{ {name} }}}}"))
    return {
        key: value.lower() if key in declared and declared[key].kind == "boolean" else value
        for key, value in inputs.items()
    }


def check_inputs(
    gate: Gate, workflow: Workflow, declared: Declared, *cells_inputs: Mapping[str, str]
) -> None:
    problems = dict.fromkeys(
        problem for inputs in cells_inputs for problem in _problems(gate, workflow, declared, inputs)
    )
    if problems:
        raise SeveralFaults(
            ManifestError(f"gate {gate.name}: {message}", hint, place=gate.place)
            for message, hint in problems
        )


def _problems(
    gate: Gate, workflow: Workflow, declared: Declared, inputs: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    # A key that reaches no input would make cells that differ only in name.
    unused = [key for key in gate.cells[0] if key not in inputs and f"matrix.{key}" not in gate.placeholders]
    for key in (*inputs, *unused):
        if key not in declared:
            yield (
                f"{workflow.file} has no input {key!r}",
                nearest_hint(key, declared) if declared else "remove it",
            )
    for key in gate.cells[0]:
        if key in workflow.inputs and f"matrix.{key}" not in gate.placeholders:
            yield (
                f"the input {key!r} overrides the matrix, so no cell would test its own",
                "remove it from `inputs`",
            )
    for key, each in declared.items():
        value = inputs.get(key)
        if each.is_required and not (each.default if value is None else value):
            yield f"{workflow.file} requires the input {key!r}", "give it under `inputs`"
        elif value is None or placeholders_in(value):
            continue
        elif each.kind == "choice" and value not in each.options:
            yield f"the input {key!r} cannot be {value!r}", f"use one of: {', '.join(each.options)}"
        elif each.kind == "boolean" and value not in ("true", "false"):
            yield f"the input {key!r} cannot be {value!r}", "write true or false"
        elif each.kind == "number" and not re.fullmatch(r"-?\d+(\.\d+)?", value):
            yield f"the input {key!r} cannot be {value!r}", "write a number"
    if len(inputs) > MAX_INPUTS:
        yield f"it gives {len(inputs)} inputs, and GitHub takes {MAX_INPUTS}", "leave some to their defaults"
