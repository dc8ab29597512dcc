"""Stored results stay readable, stay where they were, and can be pruned."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from relbranch.errors import EnvironmentFault
from relbranch.gates.locks import locked
from relbranch.gates.parsers.log import TestKey as Key
from relbranch.gates.store import load_record, save_record
from relbranch.gates.task import Task
from relbranch.gates.verdict.evaluation import evaluate
from relbranch.gates.verdict.policy import Policy
from tests.gates.support import gates_yaml
from tests.gates.test_manifest import gates_of

DATA = Path(__file__).parents[1] / "data"
RELEASED = json.loads((DATA / "gates-0.1.0.json").read_text())
"""Version 0.1.0 ran gates of each kind, stored these results and printed these documents."""


def test_results_of_the_released_version_give_the_same_json_with_nothing_run_again(
    world, monkeypatch, sealed
):
    def here(value):
        return json.loads(json.dumps(value).replace("$STATE", str(sealed / "state")))

    for name, text in here(RELEASED["stored"]).items():
        (path := sealed / "state" / name).parent.mkdir(parents=True)
        path.write_text(text)
    # The server's address is a part of the keys. Offline, nothing is sent to it.
    monkeypatch.setenv("GITHUB_SERVER_URL", RELEASED["server"])
    monkeypatch.setenv("DIARY", str(sealed / "diary"))
    world.start(RELEASED["base"])
    pick = world.repo.commit("Fix", RELEASED["pick"])
    world.write_manifest(pick, base=world.base, extra=gates_yaml(**RELEASED["gates"]))
    world.run("build")
    assert world.json("gate", code=1)["gates"] == here(RELEASED["document"])
    plan = RELEASED["test plan"].replace(": `JAX_PLATFORMS: rocm`", "")  # No variable's value is posted.
    assert world.run("describe").out.partition("## Test Plan\n\n")[2] == plan
    assert not (sealed / "diary").exists()


@pytest.mark.parametrize(("text", "key"), RELEASED["keys"].items())
def test_the_key_of_a_result_does_not_change_between_versions(text, key):
    gate = gates_of(f"b: {{run: x}}\ng: {text}")["g"]
    subject, needed = SimpleNamespace(tree="0" * 40), {"needs.b.artifacts": "/a"} if gate.needs else {}
    assert Task(gate, gate.cells[0], subject, subject, needed, Path(), "release", print).key == key


@pytest.mark.parametrize(
    ("sample", "modes"), [("gate-result-1.json", {"(i=1)"}), ("gate-result-1-minimal.json", set())]
)
def test_a_result_of_format_1_opens(tmp_path, sample, modes):
    record = load_record(DATA / sample)
    evaluation = evaluate(record.jobs, {}, Policy(device=True))
    assert (evaluation.counts, evaluation.device) == ({"failed": 1, "passed": 1}, "[RocmDevice(id=0)]")
    assert record.dispatch.run == 1002
    assert record.jobs["test"][0].parsed.tests[Key("", "t.py::b")].failure_modes == modes
    save_record(tmp_path / "again.json", record)
    assert load_record(tmp_path / "again.json") == record


@pytest.mark.parametrize(
    ("text", "hint"),
    [('{"format": 4}', "upgrade"), ('{"format": 1, "jo', "delete the file"), ("[]", "delete the file")],
)
def test_a_newer_or_damaged_result_is_named(tmp_path, text, hint):
    (path := tmp_path / "result.json").write_text(text)
    with pytest.raises(EnvironmentFault) as caught:
        load_record(path)
    assert (caught.value.place.file, hint in caught.value.hints[0]) == (path, True)


def test_pruning_keeps_the_current_tree_recent_results_and_those_in_use(release, sealed):
    release.start({}, build=release.shell("true"))
    trees = []
    for number in range(4):
        release.picks.append(release.world.repo.commit("More", {"new": f"{number}\n"}))
        release.set_gates(build=release.shell("true"))
        trees.append(release.gate()["cells"][0]["tree"])
    old, in_use, recent, current = (next(sealed.glob(f"state/**/{tree}/*/result.json")) for tree in trees)
    for path in (old, in_use, current):
        os.utime(path, (0, 0))
    with locked(in_use.parent.with_suffix(".lock"), print):
        pruned = release.world.json("gate", "--prune=30")["pruned"]
    assert (pruned["results"], pruned["bytes"] > 0) == (1, True)
    assert [path.parents[1].exists() for path in (old, in_use, recent, current)] == [False, True, True, True]
    assert release.world.json("gate", "--prune=0")["pruned"]["results"] == 2
    release.gate()
    assert release.runs == 4


@pytest.mark.parametrize("how", ["by its path", "on the PATH", "in a shell line"])
def test_a_result_does_not_outlive_the_program_that_gave_it(release, tmp_path, how):
    tool, output = tmp_path / "tool", tmp_path / "output"
    tool.write_text("#!/bin/sh\nexit 0\n")
    tool.chmod(0o755)
    gates = {
        "by its path": {"run": [str(tool)]},
        "on the PATH": {"run": ["tool"], "env": {"PATH": str(tmp_path)}},
        "in a shell line": release.shell(f"{tool} >{output}"),
    }
    release.start({}, build=gates[how])
    release.gate()
    output.write_text("What it writes is no ground of its result.")
    assert "| `build` | passed |" in release.world.run("describe").out

    for code in (1, 0):
        tool.write_text(f"#!/bin/sh\nexit {code}\n")
        assert "| `build` | pending |" in release.world.run("describe").out
        release.gate(code=code)


@pytest.mark.parametrize("version", [2, 3])
def test_a_result_of_a_later_format_opens(tmp_path, version):
    record = load_record(DATA / f"gate-result-{version}.json")
    (attempt,) = record.jobs["smoke"]
    assert (attempt.exit_code, attempt.parsed.doubts) == (137, {"not ok 1 login": "failure"})
    assert attempt.parsed.gaps == ["a process died: t.sh: line 3: 77 Killed"]
    assert evaluate(record.jobs, {}, Policy()).counts == {"failed": 1, "passed": 1}
    save_record(tmp_path / "again.json", record)
    assert load_record(tmp_path / "again.json") == record
