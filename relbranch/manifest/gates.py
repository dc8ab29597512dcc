"""Reading the `gates` section."""

from __future__ import annotations

import graphlib
import itertools
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from relbranch.manifest.gate_keys import (
    BASELINE_KEYS,
    COMMON_KEYS,
    DEVICE_KEYS,
    GATE_KEYS,
    KIND_KEYS,
    REQUIRED_WAIVER_KEYS,
    WAIVER_KEYS,
)
from relbranch.manifest.gate_model import (
    DEFAULT_TIMEOUT_SECONDS,
    PLATFORMS,
    Baseline,
    Cell,
    Checks,
    Command,
    Device,
    Gate,
    Waiver,
    Workflow,
    agreeing_cells,
)
from relbranch.manifest.nodes import Fields, Value, nearest_hint
from relbranch.manifest.placeholders import fill, placeholders_in
from relbranch.names import BadName, parse_repo

MAX_CELLS = 256

_WORKFLOW = re.compile(r"(?:(?P<repo>[\w-]+/[\w.-]+)/)??(?:\.github/workflows/)?(?P<file>[\w.-]+\.ya?ml)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


def read_gates(section: Value, consumers: Collection[str]) -> tuple[Gate, ...]:
    """Gives the gates in the order written, except that a gate comes after those it needs."""
    values = section.pairs()
    fields = {name: value.fields(GATE_KEYS) for name, value in values.items()}
    gates = {}
    for name, value in values.items():
        if action := _action(value, fields[name]):
            gates[name] = _gate(name, action, value, fields[name], values.keys(), consumers)
    for gate in gates.values():
        if all(need in gates for need in gate.needs):
            _check_placeholders(gate, fields[gate.name], gates)
    try:
        graphlib.TopologicalSorter({name: gate.needs for name, gate in gates.items()}).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        fields[cycle[0]]["needs"].fault(f"gates need each other: {' -> '.join(cycle)}", "remove one `needs`")
        return ()
    ordered: dict[str, Gate] = {}
    while gates:
        ready = next(name for name, gate in gates.items() if gates.keys().isdisjoint(gate.needs))
        ordered[ready] = gates.pop(ready)
    return tuple(ordered.values())


def _action(value: Value, fields: Fields) -> Command | Workflow | Checks | None:
    kinds = [kind for kind in KIND_KEYS if fields[kind]]
    if len(kinds) != 1:
        if kinds or not fields.misspelt:
            value.fault(
                f"the gate {value.name} must have exactly one of `run`, `workflow` and `checks`",
                "give it one, and put any other in a gate of its own",
            )
        return None
    kind = kinds[0]
    for key in fields:
        if key not in (kind, *COMMON_KEYS, *KIND_KEYS[kind]):
            fields[key].fault(f"`{key}` has no meaning in a `{kind}` gate", "remove it")
    if kind == "run":
        return Command(
            arguments=_arguments(fields["run"]),
            rerun=_arguments(fields["rerun"]),
            env=_environment(fields["env"]),
            reports=_inner_paths(fields["reports"], "the checkout"),
            lock=fields["lock"].text(),
            timeout=fields["timeout"].parsed(_duration) or DEFAULT_TIMEOUT_SECONDS,
        )
    if kind == "checks":
        if not (patterns := fields["checks"].texts()):
            fields["checks"].fault("`checks` names no check", 'write ["*"] for all of them')
        return Checks(patterns)
    if not (named := fields["workflow"].parsed(_workflow)):
        return None
    reports = _inner_paths(fields["reports"], "the run's artifacts")
    return Workflow(named.repo, named.file, fields["ref"].text(), _strings(fields["inputs"]), reports)


def _gate(
    name: str,
    action: Command | Workflow | Checks,
    value: Value,
    fields: Fields,
    names: Collection[str],
    consumers: Collection[str],
) -> Gate:
    needs = tuple(dict.fromkeys(fields["needs"].texts()))
    for need in needs:
        if need not in names:
            fields["needs"].fault(f"there is no gate {need!r}", nearest_hint(need, names))
    consumer = fields["consumer"].text()
    if consumer and consumer not in consumers:
        hint = nearest_hint(consumer, consumers) if consumers else "add it under `consumers`"
        fields["consumer"].fault(f"there is no consumer {consumer!r}", hint)
    cells = _cells(fields["matrix"])
    tests = fields["tests"].boolean()
    if tests is False and fields["reports"]:
        fields["reports"].fault("a gate with `tests: false` reads no reports", "remove one of the two")
    outputs = {
        key: pattern.parsed(_output_pattern) or "" for key, pattern in fields["outputs"].pairs().items()
    }
    return Gate(
        name=name,
        action=action,
        place=value.place,
        cells=cells,
        needs=needs,
        consumer=consumer,
        tests=tests,
        device=_device(fields["device"]),
        baseline=_baseline(fields["baseline"], action, needs),
        repeat=fields["repeat"].integer(least=1) or 1,
        outputs=outputs,
        untied=_reason(fields["untied"]),
        waivers=tuple(_waivers(fields["waivers"], cells[0].keys())),
    )


def _arguments(value: Value) -> tuple[str, ...]:
    arguments = value.texts()
    if value and not arguments and not value.items():
        value.fault(f"{value.name} names no program", "write an argument list, such as [make, test]")
    elif arguments and not value.is_list and len(arguments[0].split()) > 1:
        value.fault(
            f"{value.name} is an argument list, and no shell reads it",
            'write [make, test], or [sh, -c, "..."] for a shell',
        )
    return arguments


def _strings(value: Value) -> dict[str, str]:
    return {key: item.text() or "" for key, item in value.pairs().items()}


def _environment(value: Value) -> dict[str, str]:
    variables = _strings(value)
    for name in variables:
        if not name or "=" in name:
            value.fault(f"{name!r} cannot name an environment variable", "write `NAME: value`")
    return variables


def _inner_paths(value: Value, folder: str) -> tuple[str, ...]:
    paths = value.texts()
    for path in map(PurePosixPath, paths):
        if path.is_absolute() or ".." in path.parts or not path.parts:
            value.fault(f"{value.name}: {path} is no file inside {folder}", "give a path relative to it")
    return paths


def _duration(text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([smh]?)", text)
    if not match or not float(match[1]):
        raise BadName(f"{text!r} is not a length of time", "write 90s, 30m or 2h")
    return float(match[1]) * _SECONDS[match[2]]


def _workflow(text: str) -> Workflow:
    match = _WORKFLOW.fullmatch(text)
    repo = parse_repo(match["repo"], Path(os.devnull)) if match and match["repo"] else None
    if not match or (repo and not repo.slug):
        raise BadName(f"{text!r} is not a workflow", "write OWNER/NAME/FILE.yml, or FILE.yml for your own")
    return Workflow(repo, match["file"])


def _groups_in(pattern: str) -> int:
    try:
        return re.compile(fill(pattern, lambda name: "x").encode()).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise BadName(f"this is no regular expression: {error}", "put \\ before ( [ and the like") from None


def _output_pattern(text: str) -> str:
    if _groups_in(text) != 1:
        raise BadName("the pattern must have exactly one group", r"put ( ) around the value: 'version=(\S+)'")
    return text


def _patterns(value: Value) -> tuple[str, ...]:
    patterns = value.texts()
    for pattern in patterns:
        try:
            _groups_in(pattern)
            if not pattern.strip():
                raise BadName("an empty pattern matches any log", "write some text of the line")
        except BadName as error:
            value.fault(f"{value.name}: {error.message}", error.hint)
    return patterns


def _cells(value: Value) -> tuple[Cell, ...]:
    """Gives every combination of a mapping's lists, or the cells that a list spells out."""
    cells: list[Cell] = []
    if value.is_list:
        cells += (_strings(item) for item in value.items())
        size = len(cells)
    else:
        axes = {key: dict.fromkeys(item.texts()) for key, item in value.pairs().items()}
        size = math.prod(map(len, axes.values()))
        combinations = itertools.islice(itertools.product(*axes.values()), MAX_CELLS)
        cells += (dict(zip(axes, values, strict=True)) for values in combinations)
    if not 0 < size <= MAX_CELLS:
        value.fault(f"the matrix has {size} cells", f"give it between 1 and {MAX_CELLS}")
    elif any(cell.keys() != cells[0].keys() for cell in cells):
        value.fault("the matrix's cells have different keys", "give every cell the same ones")
    elif any(cells.count(cell) > 1 for cell in cells):
        value.fault("the matrix lists a cell twice", "keep one of them")
    return tuple(cells) or ({},)


def _device(value: Value) -> Device | None:
    if not value.is_mapping:
        return Device(value.choice(PLATFORMS)) if value else None
    fields = value.fields(DEVICE_KEYS)
    device = Device(
        fields["platform"].choice(PLATFORMS), _patterns(fields["evidence"]), _patterns(fields["fallback"])
    )
    if not (fields["platform"] or device.evidence or fields.misspelt):
        value.fault("nothing could prove this device", "give it a `platform` or `evidence`")
    return device


def _baseline(value: Value, action: Command | Workflow | Checks, needs: Collection[str]) -> Baseline | None:
    if not value:
        # A second dispatch costs others' GPUs, and a needed gate run on the base may overwrite its own work.
        is_cheap = isinstance(action, Checks) or (isinstance(action, Command) and not needs)
        return Baseline(is_default=True) if is_cheap else None
    if not value.is_mapping:
        return Baseline() if value.boolean() else None
    fields = value.fields(BASELINE_KEYS)
    for key in ("ref", "inputs"):
        if fields[key] and (fields["logs"] or not isinstance(action, Workflow)):
            fields[key].fault(f"`{key}` is for the baseline of a `workflow` gate without `logs`", "remove it")
    logs = _inner_paths(fields["logs"], "the manifest's folder")
    return Baseline(logs, fields["ref"].text(), _strings(fields["inputs"]))


def _reason(value: Value) -> str | None:
    reason = value.prose()
    if reason is not None and reason.lower() in ("", "true", "yes", "false", "no"):
        value.fault(f"{value.name} must say why", "write a sentence for the reviewers")
    return reason


def _waivers(value: Value, matrix_keys: Collection[str]) -> Iterator[Waiver]:
    for item in value.items():
        fields = item.fields(WAIVER_KEYS, REQUIRED_WAIVER_KEYS)
        test, reason, link = fields["test"].text(), _reason(fields["reason"]), fields["link"].parsed(_link)
        cell = _strings(fields["cell"])
        for key in cell:
            if key not in matrix_keys:
                hint = nearest_hint(key, matrix_keys) if matrix_keys else "remove `cell`, or use `job`"
                fields["cell"].fault(f"the gate's matrix has no key {key!r}", hint)
        if test and reason and link:
            yield Waiver(test, reason, link, item.place, fields["job"].text() or "*", cell)


def _link(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]\S*", text):
        raise BadName(f"{text!r} is not a URL", "give the address of the issue that tracks the failure")
    return text


def _check_placeholders(gate: Gate, fields: Fields, gates: Mapping[str, Gate]) -> None:
    matrix = [f"matrix.{key}" for key in gate.cells[0]]
    known = [*matrix, "repo", "branch", "commit", "tree"]
    known += ["pin.repo", "pin.branch", "pin.commit"] if gate.consumer else []
    ambiguous = set()
    for need in map(gates.__getitem__, gate.needs):
        outputs = [*need.outputs, *(["artifacts"] if isinstance(need.action, Command) else [])]
        names = [f"needs.{need.name}.{output}" for output in outputs]
        known += names
        for cell in gate.cells:
            if not (agreeing := agreeing_cells(need, cell)):
                fields["needs"].fault(
                    f"{need.name} has no cell for {gate.label(cell)}", "add it to its matrix"
                )
            elif len(agreeing) > 1:
                ambiguous.update(names)

    def check(key: str, allowed: Collection[str], *texts: str) -> None:
        for name in placeholders_in(*texts):
            if name not in allowed:
                lacks_consumer = name.startswith("pin.") and not gate.consumer
                hint = "name the gate's `consumer`" if lacks_consumer else nearest_hint(name, allowed)
                hint = hint if allowed else "it takes only the keys of a `matrix`"
                fields[key].fault(f"`{key}` cannot use the placeholder {name!r}", hint)
            elif name in ambiguous:
                fields[key].fault(
                    f"{name!r} has a value in several cells", "give this gate the needed gate's matrix keys"
                )

    action, baseline, device = gate.action, gate.baseline or Baseline(), gate.device or Device()
    if isinstance(action, Command):
        known.append("artifacts")
        check("run", known, *action.arguments)
        check("env", known, *action.env.values())
        check("rerun", [*known, "test"], *action.rerun)
        check("reports", matrix, *action.reports)
        check("lock", matrix, action.lock or "")
    elif isinstance(action, Workflow):
        check("ref", known, action.ref or "")
        check("inputs", known, *action.inputs.values())
        check("reports", matrix, *action.reports)
    else:
        check("checks", matrix, *action.patterns)
    check("baseline", known, baseline.ref or "", *baseline.inputs.values())
    check("baseline", matrix, *baseline.logs)
    check("device", matrix, *device.evidence, *device.fallback)
    check("outputs", matrix, *gate.outputs.values())
